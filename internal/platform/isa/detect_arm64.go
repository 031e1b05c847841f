//go:build !noasm

package isa

import "golang.org/x/sys/cpu"

// Go itself needs NEON on arm64.
func detect() Set {
	return neon | when(cpu.ARM64.HasASIMDDP, neonDot) | when(cpu.ARM64.HasI8MM, neonI8MM) | when(hasBF16(), neonBF16)
}
