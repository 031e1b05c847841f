package main

import (
	"encoding/json"
	"os"
	"runtime"
	"strings"
	"testing"

	. "github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/tensor"
)

func TestVersion(t *testing.T) {
	_, text, _ := ortgo("version")
	if _, flag, _ := ortgo("--version"); flag != text || !strings.Contains(text, runtime.Version()) {
		t.Errorf("version prints %q, and --version %q", text, flag)
	}
	var info struct {
		Version, Platform string
		Opsets            map[string]int
	}
	_, text, _ = ortgo("version --json")
	if err := json.Unmarshal([]byte(text), &info); err != nil || info.Version == "" ||
		info.Platform != runtime.GOOS+"/"+runtime.GOARCH || info.Opsets["ai.onnx"] < 27 {
		t.Error(err, text)
	}
}

func TestLogLevels(t *testing.T) {
	enterExamples(t)
	for _, c := range []struct {
		flags          string
		notice, loaded bool
	}{{"", true, false}, {"--log-level error", false, false}, {"--log-level info", true, true}} {
		status, _, stderr := ortgo("run MODEL " + c.flags)
		if status != 0 || strings.Contains(stderr, "made up") != c.notice || strings.Contains(stderr, "info ortgo: model loaded") != c.loaded {
			t.Errorf("with %q: %d, %q", c.flags, status, stderr)
		}
	}
	for _, flag := range []string{"--log-level", "--log-format"} {
		if status, _, stderr := ortgo("run MODEL " + flag + " loud"); status != exitUsage || !strings.Contains(stderr, flag+" takes") {
			t.Errorf("%s: %d, %q", flag, status, stderr)
		}
	}
}

func TestJSONLogsAreAllOfStandardError(t *testing.T) {
	enterExamples(t)
	for line, want := range map[string]string{ // the last entry's level and help
		"run MODEL --log-level info": "warn ", "run missing.onnx": "error ", "runn": "error ortgo --help",
		"run --nope": "error ortgo run --help", "run MODEL --threads 0": "error ortgo run --help",
		"run MODEL --log-level loud": "error ortgo run --help",
	} {
		_, _, stderr := ortgo(line + " --log-format json")
		var entry struct{ Time, Level, Message, Help string }
		for text := range strings.Lines(stderr) {
			if err := json.Unmarshal([]byte(text), &entry); err != nil || entry.Time == "" || entry.Message == "" {
				t.Errorf("%s: %q: %v", line, text, err)
			}
		}
		if got := entry.Level + " " + entry.Help; got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestConsoleLogsAreEscaped(t *testing.T) {
	var stderr strings.Builder
	(&logFlags{level: "warn", format: "console", stderr: &stderr}).newLogger().Warn("a\x1b[2J\nb")
	if got := stderr.String(); strings.Count(got, "\n") != 1 || !strings.HasPrefix(got, `ortgo: a\x1b`) {
		t.Errorf("got %q", got)
	}
}

func TestCompletion(t *testing.T) {
	enterExamples(t)
	odd := Model(Field(Nodes, Node("Add", "y", "x", "$(date)")).With(Outputs, Value("y", Type(tensor.Float32))).
		With(Inputs, Value("x", Type(tensor.Float32, "", "`date`")), Value("$(date)", Type(tensor.Float32))))
	if err := os.WriteFile("odd.onnx", odd, 0o600); err != nil {
		t.Fatal(err)
	}
	for line, want := range map[string]string{ // the directives: 2 no space, 4 no files, 8 by extension, 16 folders
		"ins|":                                  "inspect :4",
		"run |":                                 "onnx :8",
		"run a.onnx |":                          ":4",
		"check |":                               ":16",
		"run --inputs |":                        ":16",
		"run --threads |":                       ":4",
		"check --known-failures |":              ":0",
		"run --provider |":                      "cpu cuda :4",
		"check --log-format |":                  "console json :4",
		"run --limit |":                         "depth= nodes= rank= load-bytes= run-bytes= fold-bytes= fold-time= image-pixels= :6",
		"run light/net.onnx --input |":          "a= b= :6",
		"run light/net.onnx --input a|":         "a= a.npy :6",
		"run --image-filter |":                  "bicubic bilinear :4",
		"run --labels |":                        ":0",
		"run light/net.onnx --input a=a|":       "a=a.npy :4",
		"run light/net.onnx --input a=cases/r|": "a=cases/right/ :6",
		"run light/net.onnx --dim |":            "n= :6",
		"run odd.onnx --input |":                "x= :6",
		"run odd.onnx --dim |":                  "x:0= :6",
		"run notes.txt --dim |":                 ":6",
		"bench --dim |":                         "batch= :6",
	} {
		var stdout, stderr strings.Builder
		execute(strings.Split("__completeNoDesc "+strings.TrimSuffix(line, "|"), " "), &stdout, &stderr)
		if got := strings.Join(strings.Fields(stdout.String()), " "); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}
