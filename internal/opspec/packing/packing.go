// Package packing describes the byte layouts of Pack, Unpack and DequantizePacked, for shape rules and kernels alike.
package packing

import (
	"errors"
	"fmt"
	"math"
	"math/bits"

	"github.com/ortgo/ortgo/internal/compiler/ir"
)

// Code says how digits are stored: each Group of them makes one number, which takes Width bits.
// The first digit and the first number are the least significant.
type Code struct {
	Radix, Group, Width int
	// Limit is the radix to the power of the group, and above every valid number.
	Limit uint64
}

// CodeOf reads the attributes of Pack or Unpack. It allocates only to fail.
func CodeOf(n *ir.Node) (Code, error) {
	c := Code{Radix: n.Int("radix"), Group: n.Int("group_size"), Limit: 1}
	switch {
	case n.Has("bits") == n.Has("radix") || n.Has("radix") != n.Has("group_size"):
		return c, errors.New("it must have either bits, or both radix and group_size")
	case n.Has("bits") && (n.Int("bits") < 1 || n.Int("bits") > 8):
		return c, fmt.Errorf("bits is %d, but must be from 1 to 8", n.Int("bits"))
	case n.Has("bits"):
		c.Radix, c.Group = 1<<n.Int("bits"), 1
	case c.Radix < 2 || c.Radix > 256 || c.Group < 1:
		return c, fmt.Errorf("radix is %d and group_size %d, but they must be from 2 to 256, and positive", c.Radix, c.Group)
	}
	for range c.Group {
		if c.Limit > math.MaxInt64/uint64(c.Radix) {
			return c, fmt.Errorf("%d digits of radix %d do not fit in 63 bits", c.Group, c.Radix)
		}
		c.Limit *= uint64(c.Radix)
	}
	c.Width = bits.Len64(c.Limit - 1)
	return c, nil
}

// Words is how many words of so many bytes hold a row of digits, which must be few enough for a tensor.
func (c Code) Words(digits, wordBytes int) int {
	groups, wordBits := (digits+c.Group-1)/c.Group, 8*wordBytes
	return (groups*c.Width + wordBits - 1) / wordBits
}

// Block is the size of a format's unit of quantisation.
type Block struct{ Elements, Bytes int }

// Blocks has the formats of DequantizePacked.
var Blocks = map[string]Block{
	"gguf:q1_0": {128, 18}, "gguf:q2_0": {64, 18},
	"gguf:q4_0": {32, 18}, "gguf:q4_1": {32, 20}, "gguf:q5_0": {32, 22}, "gguf:q5_1": {32, 24}, "gguf:q8_0": {32, 34}, "gguf:q8_1": {32, 36},
	"gguf:q2_k": {256, 84}, "gguf:q3_k": {256, 110}, "gguf:q4_k": {256, 144}, "gguf:q5_k": {256, 176}, "gguf:q6_k": {256, 210}, "gguf:q8_k": {256, 292},
	"gguf:iq1_s": {256, 50}, "gguf:iq1_m": {256, 56}, "gguf:iq2_xxs": {256, 66}, "gguf:iq2_xs": {256, 74}, "gguf:iq2_s": {256, 82},
	"gguf:iq3_xxs": {256, 98}, "gguf:iq3_s": {256, 110}, "gguf:iq4_nl": {32, 18}, "gguf:iq4_xs": {256, 136},
	"gguf:tq1_0": {256, 54}, "gguf:tq2_0": {256, 66}, "gguf:mxfp4": {32, 17}, "gguf:nvfp4": {64, 36},
}
