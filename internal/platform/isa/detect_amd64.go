//go:build !noasm

package isa

import "golang.org/x/sys/cpu"

func detect() Set {
	x := &cpu.X86
	// Every processor with AVX2 and FMA has F16C, which package cpu does not report.
	return when(x.HasAVX2 && x.HasFMA, avx2) |
		when(x.HasAVXVNNI, avxVNNI) |
		when(x.HasAVX512F && x.HasAVX512BW && x.HasAVX512DQ && x.HasAVX512VL, avx512) |
		when(x.HasAVX512VNNI, avx512VNNI)
}
