package runtime

import (
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/internal/base/header"
	"github.com/ortgo/ortgo/internal/base/polled"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/tensor"
)

// A slot is one value in one frame.
type slot struct {
	ir.Operand
	own      buffer
	producer *step
	// changed is the engine's clock when the shape or layout last changed, or elements that decide shapes.
	changed uint64
	readers []*step
	// was is the operand as of that change.
	was         ir.Operand
	wasOnDevice bool
	wish        wish
	// lent is set if the kernel itself finds the memory, as it runs.
	lent bool
	// inline keeps the lists of a low rank beside the slot. A decoder replans with cold caches.
	inline [4][4]int
}

func newSlot(dtype tensor.DType) *slot {
	s := &slot{}
	s.DType, s.Buffer = dtype, s.own.shared()
	s.Dims, s.Strides, s.was.Dims, s.was.Strides = s.inline[0][:0], s.inline[1][:0], s.inline[2][:0], s.inline[3][:0]
	return s
}

// commit stamps the slot if its readers must be planned again.
func (s *slot) commit(e *engine) {
	if s.DType != tensor.Undefined && s.Buffer == s.was.Buffer && s.Offset == s.was.Offset && s.Buffer.OnDevice == s.wasOnDevice &&
		slices.Equal(s.Dims, s.was.Dims) && slices.Equal(s.Strides, s.was.Strides) {
		return
	}
	s.was.Buffer, s.was.Offset, s.wasOnDevice = s.Buffer, s.Offset, s.Buffer.OnDevice
	s.was.Dims, s.was.Strides = append(s.was.Dims[:0], s.Dims...), append(s.was.Strides[:0], s.Strides...)
	s.stamp(e)
}

func (s *slot) stamp(e *engine) {
	s.changed = e.tick()
	for _, st := range s.readers {
		st.invalidate()
	}
}

// A buffer is the runtime's side of an ir.Buffer.
type buffer struct {
	ir.Buffer
	size int
	// room is the size of the slot that the buffer lies in.
	room int
	// segment is set if the buffer has a slot in that segment's arena.
	segment     *segment
	first, last int
	// overwrites is the input that this buffer replaces in place, and home the first buffer of such a chain.
	overwrites, home *buffer
	// delivered is set while the buffer is an output's own memory.
	delivered bool
	// given is set for an input of a frame, once that has been forgotten.
	given   bool
	private store
}

// fits reports whether the buffer's address from the last layout still holds. An empty one is given another.
func (b *buffer) fits() bool {
	return b.segment == nil || b.delivered && b.size > 0 || b.size <= b.room && (b.size > 0 || b.room == 0)
}

// shared returns the part of the buffer that operands point to.
func (b *buffer) shared() *ir.Buffer {
	b.Owner = b
	return &b.Buffer
}

// bufferOf is for the operands of steps, which all point into a buffer.
func bufferOf(o *ir.Operand) *buffer { return o.Buffer.Owner.(*buffer) }

// A store is memory that only grows.
type store struct {
	base  unsafe.Pointer
	bytes int
	// block is set if the memory is on the device.
	block *header.Block
	// order has the memory if a run was cancelled while it waited for it. The bytes are then counted, but base is nil.
	order polled.Allocation
}

// nowhere is the address of what is empty.
var nowhere = unsafe.Pointer(new([aligned.Line]byte))

// reserve returns at least the given bytes, with room to spare if the store has had to grow before.
func (s *store) reserve(e *engine, dtype tensor.DType, bytes int) (unsafe.Pointer, error) {
	if bytes == 0 {
		return nowhere, nil
	}
	if s.base == nil && s.bytes > 0 {
		s.await(e)
	}
	if bytes <= s.bytes {
		return s.base, nil
	}
	room := s.bytes + s.bytes/4
	e.budget.Give(s.hostBytes())
	*s = (store{})
	if int64(room) <= e.budget.Left() {
		bytes = max(bytes, room)
	}
	err := e.allocate(int64(bytes), func() {
		s.bytes = bytes
		if dtype == tensor.String {
			s.base = unsafe.Pointer(unsafe.SliceData(make([]string, bytes/dtype.Size()+1)))
		} else {
			s.await(e)
		}
	})
	return s.base, err
}

func (s *store) await(e *engine) {
	s.base = unsafe.Pointer(unsafe.SliceData(polled.Make[byte](e.team, &s.order, s.bytes)))
}

// hostBytes is the store's part of the budget.
func (s *store) hostBytes() int64 {
	if s.block != nil {
		return 0
	}
	return int64(s.bytes)
}

// reserveOn is reserve for either side. A device's memory is freed before more is asked for.
func (s *store) reserveOn(e *engine, onDevice bool, dtype tensor.DType, bytes int) (unsafe.Pointer, error) {
	l, room := e.lane, 0
	if s.block != nil && (!onDevice || bytes > s.bytes || s.block.Closed()) || s.block == nil && onDevice {
		old := s.block
		e.budget.Give(s.hostBytes())
		room, *s = s.bytes+s.bytes/4, (store{})
		if old != nil && !old.Adopted() {
			if err := l.free(old); err != nil {
				return nil, err
			}
		}
	}
	if !onDevice || bytes <= s.bytes {
		return s.reserve(e, dtype, bytes)
	}
	block, err := l.alloc(max(bytes, room))
	if err != nil {
		return nil, err
	}
	*s = store{base: block.Base, bytes: max(bytes, room), block: block}
	return s.base, nil
}

func (s *store) span() span { return span{uintptr(s.base), uintptr(s.base) + uintptr(s.bytes)} }

// poison makes a read of memory that no kernel has written show up as NaN or -1.
func (s *store) poison(l *lane) error {
	if s.block != nil {
		l.busy = true
		return l.Fill(s.base, 0xff, s.bytes)
	}
	if s.base == nil {
		return nil
	}
	memory := unsafe.Slice((*byte)(s.base), s.bytes)
	for i := range memory {
		memory[i] = 0xff
	}
	return nil
}
