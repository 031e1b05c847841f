package arm64

import "fmt"

// Label is a place in the current function.
type Label string

// NewLabel returns a label that the current function has not used.
func (f *File) NewLabel(name string) Label {
	f.labels++
	return Label(fmt.Sprintf("%s%d", name, f.labels))
}

// Place puts a label at the current position.
func (f *File) Place(label Label) { fmt.Fprintf(&f.assembly, "\n%s:\n", label) }

// Repeat runs body as often as counter says, which is at least once, and leaves counter zero.
func (f *File) Repeat(name string, counter R, body func()) {
	top := f.NewLabel(name)
	f.Place(top)
	body()
	f.Go("SUB", 1, counter)
	f.Go("CBNZ", counter, top)
}

// Times is Repeat for a counter that may be zero.
func (f *File) Times(name string, counter R, body func()) {
	f.If(counter, func() { f.Repeat(name, counter, body) })
}

// Unless runs body if a branch, given without its target, is not taken.
func (f *File) Unless(body func(), branch string, operands ...any) {
	skip := f.NewLabel("skip")
	f.Go(branch, append(operands, skip)...)
	body()
	f.Place(skip)
}

// If runs body unless a register, or 64 bits of memory, are zero. The latter are left in Temp.
func (f *File) If(value any, body func()) {
	register, ok := value.(R)
	if !ok {
		register = f.Get(value, Temp)
	}
	f.Unless(body, "CBZ", register)
}

// IfElse runs otherwise where If would do nothing.
func (f *File) IfElse(value any, body, otherwise func()) {
	done := f.NewLabel("done")
	f.If(value, func() {
		body()
		f.Go("B", done)
	})
	otherwise()
	f.Place(done)
}

// Advance adds a field, some times over, to a register.
func (f *File) Advance(pointer R, field string, times uint) {
	f.Get(f.Field(field), Temp)
	for bit := uint(1); bit <= times; bit <<= 1 {
		if times&bit != 0 {
			f.Go("ADD", Temp.Times(bit), pointer, pointer)
		}
	}
}
