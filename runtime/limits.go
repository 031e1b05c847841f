package runtime

import (
	"errors"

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
