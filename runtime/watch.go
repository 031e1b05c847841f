package runtime

import (
	"bytes"
	"fmt"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/tensor"
)

// A watch notices when a computed or fed value that decides shapes has new elements.
type watch struct {
	value      *valueState
	last, next []byte
	// held is the budget's count for the two copies.
	held int64
}

func (w *watch) checkWithinBudget(f *Frame) error {
	if count := w.value.Count(); count > smallConstant {
		if err := f.reserveUpTo(&w.held, limit.Product(count, w.value.DType.Size(), 3)); err != nil {
			return fmt.Errorf("a shape depends on %v: %w", &w.value.Operand, err)
		}
	}
	w.check()
	return nil
}

func (w *watch) check() {
	w.next = w.next[:0]
	for i := range w.value.Count() {
		if w.value.DType == tensor.String {
			w.next = append(append(w.next, *(*string)(w.value.At(i))...), 0)
		} else {
			w.next = append(w.next, elementBytes(&w.value.Operand, i)...)
		}
	}
	if !bytes.Equal(w.last, w.next) {
		w.last = append(w.last[:0], w.next...)
		w.value.markChanged()
	}
}

func elementBytes(o *ir.Operand, index int) []byte {
	return unsafe.Slice((*byte)(o.At(index)), o.DType.Size())
}

// checkIfSmall assumes that a large value has changed.
func (w *watch) checkIfSmall() {
	if w.value.Count() <= smallConstant {
		w.check()
		return
	}
	w.last = w.last[:0]
	w.value.markChanged()
}
