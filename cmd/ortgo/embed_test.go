package main

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/npy"
	"github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/internal/testing/texttest"
)

func TestEmbed(t *testing.T) {
	files := texttest.Files("m/", texttest.States)
	for name, text := range map[string]string{
		"texts": "\ufeffb b\r\n\r\na\r\nc c c c c c a\r\n", "quoted": `"b\nb"`, "latin": "a\ncaf\xe9\n", "empty": "", "many": strings.Repeat("a\nb b\n", 2500), "own.npy": "a",
	} {
		files[name] = []byte(text)
	}
	t.Chdir(onnxtest.Write(t, files))
	for _, c := range []struct {
		args           string
		status         int
		stdout, stderr string
	}{
		{"embed m texts", 0, "[0,1,0]\n[0,0,0]\n[1,0,0]\n[0,0,1]\n", "1 of 4 texts were truncated to the model's 8 tokens, the first on line 4"},
		{"embed m quoted --jsonl --pooling max --normalize=false --prompt c", 0, "[9,6,0]\n", ""},
		{"embed m texts --no-truncate", 1, "", "line 4 has 9 tokens, but the model reads at most 8"},
		{"embed m latin", 1, "[1,0,0]\n", "line 2 is not text in UTF-8"},
		{"embed m texts --prompt caf\xe9", 2, "", "--prompt is not in UTF-8"},
		{"embed m empty -o none.npy", 0, "", ""},
		{"embed m many -o out.npy", 0, "", ""},
		{"embed m latin -o out.npy", 1, "", "line 2"},
		{"embed m own.npy -o own.npy", 1, "", "own.npy"},
		{"embed m texts -o out.csv", 2, "", "ends in .npy"},
		{"embed m a text", 2, "", "at most one file"},
		{"embed", 2, "", "name one"},
	} {
		var stdout, stderr bytes.Buffer
		if status := execute(strings.Fields(c.args), &stdout, &stderr); status != c.status || stdout.String() != c.stdout || !strings.Contains(stderr.String(), c.stderr) {
			t.Errorf("%s: got %d, %q, %q", c.args, status, &stdout, &stderr)
		}
	}
	for file, want := range map[string]string{"none.npy": "float32[0 3]", "out.npy": "float32[5000 3]" + strings.Repeat(" 1 0 0 0 1 0", 2500)} {
		if got := onnxtest.Show(t, modeltest.Must(npy.Decode(modeltest.Must(os.ReadFile(file))))); strings.TrimSpace(got) != want {
			t.Errorf("%s: got %.100s", file, got)
		}
	}
	for _, command := range []string{"run m", "inspect m", "bench m --duration 1ms"} {
		if stderr := new(bytes.Buffer); execute(strings.Fields(command), new(bytes.Buffer), stderr) != 0 {
			t.Errorf("%s: %s", command, stderr)
		}
	}
}
