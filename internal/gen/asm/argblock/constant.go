package argblock

import (
	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/operand"
)

// Constant defines a read-only vector of 32 bytes, in which the words repeat.
func (f *File) Constant(name string, words ...uint32) operand.Mem {
	data := f.StaticGlobal(name)
	f.DataAttributes(attr.RODATA | attr.NOPTR)
	for i := range 8 {
		f.AddDatum(4*i, operand.U32(words[i%len(words)]))
	}
	return data
}
