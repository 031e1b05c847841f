package main

import (
	"os"
	"strings"
	"testing"
)

func TestInspect(t *testing.T) {
	enterExamples(t)
	for _, c := range []struct {
		line           string
		status         int
		stdout, stderr string // a part of each; "" wants nothing at all
		draws          bool
	}{
		{"", 2, "", "name one .onnx file", false},
		{"MODEL", 0, "output  ../sum  float32[n]\n", "", false},
		{"MODEL --steps --json", 0, `"of":[{"name":"../sum","op":"Add"}]`, "", false},
		{"a.npy", 1, "", "NumPy array", false},
		{"cases/unknown/model.onnx --memory-plan p.svg", 1, "NoSuchOperator  1      UNSUPPORTED", "cannot be loaded: NoSuchOperator", false},
		{"cases/unknown/model.onnx --json", 1, `"loads":false`, "cannot be loaded", false},
		{"MODEL --provider cuda --device 999", 1, "float32[n]", "CUDA is not available", false},
		{"MODEL --dim n=2", 2, "", "--dim needs --memory-plan", false},
		{"MODEL --memory-plan MODEL", 2, "", ".svg file", false},
		{"MODEL --memory-plan p.svg --dim m=2", 2, "", "open dimensions", false},
		{"MODEL --memory-plan p.svg --dim a:0=2 --dim b:0=3", 1, "loads", "made up", false},
		{"MODEL --memory-plan nowhere/p.svg", 1, "loads", "nowhere", false},
		{"MODEL --memory-plan p.svg --dim n=7 --json", 0, `"memory":{"inputs":[{"name":"a","type":"float32[7]"`, "", true},
	} {
		status, stdout, stderr := ortgo("inspect " + c.line)
		has := func(got, part string) bool { return strings.Contains(got, part) && (part != "" || got == "") }
		drew := os.Remove("p.svg") == nil
		if status != c.status || !has(stdout, c.stdout) || !has(stderr, c.stderr) || drew != c.draws {
			t.Errorf("ortgo inspect %s:\ngot  %d, %q, %q, %v\nwant %v", c.line, status, stdout, stderr, drew, c)
		}
	}
}
