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
	memory  store
}

// layOut gives every buffer its address. It allocates only if something outgrew its slot.
func (a *arena) layOut(e *engine) error {
	if len(a.buffers) == 0 {
		return nil
	}
	a.needs = a.needs[:0]
	for _, b := range a.buffers {
		var need memplan.Buffer
		if b.size > 0 && b.home == nil && !b.delivered {
			need = memplan.Buffer{Size: b.size, First: b.first, Last: b.last}
		}
		a.needs = append(a.needs, need)
	}
	if !a.pattern.Fits(a.needs) {
		pattern := e.patterns.Plan(a.pattern.Grow(a.needs))
		a.pattern = nil // the old memory is given up before the new, which may never come
		if _, err := a.memory.reserveOn(e, a.buffers[0].OnDevice, tensor.Uint8, pattern.Size()); err != nil {
			return err
		}
		a.pattern = pattern
	}
	for i, b := range a.buffers {
		b.room = 0
		if a.needs[i].Size > 0 {
			b.Base, b.room = unsafe.Add(a.memory.base, a.pattern.Offset(i)), a.pattern.Room(i)
			if aligned.Fence.Load() != nil && !b.OnDevice {
				b.Base, b.room = unsafe.Pointer(unsafe.SliceData(aligned.Make[byte](b.size))), b.size
			}
		}
	}
	for _, b := range a.buffers {
		if b.size > 0 && b.home != nil {
			b.Base, b.room = b.home.Base, b.home.room
		}
	}
	return nil
}
