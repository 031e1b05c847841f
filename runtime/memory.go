package runtime

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/internal/base/header"
	"github.com/ortgo/ortgo/internal/base/polled"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/tensor"
)

// A buffer is the runtime's record of an ir.Buffer.
type buffer struct {
	ir.Buffer
	size int
	// capacity is the size of the slot that the buffer lies in.
	capacity int
	// segment is set if the buffer has a slot in that segment's arena.
	segment     *segment
	first, last int
	// overwrites is the input that this buffer replaces in place, and root the first buffer of such a chain.
	overwrites, root *buffer
	// isOutput is set while the buffer is an output's own memory.
	isOutput bool
	// private is the memory of a buffer that has no slot in an arena.
	private allocation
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

// An allocation is memory that only grows.
type allocation struct {
	base  unsafe.Pointer
	bytes int
	// block is set if the memory is on the device.
	block *header.Block
	// pending has the memory if a run was cancelled while it waited for it. The bytes are then counted, but base is nil.
	pending polled.Allocation
}

// emptyAddress is the address of what is empty.
var emptyAddress = unsafe.Pointer(new([aligned.Line]byte))

// reserve returns at least the given bytes, with room to spare if the allocation has had to grow before.
func (a *allocation) reserve(f *Frame, dtype tensor.DType, bytes int) (unsafe.Pointer, error) {
	if bytes == 0 {
		return emptyAddress, nil
	}
	if a.base == nil && a.bytes > 0 {
		a.await(f)
	}
	if bytes <= a.bytes {
		return a.base, nil
	}
	capacity := a.bytes + a.bytes/4
	f.budget.Give(a.hostBytes())
	*a = allocation{}
	if int64(capacity) <= f.budget.Left() {
		bytes = max(bytes, capacity)
	}
	err := f.allocate(int64(bytes), func() {
		a.bytes = bytes
		if dtype == tensor.String {
			a.base = unsafe.Pointer(unsafe.SliceData(make([]string, bytes/dtype.Size()+1)))
		} else {
			a.await(f)
		}
	})
	return a.base, err
}

func (a *allocation) await(f *Frame) {
	a.base = unsafe.Pointer(unsafe.SliceData(polled.Make[byte](f.team, &a.pending, a.bytes)))
}

// hostBytes is the allocation's part of the budget.
func (a *allocation) hostBytes() int64 {
	if a.block != nil {
		return 0
	}
	return int64(a.bytes)
}

// reserveOn is reserve for either side. A device's memory is freed before more is asked for.
func (a *allocation) reserveOn(f *Frame, onDevice bool, dtype tensor.DType, bytes int) (unsafe.Pointer, error) {
	capacity := 0
	if a.block != nil && (!onDevice || bytes > a.bytes || a.block.Closed()) || a.block == nil && onDevice {
		old := a.block
		f.budget.Give(a.hostBytes())
		capacity, *a = a.bytes+a.bytes/4, (allocation{})
		if old != nil && !old.Adopted() {
			if err := f.stream.free(old); err != nil {
				return nil, err
			}
		}
	}
	if !onDevice || bytes <= a.bytes {
		return a.reserve(f, dtype, bytes)
	}
	block, err := f.stream.alloc(max(bytes, capacity))
	if err != nil {
		return nil, err
	}
	*a = allocation{base: block.Base, bytes: max(bytes, capacity), block: block}
	return a.base, nil
}

func (a *allocation) span() span { return span{uintptr(a.base), uintptr(a.base) + uintptr(a.bytes)} }

// poison makes a read of memory that no kernel has written show up as NaN or -1.
func (a *allocation) poison(s *stream) error {
	if a.block != nil {
		s.busy = true
		return s.Fill(a.base, 0xff, a.bytes)
	}
	if a.base == nil {
		return nil
	}
	memory := unsafe.Slice((*byte)(a.base), a.bytes)
	for i := range memory {
		memory[i] = 0xff
	}
	return nil
}
