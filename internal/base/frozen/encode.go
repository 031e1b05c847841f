package frozen

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/aligned"
)

// deepest stops the walk of a value that points to itself.
const deepest = 64

type encoder struct {
	fields []byte
	arrays []array
	depth  int
	err    error
	// standIn, if set, may give bytes that stand for a pointer.
	standIn func(pointer any) []byte
}

// An array is the memory of a slice, and the place in the fields that is to hold its offset.
type array struct {
	memory   []byte
	offsetAt int
}

func (a array) start() uintptr { return uintptr(unsafe.Pointer(&a.memory[0])) }

// Encode returns pieces that, one after another, are the layout of what a pointer points to. They share its memory.
// Slices that overlap still do so in the layout, and any other starts on a cache line.
// It fails for a map, channel, function or interface that is not nil, and for a pointer to a single number.
func Encode(pointer any) ([][]byte, error) {
	e, root := encoder{}, reflect.ValueOf(pointer)
	e.value(root.Type().Elem(), root.UnsafePointer())
	if e.err != nil {
		return nil, e.err
	}
	slices.SortFunc(e.arrays, func(a, b array) int { return cmp.Compare(a.start(), b.start()) })
	pieces, size := [][]byte{e.fields}, len(e.fields)
	add := func(piece []byte) { pieces, size = append(pieces, piece), size+len(piece) }
	var end uintptr // of the memory that has been added
	for _, a := range e.arrays {
		if a.start() >= end {
			add(make([]byte, aligned.Up(size)-size))
			end = a.start()
		}
		shared := int(end - a.start())
		binary.LittleEndian.PutUint64(e.fields[a.offsetAt:], uint64(size-shared))
		if shared < len(a.memory) {
			add(a.memory[shared:])
			end = a.start() + uintptr(len(a.memory))
		}
	}
	add(make([]byte, aligned.Line)) // as after the memory of aligned.Make
	return pieces, nil
}

// Describe returns bytes that differ for values that differ. A pointer is followed, unless standIn gives bytes for it.
func Describe(value any, standIn func(pointer any) []byte) ([]byte, error) {
	e, copied := encoder{standIn: standIn}, reflect.New(reflect.TypeOf(value))
	copied.Elem().Set(reflect.ValueOf(value))
	e.text(copied.Type().String())
	e.value(copied.Type().Elem(), copied.UnsafePointer())
	for _, a := range e.arrays {
		e.fields = append(e.fields, a.memory...)
	}
	return e.fields, e.err
}

func (e *encoder) number(n int) { e.fields = binary.LittleEndian.AppendUint64(e.fields, uint64(n)) }

func (e *encoder) text(s string) {
	e.number(len(s))
	e.fields = append(e.fields, s...)
}

func (e *encoder) refuse(t reflect.Type) { e.err = fmt.Errorf("a %v cannot be stored", t) }

func (e *encoder) value(t reflect.Type, at unsafe.Pointer) {
	e.depth++
	defer func() { e.depth-- }()
	switch v := reflect.NewAt(t, at).Elem(); {
	case e.err != nil:
	case e.depth > deepest:
		e.refuse(t)
	case t.Kind() == reflect.Struct: // field by field, since padding may hold anything
		eachPart(t, at, 0, e.value)
	case plain(t):
		e.fields = append(e.fields, bytesAt(at, t.Size())...)
	case t.Kind() == reflect.Array:
		eachPart(t, at, t.Len(), e.value)
	case t.Kind() == reflect.String:
		e.text(v.String())
	case t.Kind() == reflect.Slice:
		e.slice(v)
	case t.Kind() == reflect.Pointer:
		e.pointer(v)
	case !v.IsZero():
		e.refuse(t)
	}
}

func (e *encoder) slice(v reflect.Value) {
	if v.IsNil() {
		e.number(0)
		return
	}
	e.number(v.Len() + 1)
	element := v.Type().Elem()
	if !plain(element) {
		eachPart(v.Type(), v.UnsafePointer(), v.Len(), e.value)
		return
	}
	e.number(v.Cap()) // its user may slice beyond the length
	if size := uintptr(v.Cap()) * element.Size(); size > 0 {
		e.arrays = append(e.arrays, array{bytesAt(v.UnsafePointer(), size), len(e.fields)})
	}
	e.number(0)
}

func (e *encoder) pointer(v reflect.Value) {
	t, static := v.Type().Elem(), staticNames[v.UnsafePointer()]
	var standIn []byte
	if e.standIn != nil && !v.IsNil() {
		standIn = e.standIn(v.Interface())
	}
	switch {
	case v.IsNil():
		e.number(nilPointer)
	case standIn != nil:
		e.number(staticPointer)
		e.text(string(standIn))
	case static.t == t:
		e.number(staticPointer)
		e.text(static.name)
	case t.Kind() == reflect.Struct || t.Kind() == reflect.Array:
		e.number(ownPointer)
		e.value(t, v.UnsafePointer())
	default: // it probably stands for an array of unknown length
		e.refuse(v.Type())
	}
}
