package move

import (
	"fmt"
	"slices"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/backend/assemble"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cuda/internal/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/param"
	"github.com/ortgo/ortgo/tensor"
)

var pickKernels = indexedKernelsOf(selections, "pick")

func preparePick(_ *gpu.Session, n *ir.Node) (backend.Binding, error) {
	if n.Op == "Gather" {
		if binding, isView := assemble.GatherOne(n); isView {
			return binding, nil
		}
	}
	return backend.Binding{New: func() backend.Kernel { return new(pick) }}, nil
}

// pick is the three kinds of Gather.
type pick struct {
	launch gpu.Launch[pickParams]
	inner  int
	sizes  []int
	// trim cuts the data of GatherElements down to the shape of the indices, on the other axes.
	trim    backend.Copy
	trimmed []int
}

func (k *pick) Plan(c *backend.Call) error {
	p, data, indices := &k.launch.Params, c.In[0].Dims, c.In[1].Dims
	if p.Fault.Site == 0 {
		p.Fault = gpu.QueueOf(c).Fault(c, k.explain)
	}
	first, depth, picks := dims.ClampAxis(c.Int("axis"), len(data)), 1, 0
	k.trimmed = k.trimmed[:0]
	switch c.Op {
	case "Gather":
		k.inner, picks = dims.Count(data[first+1:]), dims.Count(indices)
		p.IndexPick = 1
	case "GatherND":
		first, depth = c.Int("batch_dims"), indices[len(indices)-1]
		k.inner, picks = dims.Count(data[first+depth:]), dims.Count(indices[first:len(indices)-1])
		p.IndexOuter, p.IndexPick = int64(picks*depth), int64(depth)
	default:
		k.inner, picks = dims.Count(indices[first+1:]), indices[first]
		p.IndexOuter, p.IndexPick, p.IndexInner = int64(picks*k.inner), int64(k.inner), 1
		k.planTrim(c, first)
	}
	if depth > deepest {
		return fmt.Errorf("an index spans %d axes, but the most on a GPU is %d", depth, deepest)
	}
	k.sizes = append(k.sizes[:0], data[first:first+depth]...)
	for a, size := range k.sizes {
		p.Sizes[a] = int64(size)
	}
	p.Picks, p.Depth, p.Narrow = param.NewDivider(picks), int32(depth), c.In[1].DType == tensor.Int32
	return nil
}

func (k *pick) planTrim(c *backend.Call, axis int) {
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

func (k *pick) explain(index int64) error {
	if len(k.sizes) == 1 {
		return fmt.Errorf("index %d is out of range for an axis of size %d", index, k.sizes[0])
	}
	return fmt.Errorf("index %d is out of range for its axis, one of the sizes %v", index, k.sizes)
}

func (k *pick) Run(c *backend.Call) error {
	l, p, size := &k.launch, &k.launch.Params, c.Out[0].DType.Size()
	p.To, p.From, p.Indices = param.Of(c.Out[0]), param.Of(c.In[0]), param.Of(c.In[1])
	if len(k.trimmed) > 0 {
		if err := k.trim.Run(c.Scratch(), c.In[0].Ptr()); err != nil {
			return err
		}
		p.From = gpu.Scratch(c)
	}
	unit := size
	if p.IndexInner == 0 {
		unit = alignment(int(p.To|p.From) | k.inner*size)
	}
	count := c.Out[0].Count() * size / unit
	p.Count, p.Inner = int64(count), param.NewDivider(k.inner*size/unit)
	l.Kernel, l.Grid[0], l.Block[0] = pickKernels.of(unit, count), gpu.Blocks(count, threads), threads
	return l.Run(gpu.QueueOf(c))
}
