// Package frozen lays a Go value out as bytes without addresses, and builds it again over those bytes. Slices whose
// elements hold no pointers are not copied back: they point into the bytes, which may be a read-only mapping.
// The layout holds for one build on one architecture.
package frozen

import (
	"reflect"
	"unsafe"
)

// The kinds of pointer.
const (
	nilPointer = iota
	staticPointer
	ownPointer
)

type staticName struct {
	t    reflect.Type
	name string
}

var (
	statics     = map[staticName]unsafe.Pointer{}
	staticNames = map[unsafe.Pointer]staticName{}
)

// Static makes pointers to a variable be stored as its name, as for a table of kernels. It is for init functions.
func Static[T any](name string, variable *T) {
	key := staticName{reflect.TypeFor[T](), name}
	if statics[key] != nil {
		panic("frozen: two variables are named " + name)
	}
	statics[key], staticNames[unsafe.Pointer(variable)] = unsafe.Pointer(variable), key
}

// plain reports whether a type's bytes mean the same in any process.
func plain(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return t.Len() == 0 || plain(t.Elem())
	case reflect.Struct:
		for i := range t.NumField() {
			if !plain(t.Field(i).Type) {
				return false
			}
		}
		return true
	}
	return t.Kind() <= reflect.Complex128 && t.Kind() != reflect.Uintptr
}

// eachPart visits the fields of a struct, or some elements of any other type, that start at an address.
func eachPart(t reflect.Type, at unsafe.Pointer, elements int, visit func(reflect.Type, unsafe.Pointer)) {
	if t.Kind() == reflect.Struct {
		for i := range t.NumField() {
			if field := t.Field(i); field.Type.Size() > 0 {
				visit(field.Type, unsafe.Add(at, field.Offset))
			}
		}
		return
	}
	for i := range elements {
		visit(t.Elem(), unsafe.Add(at, uintptr(i)*t.Elem().Size()))
	}
}

func bytesAt(at unsafe.Pointer, size uintptr) []byte { return unsafe.Slice((*byte)(at), size) }
