package gguf

import (
	_ "embed"
	"math/bits"
)

// codebooks holds the vectors that the IQ formats index, a signed byte for each element. They are part of
// the formats, and the work of GGML's authors: see LICENSE here. tools/models/gguf_codebooks.py writes the file.
//
//go:embed codebooks.bin
var codebooks string

// A codebook is where its vectors start, and their length.
type codebook struct{ start, width int }

var (
	iq1Book    = codebook{0, 8}
	iq2XXSBook = iq1Book.next(2048, 8)
	iq2XSBook  = iq2XXSBook.next(256, 8)
	iq2SBook   = iq2XSBook.next(512, 8)
	iq3XXSBook = iq2SBook.next(1024, 4)
	iq3SBook   = iq3XXSBook.next(256, 4)
)

// next is the codebook that follows this one, which has so many vectors.
func (c codebook) next(count, width int) codebook { return codebook{c.start + count*c.width, width} }

func (c codebook) at(index, i int) float32 { return float32(int8(codebooks[c.start+index*c.width+i])) }

// signed writes a scaled vector, with the elements negated whose bits are set.
func (c codebook) signed(y []float32, index int, scale float32, signs uint8) {
	for i := range c.width {
		y[i] = scale * c.at(index, i) * float32(1-2*int(signs>>i&1))
	}
}

// evenSigns completes seven signs with the one that makes the number of minuses even.
func evenSigns(word uint32) uint8 {
	seven := uint8(word & 127)
	return seven | uint8(bits.OnesCount8(seven))<<7
}

// Each format has 32 vectors of 8 elements, or as many pairs of 4.
const vectors = 32

// signsAndScale reads the word that four vectors share: seven signs for each, and then a scale.
func signsAndScale(word []byte, v int) (uint8, int) {
	packed := le.Uint32(word)
	return evenSigns(packed >> (v % 4 * 7)), int(packed >> 28)
}

func stepped(d float32, scale int, step float32) float32 { return d * (float32(scale) + 0.5) * step }

func iq2XXS(y []float32, b []byte) {
	d := half(b)
	for v := range vectors {
		part := b[2+v/4*8:]
		signs, scale := signsAndScale(part[4:], v)
		iq2XXSBook.signed(y[8*v:], int(part[v%4]), stepped(d, scale, 0.25), signs)
	}
}

func iq2XS(y []float32, b []byte) {
	d := half(b)
	for v := range vectors {
		word := uint32(le.Uint16(b[2+2*v:]))
		iq2XSBook.signed(y[8*v:], int(word&511), stepped(d, field(b[66:], v/2, 4, 1), 0.25), evenSigns(word>>9))
	}
}

func iq2S(y []float32, b []byte) {
	d := half(b)
	for v := range vectors {
		iq2SBook.signed(y[8*v:], field(b[66:], v, 2, 1)<<8|int(b[2+v]), stepped(d, field(b[74:], v/2, 4, 1), 0.25), b[34+v])
	}
}

func iq3XXS(y []float32, b []byte) {
	d := half(b)
	for v := range 2 * vectors {
		signs, scale := signsAndScale(b[66+v/8*4:], v/2)
		iq3XXSBook.signed(y[4*v:], int(b[2+v]), stepped(d, scale, 0.5), signs>>(v%2*4))
	}
}

func iq3S(y []float32, b []byte) {
	d := half(b)
	for v := range 2 * vectors {
		scale := d * float32(2*field(b[106:], v/8, 4, 1)+1)
		iq3SBook.signed(y[4*v:], field(b[66:], v, 1, 1)<<8|int(b[2+v]), scale, uint8(field(b[74:], v, 4, 1)))
	}
}

// shifted writes a vector of the 1-bit formats, which is moved an eighth up or down before it is scaled.
func shifted(y []float32, index int, d float32, scale, down int) {
	for i := range iq1Book.width {
		y[i] = d * float32(2*scale+1) * (iq1Book.at(index, i) + float32(1-2*down)/8)
	}
}

func iq1S(y []float32, b []byte) {
	d := half(b)
	for v := range vectors {
		word := int(le.Uint16(b[34+v/4*2:]))
		shifted(y[8*v:], word>>(v%4*3)&7<<8|int(b[2+v]), d, word>>12&7, word>>15)
	}
}

func iq1M(y []float32, b []byte) {
	// The block's scale is spread over the top nibbles of the four words that hold the others.
	d := half([]byte{b[49]>>4 | b[51]&0xf0, b[53]>>4 | b[55]&0xf0})
	for v := range vectors {
		top, word := field(b[32:], v, 4, 1), int(le.Uint16(b[48+v/8*2:]))
		shifted(y[8*v:], top&7<<8|int(b[v]), d, word>>(v%8/2*3)&7, top>>3)
	}
}
