// Command neon generates the arm64 conversions to and from float32.
package main

import (
	"fmt"
	"math"
	"os"

	. "github.com/ortgo/ortgo/internal/gen/asm/arm64"
)

// elements is how many a kernel takes at a time: one vector of bytes, or four of float32.
const elements = 16

// A conversion takes the vectors of its source, from V0 on, and returns those of its result.
type conversion func(g *generator, in []V) []V

type generator struct {
	File
	next      V
	constants []uint32
}

const firstConstant V = 28

func main() {
	g := new(generator)
	for _, t := range []struct {
		name          string
		size          int
		widen, narrow conversion
	}{
		{"Uint8", 1, widenBytes(UXTL), narrowToBytes},
		{"Int8", 1, widenBytes(SXTL), nil}, // narrowing keeps the low byte, as for uint8
		{"Int32", 4, func(g *generator, in []V) []V { return g.each(SCVTF, in) }, truncate},
		{"Int64", 8, nil, narrowToInt64}, // through float64, widening would round twice
		{"Float16", 2, func(g *generator, in []V) []V { return g.widen(FCVTL[2], in) }, narrowToFloat16},
		{"BFloat16", 2, func(g *generator, in []V) []V { return g.widen(SHLL, in) }, narrowToBFloat16},
	} {
		g.kernel(t.name+"ToFloat32", 4, t.size, t.widen)
		g.kernel("Float32To"+t.name, t.size, 4, t.narrow)
	}
	g.Write(os.Args[1], "convert")
}

func (g *generator) kernel(name string, dstSize, srcSize int, convert conversion) {
	if convert == nil {
		return
	}
	g.Function(fmt.Sprintf("cast%sx%dNEON", name, elements), "func(dst, src *byte, n int)",
		fmt.Sprintf("converts n elements, a positive multiple of %d.", elements))
	dst, src, n := g.Integer("dst"), g.Integer("src"), g.Integer("n")
	// The constants are known only once the loop is written, so the code that loads them follows it.
	top, prepare := g.NewLabel("loop"), g.NewLabel("prepare")
	g.Go("B", prepare)
	g.Place(top)
	in := Vectors(0, elements*srcSize/VectorBytes)
	g.next, g.constants = V(len(in)), nil
	g.Load(src.At(0), in...)
	g.Store(dst.At(0), convert(g, in)...)
	g.Go("ADD", elements*srcSize, src)
	g.Go("ADD", elements*dstSize, dst)
	g.Go("SUB", elements, n)
	g.Go("CBNZ", n, top)
	g.Go("RET")
	g.Place(prepare)
	for i, value := range g.constants {
		g.Splat(g.Constants(Temp), value, firstConstant+V(i))
	}
	g.Go("B", top)
}

func (g *generator) constant(value uint32) V {
	g.constants = append(g.constants, value)
	return firstConstant + V(len(g.constants)-1)
}

func (g *generator) fresh() V {
	if g.next == firstConstant {
		panic("out of vector registers")
	}
	g.next++
	return g.next - 1
}

func (g *generator) each(form *Form, in []V) []V {
	for _, v := range in {
		g.Do(form, v, v)
	}
	return in
}

func (g *generator) widen(halves Halves, in []V) (out []V) {
	for _, v := range in {
		for _, form := range halves {
			out = append(out, g.fresh())
			g.Do(form, out[len(out)-1], v)
		}
	}
	return out
}

// pick keeps every other lane, as an UZP1 or UZP2 says.
func (g *generator) pick(form *Form, in []V) (out []V) {
	for i := 0; i < len(in); i += 2 {
		g.Do(form, in[i], in[i], in[i+1])
		out = append(out, in[i])
	}
	return out
}

func widenBytes(extend map[int]Halves) conversion {
	return func(g *generator, in []V) []V { return g.each(SCVTF, g.widen(extend[2], g.widen(extend[1], in))) }
}

// bound turns NaN, and whatever is not below a limit, into minus that, as x86 does. Conversion then
// saturates what is too small.
func (g *generator) bound(in []V, limit float32) []V {
	high, low, fits := g.constant(math.Float32bits(limit)), g.constant(math.Float32bits(-limit)), g.fresh()
	for _, v := range in {
		g.Do(FCMGT, fits, high, v)
		g.Do(BIF, v, low, fits)
	}
	return in
}

func truncate(g *generator, in []V) []V { return g.each(FCVTZS[4], g.bound(in, 1<<31)) }

func narrowToBytes(g *generator, in []V) []V {
	return g.pick(UZP1[1], g.pick(UZP1[2], truncate(g, in)))
}

func narrowToInt64(g *generator, in []V) []V {
	return g.each(FCVTZS[8], g.widen(FCVTL[4], g.bound(in, 1<<63)))
}

func narrowToFloat16(g *generator, in []V) (out []V) {
	for i, v := range in {
		if i%2 == 0 {
			out = append(out, v)
		}
		g.Do(FCVTN[i%2], out[i/2], v)
	}
	return out
}

func narrowToBFloat16(g *generator, in []V) []V {
	one, belowHalf, nan := g.constant(1), g.constant(0x7fff), g.constant(0x7fc00000)
	carry, ordered := g.fresh(), g.fresh()
	for _, v := range in {
		g.Do(FCMEQ, ordered, v, v)
		g.Do(SSHR, carry, v, 16)
		g.Do(AND, carry, carry, one)
		g.Do(ADD, v, v, belowHalf)
		g.Do(ADD, v, v, carry)
		g.Do(BIF, v, nan, ordered)
	}
	return g.pick(UZP2[2], in)
}
