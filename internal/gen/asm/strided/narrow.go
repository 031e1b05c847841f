package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// mixer builds each of a few registers from the bytes of as many others. The caller's masks say
// which bytes, so one kernel serves every element size.
type mixer []Op

func newMixer(g Register, channels int) mixer {
	table := clone(field(g, masks))
	m := make(mixer, channels*channels)
	for i := range m {
		m[i] = Mem{Base: table, Disp: i * vector}
		if channels <= 3 { // more do not fit in registers
			held := YMM()
			VMOVDQU(m[i], held)
			m[i] = held
		}
	}
	return m
}

func (m mixer) mix(in []VecVirtual, out int) VecVirtual {
	result := YMM()
	VPSHUFB(m[out*len(in)], in[0], result)
	for i := 1; i < len(in); i++ {
		part := YMM()
		VPSHUFB(m[out*len(in)+i], in[i], part)
		VPOR(part, result, result)
	}
	return result
}

// eachVector runs body for every vector of a plane that is count elements long.
func eachVector(count string, planar, packed GPVirtual, channels int, body func()) {
	bytes := argument(count)
	IMULQ(argument("width"), bytes)
	overlapping("vectors", bytes, vector, func() {
		body()
		ADDQ(U8(vector), planar)
		ADDQ(U32(channels*vector), packed)
	}, func(by GPVirtual) {
		ADDQ(by, planar)
		advance(packed, by, U32(channels))
	})
	leave()
}

func split(channels int) {
	dst, src, g := kernel(fmt.Sprintf("split%dChannelsAVX2", channels),
		"writes the first rows channels of packed columns as rows of at least a vector.")
	m, rows, stride := newMixer(g, channels), argument("rows"), clone(field(g, dstRow))
	eachVector("cols", dst, src, channels, func() {
		in := make([]VecVirtual, channels)
		for i := range in {
			in[i] = YMM()
			load(lane, Mem{Base: src, Disp: i * lane}, in[i])
			VINSERTI128(U8(1), Mem{Base: src, Disp: (channels + i) * lane}, in[i], in[i])
		}
		to := clone(dst)
		for out := range channels {
			if out > 0 {
				CMPQ(rows, U8(out))
				JEQ(LabelRef("written"))
				ADDQ(stride, to)
			}
			VMOVDQU(m.mix(in, out), Mem{Base: to})
		}
		Label("written")
	})
}

func join(channels int) {
	dst, src, g := kernel(fmt.Sprintf("join%dChannelsAVX2", channels),
		"packs that many source runs of at least a vector into short dense rows.")
	m, stride := newMixer(g, channels), clone(field(g, srcCol))
	eachVector("rows", src, dst, channels, func() {
		in, from := make([]VecVirtual, channels), clone(src)
		for i := range in {
			if i > 0 {
				ADDQ(stride, from)
			}
			in[i] = YMM()
			VMOVDQU(Mem{Base: from}, in[i])
		}
		for out := range channels {
			both := m.mix(in, out)
			store(lane, both, Mem{Base: dst, Disp: out * lane})
			VEXTRACTI128(U8(1), both, Mem{Base: dst, Disp: (channels + out) * lane})
		}
	})
}
