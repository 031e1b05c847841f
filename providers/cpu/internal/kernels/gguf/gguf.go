// Package gguf decodes the quantised blocks of GGML's file format. Every step is rounded to float32,
// as the formats define, so conversions stand wherever the compiler might fuse a product with a sum.
package gguf

import (
	"encoding/binary"
	"math"

	"github.com/ortgo/ortgo/internal/base/minifloat"
)

// A Decoder fills y from one block. Both have exactly the format's length.
type Decoder func(y []float32, block []byte)

// Decoders has each format by its name.
var Decoders = map[string]Decoder{
	"q1_0": q1, "q2_0": q2, "q4_0": q4, "q4_1": q4Offset, "q5_0": q5, "q5_1": q5Offset,
	"q8_0": func(y []float32, b []byte) { scaleBytes(y, half(b), b[2:]) },
	"q8_1": func(y []float32, b []byte) { scaleBytes(y, half(b), b[4:]) },
	"q8_k": func(y []float32, b []byte) { scaleBytes(y, math.Float32frombits(le.Uint32(b)), b[4:]) },
	"q2_k": q2K, "q3_k": q3K, "q6_k": q6K,
	"q4_k": func(y []float32, b []byte) { offsetK(y, b, b[16:], nil) },
	"q5_k": func(y []float32, b []byte) { offsetK(y, b, b[48:], b[16:48]) },

	"iq1_s": iq1S, "iq1_m": iq1M, "iq2_xxs": iq2XXS, "iq2_xs": iq2XS, "iq2_s": iq2S, "iq3_xxs": iq3XXS, "iq3_s": iq3S,
	"iq4_nl": func(y []float32, b []byte) { lookUp(y, half(b), b[2:], &nonlinear) },
	"iq4_xs": iq4XS,
	"tq1_0":  tq1, "tq2_0": tq2, "mxfp4": mxfp4, "nvfp4": nvfp4,
}

var le = binary.LittleEndian

func half(b []byte) float32 { return minifloat.Float16.Float32(le.Uint16(b)) }

// field is code i of some that are interleaved: each run of so many bytes holds one code in the
// lowest bits of every byte, then one in the next bits of every byte, and so on.
func field(b []byte, i, bits, run int) int {
	plane, perByte := i/run, 8/bits
	return int(b[plane/perByte*run+i%run]) >> (plane % perByte * bits) & (1<<bits - 1)
}

func q1(y []float32, b []byte) {
	d := half(b)
	for i := range y {
		y[i] = d * float32(2*field(b[2:], i, 1, 1)-1)
	}
}

func q2(y []float32, b []byte)  { centred(y, half(b), b[2:], 2, 1, 1) }
func tq2(y []float32, b []byte) { centred(y, half(b[64:]), b, 2, 32, 1) }
func q4(y []float32, b []byte)  { centred(y, half(b), b[2:], 4, 16, 8) }

func centred(y []float32, d float32, codes []byte, bits, run, zero int) {
	for i := range y {
		y[i] = d * float32(field(codes, i, bits, run)-zero)
	}
}

func q4Offset(y []float32, b []byte) {
	d, offset := half(b), half(b[2:])
	for i := range y {
		y[i] = float32(d*float32(field(b[4:], i, 4, 16))) + offset
	}
}

// fiveBits reads 32 top bits that are followed by the nibbles.
func fiveBits(b []byte, i int) int { return field(b, i, 1, 1)<<4 | field(b[4:], i, 4, 16) }

func q5(y []float32, b []byte) {
	d := half(b)
	for i := range y {
		y[i] = d * float32(fiveBits(b[2:], i)-16)
	}
}

func q5Offset(y []float32, b []byte) {
	d, offset := half(b), half(b[2:])
	for i := range y {
		y[i] = float32(d*float32(fiveBits(b[4:], i))) + offset
	}
}

func scaleBytes(y []float32, d float32, codes []byte) {
	for i := range y {
		y[i] = d * float32(int8(codes[i]))
	}
}

func q2K(y []float32, b []byte) {
	d, least := half(b[80:]), half(b[82:])
	for i := range y {
		both := b[i/16]
		y[i] = float32(d*float32(both&15)*float32(field(b[16:], i, 2, 32))) - float32(least*float32(both>>4))
	}
}

func q3K(y []float32, b []byte) {
	d := half(b[108:])
	for i := range y {
		scale := field(b[104:], i/16, 2, 4)<<4 | field(b[96:], i/16, 4, 8)
		code := field(b, i, 1, 32)<<2 | field(b[32:], i, 2, 32)
		y[i] = d * float32(scale-32) * float32(code-4)
	}
}

// offsetK decodes Q4_K, or Q5_K if there are top bits. Each 32 elements have a scale and an offset of 6 bits.
func offsetK(y []float32, b, nibbles, tops []byte) {
	d, least, six := half(b), half(b[2:]), b[4:16]
	for part := range 8 {
		scale, offset := six[part]&63, six[part+4]&63
		if part >= 4 {
			scale, offset = six[part-4]>>6<<4|six[part+4]&15, six[part]>>6<<4|six[part+4]>>4
		}
		for i := 32 * part; i < 32*(part+1); i++ {
			code := field(nibbles, i, 4, 32)
			if tops != nil {
				code |= field(tops, i, 1, 32) << 4
			}
			y[i] = float32(d*float32(scale)*float32(code)) - float32(least*float32(offset))
		}
	}
}

func q6K(y []float32, b []byte) {
	d := half(b[208:])
	for i := range y {
		code := field(b[128:], i, 2, 32)<<4 | field(b, i, 4, 64)
		y[i] = d * float32(int8(b[192+i/16])) * float32(code-32)
	}
}

// tq1 reads bytes that are fractions in base 3, in runs of 32, 16 and 4.
func tq1(y []float32, b []byte) {
	d := half(b[52:])
	for _, run := range [...]struct{ bytes, digits int }{{32, 5}, {16, 5}, {4, 4}} {
		for i, fraction := range b[:run.bytes] {
			for digit := range run.digits {
				y[digit*run.bytes+i] = d * float32(int(fraction)*3>>8-1)
				fraction *= 3
			}
		}
		y, b = y[run.digits*run.bytes:], b[run.bytes:]
	}
}

var (
	nonlinear = [16]float32{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}
	// doubledE2M1 goes with scales that are halved.
	doubledE2M1 = [16]float32{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}
)

// lookUp reads the first half of y from the low nibbles, and the second from the high ones.
func lookUp(y []float32, d float32, nibbles []byte, values *[16]float32) {
	for i, pair := range nibbles[:len(y)/2] {
		y[i], y[len(y)/2+i] = d*values[pair&15], d*values[pair>>4]
	}
}

func iq4XS(y []float32, b []byte) {
	d := half(b)
	for part := range 8 {
		scale := field(b[2:], part, 2, 1)<<4 | field(b[4:], part, 4, 1)
		lookUp(y[32*part:][:32], d*float32(scale-32), b[8+16*part:], &nonlinear)
	}
}

func mxfp4(y []float32, b []byte) {
	lookUp(y, float32(math.Ldexp(1, int(b[0])-128)), b[1:], &doubledE2M1)
}

// nvfp4 has scales of E4M3 without a sign, in which the byte 127 is 0 and nothing is NaN.
func nvfp4(y []float32, b []byte) {
	for part, scale := range b[:4] {
		exponent, significand := int(scale>>3&15), float64(scale&7)
		if exponent > 0 {
			significand += 8
		}
		if scale == 127 {
			significand = 0
		}
		lookUp(y[16*part:][:16], float32(math.Ldexp(significand, max(exponent, 1)-11)), b[4+8*part:], &doubledE2M1)
	}
}
