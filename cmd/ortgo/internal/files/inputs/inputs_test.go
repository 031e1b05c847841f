package inputs

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/tensor"
)

func TestMistakenFiles(t *testing.T) {
	for _, c := range []struct{ contents, want string }{
		{"PK\x03\x04\x00\x00", "zip archive"},
		{"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
		{string(onnxtest.Model(nil).With(2, "maker")), "something other than the declared kind"},
	} {
		folder := onnxtest.Write(t, map[string][]byte{"x.pb": []byte(c.contents)})
		_, err := ReadFile(filepath.Join(folder, "x.pb"), graph.Type{})
		onnxtest.WantError(t, err, "x.pb", c.want)
	}
}

func TestOnlyFilesAreRead(t *testing.T) {
	folder := onnxtest.Write(t, map[string][]byte{"input_0.pb/inside": nil})
	_, err := Read([]graph.ValueInfo{{Name: "x"}}, nil, folder)
	onnxtest.WantError(t, err, `"x"`, "not a regular file")
	if runtime.GOOS == "linux" {
		_, err = ReadFile(os.DevNull, graph.Type{})
		onnxtest.WantError(t, err, "a device")
	}
}

func TestRampRefusesAHugeInput(t *testing.T) {
	_, err := Ramp([]graph.ValueInfo{{Name: "x", Type: graph.TensorType(tensor.Float32, 1<<20, 1<<20)}})
	onnxtest.WantError(t, err, `"x"`, "[1048576 1048576]")
}
