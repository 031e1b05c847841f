package guard

import (
	"cmp"
	"reflect"
	"slices"
	"testing"
	"unsafe"
)

// Move puts the memory that a kernel's package has allocated for itself against guard pages: packed
// weights, tables and scratch. It finds every slice of plain data that the roots lead to, unless Make
// gave it, and moves it without its spare capacity. Slices that overlap move together, and pointers into
// them follow. The roots are pointers, and get their old memory back when the test ends.
func Move(t testing.TB, roots ...any) {
	t.Helper()
	var found []reference
	visited := map[visit]bool{}
	for _, root := range roots {
		walk(reflect.ValueOf(root), visited, func(v reflect.Value) {
			if k := v.Kind(); (k == reflect.Slice || k == reflect.Pointer) && plain(v.Type().Elem()) && !v.IsNil() && v.CanAddr() {
				r := reference{field: v, start: v.Pointer(), end: v.Pointer()}
				if k == reflect.Slice {
					r.end += uintptr(v.Len()) * v.Type().Elem().Size()
				}
				if originOf(r.start) != made && (k == reflect.Pointer || r.end > r.start) {
					found = append(found, r)
				}
			}
		})
	}
	slices.SortFunc(found, func(a, b reference) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(b.end, a.end)) })
	for len(found) > 0 {
		count, start, end := 1, found[0].start, found[0].end
		for ; count < len(found) && found[count].start < end; count++ {
			end = max(end, found[count].end)
		}
		if bytes := int(end - start); bytes > 0 && !inPlace(start, end) {
			to := place(t, bytes, moved)
			copy(unsafe.Slice((*byte)(to), bytes), unsafe.Slice((*byte)(found[0].field.UnsafePointer()), bytes))
			for _, r := range found[:count] {
				r.redirect(t, unsafe.Add(to, r.start-start))
			}
		}
		found = found[count:]
	}
}

// inPlace reports whether an earlier Move has left some bytes where they belong.
func inPlace(start, end uintptr) bool {
	if atStart {
		end = start
	}
	return originOf(start) == moved && end%uintptr(pageSize) == 0
}

// A reference is a slice or a pointer, which covers no bytes.
type reference struct {
	field      reflect.Value
	start, end uintptr
}

func (r reference) redirect(t testing.TB, to unsafe.Pointer) {
	v, old := r.field, reflect.New(r.field.Type()).Elem()
	old.Set(v)
	if v.Kind() == reflect.Slice {
		v.Set(reflect.SliceAt(v.Type().Elem(), to, v.Len()))
	} else {
		v.Set(reflect.NewAt(v.Type().Elem(), to))
	}
	t.Cleanup(func() {
		if v.UnsafePointer() == to {
			v.Set(old)
		}
	})
}

// plain reports whether a type holds only numbers.
func plain(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return plain(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if !plain(field.Type) {
				return false
			}
		}
		return true
	}
	return t.Kind() <= reflect.Complex128
}

type visit struct {
	address unsafe.Pointer
	of      reflect.Type
}

// walk shows each value that v leads to once, in a form that can be set. It does not enter interfaces.
func walk(v reflect.Value, visited map[visit]bool, see func(reflect.Value)) {
	if plain(v.Type()) {
		return
	}
	if v.CanAddr() {
		at := visit{v.Addr().UnsafePointer(), v.Type()}
		if visited[at] {
			return
		}
		visited[at], v = true, reflect.NewAt(v.Type(), at.address).Elem()
	}
	see(v)
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			walk(v.Elem(), visited, see)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			walk(v.Field(i), visited, see)
		}
	case reflect.Slice, reflect.Array:
		for i := 0; !plain(v.Type().Elem()) && i < v.Len(); i++ {
			walk(v.Index(i), visited, see)
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			entry := reflect.New(value.Type()).Elem()
			entry.Set(value)
			walk(entry, visited, see)
			v.SetMapIndex(key, entry)
		}
	}
}
