//go:build !noasm

package isa

import "golang.org/x/sys/cpu"

// Go itself needs NEON on arm64.
func detect() []Set {
	if cpu.ARM64.HasASIMDDP {
		return []Set{Portable, NEON, NEONDot}
	}
	return []Set{Portable, NEON}
}
