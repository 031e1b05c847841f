//go:build !noasm

package isa

import "golang.org/x/sys/cpu"

func detect() []Set {
	x := &cpu.X86
	all := []Set{Portable, AVX2, AVX512, AVX512VNNI}
	// Each set builds on those before it, whose kernels stand in where it has none.
	switch {
	case !x.HasAVX2 || !x.HasFMA: // every processor with both has F16C, which package cpu does not report
		return all[:1]
	case !x.HasAVX512F || !x.HasAVX512BW || !x.HasAVX512DQ || !x.HasAVX512VL:
		return all[:2]
	case !x.HasAVX512VNNI:
		return all[:3]
	}
	return all
}
