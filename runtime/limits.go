package runtime

import (
	"errors"
	"unsafe"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/backend/assemble"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/tensor"
)

// checkSize refuses a tensor whose rank or size is past the limits. That a view must fit too bounds
// whatever a kernel makes for each of its elements.
func (st *step) checkSize(dimensions []int, count int, dtype tensor.DType) error {
	f := st.frame
	if err := limit.Check("Rank", f.program.limits.Rank, len(dimensions)); err != nil || st.node.OnDevice {
		return err
	}
	if dtype == tensor.String && st.node.Op == "Cast" {
		const longestNumber = 32
		return st.ReserveTables(limit.Product(count, longestNumber))
	}
	return f.budget.Allows(int64(count) * int64(dtype.Size()))
}

// checkShapeInputs runs before a shape rule reads the elements of inputs. Those list axes, the two ends
// of axes, or the sizes of the outputs, so a long list can only be meant for a high rank.
func (st *step) checkShapeInputs() error {
	for _, i := range st.node.shapeInputs {
		if count := st.call.In[i].Count(); count > len(st.out) && count/2 > st.frame.program.limits.Rank {
			return limit.Check("Rank", st.frame.program.limits.Rank, count/2)
		}
	}
	return nil
}

func (st *step) ReserveTables(bytes int64) error { return st.frame.reserveUpTo(&st.tables, bytes) }

// reserveUpTo raises a count of bytes that is part of the budget.
func (f *Frame) reserveUpTo(held *int64, bytes int64) error {
	if bytes <= *held {
		return nil
	}
	if err := f.allocate(bytes-*held, func() {}); err != nil {
		return err
	}
	*held = bytes
	return nil
}

func (st *step) ReserveHeap(bytes int64) error { return st.frame.reserveHeap(bytes) }

// reserveHeap counts new strings or containers. Nothing tells when those die, so they count as live until the
// budget runs out, and then the ones that can still be reached are counted afresh.
func (f *Frame) reserveHeap(bytes int64) error {
	err := f.allocate(bytes, func() {})
	if err == nil {
		f.heapBytes += bytes
	}
	return err
}

// allocate is Budget.Allocate, once dead strings and containers no longer count.
func (f *Frame) allocate(bytes int64, allocate func()) error {
	if bytes > f.budget.Left() {
		f.recount()
	}
	return f.budget.Allocate(bytes, allocate)
}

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

// cloneBytes is what cloneElements allocates with cloneTensor.
func (f *Frame) cloneBytes(v tensor.Value) (bytes int64) {
	switch v := v.(type) {
	case tensor.Optional:
		return f.cloneBytes(v.Value)
	case tensor.Sequence:
		for i, element := range v {
			f.team.PollAt(i)
			bytes = limit.Sum(bytes, f.cloneBytes(element))
		}
	case *tensor.Tensor:
		return ownBytes(v)
	}
	return bytes
}

// capture copies an operand for a container to own.
func (f *Frame) capture(o *ir.Operand) (*tensor.Tensor, error) {
	if err := f.reserveHeap(limit.TensorBytes(o.Count(), o.DType)); err != nil {
		return nil, err
	}
	return assemble.Clone(f.team, o)
}

// resetIfOutOfMemory gives up all that the frame holds if a run was refused memory, so that what that run took
// cannot fail the next. Carried state lives on in the inputs. A frame on a device stays as it is.
func (f *Frame) resetIfOutOfMemory(err error) bool {
	exceeded, ok := errors.AsType[*graph.LimitError](err)
	if !ok || exceeded.Limit != "RunBytes" && exceeded.Limit != "Memory" || f.stream != nil {
		return false
	}
	outputs := f.main.outputs
	_ = f.reset() // the configuration was accepted before
	for i, d := range outputs {
		if d.bound != nil {
			_ = f.SetOutput(i, d.bound) // and so was the tensor
		}
	}
	return true
}
