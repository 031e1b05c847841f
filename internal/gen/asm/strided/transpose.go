package main

import (
	"fmt"
	"math/bits"
	"slices"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// block is what one round of a transpose holds in registers.
type block struct {
	size     int // bytes in an element
	read     int // bytes from each source run
	written  int // bytes to each destination row
	streamed bool
}

func (b block) rows() int { return b.read / b.size }
func (b block) cols() int { return b.written / b.size }

func transposes(size int) {
	transpose(block{size: size, read: lane, written: vector})
	transpose(block{size: size, read: lane, written: lane})
	if size == 1 {
		transpose(block{size: size, read: 8, written: 8})
	}
	if size >= 4 {
		transpose(block{size: size, read: lane, written: vector, streamed: true})
	}
}

// ladder hands out addresses a stride apart, and moves its pointer once in four.
type ladder struct {
	pointer, stride, triple GPVirtual
	rung                    int
}

func tripled(stride GPVirtual) GPVirtual {
	r := GP64()
	LEAQ(Mem{Base: stride, Index: stride, Scale: 2}, r)
	return r
}

func (l *ladder) next() Mem {
	if l.rung == 4 {
		l.settle()
	}
	l.rung++
	return [...]Mem{
		{Base: l.pointer},
		{Base: l.pointer, Index: l.stride, Scale: 1},
		{Base: l.pointer, Index: l.stride, Scale: 2},
		{Base: l.pointer, Index: l.triple, Scale: 1},
	}[l.rung-1]
}

// settle leaves the pointer at the next address. It follows 2 or 4 rungs.
func (l *ladder) settle() {
	LEAQ(Mem{Base: l.pointer, Index: l.stride, Scale: uint8(l.rung)}, l.pointer)
	l.rung = 0
}

func transpose(b block) {
	name := "transpose"
	if b.streamed {
		name = "streamTranspose"
	}
	dst, src, g := kernel(fmt.Sprintf("%s%dTile%dx%dAVX2", name, 8*b.size, b.rows(), b.cols()),
		"transposes a tile of at least that many rows and columns.")
	srcStride, dstStride := clone(field(g, srcCol)), clone(field(g, dstRow))
	srcTriple, dstTriple := tripled(srcStride), tripled(dstStride)
	prefetching := b.written == vector
	var ahead GPVirtual
	var groups Mem
	if prefetching {
		ahead, groups = clone(src), AllocLocal(8)
		ADDQ(field(g, srcAhead), ahead)
		MOVQ(U32(0), groups)
	}
	var spill Mem
	if b.rows() == lane {
		spill = AllocLocal(8 * vector)
	}
	overlapping("rows", argument("rows"), b.rows(), func() {
		to, from := clone(dst), clone(src)
		overlapping("cols", argument("cols"), b.cols(), func() {
			if prefetching {
				for range b.rows() * b.written / line {
					PREFETCHT0(Mem{Base: ahead})
					ADDQ(field(g, aheadStep), ahead)
				}
			}
			if prefetching && !b.streamed {
				TESTQ(U32(vector), to)
				JNZ(LabelRef("fetched"))
				later := &ladder{pointer: clone(to), stride: dstStride, triple: dstTriple}
				ADDQ(field(g, dstAhead), later.pointer)
				for range b.rows() {
					PREFETCHT0(later.next())
				}
				Label("fetched")
			}
			b.turn(&ladder{pointer: from, stride: srcStride, triple: srcTriple},
				&ladder{pointer: clone(to), stride: dstStride, triple: dstTriple}, spill)
			ADDQ(U8(b.written), to)
		}, func(by GPVirtual) {
			LEAQ(Mem{Base: to, Index: by, Scale: uint8(b.size)}, to)
			advance(from, by, srcStride)
		})
		ADDQ(U8(b.read), src)
		for range max(b.rows()/8, 1) {
			LEAQ(Mem{Base: dst, Index: dstStride, Scale: uint8(min(b.rows(), 8))}, dst)
		}
		if prefetching {
			INCQ(groups)
			TESTQ(U32(line/lane-1), groups)
			JNZ(LabelRef("sameLine"))
			ADDQ(field(g, aheadWrap), ahead)
			Label("sameLine")
		}
	}, func(by GPVirtual) {
		LEAQ(Mem{Base: src, Index: by, Scale: uint8(b.size)}, src)
		advance(dst, by, dstStride)
	})
	leave()
}

// turn transposes one block. The loads put the second half of the columns in the upper lanes, so no
// shuffle has to cross lanes.
func (b block) turn(from, to *ladder, spill Mem) {
	n := b.rows()
	// avo's allocator would reach for the registers that only AVX-512 has.
	all := []vec{Y0, Y1, Y2, Y3, Y4, Y5, Y6, Y7, Y8, Y9, Y10, Y11, Y12, Y13, Y14, Y15}
	v, spare := slices.Clone(all[:n]), all[lane-1]
	for i := range v {
		load(b.read, from.next(), v[i])
	}
	if b.written == vector {
		for i := range v {
			VINSERTI128(U8(1), from.next(), v[i], v[i])
		}
	}
	from.settle()
	switch {
	case b.read < lane: // the upper halves are empty, and each result holds two rows
		for i := range n / 2 {
			VPUNPCKLBW(v[2*i+1], v[2*i], v[2*i])
			v[i] = v[2*i]
		}
		for _, pair := range unpackAll(v[:n/2], 2, &spare) {
			VMOVQ(pair.AsX(), to.next())
			VPEXTRQ(U8(1), pair.AsX(), to.next())
		}
	case n == lane: // too many for the registers: half wait on the stack
		VMOVDQU(v[n-1], spill.Offset(7*vector))
		for i := range n / 2 {
			var odd Op = v[2*i+1]
			if i == n/2-1 {
				odd = spill.Offset(7 * vector)
			}
			VPUNPCKHBW(odd, v[2*i], spare)
			VPUNPCKLBW(odd, v[2*i], v[2*i])
			VMOVDQU(spare, spill.Offset(i*vector))
			v[i] = v[2*i]
		}
		b.write(unpackAll(v[:n/2], 2, &spare), to)
		spare = all[lane-1]
		for i := range n / 2 {
			v[i] = all[i]
			VMOVDQU(spill.Offset(i*vector), v[i])
		}
		b.write(unpackAll(v[:n/2], 2, &spare), to)
	default:
		b.write(unpackAll(v, b.size, &spare), to)
	}
}

func (b block) write(rows []vec, to *ladder) {
	for _, row := range rows {
		if b.streamed {
			VMOVNTDQ(row, to.next())
		} else {
			store(b.written, row, to.next())
		}
	}
}

// unpackAll interleaves neighbouring registers, in pieces that start at size bytes and double.
func unpackAll(v []vec, size int, spare *vec) []vec {
	if len(v) == 1 {
		return v
	}
	stage := bits.TrailingZeros(uint(size))
	var lows, highs []vec
	for i := 0; i < len(v); i += 2 {
		[...]func(...Op){VPUNPCKHBW, VPUNPCKHWD, VPUNPCKHDQ, VPUNPCKHQDQ}[stage](v[i+1], v[i], *spare)
		[...]func(...Op){VPUNPCKLBW, VPUNPCKLWD, VPUNPCKLDQ, VPUNPCKLQDQ}[stage](v[i+1], v[i], v[i])
		lows, highs, *spare = append(lows, v[i]), append(highs, *spare), v[i+1]
	}
	return append(unpackAll(lows, 2*size, spare), unpackAll(highs, 2*size, spare)...)
}
