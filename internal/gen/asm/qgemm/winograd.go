package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	"github.com/ortgo/ortgo/internal/gen/asm/argblock"
	"github.com/ortgo/ortgo/internal/gen/asm/target"
)

const (
	squareIn     = 6
	squareOut    = 4
	productBytes = squareIn * squareIn * stepBytes // of one square
)

// strides addresses six evenly spaced places, from registers that hold 1, 3 and 5 times the distance.
type strides [3]GPPhysical

func (s strides) set(f file, distance Op, times uint8) {
	for i, register := range s {
		f.IMUL3Q(U8(times*uint8(2*i+1)), distance, register)
	}
}

func (s strides) at(base Register, i int) Mem {
	if i == 0 {
		return Mem{Base: base}
	}
	return Mem{Base: base, Index: s[[]int{0, 0, 1, 0, 2}[i-1]], Scale: []uint8{1, 2, 1, 4, 1}[i-1]}
}

// spreadLine transforms the words in the first six registers, and returns where the results are.
func (f file) spreadLine() []VecPhysical {
	d := argblock.Y
	even, odd, near, far := Y6, Y7, Y8, Y9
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
	return d[:squareIn]
}

func (f file) spread() {
	f.Kernel("spreadU8I16Square6AVX2", "squareJob", "transforms one square of bytes.")
	data, out, from, to, left := RAX, RBX, RCX, RDX, RSI
	pixels, points, lines := strides{R8, R9, R10}, strides{R11, R12, R13}, strides{R8, R9, R10}
	eachVector := func(body func()) {
		f.MOVQ(f.Field("data"), data)
		f.MOVQ(f.Field("spread"), out)
		f.MOVQ(f.Field("channels"), left)
		f.SHRQ(U8(4), left)
		f.Repeat("channels", left, func() {
			f.MOVQ(data, from)
			f.MOVQ(out, to)
			for range squareIn {
				body()
			}
			f.ADDQ(U8(vectorBytes/2), data)
			f.ADDQ(U8(vectorBytes), out)
		})
	}
	pixels.set(f, f.Field("channels"), 1)
	points.set(f, f.Field("channels"), 2)
	eachVector(func() {
		for i := range squareIn {
			f.VPMOVZXBW(pixels.at(from, i), argblock.Y[i])
		}
		for i, result := range f.spreadLine() {
			f.VMOVDQU(result, points.at(to, i))
		}
		f.ADDQ(f.Field("dataStride"), from)
		f.LEAQ(Mem{Base: to, Index: points[1], Scale: 2}, to)
	})
	lines.set(f, points[0], squareIn)
	eachVector(func() {
		for i := range squareIn {
			f.VMOVDQU(lines.at(to, i), argblock.Y[i])
		}
		for i, result := range f.spreadLine() {
			f.VMOVDQU(result, lines.at(to, i))
		}
		f.ADDQ(points[0], to)
	})
	f.Return()
}

// collectLine transforms six sums, and returns where the four results are.
func (f file) collectLine(m func(i int) Mem) []VecPhysical {
	y := argblock.Y[:squareOut]
	sum, difference, farSum, farDifference := Y4, Y5, Y6, Y7
	for i, pair := range [][2]VecPhysical{{sum, difference}, {farSum, farDifference}} {
		f.VMOVDQU(m(1+2*i), Y8)
		f.VMOVDQU(m(2+2*i), Y9)
		f.VPADDD(Y9, Y8, pair[0])
		f.VPSUBD(Y9, Y8, pair[1])
	}
	f.VPADDD(m(0), sum, y[0])
	f.VPADDD(farSum, y[0], y[0])
	f.VPADDD(m(5), farDifference, y[3])
	for i, term := range [][2]VecPhysical{{farDifference, difference}, {farSum, sum}, {y[3], difference}} {
		f.VPSLLD(U8(i+1), term[0], y[i+1])
		f.VPADDD(term[1], y[i+1], y[i+1])
	}
	return y
}

func (f file) collect() {
	const surplusBits = 6
	f.Kernel("collectI32Square4AVX2", "squareJob", "turns the products of some squares into their sums, and overwrites them.")
	products, sums, line, left, inverse := RAX, RBX, RCX, RDX, Y15
	f.VMOVDQU(f.inverseOfNine, inverse)
	f.MOVQ(f.Field("products"), products)
	f.MOVQ(f.Field("sums"), sums)
	f.MOVQ(f.Field("count"), left)
	f.Repeat("squares", left, func() {
		for vector := range vectors {
			point := func(y, x int) Mem { return Mem{Base: products, Disp: (y*squareIn+x)*stepBytes + vector*vectorBytes} }
			for x := range squareIn {
				for y, result := range f.collectLine(func(y int) Mem { return point(y, x) }) {
					f.VMOVDQU(result, point(y, x))
				}
			}
			f.MOVQ(sums, line)
			for y := range squareOut {
				for x, result := range f.collectLine(func(x int) Mem { return point(y, x) }) {
					f.VPMULLD(inverse, result, result)
					f.VPSRAD(U8(surplusBits), result, result)
					f.VMOVDQU(result, Mem{Base: line, Disp: x*stepBytes + vector*vectorBytes})
				}
				f.ADDQ(f.Field("sumStride"), line)
			}
		}
		f.ADDQ(U32(productBytes), products)
		f.ADDQ(U32(squareOut*stepBytes), sums)
	})
	f.Return()
}

func (t *tile) wordStep(step int, start func(row int) Mem) {
	if target.Wide {
		t.dotStep(step, t.VPDPWSSD, start)
		return
	}
	t.loadWeights(step)
	for row := range t.rows {
		t.VBROADCASTSS(start(row).Offset(4*step), data)
		for vector, w := range weightVectors {
			t.VPMADDWD(w, data, product)
			t.VPADDD(product, sum(row, vector), sum(row, vector))
		}
	}
}

// wordTile leaves ahead where it stopped, for the call that takes the remaining rows.
func (f file) wordTile(rows int) {
	const unroll = 4
	f.Kernel(fmt.Sprintf("gemmI16Tile%dx16%s", rows, suffix), "squareJob", fmt.Sprintf("multiplies one point of some squares in tiles of %d by 16.", rows))
	t := tile{file: f, rows: rows}
	spread, out, tilesLeft, ahead, aheadStep, rowStrides := R11, R12, R13, RDX, RSI, strides{R8, R9, R10}
	rowStrides.set(f, f.Field("spreadStride"), 1)
	for field, register := range []GPPhysical{spread, out, tilesLeft, ahead, aheadStep} {
		f.MOVQ(f.Field([]string{"spread", "products", "count", "ahead", "aheadStep"}[field]), register)
	}
	f.Repeat("tiles", tilesLeft, func() {
		f.clear(argblock.Y[:rows*vectors]...)
		f.MOVQ(spread, RAX)
		f.MOVQ(f.Field("weights"), weights)
		f.MOVQ(f.Field("channels"), counter)
		f.SHRQ(U8(3), counter)
		t.withPartials(func() {
			f.Repeat("pairs", counter, func() {
				for step := range unroll {
					t.wordStep(step, func(row int) Mem { return rowStrides.at(RAX, row) })
					f.PREFETCHT0(Mem{Base: ahead})
					f.ADDQ(aheadStep, ahead)
				}
				f.ADDQ(U8(4*unroll), RAX)
				f.ADDQ(U32(stepBytes*unroll), weights)
			})
		})
		t.eachSum(func(sum VecPhysical, row, vector int) {
			f.VMOVDQU(sum, Mem{Base: out, Disp: row*productBytes + vector*vectorBytes})
		})
		f.LEAQ(Mem{Base: spread, Index: rowStrides[1], Scale: 2}, spread) // only the tallest tile repeats
		f.ADDQ(U32(rows*productBytes), out)
	})
	f.MOVQ(ahead, f.Field("ahead"))
	f.Return()
}
