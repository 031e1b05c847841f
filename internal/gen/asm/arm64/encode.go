package arm64

import "fmt"

// Form is a vector instruction with its operands left open. They come in Arm's order, destination first.
type Form struct {
	word   uint32
	syntax string // GNU's, with %d for each operand
	fields []field
}

// field is the place of an operand in an instruction word.
type field struct {
	kind      any // a value of the operand's type
	low, high int
	place     func(value uint32) uint32
}

func at(kind any, high int, shift uint) field {
	return field{kind, 0, high, func(value uint32) uint32 { return value << shift }}
}

var (
	vd, vn, vm = at(V(0), 31, 0), at(V(0), 31, 5), at(V(0), 31, 16)
	rn, rm     = at(R(0), 30, 5), at(R(0), 30, 16)

	vnTwice = field{V(0), 0, 31, func(v uint32) uint32 { return v<<5 | v<<16 }}
	element = field{0, 0, 3, func(i uint32) uint32 { return i&1<<21 | i>>1<<11 }}
)

func leftShift(bits uint32) field {
	return field{0, 1, int(bits) - 1, func(n uint32) uint32 { return (bits + n) << 16 }}
}

func rightShift(bits uint32) field {
	return field{0, 1, int(bits), func(n uint32) uint32 { return (2*bits - n) << 16 }}
}

// forms lists every Form, for the test that disassembles them.
var forms []*Form

func form(word uint32, syntax string, fields ...field) *Form {
	forms = append(forms, &Form{word, syntax, fields})
	return forms[len(forms)-1]
}

func two(word uint32, name, to, from string) *Form {
	return form(word, name+" v%d."+to+", v%d."+from, vd, vn)
}

func three(word uint32, name, lanes string) *Form {
	return form(word, name+" v%d."+lanes+", v%d."+lanes+", v%d."+lanes, vd, vn, vm)
}

// bySize makes a form for lanes of 1, 2, 4 and 8 bytes.
func bySize(word uint32, name string) map[int]*Form {
	sized := map[int]*Form{}
	for size, lanes := range []string{"16b", "8h", "4s", "2d"} {
		sized[1<<size] = three(word|uint32(size)<<22, name, lanes)
	}
	return sized
}

// Halves are the forms of an instruction for the lower and the upper half of its narrow operand.
type Halves [2]*Form

func widening(word uint32, name string, laneBytes int, rest string) Halves {
	lanes := map[int][3]string{1: {"8h", "8b", "16b"}, 2: {"4s", "4h", "8h"}, 4: {"2d", "2s", "4s"}}[laneBytes]
	return Halves{two(word, name, lanes[0], lanes[1]+rest), two(word|1<<30, name+"2", lanes[0], lanes[2]+rest)}
}

func byElement(word uint32, name, from, part string) *Form {
	return form(word, name+" v%d.4s, v%d."+from+", v%d."+part+"[%d]", vd, vn, vm, element)
}

// encode panics on an operand of the wrong type or outside its field.
func (f *Form) encode(operands ...any) (word uint32, text string) {
	if len(operands) != len(f.fields) {
		panic(fmt.Sprintf("%s: given %v", f.syntax, operands))
	}
	word = f.word
	for i, field := range f.fields {
		value := number(operands[i])
		if fmt.Sprintf("%T", operands[i]) != fmt.Sprintf("%T", field.kind) || value < field.low || value > field.high {
			panic(fmt.Sprintf("%s: operand %d cannot be %v", f.syntax, i, operands[i]))
		}
		word |= field.place(uint32(value))
	}
	return word, fmt.Sprintf(f.syntax, operands...)
}

func number(operand any) int {
	switch value := operand.(type) {
	case V:
		return int(value)
	case R:
		return int(value)
	}
	return operand.(int)
}
