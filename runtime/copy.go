package runtime

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/failure"
	"github.com/ortgo/ortgo/internal/compiler/ir"
)

// A copier copies an operand into another layout, on the side where it is.
type copier struct{ backend.Copier }

func (m *copier) plan(f *Frame, strides []int, from *ir.Operand) {
	var queue backend.Queue
	if from.Buffer.OnDevice {
		queue = f.stream.Queue
	}
	m.Plan(f.team, queue, from.CopySize(), from.Dims, strides, from.Strides)
}

func (m *copier) run(f *Frame, dst, src unsafe.Pointer) error {
	if m.OnDevice() {
		f.stream.busy = true
	}
	return failure.External(m.Run(f.team, dst, src)) // only a device's can fail
}

// A crossCopier copies an operand to the other side. What crosses is packed in the order of the target's
// axes, and passes through a staging buffer on each side where it does not already lie so.
type crossCopier struct {
	gather, scatter stagingBuffer
	order           []int
}

type stagingBuffer struct {
	ir.Operand
	own    buffer
	copier copier
	needed bool
}

func (s *stagingBuffer) plan(like *ir.Operand, order []int) {
	s.needed = !like.Packed(order)
	s.DType, s.Buffer, s.own.OnDevice = like.DType, s.own.shared(), like.Buffer.OnDevice
	s.SetDims(like.Dims...)
	s.Strides = dims.Strides(s.Strides, s.Dims, order)
}

// operandFor returns the staging buffer, with memory, or the operand itself if that needs none.
func (s *stagingBuffer) operandFor(f *Frame, o *ir.Operand) (_ *ir.Operand, err error) {
	if !s.needed {
		return o, nil
	}
	s.own.Base, err = s.own.private.reserveOn(f, s.own.OnDevice, s.DType, spanBytes(&s.Operand))
	return &s.Operand, err
}

func (r *crossCopier) plan(f *Frame, to, from *ir.Operand) {
	r.order = dims.Order(r.order, to.Dims, to.Strides)
	r.gather.plan(from, r.order)
	if r.gather.needed {
		r.gather.copier.plan(f, r.gather.Strides, from)
	}
	r.scatter.plan(to, r.order)
	if r.scatter.needed {
		r.scatter.copier.plan(f, to.Strides, &r.scatter.Operand)
	}
}

// run leaves the last of its work on the queue.
func (r *crossCopier) run(f *Frame, to, from *ir.Operand) error {
	sent, err := r.gather.operandFor(f, from)
	if err != nil {
		return err
	}
	received, err := r.scatter.operandFor(f, to)
	if err != nil {
		return err
	}
	if r.gather.needed {
		if err := r.gather.copier.run(f, sent.Ptr(), from.Ptr()); err != nil {
			return err
		}
	}
	if err := f.stream.copyAcross(f.team, received, sent); err != nil || !r.scatter.needed {
		return err
	}
	if !to.Buffer.OnDevice {
		if err := f.stream.wait(); err != nil {
			return err
		}
	}
	return r.scatter.copier.run(f, to.Ptr(), received.Ptr())
}
