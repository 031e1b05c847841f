package gguf

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/internal/opspec/packing"
)

// The checksums are those of what ONNX's reference makes of the same bytes, with NaN as 0.
// tools/cases/standard.py compares element by element.
func TestEveryFormatDecodesAsTheReferenceDoes(t *testing.T) {
	checksums := map[string]uint32{
		"gguf:q4_0": 0x602b8b0d, "gguf:q4_1": 0xdde36027, "gguf:q5_0": 0x2bf0ab5f, "gguf:q5_1": 0xbcfc0197, "gguf:q8_0": 0x86cc60f1,
		"gguf:q8_1": 0x80c8832d, "gguf:q2_k": 0xfc7aed50, "gguf:q3_k": 0xf185f863, "gguf:q4_k": 0x5e0af264, "gguf:q5_k": 0x6f6ecf77,
		"gguf:q6_k": 0x45ee4025, "gguf:q8_k": 0xecedc6e6, "gguf:iq2_xxs": 0xd5a64b1f, "gguf:iq2_xs": 0x43ce90f0, "gguf:iq3_xxs": 0xc0770db4,
		"gguf:iq1_s": 0x45c1317e, "gguf:iq4_nl": 0x8639a85a, "gguf:iq3_s": 0x071a77cb, "gguf:iq2_s": 0x1f385d5a, "gguf:iq4_xs": 0x31f37fbb,
		"gguf:iq1_m": 0x328cca38, "gguf:tq1_0": 0x2db9dc5f, "gguf:tq2_0": 0x61e69546, "gguf:mxfp4": 0x3a345e8c, "gguf:nvfp4": 0x8f9749cf,
		"gguf:q1_0": 0x838a4553, "gguf:q2_0": 0xab287e81,
	}
	for format, size := range packing.Blocks {
		block, y, sum := make([]byte, size.Bytes), make([]float32, size.Elements), uint32(0)
		for n := range 16 {
			for i := range block {
				at := uint32(n*size.Bytes + i)
				block[i] = byte(at * at * 2654435761 >> 24)
			}
			Decoders[strings.TrimPrefix(format, "gguf:")](y, block)
			for _, x := range y {
				if math.IsNaN(float64(x)) {
					x = 0
				}
				sum = crc32.Update(sum, crc32.IEEETable, binary.LittleEndian.AppendUint32(nil, math.Float32bits(x)))
			}
		}
		if sum != checksums[format] {
			t.Errorf("%s has the checksum %#x, want %#x", format, sum, checksums[format])
		}
	}
}
