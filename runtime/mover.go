package runtime

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/failure"
	"github.com/ortgo/ortgo/internal/compiler/ir"
)

// A mover copies an operand into another layout, on the side where it is.
type mover struct{ backend.Mover }

func (m *mover) plan(e *engine, strides []int, from *ir.Operand) {
	var queue backend.Queue
	if from.Buffer.OnDevice {
		queue = e.lane.Queue
	}
	m.Plan(e.team, queue, from.CopySize(), from.Dims, strides, from.Strides)
}

func (m *mover) run(e *engine, dst, src unsafe.Pointer) error {
	if m.OnDevice() {
		e.lane.busy = true
	}
	return failure.Foreign(m.Run(e.team, dst, src)) // only a device's can fail
}

// A relay copies an operand to the other side. What crosses is packed in the order of the target's
// axes, and passes through a stage on each side where it does not already lie so.
type relay struct {
	gather, scatter stage
	order           []int
}

type stage struct {
	ir.Operand
	own    buffer
	mover  mover
	needed bool
}

func (s *stage) plan(like *ir.Operand, order []int) {
	s.needed = !like.Packed(order)
	s.DType, s.Buffer, s.own.OnDevice = like.DType, &s.own.Buffer, like.Buffer.OnDevice
	s.SetDims(like.Dims...)
	s.Strides = dims.Strides(s.Strides, s.Dims, order)
}

// standIn returns the stage, with memory, or the operand itself if that needs none.
func (s *stage) standIn(e *engine, o *ir.Operand) (_ *ir.Operand, err error) {
	if !s.needed {
		return o, nil
	}
	s.own.Base, err = s.own.private.reserveOn(e, s.own.OnDevice, s.DType, spanBytes(&s.Operand))
	return &s.Operand, err
}

func (r *relay) plan(e *engine, to, from *ir.Operand) {
	r.order = dims.Order(r.order, to.Dims, to.Strides)
	if r.gather.plan(from, r.order); r.gather.needed {
		r.gather.mover.plan(e, r.gather.Strides, from)
	}
	if r.scatter.plan(to, r.order); r.scatter.needed {
		r.scatter.mover.plan(e, to.Strides, &r.scatter.Operand)
	}
}

// run leaves the last of its work on the queue.
func (r *relay) run(e *engine, to, from *ir.Operand) error {
	sent, err := r.gather.standIn(e, from)
	if err != nil {
		return err
	}
	received, err := r.scatter.standIn(e, to)
	if err != nil {
		return err
	}
	if r.gather.needed {
		if err := r.gather.mover.run(e, sent.Ptr(), from.Ptr()); err != nil {
			return err
		}
	}
	if err := e.lane.cross(received, sent); err != nil || !r.scatter.needed {
		return err
	}
	if !to.Buffer.OnDevice {
		if err := e.lane.wait(); err != nil {
			return err
		}
	}
	return r.scatter.mover.run(e, to.Ptr(), received.Ptr())
}
