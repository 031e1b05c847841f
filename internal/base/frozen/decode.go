package frozen

import (
	"encoding/binary"
	"errors"
	"reflect"
	"unsafe"
)

var errMismatch = errors.New("the bytes are not the layout of such a value")

type decoder struct {
	all, rest []byte
	failed    bool
}

// Decode sets what a pointer points to from the layout of a value of the same type. The layout starts on a cache line,
// and must last as long as the value, whose slices must not be written. After an error the value is unchanged.
func Decode(layout []byte, pointer any) error {
	d, target := decoder{all: layout, rest: layout}, reflect.ValueOf(pointer).Elem()
	built := reflect.New(target.Type())
	d.value(target.Type(), built.UnsafePointer())
	if d.failed {
		return errMismatch
	}
	target.Set(built.Elem())
	return nil
}

func (d *decoder) take(size int) []byte {
	if d.failed || size > len(d.rest) {
		d.failed = true
		return nil
	}
	taken := d.rest[:size]
	d.rest = d.rest[size:]
	return taken
}

// number reads a count or an offset, neither of which can exceed the size of the layout.
func (d *decoder) number() int {
	taken := d.take(8)
	if taken == nil || binary.LittleEndian.Uint64(taken) > uint64(len(d.all)) {
		d.failed = true
		return 0
	}
	return int(binary.LittleEndian.Uint64(taken))
}

func (d *decoder) text() string { return string(d.take(d.number())) }

// value fills in a zero value.
func (d *decoder) value(t reflect.Type, at unsafe.Pointer) {
	switch v := reflect.NewAt(t, at).Elem(); {
	case d.failed:
	case t.Kind() == reflect.Struct:
		eachPart(t, at, 0, d.value)
	case plain(t):
		copy(bytesAt(at, t.Size()), d.take(int(t.Size())))
	case t.Kind() == reflect.Array:
		eachPart(t, at, t.Len(), d.value)
	case t.Kind() == reflect.String:
		v.SetString(d.text())
	case t.Kind() == reflect.Slice:
		d.slice(v)
	case t.Kind() == reflect.Pointer:
		d.pointer(v)
	}
}

func (d *decoder) slice(v reflect.Value) {
	length, element := d.number()-1, v.Type().Elem()
	if length < 0 {
		return
	}
	if !plain(element) {
		v.Set(reflect.MakeSlice(v.Type(), length, length))
		eachPart(v.Type(), v.UnsafePointer(), length, d.value)
		return
	}
	capacity := d.number()
	offset := d.number()
	if d.failed || length > capacity || uint64(capacity)*uint64(element.Size()) >= uint64(len(d.all)-offset) {
		d.failed = true
		return
	}
	v.Set(reflect.SliceAt(element, unsafe.Pointer(&d.all[offset]), capacity).Slice(0, length))
}

func (d *decoder) pointer(v reflect.Value) {
	switch t := v.Type().Elem(); d.number() {
	case nilPointer:
	case staticPointer:
		variable := statics[staticName{t, d.text()}]
		d.failed = d.failed || variable == nil
		v.Set(reflect.NewAt(t, variable))
	case ownPointer:
		v.Set(reflect.New(t))
		d.value(t, v.UnsafePointer())
	default:
		d.failed = true
	}
}
