package movement

import (
	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/gemm"
)

// gatherPacked is a Gather of rows from a table that is kept only as a product's packed weights.
type gatherPacked struct {
	indices
	table gemm.Packed
	out   []float32
}

func (*gatherPacked) Plan(*backend.Call) error { return nil }

func (k *gatherPacked) Run(c *backend.Call) error {
	err := k.load(c, []int{k.table.N()})
	if err == nil {
		k.out = ir.Data[float32](c.Out[0])
		c.Team.Split(k, c.In[1].Count(), 2*float64(len(k.out)))
	}
	return err
}

func (k *gatherPacked) DoRange(first, end, _ int) {
	for i := first; i < end; i++ {
		k.table.CopyColumn(k.out[i*k.table.K():], k.at(i, k.table.N()))
	}
}
