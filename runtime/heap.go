package runtime

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/tensor"
)

// recount gives back to the budget the strings and containers that can no longer be reached.
func (f *Frame) recount() {
	if f.heapBytes == 0 {
		return
	}
	c := liveCounter{seen: map[unsafe.Pointer]int{}}
	f.eachGraph(c.graph)
	// Constants and inputs are reached too, but were never counted.
	live := min(c.bytes, f.heapBytes)
	f.budget.Give(f.heapBytes - live)
	f.heapBytes = live
}

// A liveCounter adds up the strings and containers that steps hold, counting once what they share.
type liveCounter struct {
	seen  map[unsafe.Pointer]int
	bytes int64
}

// A valueHolder is a kernel that gathers values before they become its outputs.
type valueHolder interface{ count(c *liveCounter) }

func (c *liveCounter) graph(g *graphState) {
	for _, s := range g.segments {
		for _, st := range s.steps {
			if k, ok := st.kernel.(valueHolder); ok {
				k.count(c)
			}
			for _, out := range st.out {
				if out != nil {
					c.value(out.Object)
					c.allocation(out.DType, &out.own.private)
				}
			}
		}
	}
	for _, in := range g.inputs {
		c.value(in.Object)
	}
}

// unseen returns how much of the length of some memory has not been counted yet.
func (c *liveCounter) unseen(start unsafe.Pointer, length int) int {
	more := length - c.seen[start]
	if more > 0 {
		c.seen[start] = length
	}
	return max(more, 0)
}

func (c *liveCounter) allocation(dtype tensor.DType, s *allocation) {
	if dtype == tensor.String {
		c.strings(unsafe.Slice((*string)(s.base), s.bytes/dtype.Size()))
	}
}

func (c *liveCounter) strings(list []string) {
	const short = 64 // to remember a shorter one would take more than it does
	for _, s := range list {
		if len(s) < short {
			c.bytes += int64(len(s))
		} else {
			c.bytes += int64(c.unseen(unsafe.Pointer(unsafe.StringData(s)), len(s)))
		}
	}
}

func (c *liveCounter) value(v tensor.Value) {
	switch v := v.(type) {
	case tensor.Optional:
		c.value(v.Value)
	case tensor.Sequence:
		for _, element := range v[len(v)-c.unseen(unsafe.Pointer(unsafe.SliceData(v)), len(v)):] {
			c.bytes += int64(unsafe.Sizeof(element))
			c.value(element)
		}
	case *tensor.Tensor:
		if c.unseen(unsafe.Pointer(v), 1) == 0 {
			return
		}
		c.bytes += ownBytes(v)
		if v.DType() == tensor.String {
			c.strings(unsafe.Slice((*string)(tensor.Header(v).Data), v.Shape().Len()))
		}
	default:
		c.bytes += ownBytes(v)
	}
}

// ownBytes is the size of a tensor or a map, without the contents of its strings.
func ownBytes(v tensor.Value) int64 {
	switch v := v.(type) {
	case *tensor.Tensor:
		return limit.TensorBytes(v.Shape().Len(), v.DType())
	case tensor.Map[int64, float32]:
		return limit.MapBytes(len(v))
	case tensor.Map[string, float32]:
		return limit.MapBytes(len(v))
	}
	return 0
}
