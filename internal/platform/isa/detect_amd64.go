//go:build !noasm

package isa

import (
	"encoding/binary"
	"os"
	"strings"

	"golang.org/x/sys/cpu"
)

func detect() Set {
	x := &cpu.X86
	// Every processor with AVX2 and FMA has F16C, which package cpu does not report.
	return when(x.HasAVX2 && x.HasFMA, avx2) |
		when(x.HasAVXVNNI, avxVNNI) |
		when(x.HasAVX512F && x.HasAVX512BW && x.HasAVX512DQ && x.HasAVX512VL, avx512) |
		when(x.HasAVX512VNNI, avx512VNNI) |
		when(asked(AMX) && x.HasAMXTile && x.HasAMXInt8 && x.HasAMXBF16 && permitTiles(), amx) |
		when(asked(AMXTwin), amxTwin)
}

// asked is for kernels that are not used unless the environment names them.
func asked(set Set) bool { return strings.EqualFold(os.Getenv(CapVariable), set.String()) }

// vendorWord returns the first four letters of the maker's name.
func vendorWord() uint32

// AddsBesideProducts reports whether a core has vector units that can add while its multipliers are busy.
// AMD's have two of each kind. On 512 bits, Intel's have two in all.
func AddsBesideProducts() bool { return vendorWord() == binary.LittleEndian.Uint32([]byte("Auth")) }
