package attention

import (
	"fmt"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/internal/opspec/heads"
	"github.com/ortgo/ortgo/providers/cuda/internal/bind"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/kvcache"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	bind.Register(bind.Operator{
		Supports: func(n *ir.Node) bool { return n.In[0].DType() == tensor.Float32 },
		Halves:   bind.Halves{Together: []int{0}}, Prepare: bind.Strided[rotary],
	}, schema.Internal+"Rotary")
}

type rotary struct {
	kernel kvcache.Rotary
	rows   int
}

func widen(values [4]int) (wide [4]int64) {
	for i, value := range values {
		wide[i] = int64(value)
	}
	return wide
}

func (k *rotary) Plan(c *backend.Call) error {
	for input := 1; input < len(c.In); input++ {
		c.Require(input, nil)
	}
	p, r := &k.kernel.Params, heads.RotationOf(&c.Call)
	k.rows = c.In[1].Dims[0]
	p.Sizes, p.X.Strides, p.Y.Strides = widen(r.Sizes), widen(r.In), widen(r.Out)
	p.Pairs, p.LastPosition, p.EntryStep, p.TokenStep = int64(r.Pairs), int64(r.LastPosition), int64(r.EntryStep), int64(r.TokenStep)
	p.Counts, p.Interleaved, p.Half = r.Counts, c.Flag("interleaved"), gpu.IsHalf(c.Out[0].DType)
	if p.Fault.Site == 0 {
		p.Fault = bind.Queue(c).Fault(c, k.explain)
	}
	return nil
}

func (k *rotary) explain(position int64) error {
	return fmt.Errorf("position %d is out of range for tables of %d rows", position, k.rows)
}

func (k *rotary) Run(c *backend.Call) error {
	p := &k.kernel.Params
	p.X.Data, p.Y.Data = bind.Address(c.In[0]), bind.Address(c.Out[0])
	p.Cosines, p.Sines, p.Positions = bind.Address(c.In[1]), bind.Address(c.In[2]), bind.Address(c.In[3])
	return k.kernel.Run(bind.Queue(c))
}
