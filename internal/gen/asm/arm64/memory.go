package arm64

import (
	"fmt"
	"slices"
)

// Load fills vectors from adjacent memory, in pairs where it can.
func (f *File) Load(from Mem, vectors ...V) {
	for ; len(vectors) >= 2; vectors, from.Offset = vectors[2:], from.Offset+2*VectorBytes {
		f.Go("FLDPQ", from, pair(vectors))
	}
	if len(vectors) == 1 {
		f.Go("FMOVQ", from, vectors[0])
	}
}

// Store is the reverse of Load.
func (f *File) Store(to Mem, vectors ...V) {
	for ; len(vectors) >= 2; vectors, to.Offset = vectors[2:], to.Offset+2*VectorBytes {
		f.Go("FSTPQ", pair(vectors), to)
	}
	if len(vectors) == 1 {
		f.Go("FMOVQ", vectors[0], to)
	}
}

func pair(vectors []V) string { return fmt.Sprintf("(%v, %v)", vectors[0], vectors[1]) }

// LoadPart is Load with only as many lanes of the last vector as a register says, from 1 up to 7.
// Any others become zero.
func (f *File) LoadPart(from Mem, lanes R, vectors ...V) {
	last := len(vectors) - 1
	f.Load(from, vectors[:last]...)
	from.Offset += last * VectorBytes
	f.part(from, lanes,
		func(opcode string) { f.Go(opcode, from, vectors[last]) },
		func() { f.Go("VLD1", Temp.At(0), thirdLane(vectors[last])) })
}

// StorePart is the reverse of LoadPart.
func (f *File) StorePart(to Mem, lanes R, vectors ...V) {
	last := len(vectors) - 1
	f.Store(to, vectors[:last]...)
	to.Offset += last * VectorBytes
	f.part(to, lanes,
		func(opcode string) { f.Go(opcode, vectors[last], to) },
		func() { f.Go("VST1", thirdLane(vectors[last]), Temp.At(0)) })
}

func thirdLane(v V) string { return fmt.Sprintf("V%d.S[2]", v) }

// part branches on the number of lanes, since NEON has no masked loads or stores.
func (f *File) part(at Mem, lanes R, move func(opcode string), moveThird func()) {
	one, four, done := f.NewLabel("one"), f.NewLabel("four"), f.NewLabel("moved")
	f.Go("TBNZ", 2, lanes, four)
	f.Go("TBZ", 1, lanes, one)
	move("FMOVD")
	f.Go("TBZ", 0, lanes, done)
	f.Go("ADD", at.Offset+8, at.Base, Temp)
	moveThird()
	f.Go("B", done)
	f.Place(one)
	move("FMOVS")
	f.Go("B", done)
	f.Place(four)
	move("FMOVQ")
	f.Place(done)
}

// Broadcast spreads 32 bits of memory over a vector.
func (f *File) Broadcast(from any, to V) {
	f.Go("FMOVS", from, to)
	f.Do(DUPLane, to, to, 0)
}

// Clear zeroes vectors.
func (f *File) Clear(vectors ...V) {
	for _, v := range vectors {
		f.Do(Zero, v)
	}
}

// Move copies a vector, unless it is in place already.
func (f *File) Move(to, from V) {
	if to != from {
		f.Do(MOV, to, from)
	}
}

// Apply combines each of some vectors with an operand, in place.
func (f *File) Apply(form *Form, vectors []V, operand V) {
	for _, v := range vectors {
		f.Do(form, v, v, operand)
	}
}

// Constants points a register to the file's table of constant vectors.
func (f *File) Constants(to R) R { return f.Get("$neonConstants<>(SB)", to) }

// Constant returns the offset of a vector in that table.
func (f *File) Constant(lanes [4]uint32) int {
	if !slices.Contains(f.constants, lanes) {
		f.constants = append(f.constants, lanes)
	}
	return VectorBytes * slices.Index(f.constants, lanes)
}

// Splat loads a constant that is the same in every lane.
func (f *File) Splat(table R, value uint32, to V) {
	f.Load(table.At(f.Constant([4]uint32{value, value, value, value})), to)
}

func (f *File) writeConstants() {
	if len(f.constants) == 0 {
		return
	}
	f.assembly.WriteString("\n")
	for i, lanes := range f.constants {
		for half := range 2 {
			fmt.Fprintf(&f.assembly, "DATA neonConstants<>+%d(SB)/8, $0x%08x%08x\n", VectorBytes*i+8*half, lanes[2*half+1], lanes[2*half])
		}
	}
	fmt.Fprintf(&f.assembly, "GLOBL neonConstants<>(SB), RODATA|NOPTR, $%d\n", VectorBytes*len(f.constants))
}

// Finish addresses a field of the kernelarg.Finish that the job holds in its field finish.
func (f *File) Finish(name string) string {
	return f.Field(fmt.Sprintf("finish+%d", map[string]int{"Bias": 0, "Residual": 8, "Clamp": 16, "Min": 24, "Max": 28}[name]))
}

// Clamp applies the bounds of the job's finish, if it has any. NaN stays NaN, and as a bound it does nothing.
func (f *File) Clamp(values []V, bound V) {
	apply := func(form *Form, name string) {
		f.Broadcast(f.Finish(name), bound)
		f.Go("FCMPS", bound, bound)
		f.Unless(func() { f.Apply(form, values, bound) }, "BVS")
	}
	f.If(f.Finish("Clamp"), func() {
		apply(FMAX, "Min")
		apply(FMIN, "Max")
	})
}
