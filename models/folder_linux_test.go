package models_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/models"
	"github.com/ortgo/ortgo/tensor"
)

// A folder whose path is too long to be named stands in for one in another mount namespace: only the kernel can follow the link to either.
func TestExternalDataBehindALinkOfProc(t *testing.T) {
	weights := onnxtest.Tensor("k", tensor.Float32, 1).With(13, onnxtest.Field(1, "location").With(2, "weights")).With(14, 1)
	model := onnxtest.Model(onnxtest.Field(onnxtest.Initializers, weights).With(onnxtest.Outputs, onnxtest.Value("k", onnxtest.Type(tensor.Float32, 1))))
	root, deep := modeltest.Must(os.OpenRoot(t.TempDir())), strings.Repeat(strings.Repeat("d", 250)+"/", 20)
	if err := errors.Join(root.MkdirAll(deep, 0o777), root.WriteFile(deep+"model.onnx", model, 0o666), root.WriteFile(deep+"weights", onnxtest.Raw[float32](7), 0o666)); err != nil {
		t.Fatal(err)
	}
	folder, link := modeltest.Must(root.Open(deep)), filepath.Join(t.TempDir(), "models")
	defer func() { _, _ = folder.Close(), root.Close() }()
	if err := os.Symlink(fmt.Sprint("/proc/self/fd/", folder.Fd()), link); err != nil {
		t.Fatal(err)
	}
	loaded, err := models.Load(filepath.Join(link, "model.onnx"))
	if err != nil {
		t.Fatal(err)
	}
	if got := modeltest.Must(tensor.Data[float32](loaded.Graph.Initializers["k"])); got[0] != 7 {
		t.Errorf("got %v", got)
	}
}
