package quantized

import (
	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/quant"
)

func init() { bind.Register("DynamicQuantizeLinear", bind.Exact, bind.Strided[dynamic]) }

// dynamic makes two passes: one for the range, and one to quantise.
type dynamic struct {
	order  []int
	spans  [][2]float32 // by thread
	floats []float32
	bytes  []byte // nil in the first pass
	code   quant.Code
}

func (k *dynamic) Plan(c *backend.Call) error {
	k.order = keepLayout(c, k.order)
	if k.spans == nil {
		k.spans = make([][2]float32, c.Team.Size())
	}
	return nil
}

func (k *dynamic) Run(c *backend.Call) error {
	clear(k.spans)
	k.floats, k.bytes = ir.Data[float32](c.In[0]), nil
	count := len(k.floats)
	c.Team.Split(k, count, 0.1*float64(count))
	var low, high float32
	for _, span := range k.spans {
		low, high = min(low, span[0]), max(high, span[1])
	}
	k.code, k.bytes = quant.CodeFor(low, high), ir.Data[byte](c.Out[0])
	c.Team.Split(k, count, 0.15*float64(count))
	ir.Data[float32](c.Out[1])[0], ir.Data[byte](c.Out[2])[0] = k.code.Scale, k.code.Zero
	return nil
}

func (k *dynamic) DoRange(first, end, thread int) {
	for ; first < end; first += longestRun {
		run := k.floats[first:min(first+longestRun, end)]
		if k.bytes != nil {
			k.code.Quantize(k.bytes[first:], run)
			continue
		}
		low, high := quant.Span(run)
		k.spans[thread] = [2]float32{min(k.spans[thread][0], low), max(k.spans[thread][1], high)}
	}
}
