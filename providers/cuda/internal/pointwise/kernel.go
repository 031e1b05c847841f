package pointwise

import (
	"errors"
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/providers/cuda/internal/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/param"
)

// kernel runs a program for one runner.
type kernel struct {
	*program
	// perChannel says that the inputs after the first are vectors along its second axis.
	perChannel bool
	// kept are such vectors made at load. They count as further inputs.
	kept []unsafe.Pointer

	strides  [][]int // of each input, broadcast to the output
	order    []int
	launches []launch
	// areaBytes is the room that a tensor of the output's shape takes in scratch memory.
	areaBytes int
	fault     param.Fault
}

func (k *kernel) Plan(c *backend.Call) error {
	if k.launches == nil {
		k.strides, k.launches = make([][]int, len(c.In)+len(k.kept)), make([]launch, len(k.passes))
		if k.checks {
			k.fault = gpu.QueueOf(c).Fault(c, func(int64) error { return errors.New("integer division by zero") })
		}
	}
	out := c.Out[0]
	k.broadcast(c)
	k.arrange(c)
	m := narrowMachine
	if k.wide || k.needsWideIndices(out.Dims) {
		m = wideMachine
	}
	const alignment = 256
	k.areaBytes = gpu.Blocks(out.Count()*m.wordBytes, alignment) * alignment
	areas := k.areas
	for i := range k.launches {
		l := &k.launches[i]
		l.plan(gpu.QueueOf(c), m, &k.passes[i], out, k.strides)
		l.Params.Fault = k.fault
		areas = max(areas, k.areas+len(l.spread))
	}
	c.ReserveScratch(areas * k.areaBytes)
	return nil
}

func (k *kernel) broadcast(c *backend.Call) {
	rank := c.Out[0].Rank()
	for i := range k.strides {
		strides := dims.BroadcastStrides(k.strides[i], nil, nil, rank)
		switch {
		case k.perChannel && i > 0:
			if rank > 1 && i < len(c.In) {
				strides[1] = c.In[i].Strides[0]
			} else if rank > 1 {
				strides[1] = 1
			}
		case c.In[i] != nil && c.In[i].Rank() <= rank: // a bound of Clip may be [1] where the rest is a scalar
			strides = dims.BroadcastStrides(strides, c.In[i].Dims, c.In[i].Strides, rank)
		}
		k.strides[i] = strides
	}
}

// arrange lays the output out as its readers prefer, or else like the largest input.
func (k *kernel) arrange(c *backend.Call) {
	out := c.Out[0]
	largest, most := 0, 1
	for i, in := range c.In {
		count := dims.Distinct(out.Dims, k.strides[i])
		if count > most {
			largest, most = i, count
		}
		if count > 1 && count == out.Count() && in.DType.Size() == out.DType.Size() && (i == 0 || !k.perChannel) {
			c.InPlace(0, i)
		}
	}
	if order := c.PreferredOrder(0); order != nil {
		c.Arrange(0, order)
	} else if most > 1 {
		k.order = dims.Order(k.order, out.Dims, k.strides[largest])
		c.Arrange(0, k.order)
	}
}

func (k *kernel) needsWideIndices(shape []int) bool {
	for _, strides := range k.strides {
		if low, high := dims.Extent(shape, strides); max(-low, high) > param.NarrowLimit {
			return true
		}
	}
	return dims.Count(shape) > param.NarrowLimit
}

func (k *kernel) Run(c *backend.Call) error {
	for i := range k.launches {
		l, ports := &k.launches[i], k.passes[i].ports
		for j, p := range ports {
			l.point(j, k.address(c, p))
		}
		for j, at := range l.spread {
			to := unsafe.Add(c.Scratch(), (k.areas+j)*k.areaBytes)
			if err := l.copies[j].Run(to, k.address(c, ports[at])); err != nil {
				return err
			}
			l.point(at, to)
		}
		if err := l.Run(gpu.QueueOf(c)); err != nil {
			return err
		}
	}
	return nil
}

func (k *kernel) address(c *backend.Call, p port) unsafe.Pointer {
	switch {
	case p.role == outputPort:
		return c.Out[0].Ptr()
	case p.role == areaPort:
		return unsafe.Add(c.Scratch(), p.index*k.areaBytes)
	case p.index >= len(c.In):
		return k.kept[p.index-len(c.In)]
	}
	return c.In[p.index].Ptr()
}
