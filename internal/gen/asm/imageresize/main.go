// Command imageresize generates the two passes that resize 8-bit images for package vision.
//
// A weight has 23 bits, and VPMADDWD takes 16. So each sum is kept as two, of the weights' low and
// high halves, which are joined at the end. They may wrap around, since the joined sum fits 32 bits.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

const fractionBits = 22

func main() {
	ConstraintExpr("amd64,!noasm")
	across()
	down()
	Generate()
}

func argument(name string) Register { return Load(Param(name), GP64()) }

// half loads what rounds a sum to the nearest.
func half() VecVirtual {
	v := YMM()
	VPCMPEQD(v, v, v)
	VPSRLD(Imm(31), v, v)
	VPSLLD(Imm(fractionBits-1), v, v)
	return v
}

// A sum is eight weighted sums, or a pair of weights, by halves.
type sum struct{ low, high VecVirtual }

func newSum(half VecVirtual) sum {
	s := sum{YMM(), YMM()}
	VMOVDQA(half, s.low)
	VPXOR(half, half, s.high)
	return s
}

func loadWeights(at Mem) sum {
	w := sum{YMM(), YMM()}
	VPBROADCASTD(at, w.low)
	VPBROADCASTD(at.Offset(4), w.high)
	return w
}

// add takes pairs of 16-bit samples, and overwrites them.
func (s sum) add(pairs VecVirtual, w sum) {
	product := YMM()
	VPMADDWD(w.low, pairs, product)
	VPMADDWD(w.high, pairs, pairs)
	VPADDD(product, s.low, s.low)
	VPADDD(pairs, s.high, s.high)
}

// words rounds two sums to 16 bits, each lane by itself.
func words(a, b sum) VecVirtual {
	for _, s := range []sum{a, b} {
		VPSLLD(Imm(16), s.high, s.high)
		VPADDD(s.high, s.low, s.low)
		VPSRAD(Imm(fractionBits), s.low, s.low)
	}
	VPACKSSDW(b.low, a.low, a.low)
	return a.low
}

func across() {
	// The shuffles that pair the channels of a lane's first two pixels, and of its last two.
	shuffles := GLOBL("pairPixels", RODATA|NOPTR)
	for i := range 8 {
		first := i/4*8 + i%4
		DATA(4*i, U32(0x80008000|first|(first+4)<<16))
	}
	TEXT("acrossAVX2", NOSPLIT, "func(dst, src *uint8, starts, weights *int32, n, taps, stride int)")
	Pragma("noescape")
	Doc("acrossAVX2 is across. Each lane of a vector holds four pixels of one row.")
	dst, src, starts, weights := argument("dst"), argument("src"), argument("starts"), argument("weights")
	n, taps, stride := argument("n"), argument("taps"), argument("stride")
	stride3, out, out3, from, left := GP64(), GP64(), GP64(), GP64(), GP64()
	LEAQ(Mem{Base: stride}.Idx(stride, 2), stride3)
	MOVQ(n, out)
	SHLQ(Imm(2), out)
	LEAQ(Mem{Base: out}.Idx(out, 2), out3)
	row := func(base, stride, stride3 Register, i int) Mem {
		at := Mem{Base: base}
		return []Mem{at, at.Idx(stride, 1), at.Idx(stride, 2), at.Idx(stride3, 1)}[i]
	}
	rounding, pairings := half(), []VecVirtual{YMM(), YMM()}
	for i, pairing := range pairings {
		VBROADCASTI128(shuffles.Offset(16*i), pairing)
	}
	Label("pixel")
	MOVLQSX(Mem{Base: starts}, from)
	LEAQ(Mem{Base: src}.Idx(from, 4), from)
	MOVQ(taps, left)
	sums := []sum{newSum(rounding), newSum(rounding)}
	// step takes one or two pairs of taps. Load puts a row's pixels into each lane.
	step := func(pairings []VecVirtual, load func(first, second Mem, pixels VecVirtual)) {
		var w []sum
		for k := range pairings {
			w = append(w, loadWeights(Mem{Base: weights, Disp: 8 * k}))
		}
		for i, s := range sums {
			pixels := YMM()
			load(row(from, stride, stride3, i), row(from, stride, stride3, i+2), pixels)
			for k, pairing := range pairings {
				pairs := YMM()
				VPSHUFB(pairing, pixels, pairs)
				s.add(pairs, w[k])
			}
		}
		ADDQ(Imm(uint64(8*len(pairings))), from)
		ADDQ(Imm(uint64(8*len(pairings))), weights)
		SUBQ(Imm(uint64(2*len(pairings))), left)
	}
	TESTQ(U32(2), left)
	JE(LabelRef("taps"))
	step(pairings[:1], func(first, second Mem, pixels VecVirtual) {
		other := YMM()
		VPBROADCASTQ(first, pixels)
		VPBROADCASTQ(second, other)
		VPBLENDD(Imm(0xf0), other, pixels, pixels)
	})
	JE(LabelRef("store"))
	Label("taps")
	step(pairings, func(first, second Mem, pixels VecVirtual) {
		VMOVDQU(first, pixels.AsX())
		VINSERTI128(Imm(1), second, pixels, pixels)
	})
	JG(LabelRef("taps"))
	Label("store")
	result := words(sums[0], sums[1])
	VPACKUSWB(result, result, result)
	for i := 0; i < 4; i += 2 {
		if i > 0 {
			VEXTRACTI128(Imm(1), result, result.AsX())
		}
		VMOVD(result.AsX(), row(dst, out, out3, i))
		VPEXTRD(Imm(1), result.AsX(), row(dst, out, out3, i+1))
	}
	ADDQ(Imm(4), dst)
	ADDQ(Imm(4), starts)
	DECQ(n)
	JG(LabelRef("pixel"))
	VZEROUPPER()
	RET()
}

func down() {
	TEXT("downAVX2", NOSPLIT, "func(dst, src *uint8, offsets *int, weights *int32, taps, n int)")
	Pragma("noescape")
	Doc("downAVX2 is down.")
	dst, src, offsets, weights := argument("dst"), argument("src"), argument("offsets"), argument("weights")
	taps, n := argument("taps"), argument("n")
	tap, upper, lower, rounding, zero := GP64(), GP64(), GP64(), half(), YMM()
	VPXOR(rounding, rounding, zero)
	Label("vector")
	sums := []sum{newSum(rounding), newSum(rounding), newSum(rounding), newSum(rounding)}
	XORQ(tap, tap)
	Label("taps")
	MOVQ(Mem{Base: offsets}.Idx(tap, 8), upper)
	MOVQ(Mem{Base: offsets, Disp: 8}.Idx(tap, 8), lower)
	w := loadWeights(Mem{Base: weights}.Idx(tap, 4))
	interleavings := []func(...Op){VPUNPCKLBW, VPUNPCKHBW}
	for i, interleave := range interleavings {
		both := YMM()
		VMOVDQU(Mem{Base: src}.Idx(upper, 1), both)
		interleave(Mem{Base: src}.Idx(lower, 1), both, both)
		for k, widen := range interleavings {
			pairs := YMM()
			widen(zero, both, pairs)
			sums[2*i+k].add(pairs, w)
		}
	}
	ADDQ(Imm(2), tap)
	CMPQ(tap, taps)
	JL(LabelRef("taps"))
	result := words(sums[0], sums[1])
	VPACKUSWB(words(sums[2], sums[3]), result, result)
	VMOVDQU(result, Mem{Base: dst})
	ADDQ(Imm(32), dst)
	ADDQ(Imm(32), src)
	SUBQ(Imm(32), n)
	JG(LabelRef("vector"))
	VZEROUPPER()
	RET()
}
