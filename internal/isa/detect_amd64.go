//go:build !noasm

package isa

import "golang.org/x/sys/cpu"

func detect() []Set {
	// Every processor with AVX2 and FMA has F16C, which package cpu does not report.
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		return []Set{Portable, AVX2}
	}
	return []Set{Portable}
}
