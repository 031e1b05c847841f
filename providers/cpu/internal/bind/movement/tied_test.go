package movement_test

import (
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/ortgo/ortgo/graph"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

func tiedModel(words, width int, ids *tensor.Tensor, head ...*graph.Node) mt.Case {
	return mt.Case{
		Nodes:   append([]*graph.Node{mt.Node("Gather", "table,ids", "rows", nil)}, head...),
		Inputs:  mt.Tensors{"ids": ids},
		Weights: mt.Tensors{"table": mt.Random(rand.New(rand.NewPCG(1, 2)), words, width)},
		Outputs: "rows,scores",
	}
}

var transposedHead = []*graph.Node{mt.Node("Transpose", "table", "head", nil), mt.Node("MatMul", "rows,head", "scores", nil)}

func TestEmbeddingsAreReadFromATiedLayer(t *testing.T) {
	gemm := func(alpha float32) []*graph.Node {
		return []*graph.Node{mt.Node("Gemm", "rows,table", "scores", mt.Attrs{"transB": 1, "alpha": alpha})}
	}
	for _, head := range [][]*graph.Node{transposedHead, gemm(1), gemm(0.5)} {
		picked := []int64{0, 100, -1, 17, -101, 33}
		c := tiedModel(101, 67, mt.Ints(picked...), head...)
		table, rows := mt.Must(tensor.Data[float32](c.Weights["table"])), []float32(nil)
		for _, id := range picked {
			rows = append(rows, table[(id+101)%101*67:][:67]...)
		}
		mt.Close(t, "rows", c.Run(t)["rows"], mt.Of(rows, len(picked), 67))
		c.Inputs["ids"] = mt.Of([]int32{5, 101}, 2)
		c.Refused(t, "index 101")
	}
	tiedModel(101, 67, mt.Of([]int64{7}), transposedHead...).Run(t)
}

func TestTiedWeightsAreCopiedOnce(t *testing.T) {
	const words, width = 4096, 256
	model := tiedModel(words, width, mt.Ints(1, 2), transposedHead...).Model()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	s := mt.Must(session.New(model))
	runtime.ReadMemStats(&after)
	if bytes := after.TotalAlloc - before.TotalAlloc; bytes > 5*words*width {
		t.Errorf("loading %d bytes of weights allocated %d", 4*words*width, bytes)
	}
	if err := s.Close(); err != nil {
		t.Error(err)
	}
}
