package movement

import (
	"math"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/elements"
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/base/strided"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
	"github.com/ortgo/ortgo/tensor"
)

func writeRange(c *backend.Call) error {
	start, delta := c.In[0], c.In[2]
	switch out := c.Out[0]; out.DType {
	case tensor.Float32:
		writeSteps(c, ir.Data[float32](out), start.Float(0), delta.Float(0))
	case tensor.Float64:
		writeSteps(c, ir.Data[float64](out), start.Float(0), delta.Float(0))
	case tensor.Int16:
		writeSteps(c, ir.Data[int16](out), start.Int64(0), delta.Int64(0))
	case tensor.Int32:
		writeSteps(c, ir.Data[int32](out), start.Int64(0), delta.Int64(0))
	default:
		writeSteps(c, ir.Data[int64](out), start.Int64(0), delta.Int64(0))
	}
	return nil
}

func writeSteps[T realNumber, Wide int64 | float64](c *backend.Call, out []T, start, delta Wide) {
	for from := 0; from < len(out); from += chunk {
		c.Team.Poll()
		part := out[from:min(from+chunk, len(out))]
		if whole := Wide(1)/2 == 0; whole {
			countUp(part, T(start+Wide(from)*delta), T(delta))
			continue
		}
		for i := range part {
			part[i] = T(start + Wide(Wide(from+i)*delta)) //nolint:unconvert // it forbids a fused multiply-add
		}
	}
}

// countUp takes four elements at a time, since the loop would otherwise cost more than its stores.
func countUp[T realNumber](out []T, value, delta T) {
	i := 0
	for ; i+4 <= len(out); i, value = i+4, value+4*delta {
		four := out[i : i+4 : i+4]
		four[0], four[1], four[2], four[3] = value, value+delta, value+2*delta, value+3*delta
	}
	for ; i < len(out); i, value = i+1, value+delta {
		out[i] = value
	}
}

func prepareEyeLike(n *ir.Node) (backend.Binding, error) {
	one, err := tensor.New(n.Out[0].DType())
	if err != nil {
		return backend.Binding{}, err
	}
	list, err := elements.Of(one)
	if err != nil {
		return backend.Binding{}, err
	}
	list.Set(0, 1)
	value, diagonal := memoryOf(ir.OperandOf(one)), n.Int("k")
	kernel := bind.Func(func(c *backend.Call) error {
		out, rows, cols := memoryOf(c.Out[0]), c.Out[0].Dims[0], c.Out[0].Dims[1]
		bind.Clear(c, run[byte](out.base, rows*cols*out.size))
		k := min(max(diagonal, -rows), cols)
		for row := max(-k, 0); row < min(rows, cols-k); row++ {
			c.Team.PollAt(row)
			out.copyIn(row*cols+row+k, value, 0, 1)
		}
		return nil
	})
	return backend.Binding{Strided: true, New: func() backend.Kernel { return kernel }}, nil
}

type oneHot struct {
	background   strided.Copy
	depth, inner int
}

func (k *oneHot) Plan(c *backend.Call) error {
	out := c.Out[0]
	_, k.depth, k.inner = around(out.Dims, axisOf(c, out.Rank()))
	k.background.Plan(c.Team, out.CopySize(), []int{out.Count()}, []int{1}, []int{0})
	return nil
}

func (k *oneHot) Run(c *backend.Call) error {
	out, values := memoryOf(c.Out[0]), memoryOf(c.In[2])
	k.background.Run(c.Team, out.base, values.base)
	var whole []int64
	if c.In[0].DType == tensor.Int64 {
		whole = ir.Data[int64](c.In[0])
	}
	start, within := 0, 0 // of the present outer slice, and the place in its inner part
	for i := range c.In[0].Count() {
		c.Team.PollAt(i)
		var index int64
		if whole != nil {
			index = whole[i]
		} else if value := c.In[0].Float(i); math.Abs(value) < 1<<62 {
			index = int64(value)
		} else {
			index = int64(k.depth)
		}
		if index < 0 && c.Version >= 11 {
			index += int64(k.depth)
		}
		switch at := start + int(index)*k.inner + within; {
		case uint64(index) >= uint64(k.depth):
		case out.size == 4:
			*(*[4]byte)(out.at(at)) = *(*[4]byte)(values.at(1))
		default:
			out.copyIn(at, values, 1, 1)
		}
		within++
		if within == k.inner {
			start, within = start+k.depth*k.inner, 0
		}
	}
	return nil
}

type trilu struct {
	dst, src             memory
	rows, cols, diagonal int
	upper                bool
	team                 *pool.Team
}

func (k *trilu) Plan(c *backend.Call) error {
	matrix := c.In[0].Dims[c.In[0].Rank()-2:]
	k.rows, k.cols, k.upper = matrix[0], matrix[1], c.Flag("upper")
	return nil
}

func (k *trilu) Run(c *backend.Call) error {
	k.dst, k.src, k.diagonal, k.team = memoryOf(c.Out[0]), memoryOf(c.In[0]), 0, c.Team
	if c.In[1] != nil {
		k.diagonal = min(max(c.In[1].Int(0), -k.rows), k.cols)
	}
	count := c.Out[0].Count()
	c.Team.Split(k, count/k.cols, 8*float64(count/k.cols)+nanosecondsPerByte*float64(count*k.dst.size))
	return nil
}

func (k *trilu) DoRange(first, end, _ int) {
	for row := first; row < end; row++ {
		for from := 0; from < k.cols; from += chunk {
			if from > 0 {
				k.team.Poll()
			}
			start, cut, count := row*k.cols+from, row%k.rows+k.diagonal-from, min(chunk, k.cols-from)
			if k.upper {
				cut = min(max(cut, 0), count)
				k.dst.zero(start, cut)
				k.dst.copyIn(start+cut, k.src, start+cut, count-cut)
			} else {
				cut = min(max(cut+1, 0), count)
				k.dst.copyIn(start, k.src, start, cut)
				k.dst.zero(start+cut, count-cut)
			}
		}
	}
}
