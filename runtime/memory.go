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

// A valueState is one value in one frame.
type valueState struct {
	ir.Operand
	own      buffer
	producer *step
	readers  []*step
	// outputSegment is the graph's last segment, if the value is one of the graph's outputs.
	outputSegment *segment
	// was is the operand as its readers were last told of it.
	was         ir.Operand
	wasOnDevice bool
	preferred   layoutPreference
	// kernelAllocates is set if the kernel itself finds the memory, as it runs.
	kernelAllocates bool
	// inline keeps the lists of a low rank beside the value. A decoder replans with cold caches.
	inline [4][4]int
}

func newValueState(dtype tensor.DType) *valueState {
	s := &valueState{}
	s.DType, s.Buffer = dtype, s.own.shared()
	s.Dims, s.Strides, s.was.Dims, s.was.Strides = s.inline[0][:0], s.inline[1][:0], s.inline[2][:0], s.inline[3][:0]
	return s
}

// propagate calls markChanged if the shape, the layout or the side is new. A container always counts as new.
func (s *valueState) propagate() {
	if s.DType != tensor.Undefined && s.Buffer == s.was.Buffer && s.Offset == s.was.Offset && s.Buffer.OnDevice == s.wasOnDevice &&
		slices.Equal(s.Dims, s.was.Dims) && slices.Equal(s.Strides, s.was.Strides) {
		return
	}
	s.was.Buffer, s.was.Offset, s.wasOnDevice = s.Buffer, s.Offset, s.Buffer.OnDevice
	s.was.Dims, s.was.Strides = append(s.was.Dims[:0], s.Dims...), append(s.was.Strides[:0], s.Strides...)
	s.markChanged()
}

// markChanged has whatever was planned for the value planned again.
func (s *valueState) markChanged() {
	if s.outputSegment != nil {
		s.outputSegment.dirty |= dirtyOutputs
	}
	for _, st := range s.readers {
		st.invalidate()
	}
}

// A buffer is the runtime's side of an ir.Buffer.
type buffer struct {
	ir.Buffer
	size int
	// capacity is the size of the slot that the buffer lies in.
	capacity int
	// segment is set if the buffer has a slot in that segment's arena.
	segment     *segment
	first, last int
	// overwrites is the input that this buffer replaces in place, and home the first buffer of such a chain.
	overwrites, root *buffer
	// isOutput is set while the buffer is an output's own memory.
	isOutput bool
	private  allocation
}

// fits reports whether the buffer's address from the last layout still holds. An empty one is given another.
func (b *buffer) fits() bool {
	return b.segment == nil || b.isOutput && b.size > 0 || b.size <= b.capacity && (b.size > 0 || b.capacity == 0)
}

// shared returns the part of the buffer that operands point to.
func (b *buffer) shared() *ir.Buffer {
	b.Owner = b
	return &b.Buffer
}

// bufferOf is for the operands of steps, which all point into a buffer.
func bufferOf(o *ir.Operand) *buffer { return o.Buffer.Owner.(*buffer) }

// A allocation is memory that only grows.
type allocation struct {
	base  unsafe.Pointer
	bytes int
	// block is set if the memory is on the device.
	block *header.Block
	// order has the memory if a run was cancelled while it waited for it. The bytes are then counted, but base is nil.
	order polled.Allocation
}

// emptyAddress is the address of what is empty.
var emptyAddress = unsafe.Pointer(new([aligned.Line]byte))

// reserve returns at least the given bytes, with room to spare if the store has had to grow before.
func (s *allocation) reserve(f *Frame, dtype tensor.DType, bytes int) (unsafe.Pointer, error) {
	if bytes == 0 {
		return emptyAddress, nil
	}
	if s.base == nil && s.bytes > 0 {
		s.await(f)
	}
	if bytes <= s.bytes {
		return s.base, nil
	}
	capacity := s.bytes + s.bytes/4
	f.budget.Give(s.hostBytes())
	*s = (allocation{})
	if int64(capacity) <= f.budget.Left() {
		bytes = max(bytes, capacity)
	}
	err := f.allocate(int64(bytes), func() {
		s.bytes = bytes
		if dtype == tensor.String {
			s.base = unsafe.Pointer(unsafe.SliceData(make([]string, bytes/dtype.Size()+1)))
		} else {
			s.await(f)
		}
	})
	return s.base, err
}

func (s *allocation) await(f *Frame) {
	s.base = unsafe.Pointer(unsafe.SliceData(polled.Make[byte](f.team, &s.order, s.bytes)))
}

// hostBytes is the store's part of the budget.
func (s *allocation) hostBytes() int64 {
	if s.block != nil {
		return 0
	}
	return int64(s.bytes)
}

// reserveOn is reserve for either side. A device's memory is freed before more is asked for.
func (s *allocation) reserveOn(f *Frame, onDevice bool, dtype tensor.DType, bytes int) (unsafe.Pointer, error) {
	queue, capacity := f.stream, 0
	if s.block != nil && (!onDevice || bytes > s.bytes || s.block.Closed()) || s.block == nil && onDevice {
		old := s.block
		f.budget.Give(s.hostBytes())
		capacity, *s = s.bytes+s.bytes/4, (allocation{})
		if old != nil && !old.Adopted() {
			if err := queue.free(old); err != nil {
				return nil, err
			}
		}
	}
	if !onDevice || bytes <= s.bytes {
		return s.reserve(f, dtype, bytes)
	}
	block, err := queue.alloc(max(bytes, capacity))
	if err != nil {
		return nil, err
	}
	*s = allocation{base: block.Base, bytes: max(bytes, capacity), block: block}
	return s.base, nil
}

func (s *allocation) span() span { return span{uintptr(s.base), uintptr(s.base) + uintptr(s.bytes)} }

// poison makes a read of memory that no kernel has written show up as NaN or -1.
func (s *allocation) poison(queue *stream) error {
	if s.block != nil {
		queue.busy = true
		return queue.Fill(s.base, 0xff, s.bytes)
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
