package main

import (
	"encoding/json"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/inputs"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/npy"
	"github.com/ortgo/ortgo/graph"
	. "github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/tensor"
)

// TestMain lets the test binary be the worker that check starts.
func TestMain(m *testing.M) {
	if os.Getenv(workerVariable) != "" {
		main()
	}
	m.Run()
}

func floats(values ...float32) []byte {
	return Tensor("", tensor.Float32, len(values)).With(9, Raw(values...))
}

// enterExamples moves into a folder of cases whose model computes "../sum" = a + b.
func enterExamples(t *testing.T) {
	t.Helper()
	vector := Type(tensor.Float32, "n")
	adder := func(op string) []byte {
		return Model(Field(Nodes, Node(op, "../sum", "a", "b")).
			With(Inputs, Value("a", vector), Value("b", vector)).With(Outputs, Value("../sum", vector)))
	}
	a, _ := tensor.Of([]float32{100, 200}, 2)
	header, data, _ := npy.Encode(a)
	files := map[string][]byte{
		"a.npy": append(header, data...), "notes.txt": []byte("notes"), "known.txt": []byte("# comment\nwrong is off\nunknown has no kernel\n"),
		"unexplained.txt":       []byte("wrong\n"),
		"cases/loose/data.json": []byte(`{"rtol": 0.1}`),
		"light/net.onnx":        adder("Add"), "light/net_output_0.pb": floats(0),
		"cases/right/test_data_set_1/input_0.pb": floats(1), "cases/right/test_data_set_1/input_1.pb": floats(2),
		"cases/right/test_data_set_1/output_0.pb": floats(3),
	}
	for name, last := range map[string]float32{"right": 22, "wrong": 23, "loose": 23, "unknown": 22} {
		set := "cases/" + name + "/test_data_set_0/"
		files["cases/"+name+"/model.onnx"] = adder("Add")
		files[set+"input_0.pb"], files[set+"input_1.pb"], files[set+"output_0.pb"] = floats(1, 2), floats(10, 20), floats(11, last)
	}
	files["cases/unknown/model.onnx"] = adder("NoSuchOperator")
	t.Chdir(Write(t, files))
}

func ortgo(commandLine string) (status int, stdout, stderr string) {
	commandLine = strings.NewReplacer("MODEL", "cases/right/model.onnx", "SET", "cases/right/test_data_set_0").Replace(commandLine)
	var out, messages strings.Builder
	status = execute(append([]string{}, strings.Fields(commandLine)...), &out, &messages)
	return status, out.String(), messages.String()
}

func TestCommands(t *testing.T) {
	enterExamples(t)
	checkCommands(t, []commandCase{
		{"--help", 0, "bench", ""},
		{"", 2, "", "Usage:"},
		{"runn", 2, "", "Did you mean"},
		{"run", 2, "", "name one .onnx file"},
		{"run MODEL --nope", 2, "", "ortgo run --help"},
		{"inspect cases/right", 0, "model.onnx", ""},
		{"run a.npy", 1, "", "not an ONNX model but a NumPy array"},
		{"bench SET/input_0.pb", 1, "", "not an ONNX model but a tensor"},
		{"run MODEL --threads 0", 2, "", "at least 1"},
		{"run MODEL --provider tpu", 2, "", `cpu or cuda, not "tpu"`},
		{"run MODEL --precision fp16", 2, "", "on the CPU, --precision takes fp32, tf32 or bf16"},
		{"run MODEL --inputs SET --precision tf32", 0, "../sum: float32[2]  [11 22]\n", ""},
		{"run MODEL --provider cuda --precision fp8", 2, "", "fp8"},
		{"run MODEL --provider cuda --device -1", 2, "", "--device"},
		{"run MODEL --provider cuda --device 999", 1, "", "CUDA is not available"},
		{"run MODEL --inputs SET --provider cuda --device 999 --fallback", 0, "[11 22]", "CUDA is not available"},
		{"run MODEL --input a.npy", 2, "", "NAME=FILE"},
		{"run MODEL --input c=a.npy", 2, "", `its inputs are ["a" "b"]`},
		{"run MODEL --input a=a.npy", 2, "", `no file for the inputs ["b"]`},
		{"run MODEL --output-format xml", 2, "", "xml"},
		{"run MODEL --output-format pb", 2, "", "needs --output-dir"},
		{"run missing.onnx", 1, "", "missing.onnx"},
		{"run a.npy", 1, "", "NumPy array"},
		{"run cases/unknown/model.onnx", 1, "", "NoSuchOperator"},
		{"run MODEL --inputs light", 1, "", "input_0.pb"},
		{"run MODEL --inputs SET --input a=notes.txt", 1, "", "taken for a header"},
		{"run MODEL --inputs SET", 0, "../sum: float32[2]  [11 22]\n", ""},
		{"run MODEL --inputs SET --input a=a.npy --no-optimize", 0, "[110 220]", ""},
		{"run MODEL --inputs SET --output-format json", 0, `{"../sum":{"dtype":"float32","shape":[2],"data":[11,22]}}`, ""},
		{"run MODEL --dim n=5", 0, "float32[5]", "made up"},

		{"bench --duration 5ms", 0, "image float32[1 1 8 8]", ""},
		{"bench MODEL --duration 5ms --input a=a.npy", 0, "b float32[2]", ""},
		{"bench --duration 5ms --ops", 0, "Softmax", ""},
		{"bench --duration 0", 2, "", "positive"},
		{"bench --dim size=2", 2, "", `"batch"`},
		{"bench --dim batch=-1", 2, "", "whole number"},
		{"bench MODEL --dim a:0=2 --dim b:0=3", 1, "", "were made up"},
		{"bench --on-device", 2, "", "needs --provider cuda"},
		{"bench --provider cuda --on-device --pinned", 2, "", "exclude"},
		{"bench --duration 5ms --provider cuda --device 999 --fallback --json", 0, `"provider":"cpu"`, "CUDA is not available"},

		{"check", 2, "", "at least 1"},
		{"check cases --match (", 2, "", "--match"},
		{"check cases --rtol -1", 2, "", "--rtol"},
		{"check cases --provider cuda --on-device --fallback", 2, "", "exclude --fallback"},
		{"check nowhere", 1, "", "nowhere"},
		{"check SET", 1, "", "no case"},
		{"check cases --match none", 1, "", "none of the 4"},
		{"check cases/right light", 0, "2 passed, 0 failed\n", ""},
		{"check cases", 1, "FAIL wrong: output \"../sum\": 1 of 2 elements of float32[2] differ; element 1 is 22, want 23; the largest error is 1 where values reach 23, and the error is 0.0392 of the norm\n2 passed, 2 failed\n", ""},
		{"check cases --in-process --match ^(loose|wrong)$ --atol 1", 0, "2 passed, 0 failed\n", ""},
		{"check cases/wrong --norm-rtol 0.04", 0, "1 passed, 0 failed\n", ""},
		{"check cases/wrong --norm-rtol 0.03", 1, "the error is 0.0392 of the norm", ""},
		{"check cases/right --provider cuda --device 999", 1, "CUDA is not available", ""},
		{"check cases/loose --rtol 1e-3", 1, "0 passed, 1 failed\n", ""},
		{"check cases --known-failures known.txt", 0, "KNOWN wrong: is off\n2 passed, 2 failed\n", ""},
		{"check cases --known-failures unexplained.txt", 1, "", "needs a reason"},
	})
}

type commandCase struct {
	line           string
	status         int
	stdout, stderr string // a part of each; "" wants nothing at all
}

func checkCommands(t *testing.T, cases []commandCase) {
	t.Helper()
	for _, c := range cases {
		status, stdout, stderr := ortgo(c.line)
		has := func(got, part string) bool { return strings.Contains(got, part) && (part != "" || got == "") }
		if status != c.status || !has(stdout, c.stdout) || !has(stderr, c.stderr) {
			t.Errorf("ortgo %s:\ngot  %d, %q, %q\nwant %d, %q, %q", c.line, status, stdout, stderr, c.status, c.stdout, c.stderr)
		}
	}
}

func TestOutputFiles(t *testing.T) {
	enterExamples(t)
	for format, path := range map[string]string{"npy": "new/out/_._sum.npy", "pb": "new/out/output_0.pb"} {
		if status, _, stderr := ortgo("run MODEL --inputs SET --output-dir new/out --output-format " + format); status != 0 {
			t.Fatal(stderr)
		}
		value, err := inputs.ReadFile(path, graph.Type{})
		if err != nil {
			t.Fatal(err)
		}
		if got := Show(t, value); got != "float32[2] 11 22" {
			t.Errorf("%s holds %s", path, got)
		}
	}
}

func TestBenchReport(t *testing.T) {
	t.Chdir(t.TempDir())
	status, stdout, stderr := ortgo("bench --dim batch=4 --threads 2 --duration 20ms --json --cpuprofile cpu.prof")
	var report map[string]any
	if err := json.Unmarshal([]byte(stdout), &report); err != nil || status != 0 {
		t.Fatal(status, err, stderr)
	}
	number := func(key string) float64 {
		value, ok := report[key].(float64)
		if !ok {
			t.Errorf("%s is %v, not a number", key, report[key])
		}
		return value
	}
	for _, key := range []string{"version", "runs", "p50_ms", "session_p50_ms", "load_ms", "arena_bytes", "arena_lower_bound_bytes"} {
		if number(key) <= 0 {
			t.Errorf("%s is %v", key, report[key])
		}
	}
	if number("p50_ms") > number("p90_ms") || number("p90_ms") > number("p99_ms") || number("allocs_per_run") < 0 ||
		(number("start_rss_bytes") < 1<<20 || number("peak_rss_bytes") < number("start_rss_bytes")) && runtime.GOOS == "linux" {
		t.Error("the figures do not add up:", stdout)
	}
	if profile, err := os.ReadFile("cpu.prof"); len(profile) == 0 {
		t.Error("there is no profile:", err)
	}
}
