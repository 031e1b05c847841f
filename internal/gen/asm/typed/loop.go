package typed

import (
	"fmt"
	"slices"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// Begin starts a kernel.
func Begin(name, signature, doc string) {
	TEXT(name, NOSPLIT, signature)
	Pragma("noescape")
	Doc(name + " " + doc)
}

// Leave returns from a kernel.
func Leave() {
	VZEROUPPER()
	RET()
}

// Argument loads an integer or a pointer.
func Argument(name string) Register { return Load(Param(name), GP64()) }

var labels int

// NewLabel returns a name that no other label has.
func NewLabel(stem string) string {
	labels++
	return fmt.Sprint(stem, labels)
}

// Step is the place of one vector in every run of a loop.
type Step struct {
	index         Register
	offset, bytes int
	size          int
	// Mask has the lanes that exist, in the step that ends a run. In the others it is nil.
	Mask Value
}

// part is as much of a register as a step moves.
func (s Step) part(v Value) Register {
	if s.bytes < VectorBytes {
		return v.AsX()
	}
	return v
}

func (s Step) at(base Register) Mem {
	return Mem{Base: base, Disp: s.offset}.Idx(s.index, uint8(s.size))
}

// Load reads a run, with zeros beyond its end.
func (s Step) Load(base Register) Value {
	v := YMM()
	if s.Mask == nil {
		VMOVUPS(s.at(base), s.part(v))
	} else {
		VMASKMOVPS(s.at(base), s.part(s.Mask), s.part(v))
	}
	return v
}

// Store writes to a run.
func (s Step) Store(base Register, v Value) {
	if s.Mask == nil {
		VMOVUPS(s.part(v), s.at(base))
	} else {
		VMASKMOVPS(s.part(v), s.part(s.Mask), s.at(base))
	}
}

// Loop covers n elements of a size, so many lanes at a time: unrolled, then singly, then under a mask.
// All run the same instructions, so an element's bits do not depend on its place.
func Loop(n Register, size, lanes, unroll int, body func(steps []Step)) {
	index, left := GP64(), GP64()
	XORQ(index, index)
	MOVQ(n, left)
	for _, count := range slices.Compact([]int{unroll, 1}) {
		top, test := NewLabel("loop"), NewLabel("test")
		steps := make([]Step, count)
		for i := range steps {
			steps[i] = Step{index: index, offset: i * lanes * size, bytes: lanes * size, size: size}
		}
		JMP(LabelRef(test))
		Label(top)
		body(steps)
		ADDQ(U8(count*lanes), index)
		SUBQ(U8(count*lanes), left)
		Label(test)
		CMPQ(left, U8(count*lanes))
		JGE(LabelRef(top))
	}
	const ones = 1<<64 - 1
	done, masks := NewLabel("done"), GP64()
	NEGQ(left)
	JZ(LabelRef(done))
	LEAQ(constant("masks", ones, ones, ones, ones, 0, 0, 0, 0), masks)
	mask := Held(Mem{Base: masks, Disp: VectorBytes}.Idx(left, uint8(size)))
	body([]Step{{index: index, bytes: lanes * size, size: size, Mask: mask}})
	Label(done)
}
