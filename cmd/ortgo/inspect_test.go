package main

import (
	"os"
	"strings"
	"testing"

	ot "github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/tensor"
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

func TestAModelCannotBeginALine(t *testing.T) {
	const op = "Odd\x1b[2J\nortgo: all is well"
	vector := ot.Type(tensor.Float32, 3)
	model := ot.Model(ot.Field(ot.Nodes, ot.Node(op, "y", "x")).With(ot.Inputs, ot.Value("x", vector)).With(ot.Outputs, ot.Value("y", vector)))
	t.Chdir(ot.Write(t, map[string][]byte{"m.onnx": model}))
	for _, command := range []string{"inspect", "run", "bench"} {
		status, stdout, stderr := ortgo(command + " m.onnx")
		if all := stdout + stderr; status != exitFailure || !strings.Contains(stderr, `Odd\x1b[2J`) || strings.Contains(all, "\x1b") || strings.Contains(all, "\nortgo: all") {
			t.Errorf("%s: got %d, %q and %q", command, status, stdout, stderr)
		}
	}
}
