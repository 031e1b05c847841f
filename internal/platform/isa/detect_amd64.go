//go:build !noasm

package isa

import (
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
