// Package quantized binds the operators of quantised models.
package quantized

import (
	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cuda/internal/bind"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/quant"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	bind.Register(bind.Operator{Supports: supportsQuantize, Prepare: bind.Strided[linear]}, "QuantizeLinear")
	bind.Register(bind.Operator{Supports: func(n *ir.Node) bool { return holders[n.In[0].DType()] != 0 }, Prepare: bind.Strided[linear]}, "DequantizeLinear")
	bind.Register(bind.Operator{Supports: bind.Always, Prepare: bind.Strided[dynamic]}, "DynamicQuantizeLinear")
}

// holders has the type in which memory holds each kind of integer.
var holders = map[tensor.DType]param.Type{
	tensor.Uint2: param.Uint8, tensor.Uint4: param.Uint8, tensor.Uint8: param.Uint8,
	tensor.Int2: param.Int8, tensor.Int4: param.Int8, tensor.Int8: param.Int8,
	tensor.Uint16: param.Uint16, tensor.Int16: param.Int16, tensor.Int32: param.Int32,
}

func supportsQuantize(n *ir.Node) bool {
	precision := tensor.DType(n.Int("precision"))
	return holders[n.Out[0].DType()] != 0 && (precision == tensor.Undefined || precision == tensor.Float32)
}

// flat lets a kernel treat its first input and output as one run of elements, in whatever order they lie.
type flat struct{ order []int }

func (f *flat) keepLayout(c *backend.Call) {
	f.order = dims.Order(f.order, c.In[0].Dims, c.In[0].Strides)
	c.Require(0, f.order)
	c.Arrange(0, f.order)
}

type linear struct {
	flat
	kernel quant.Linear
}

// sides returns the operand of floats and that of integers.
func sides(c *backend.Call) (floats, integers *ir.Operand) {
	if c.Op == "QuantizeLinear" {
		return c.In[0], c.Out[0]
	}
	return c.Out[0], c.In[0]
}

func (k *linear) Plan(c *backend.Call) error {
	x, p := c.In[0], &k.kernel.Params
	_, integers := sides(c)
	low, high, _ := ir.IntegerRange(integers.DType)
	*p = quant.LinearParams{Count: int64(x.Count()), Type: holders[integers.DType], Low: float32(low), High: float32(high)}
	c.Require(1, nil)
	c.Require(2, nil)
	if c.In[1].Count() == 1 {
		k.keepLayout(c)
		return nil
	}
	c.Require(0, nil)
	axis := dims.ClampAxis(c.Int("axis"), x.Rank())
	p.Length, p.Inner, p.Block = int64(x.Dims[axis]), int64(dims.Count(x.Dims[axis+1:])), int64(c.Int("block_size"))
	return nil
}

func (k *linear) Run(c *backend.Call) error {
	floats, integers := sides(c)
	p := &k.kernel.Params
	p.Floats, p.Integers, p.Scales, p.Zeros = bind.Address(floats), bind.Address(integers), bind.Address(c.In[1]), bind.Address(c.In[2])
	if integers == c.Out[0] {
		return k.kernel.Quantize(bind.Queue(c))
	}
	return k.kernel.Dequantize(bind.Queue(c))
}

type dynamic struct {
	flat
	kernel quant.Dynamic
}

func (k *dynamic) Plan(c *backend.Call) error {
	k.keepLayout(c)
	c.ReserveScratch(quant.DynamicScratch)
	return nil
}

func (k *dynamic) Run(c *backend.Call) error {
	k.kernel.Params = quant.DynamicParams{
		Floats: bind.Address(c.In[0]), Count: int64(c.In[0].Count()),
		Bytes: bind.Address(c.Out[0]), Scale: bind.Address(c.Out[1]), Zero: bind.Address(c.Out[2]),
	}
	return k.kernel.Run(bind.Queue(c), bind.Scratch(c))
}
