package packed

import (
	"strings"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/opspec/packing"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/gguf"
)

// dequantize decodes the blocks of DequantizePacked.
type dequantize struct {
	block  packing.Block
	decode gguf.Decoder
	call   *backend.Call
}

func (k *dequantize) Plan(c *backend.Call) error {
	format := c.Text("format")
	k.block, k.decode, k.call = packing.Blocks[format], gguf.Decoders[strings.TrimPrefix(format, "gguf:")], c
	return nil
}

func (k *dequantize) Run(c *backend.Call) error {
	count := c.Out[0].Count()
	c.Team.Split(k, count/k.block.Elements, 2*float64(count))
	return nil
}

func (k *dequantize) DoRange(first, end, _ int) {
	x, y := ir.Data[byte](k.call.In[0]), ir.Data[float32](k.call.Out[0])
	for i := first; i < end; i++ {
		k.decode(y[i*k.block.Elements:][:k.block.Elements], x[i*k.block.Bytes:][:k.block.Bytes])
	}
}
