package movement

import (
	"fmt"
	"slices"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/backend/assemble"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cuda/internal/bind"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/move"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
	"github.com/ortgo/ortgo/tensor"
)

func prepareGather(_ *gpu.Session, n *ir.Node) (backend.Binding, error) {
	if n.Op == "Gather" {
		if binding, isView := assemble.GatherOne(n); isView {
			return binding, nil
		}
	}
	return backend.Binding{New: func() backend.Kernel { return new(gather) }}, nil
}

// gather is the three kinds of Gather.
type gather struct {
	kernel move.Gather
	sizes  []int
	// trim cuts the data of GatherElements down to the shape of the indices, on the other axes.
	trim    backend.Copy
	trimmed []int
}

func (k *gather) Plan(c *backend.Call) error {
	p, data, indices := &k.kernel.Params, c.In[0].Dims, c.In[1].Dims
	if p.Fault.Site == 0 {
		p.Fault = bind.Queue(c).Fault(c, k.explain)
	}
	first, depth, lookups, inner := dims.ClampAxis(c.Int("axis"), len(data)), 1, 0, 0
	k.trimmed = k.trimmed[:0]
	switch c.Op {
	case "Gather":
		inner, lookups = dims.Count(data[first+1:]), dims.Count(indices)
		p.IndexLookup = 1
	case "GatherND":
		first, depth = c.Int("batch_dims"), indices[len(indices)-1]
		inner, lookups = dims.Count(data[first+depth:]), dims.Count(indices[first:len(indices)-1])
		p.IndexOuter, p.IndexLookup = int64(lookups*depth), int64(depth)
	default:
		inner, lookups = dims.Count(indices[first+1:]), indices[first]
		p.IndexOuter, p.IndexLookup, p.IndexInner = int64(lookups*inner), int64(inner), 1
		k.planTrim(c, first)
	}
	if depth > move.MaxIndexAxes {
		return fmt.Errorf("an index spans %d axes, but the most on a GPU is %d", depth, move.MaxIndexAxes)
	}
	k.sizes = append(k.sizes[:0], data[first:first+depth]...)
	for a, size := range k.sizes {
		p.Sizes[a] = int64(size)
	}
	p.Lookups, p.Depth, p.Int32 = param.NewFastDivmod(lookups), int32(depth), c.In[1].DType == tensor.Int32
	k.kernel.Plan(c.Out[0].DType.Size(), c.Out[0].Count(), inner)
	return nil
}

func (k *gather) planTrim(c *backend.Call, axis int) {
	data := c.In[0]
	k.trimmed = append(k.trimmed, c.In[1].Dims...)
	k.trimmed[axis] = data.Dims[axis]
	if slices.Equal(k.trimmed, data.Dims) {
		k.trimmed = k.trimmed[:0]
		return
	}
	if k.trim == nil {
		k.trim = c.Queue.NewCopy()
	}
	c.Temp[0] = dims.Strides(c.Temp[0], k.trimmed, nil)
	k.trim.Plan(data.DType.Size(), k.trimmed, c.Temp[0], data.Strides)
	c.ReserveScratch(dims.Count(k.trimmed) * data.DType.Size())
}

func (k *gather) explain(index int64) error { return bind.OutOfRange(index, k.sizes...) }

func (k *gather) Run(c *backend.Call) error {
	p := &k.kernel.Params
	p.To, p.From, p.Indices = bind.Address(c.Out[0]), bind.Address(c.In[0]), bind.Address(c.In[1])
	if len(k.trimmed) > 0 {
		if err := k.trim.Run(c.Scratch(), c.In[0].Ptr()); err != nil {
			return err
		}
		p.From = bind.Scratch(c)
	}
	return k.kernel.Run(bind.Queue(c))
}
