package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	ot "github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/tensor"
)

func TestProfilesAreWritten(t *testing.T) {
	for _, command := range []string{"run MODEL --inputs SET", "bench MODEL --inputs SET --duration 5ms"} {
		enterExamples(t)
		status, _, stderr := ortgo(command + " --cpuprofile cpu --memprofile mem --mutexprofile mutex --trace trace --timeline steps")
		if status != 0 {
			t.Fatalf("%s: status %d: %s", command, status, stderr)
		}
		for path, want := range map[string]string{"cpu": "samples", "mem": "inuse_space", "mutex": "contentions", "trace": "Add ", "steps": `"name":"Add"`} {
			data, err := os.ReadFile(path)
			if zipped, notZipped := gzip.NewReader(bytes.NewReader(data)); notZipped == nil {
				data, err = io.ReadAll(zipped)
			}
			if err != nil || !bytes.Contains(data, []byte(want)) {
				t.Errorf("%s: the file %s lacks %q: %v", command, path, want, err)
			}
		}
	}
}

func TestProfilePathsAreChecked(t *testing.T) {
	enterExamples(t)
	if err := errors.Join(os.WriteFile("net", nil, 0o666), os.Link("net", "same")); err != nil {
		t.Fatal(err)
	}
	for command, want := range map[string]string{
		"run net --cpuprofile same":                   "would overwrite the model",
		"bench --compare old.json --cpuprofile out":   "exclude each other",
		"bench --trace MODEL":                         "would overwrite the model",
		"run MODEL --timeline cases":                  "needs the name of a file",
		"run MODEL --cpuprofile=":                     "needs the name of a file",
		"bench --memprofile nowhere/mem":              "no folder nowhere",
		"bench --cpuprofile out --mutexprofile ./out": "both name out",
		"bench MODEL --dim n=1,2 --timeline out":      "one size",
	} {
		if status, _, stderr := ortgo(command); status != exitUsage || !strings.Contains(stderr, want) {
			t.Errorf("%s: got status %d and %q, want %q", command, status, stderr, want)
		}
	}
}

func TestReportsOfNodesEscapeTheirNames(t *testing.T) {
	const name = "y\u009b2J\u202e"
	vector := ot.Type(tensor.Float32, 3)
	model := ot.Model(ot.Field(ot.Nodes, ot.Node("Relu", name, "x")).With(ot.Inputs, ot.Value("x", vector)).With(ot.Outputs, ot.Value(name, vector)))
	t.Chdir(ot.Write(t, map[string][]byte{"m.onnx": model}))
	_, report, stderr := ortgo("bench m.onnx --duration 1ms --ops --json --timeline steps")
	steps, err := os.ReadFile("steps")
	for _, text := range []string{report, string(steps)} {
		if !strings.Contains(text, `y\u009b2J\u202e`) || strings.ContainsAny(text, "\u009b\u202e") {
			t.Errorf("got %q, with %q and %v", text, stderr, err)
		}
	}
}
