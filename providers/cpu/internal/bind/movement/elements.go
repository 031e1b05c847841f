package movement

import (
	"sync/atomic"
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
)

// gatherElements checks, locates and moves each element in one step, since that is all its work.
type gatherElements struct {
	perElement
	call   *backend.Call
	failed atomic.Bool
}

func (k *gatherElements) Plan(c *backend.Call) error {
	c.Require(1, nil)
	k.call = c
	k.plan(axisOf(c, c.In[0].Rank()), c.In[0], c.In[1].Dims)
	return nil
}

func (k *gatherElements) Run(c *backend.Call) error {
	k.take(c.In[1])
	k.failed.Store(false)
	if count := c.Out[0].Count(); count > 0 {
		c.Team.Split(k, count, 0.6*float64(count))
	}
	if k.failed.Load() {
		return k.load(c, []int{k.size}) // which names the index
	}
	return nil
}

func (k *gatherElements) DoRange(first, end, _ int) {
	dst, src := memoryOf(k.call.Out[0]), memoryOf(k.call.In[0])
	k.eachRow(first, end, func(first, end, start int) {
		if k.narrow != nil {
			pickAny(k, dst.at(first), src, start, k.narrow[first:end])
		} else {
			pickAny(k, dst.at(first), src, start, k.wide[first:end])
		}
	})
}

func pickAny[I index](k *gatherElements, dst unsafe.Pointer, src memory, start int, places []I) {
	switch from := src.at(start); {
	case src.text:
		pickRow[string](k, dst, from, places)
	case src.size == 1:
		pickRow[[1]byte](k, dst, from, places)
	case src.size == 2:
		pickRow[[2]byte](k, dst, from, places)
	case src.size == 4:
		pickRow[[4]byte](k, dst, from, places)
	case src.size == 8:
		pickRow[[8]byte](k, dst, from, places)
	default:
		pickRow[[16]byte](k, dst, from, places)
	}
}

func pickRow[T any, I index](k *gatherElements, dst, src unsafe.Pointer, places []I) {
	out, bytes := run[T](dst, len(places))[:len(places)], int(unsafe.Sizeof(*new(T)))
	size, stride, step, offset := uint64(k.size), k.stride*bytes, k.step*bytes, 0
	for i, place := range places {
		at := uint64(place)
		if at >= size {
			at += size
			if at >= size {
				k.failed.Store(true)
				return
			}
		}
		out[i] = *(*T)(unsafe.Add(src, offset+int(at)*stride))
		offset += step
	}
}
