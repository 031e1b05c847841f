package argblock

import (
	"encoding/binary"
	"math/bits"

	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/ortgo/ortgo/internal/gen/asm/target"
)

// Go's assembler knows the dot products only in their EVEX encoding, which a processor with
// AVX-VNNI but no AVX-512 refuses. For any target but AVX-512 they are therefore written as VEX bytes.
const (
	opcodeVPDPBUSD = 0x50
	opcodeVPDPWSSD = 0x52
)

// DotBytes is VPDPBUSD: it adds the products of four signed and four unsigned bytes to each sum.
// The signed bytes may be in memory, at an address with no symbol.
func (f *File) DotBytes(signed operand.Op, unsigned, sums reg.VecPhysical) {
	if target.Wide {
		f.VPDPBUSD(signed, unsigned, sums)
		return
	}
	f.vex("VPDPBUSD", opcodeVPDPBUSD, signed, unsigned, sums)
}

// DotWords is VPDPWSSD: it adds the products of two pairs of int16 to each sum. Its operands are like DotBytes's.
func (f *File) DotWords(first operand.Op, second, sums reg.VecPhysical) {
	if target.Wide {
		f.VPDPWSSD(first, second, sums)
		return
	}
	f.vex("VPDPWSSD", opcodeVPDPWSSD, first, second, sums)
}

func (f *File) vex(name string, opcode byte, first operand.Op, second, result reg.VecPhysical) {
	f.Commentf("%s %s, %s, %s", name, first.Asm(), second.Asm(), result.Asm())
	f.code(encodeVEX(opcode, first, second, result))
}

// code writes machine code as it is.
func (f *File) code(code []byte) {
	for ; len(code) >= 4; code = code[4:] {
		f.Instruction(&ir.Instruction{Opcode: "LONG", Operands: []operand.Op{operand.U32(binary.LittleEndian.Uint32(code))}})
	}
	for _, b := range code {
		f.Instruction(&ir.Instruction{Opcode: "BYTE", Operands: []operand.Op{operand.U8(b)}})
	}
}

func number(r reg.Register) byte { return byte(r.(reg.Physical).PhysicalIndex()) }

// encodeVEX encodes an instruction of the class VEX.66.0F38.W0.
func encodeVEX(opcode byte, first operand.Op, second, result reg.VecPhysical) []byte {
	return encodePrefixed(prefix66, opcode, first, second, result)
}

// The prefixes that VEX can imply.
const (
	noPrefix byte = iota
	prefix66
	prefixF3
	prefixF2
)

func encodePrefixed(prefix, opcode byte, first operand.Op, second, result reg.VecPhysical) []byte {
	const noIndex, inRegister, withSIB, withDisp8, withDisp32 = 4, 0xc0, 0x04, 0x40, 0x80
	base, index, tail := byte(0), byte(noIndex), []byte{number(result) & 7 << 3}
	if m, ok := first.(operand.Mem); ok {
		if m.Symbol.Name != "" {
			panic("an address with a symbol cannot be encoded: " + m.Asm())
		}
		base = number(m.Base)
		if m.Index != nil {
			index = number(m.Index)
		}
		tail = append(tail, byte(bits.TrailingZeros8(max(m.Scale, 1)))<<6|index&7<<3|base&7)
		if m.Disp == int(int8(m.Disp)) {
			tail[0] |= withSIB | withDisp8
			tail = append(tail, byte(m.Disp))
		} else {
			tail[0] |= withSIB | withDisp32
			tail = binary.LittleEndian.AppendUint32(tail, uint32(m.Disp))
		}
	} else {
		base = number(first.(reg.Register))
		tail[0] |= inRegister | base&7
	}
	if max(base, number(second), number(result)) > 15 {
		panic("VEX has only 16 registers")
	}
	const escape, map0F38 = 0xc4, 0x02
	extensions := number(result)>>3<<7 | index>>3<<6 | base>>3<<5
	length := byte(result.Size() / 32 << 2)
	return append([]byte{escape, extensions ^ 0xe0 | map0F38, (number(second)^15)<<3 | length | prefix, opcode}, tail...)
}
