package models_test

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	. "github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// TestModelOver2GB looks up the last row of a 2.25 GiB table, and adds a bias that lies after it.
func TestModelOver2GB(t *testing.T) {
	if os.Getenv("ORTGO_TEST_HUGE") != "1" || strconv.IntSize < 64 {
		t.Skip("set ORTGO_TEST_HUGE=1 to run this test, which needs 3 GB of memory and a 64-bit platform")
	}
	const rows, rowBytes = 9 << 24, 16
	const tableBytes int64 = rows * rowBytes
	table := Tensor("table", tensor.Float32, rows, 4).External("location", "data")
	bias := Tensor("bias", tensor.Float32, 4).External("location", "data", "offset", strconv.FormatInt(tableBytes, 10))
	folder := Write(t, map[string][]byte{"model.onnx": Model(Field(Initializers, table, bias).
		With(Nodes, Node("Gather", "row", "table", "id"), Node("Add", "y", "row", "bias")).
		With(Inputs, Value("id", Type(tensor.Int64))).With(Outputs, Value("y", Type(tensor.Float32, 4))))})
	data, err := os.Create(filepath.Join(folder, "data"))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := data.WriteAt(Raw[float32](1, 2, 3, 4, 10, 20, 30, 40), tableBytes-rowBytes); err != nil || data.Close() != nil {
		t.Fatal("cannot write the table:", err)
	}

	s, err := session.Open(filepath.Join(folder, "model.onnx"))
	if err != nil {
		t.Fatal(err)
	}
	id, _ := tensor.Of([]int64{rows - 1})
	out, err := s.Run(t.Context(), session.Values{"id": id})
	if err != nil {
		t.Fatal(err)
	}
	if got := Show(t, out["y"]); got != "float32[4] 11 22 33 44" {
		t.Error("got", got)
	}
	if err := s.Close(); err != nil {
		t.Error(err)
	}
}
