package runtime

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/memplan"
	"github.com/ortgo/ortgo/tensor"
)

// An arena is a segment's memory on one side.
type arena struct {
	buffers []*buffer
	needs   []memplan.Buffer
	pattern *memplan.Pattern
	memory  allocation
}

// layOut gives every buffer its address. It allocates only if something outgrew its slot.
func (a *arena) layOut(f *Frame) error {
	if len(a.buffers) == 0 {
		return nil
	}
	a.needs = a.needs[:0]
	for _, b := range a.buffers {
		var need memplan.Buffer
		if b.size > 0 && b.root == nil && !b.isOutput {
			need = memplan.Buffer{Size: b.size, First: b.first, Last: b.last}
		}
		a.needs = append(a.needs, need)
	}
	if !a.pattern.Fits(a.needs) {
		pattern := f.program.patterns.Plan(a.pattern.Grow(a.needs))
		a.pattern = nil // the old memory is given up before the new, which may never come
		if _, err := a.memory.reserveOn(f, a.buffers[0].OnDevice, tensor.Uint8, pattern.Size()); err != nil {
			return err
		}
		a.pattern = pattern
	}
	for i, b := range a.buffers {
		b.capacity = 0
		if a.needs[i].Size > 0 {
			b.Base, b.capacity = unsafe.Add(a.memory.base, a.pattern.Offset(i)), a.pattern.Room(i)
			if aligned.Fence.Load() != nil && !b.OnDevice {
				b.Base, b.capacity = unsafe.Pointer(unsafe.SliceData(aligned.Make[byte](b.size))), b.size
			}
		}
	}
	for _, b := range a.buffers {
		if b.size > 0 && b.root != nil {
			b.Base, b.capacity = b.root.Base, b.root.capacity
		}
	}
	return nil
}
