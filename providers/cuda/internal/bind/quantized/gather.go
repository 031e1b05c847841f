package quantized

import (
	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/providers/cuda/internal/bind"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/quant"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	bind.Register(bind.Operator{Supports: bind.Always, Prepare: bind.Dense[gatherBlocks]}, "com.microsoft.GatherBlockQuantized")
}

type gatherBlocks struct{ kernel quant.Gather }

func (k *gatherBlocks) Plan(c *backend.Call) error {
	p, table, bits := &k.kernel.Params, c.In[0], 8
	if table.DType == tensor.Uint8 {
		bits = c.Int("bits")
		p.Zero = float32(int(1) << (bits - 1))
	}
	c.Temp[0] = append(c.Temp[0][:0], table.Dims...)
	shape, perByte := c.Temp[0], 8/bits
	shape[len(shape)-1] *= perByte
	around := func(attribute string) (axis int, length, inner int64) {
		axis = dims.ClampAxis(c.Int(attribute), len(shape))
		return axis, int64(shape[axis]), int64(dims.Count(shape[axis+1:]))
	}
	var blocked int
	_, p.Length, p.Inner = around("gather_axis")
	blocked, p.Along, p.Stride = around("quantize_axis")
	blocks := c.In[2].Dims[blocked]
	p.Count, p.Lookups = int64(c.Out[0].Count()), int64(c.In[1].Count())
	p.Block, p.Blocks, p.ZeroBlocks = int64(c.Int("block_size")), int64(blocks), int64(gpu.CeilDiv(blocks, perByte)*perByte)
	p.Bits, p.Signed, p.Int32 = int32(bits), table.DType == tensor.Int4, c.In[1].DType == tensor.Int32
	if p.Fault.Site == 0 {
		p.Fault = bind.Queue(c).Fault(c, k.explain)
	}
	return nil
}

func (k *gatherBlocks) explain(index int64) error {
	return bind.OutOfRange(index, k.kernel.Params.Length)
}

func (k *gatherBlocks) Run(c *backend.Call) error {
	p := &k.kernel.Params
	p.Table, p.Indices, p.Scales, p.Zeros = bind.Address(c.In[0]), bind.Address(c.In[1]), bind.Address(c.In[2]), bind.Address(c.In[3])
	p.Y = bind.Address(c.Out[0])
	return k.kernel.Run(bind.Queue(c))
}
