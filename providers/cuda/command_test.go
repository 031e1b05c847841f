package cuda_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/providers/cuda/internal/testing/cudatest"
	"github.com/ortgo/ortgo/tensor"
)

// TestCommandLine is here because only this package's tests can reach the stand-in.
func TestCommandLine(t *testing.T) {
	standIn, folder := cudatest.NeedStandIn(t), t.TempDir()
	program, model, set := filepath.Join(folder, "ortgo"), filepath.Join(folder, "model.onnx"), filepath.Join(folder, "test_data_set_0")
	run := func(name string, args ...string) string {
		t.Helper()
		command := exec.Command(name, args...)
		command.Env = append(os.Environ(), "LD_LIBRARY_PATH="+standIn)
		output, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %v\n%s", args, err, output)
		}
		return string(output)
	}
	run("go", "build", "-o", program, "../../cmd/ortgo")
	vector := onnxtest.Type(tensor.Float32, "n")
	graph := onnxtest.Field(onnxtest.Nodes, onnxtest.Node("Neg", "y", "x")).
		With(onnxtest.Inputs, onnxtest.Value("x", vector)).With(onnxtest.Outputs, onnxtest.Value("y", vector))
	input := onnxtest.Tensor("", tensor.Float32, 2).With(9, onnxtest.Raw[float32](1, -2))
	succeed(t, os.Mkdir(set, 0o700), os.WriteFile(model, onnxtest.Model(graph), 0o600), os.WriteFile(filepath.Join(set, "input_0.pb"), input, 0o600))
	run(program, "run", model, "--inputs", set, "--output-dir", set, "--output-format=pb")

	for want, args := range map[string][]string{
		"[-1 2]":             {"run", model, "--inputs", set},
		"1 passed":           {"check", folder, "--precision=fp16"},
		"1 passed, 0 failed": {"check", folder, "--on-device"},
		"1 on cuda":          {"inspect", model},
		"in pinned memory":   {"bench", model, "--pinned", "--duration=1ms"},
	} {
		if got := run(program, append(args, "--provider=cuda")...); !strings.Contains(got, want) {
			t.Errorf("%v prints %q, which lacks %q", args, got, want)
		}
	}
	var report struct {
		GPU *struct {
			Name, Precision, Tensors string
			DriverOnly               bool `json:"driver_only"`
		}
	}
	output := run(program, "bench", model, "--provider=cuda", "--device=1", "--driver-only", "--on-device", "--duration=1ms", "--json")
	succeed(t, json.Unmarshal([]byte(output), &report))
	if g := report.GPU; g == nil || g.Name != "stand-in sm_50" || g.Precision != "fp32" || !g.DriverOnly || g.Tensors != "device" {
		t.Error("bench prints", output)
	}
}
