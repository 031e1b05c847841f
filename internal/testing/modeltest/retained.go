package modeltest

import (
	"fmt"
	"reflect"
	"strings"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// Retained returns the path to each field of an idle session that points into one of the tensors.
// Unlike the collector, it can say which kernel is at fault, and it is quick enough for every test.
func Retained(s *session.Session, values ...session.Values) []string {
	w := walker{seen: map[visit]bool{}}
	for _, group := range values {
		for name, value := range group {
			if t, ok := value.(*tensor.Tensor); ok && t.DType() != tensor.Undefined && t.Shape().Len() > 0 {
				o := ir.OperandOf(t)
				low, high := dims.Extent(o.Dims, o.Strides)
				start, size := uintptr(o.Ptr()), o.DType.Size()
				w.spans = append(w.spans, span{name, start + uintptr(low*size), start + uintptr(high*size)})
			}
		}
	}
	w.walk(reflect.ValueOf(s))
	return w.found
}

type span struct {
	name      string
	low, high uintptr
}

type visit struct {
	at unsafe.Pointer
	as reflect.Type
}

type walker struct {
	spans []span
	seen  map[visit]bool
	// path starts again at each interface, and so at each kernel.
	path  []string
	found []string
}

func (w *walker) walk(v reflect.Value) {
	switch v.Kind() {
	case reflect.UnsafePointer:
		w.check(v.UnsafePointer())
	case reflect.Pointer:
		w.check(v.UnsafePointer())
		if at := (visit{v.UnsafePointer(), v.Type()}); !v.IsNil() && mayPoint(v.Type().Elem()) && !w.seen[at] {
			w.seen[at] = true
			w.walk(v.Elem())
		}
	case reflect.Slice:
		w.check(v.UnsafePointer())
		w.walkElements(v.Slice(0, v.Cap()))
	case reflect.Array:
		w.walkElements(v)
	case reflect.Interface:
		if !v.IsNil() {
			outer := w.path
			w.path = []string{v.Elem().Type().String()}
			w.walk(v.Elem())
			w.path = outer
		}
	case reflect.Struct:
		w.walkFields(v)
	}
}

func (w *walker) walkElements(v reflect.Value) {
	for i := 0; i < v.Len() && mayPoint(v.Type().Elem()); i++ {
		w.walk(v.Index(i))
	}
}

func (w *walker) walkFields(v reflect.Value) {
	t := v.Type()
	if t.PkgPath() == "sync/atomic" && strings.HasPrefix(t.Name(), "Pointer[") {
		target := t.Field(0).Type.Elem().Elem() // the first field is a [0]*T
		w.walk(reflect.NewAt(target, v.FieldByName("v").UnsafePointer()))
		return
	}
	for i := range v.NumField() {
		if field := v.Field(i); mayPoint(field.Type()) {
			w.path = append(w.path, t.Field(i).Name)
			w.walk(field)
			w.path = w.path[:len(w.path)-1]
		}
	}
}

// mayPoint leaves out numbers, the compiled graph, and other modules' types.
func mayPoint(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return mayPoint(t.Elem())
	case reflect.Struct:
		ours := t.PkgPath() == "" || t.PkgPath() == "sync/atomic" || strings.Contains(t.PkgPath(), "/ortgo/")
		return ours && t != reflect.TypeFor[ir.Node]() && t != reflect.TypeFor[ir.Graph]()
	case reflect.Pointer, reflect.UnsafePointer, reflect.Slice, reflect.Interface:
		return true
	}
	return false
}

func (w *walker) check(p unsafe.Pointer) {
	for _, s := range w.spans {
		if s.low <= uintptr(p) && uintptr(p) < s.high {
			w.found = append(w.found, fmt.Sprintf("%s points into %q", strings.Join(w.path, "."), s.name))
		}
	}
}
