package argblock

import (
	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/operand"
)

// Constant defines read-only words, which repeat to fill 32 bytes if they are fewer.
func (f *File) Constant(name string, words ...uint32) operand.Mem {
	data := f.StaticGlobal(name)
	f.DataAttributes(attr.RODATA | attr.NOPTR)
	for i := range max(8, len(words)) {
		f.AddDatum(4*i, operand.U32(words[i%len(words)]))
	}
	return data
}
