package guard

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"unsafe"
)

// A kernel is what has been seen of one function in a table.
type kernel struct {
	called   atomic.Bool
	pointers []*pointer
}

// A pointer is reached from an argument by loading at each offset in turn.
type pointer struct {
	name          string
	argument      int
	offsets       []uintptr
	used, guarded atomic.Bool

	// size is set if the kernel is given a copy of the buffer, in spare.
	size  func(job unsafe.Pointer) int
	lock  sync.Mutex
	spare []byte
	front bool
}

func newKernel(name string, signature reflect.Type, rules []Rule) *kernel {
	k := &kernel{}
	for i := range signature.NumIn() {
		k.follow(signature.In(i), fmt.Sprint(i), i, nil)
	}
	for _, p := range k.pointers {
		for _, rule := range rules {
			if match := rule.subject.FindStringSubmatch(name + "." + p.name); match != nil && rule.size != nil && len(p.offsets) == 1 {
				rows, _ := strconv.Atoi(match[len(match)-1]) // 0 if there is no such group
				p.size, p.spare = func(job unsafe.Pointer) int { return rule.size(job, rows) }, mapPages(4*pageSize)
			}
		}
	}
	return k
}

// follow lists the pointers in a value, which lies at the last of the offsets.
func (k *kernel) follow(t reflect.Type, name string, argument int, offsets []uintptr) {
	further := func(by uintptr) []uintptr {
		last := len(offsets) - 1
		return append(slices.Clone(offsets[:last]), offsets[last]+by)
	}
	switch kind := t.Kind(); {
	case plain(t):
	case kind == reflect.Pointer && !plain(t.Elem()):
		k.follow(t.Elem(), name, argument, append(slices.Clone(offsets), 0))
	case kind == reflect.Pointer || kind == reflect.UnsafePointer || kind == reflect.Slice:
		k.pointers = append(k.pointers, &pointer{name: name, argument: argument, offsets: offsets})
	case kind == reflect.Array && offsets != nil:
		k.follow(t.Elem(), name, argument, offsets)
	case kind == reflect.Struct && offsets != nil:
		for field := range t.Fields() {
			k.follow(field.Type, field.Name, argument, further(field.Offset))
		}
	}
}

func (k *kernel) wrap(f reflect.Value) {
	// A job may be on the stack, behind the compiler's back. Reflection would keep its address where a move of the stack leaves it stale.
	if t := f.Type(); t.NumIn() == 1 && t.NumOut() == 0 && t.In(0).Kind() == reflect.Pointer {
		entry := (*func(unsafe.Pointer))(f.Addr().UnsafePointer())
		inner := *entry
		*entry = func(job unsafe.Pointer) {
			k.note(func(int) unsafe.Pointer { return job })
			callWithCopies(inner, job, k.pointers)
		}
		return
	}
	inner := reflect.ValueOf(f.Interface())
	f.Set(reflect.MakeFunc(f.Type(), func(arguments []reflect.Value) []reflect.Value {
		k.note(func(i int) unsafe.Pointer { return arguments[i].UnsafePointer() })
		return inner.Call(arguments)
	}))
}

func (k *kernel) note(argument func(int) unsafe.Pointer) {
	if !k.called.Load() {
		k.called.Store(true)
	}
	for _, p := range k.pointers {
		if !p.guarded.Load() {
			p.note(argument(p.argument))
		}
	}
}

func (p *pointer) note(at unsafe.Pointer) {
	for _, offset := range p.offsets {
		if at != nil {
			at = *(*unsafe.Pointer)(unsafe.Add(at, offset))
		}
	}
	if at == nil {
		return
	}
	p.used.Store(true)
	if originOf(uintptr(at)) != unguarded {
		p.guarded.Store(true)
	}
}

// callWithCopies calls a kernel with copies of the buffers that rules name, against one guard page and the other in turn.
func callWithCopies(call func(unsafe.Pointer), job unsafe.Pointer, pointers []*pointer) {
	for i, p := range pointers {
		if p.size == nil {
			continue
		}
		field := (*unsafe.Pointer)(unsafe.Add(job, p.offsets[0]))
		if *field == nil {
			continue
		}
		p.lock.Lock()
		defer p.lock.Unlock()
		p.guarded.Store(true)
		p.front = !p.front
		original := *field
		buffer := unsafe.Slice((*byte)(original), p.size(job))
		*field = edge(p.spare, len(buffer), p.front)
		spare := unsafe.Slice((*byte)(*field), len(buffer))
		copy(spare, buffer)
		callWithCopies(call, job, pointers[i+1:])
		*field = original
		if !bytes.Equal(buffer, spare) { // others may be reading a table
			copy(buffer, spare)
		}
		return
	}
	call(job)
}
