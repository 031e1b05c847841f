package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	"github.com/ortgo/ortgo/internal/gen/asm/argblock"
	"github.com/ortgo/ortgo/internal/gen/asm/target"
)

const (
	tileIn       = 6
	tileOut      = 4
	productBytes = tileIn * tileIn * stepBytes // of one tile and panel
)

// inputLine transforms the words in the first six registers, and returns where the results are.
func (f file) inputLine() []VecPhysical {
	d := target.Vectors
	even, odd, near, far := d[6], d[7], d[8], d[9]
	f.VPSLLW(U8(2), d[2], even)
	f.VPSUBW(even, d[4], even)
	f.VPSLLW(U8(2), d[1], odd)
	f.VPSUBW(odd, d[3], odd)
	f.VPSUBW(d[2], d[4], near)
	f.VPSUBW(d[1], d[3], far)
	f.VPADDW(far, far, far)

	f.VPSUBW(d[2], d[0], d[0])
	f.VPSLLW(U8(2), d[0], d[0])
	f.VPADDW(near, d[0], d[0])
	f.VPSUBW(d[3], d[5], d[5])
	f.VPSUBW(far, d[5], d[5])
	f.VPSUBW(far, d[5], d[5])
	f.VPADDW(odd, even, d[1])
	f.VPSUBW(odd, even, d[2])
	f.VPADDW(far, near, d[3])
	f.VPSUBW(far, near, d[4])
	return d[:tileIn]
}

// transformInput takes a vector of channels at a time. The last may overlap the one before.
func (f file) transformInput() {
	f.Kernel("winogradInput"+target.Suffix, "winogradJob", "transforms one tile of bytes.")
	data, out, from, to, left := RAX, RBX, RCX, RDX, RSI
	pixels, points, lines := argblock.Strides{R8, R9, R10}, argblock.Strides{R11, R12, R13}, argblock.Strides{R14, R15, RBP}
	f.SetStrides(pixels, f.Field("channels"), 1)
	f.SetStrides(points, f.Field("channels"), 2)
	f.SetStrides(lines, points[0], tileIn)
	f.MOVQ(f.Field("data"), data)
	f.MOVQ(f.Field("inputs"), out)
	f.MOVQ(f.Field("channels"), left)
	top, channels := f.NewLabel("channels"), vectorBytes/2
	f.Place(top)
	f.MOVQ(data, from)
	f.MOVQ(out, to)
	for range tileIn {
		for i := range tileIn {
			f.VPMOVZXBW(pixels.At(from, i), target.Vectors[i])
		}
		for i, result := range f.inputLine() {
			f.VMOVUPS(result, points.At(to, i))
		}
		f.ADDQ(f.Field("dataStride"), from)
		f.ADDQ(lines[0], to)
	}
	f.MOVQ(out, to)
	for range tileIn {
		for i := range tileIn {
			f.VMOVUPS(lines.At(to, i), target.Vectors[i])
		}
		for i, result := range f.inputLine() {
			f.VMOVUPS(result, lines.At(to, i))
		}
		f.ADDQ(points[0], to)
	}
	f.MOVQ(U32(channels), from)
	f.SUBQ(from, left)
	f.CMPQ(left, from)
	f.CMOVQLT(left, from)
	f.ADDQ(from, data)
	f.LEAQ(Mem{Base: out, Index: from, Scale: 2}, out)
	f.CMPQ(left, U8(0))
	f.JG(top)
	f.Return()
}

// outputLine transforms six sums into four registers, through the first four.
func (f file) outputLine(m func(i int) Op, y []VecPhysical) {
	sum, difference, farSum, farDifference := target.Vectors[0], target.Vectors[1], target.Vectors[2], target.Vectors[3]
	for i, pair := range [][2]VecPhysical{{sum, difference}, {farSum, farDifference}} {
		f.VMOVUPS(m(1+2*i), y[0])
		f.VMOVUPS(m(2+2*i), y[1])
		f.VPADDD(y[1], y[0], pair[0])
		f.VPSUBD(y[1], y[0], pair[1])
	}
	f.VPADDD(m(0), sum, y[0])
	f.VPADDD(farSum, y[0], y[0])
	f.VPADDD(m(5), farDifference, y[3])
	for i, term := range [][2]VecPhysical{{farDifference, difference}, {farSum, sum}, {y[3], difference}} {
		f.VPSLLD(U8(i+1), term[0], y[i+1])
		f.VPADDD(term[1], y[i+1], y[i+1])
	}
}

// transformOutput keeps the results of its first pass in registers if there are enough, and otherwise in place of the products.
func (f file) transformOutput() {
	const surplusBits = 6
	f.Kernel("winogradOutput"+target.Suffix, "winogradJob", "turns one panel's products for some tiles into their sums, and may overwrite them.")
	products, sums, line, left := RAX, RBX, RCX, RDX
	results, pixelBytes := target.Vectors[4:][:tileOut], widestStrip*stepBytes
	f.MOVQ(f.Field("products"), products)
	f.MOVQ(f.Field("sums"), sums)
	f.MOVQ(f.Field("count"), left)
	f.Repeat("tiles", left, func() {
		for vector := range panelVectors {
			point := func(y, x int) Op { return Mem{Base: products, Disp: (y*tileIn+x)*stepBytes + vector*vectorBytes} }
			column := func(x int) []VecPhysical { return target.Vectors[8+x*tileOut:][:tileOut] }
			middle := target.Choose(point, func(y, x int) Op { return column(x)[y] })
			for x := range tileIn {
				if target.Wide {
					f.outputLine(func(y int) Op { return point(y, x) }, column(x))
					continue
				}
				f.outputLine(func(y int) Op { return point(y, x) }, results)
				for y, result := range results {
					f.VMOVUPS(result, point(y, x))
				}
			}
			f.MOVQ(sums, line)
			for y := range tileOut {
				f.outputLine(func(x int) Op { return middle(y, x) }, results)
				inverse := target.Vectors[0]
				f.VBROADCASTSS(f.inverseOfNine, inverse)
				for x, result := range results {
					f.VPMULLD(inverse, result, result)
					f.VPSRAD(U8(surplusBits), result, result)
					f.VMOVUPS(result, Mem{Base: line, Disp: x*pixelBytes + vector*vectorBytes})
				}
				f.ADDQ(f.Field("sumStride"), line)
			}
		}
		f.ADDQ(U32(productBytes), products)
		f.ADDQ(U32(tileOut*pixelBytes), sums)
	})
	f.Return()
}

// generateWords leaves ahead where it stopped, for the call that takes the remaining rows.
func (t *tile) generateWords() (name string) {
	const unroll = 4
	name = fmt.Sprintf("gemmI16Tile%dx%d%s", t.rows, t.panels*width, suffix)
	t.Kernel(name, "winogradJob", fmt.Sprintf("multiplies one point of some of Winograd's tiles, %d at a time, by %d columns.", t.rows, t.panels*width))
	inputs, out, tilesLeft, ahead, aheadStep, rowStrides := R11, R12, R13, RDX, RSI, argblock.Strides{R8, R9, R10}
	t.SetStrides(rowStrides, t.Field("inputStride"), 1)
	for field, register := range []GPPhysical{inputs, out, tilesLeft, ahead, aheadStep} {
		t.MOVQ(t.Field([]string{"inputs", "products", "count", "ahead", "aheadStep"}[field]), register)
	}
	t.Repeat("tiles", tilesLeft, func() {
		t.eachSum(func(sum VecPhysical, _, _ int) { t.clear(sum) })
		t.MOVQ(inputs, RAX)
		t.MOVQ(t.Field("weights"), weights)
		t.MOVQ(t.Field("channels"), counter)
		t.SHRQ(U8(3), counter)
		t.withChains(func() {
			t.Repeat("pairs", counter, func() {
				for step := range unroll {
					t.products(step, func(row int) Mem { return rowStrides.At(RAX, row) }, func(w, data, sum VecPhysical) {
						t.dotWords(w, data, sum, product)
					})
					for range (t.panels + 1) / 2 {
						target.Choose(t.PREFETCHT0, t.PREFETCHT1)(Mem{Base: ahead})
						t.ADDQ(aheadStep, ahead)
					}
				}
				t.ADDQ(U8(4*unroll), RAX)
				t.ADDQ(U32(t.panels*stepBytes*unroll), weights)
			})
		})
		t.MOVQ(out, RAX)
		for vector := range t.vectors() {
			if vector > 0 && vector%panelVectors == 0 {
				t.ADDQ(t.Field("productStride"), RAX)
			}
			for row := range t.rows {
				t.VMOVUPS(t.sum(row, vector), Mem{Base: RAX, Disp: row*productBytes + vector%panelVectors*vectorBytes})
			}
		}
		t.IMUL3Q(U8(t.rows), rowStrides[0], RAX)
		t.ADDQ(RAX, inputs)
		t.ADDQ(U32(t.rows*productBytes), out)
	})
	t.MOVQ(ahead, t.Field("ahead"))
	t.Return()
	return name
}
