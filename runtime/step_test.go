package runtime_test

import (
	"errors"
	"testing"

	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/tensor"
)

func TestAViewCanDecideAShape(t *testing.T) {
	spaced := func(a, b int64) *tensor.Tensor { return mt.Must(mt.Ints(a, 0, b).Slice(0, 0, 3, 2)) }
	c := mt.Case{Nodes: nodes{mt.Node("Col2Im", "x,image,block", "y", nil)},
		Inputs: mt.Tensors{"x": mt.Of([]float32{1, 2, 3, 4}, 1, 2, 2), "image": spaced(2, 2), "block": spaced(1, 2)}}
	r := c.Runner(t)
	mt.Close(t, "rows", mt.Must(r.Output("y")), mt.Of([]float32{1, 3, 2, 4}, 1, 1, 2, 2))
	if err := errors.Join(r.Bind("block", spaced(2, 1)), r.Run(t.Context())); err != nil {
		t.Fatal(err)
	}
	mt.Close(t, "columns", mt.Must(r.Output("y")), mt.Of([]float32{1, 2, 3, 4}, 1, 1, 2, 2))
}
