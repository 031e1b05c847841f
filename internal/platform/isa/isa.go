// Package isa picks the instruction set that kernels use.
package isa

import (
	"os"
	"strings"
)

// Set is an instruction set for which there are kernels.
type Set int

// The instruction sets, in rising order of preference.
const (
	Portable   Set = iota // plain Go
	AVX2                  // with FMA and F16C
	AVX512                // F, BW, DQ and VL
	AVX512VNNI            // the same, with 8-bit dot products
	NEON                  // which every arm64 processor has
	NEONDot               // the same, with 8-bit dot products
)

// CapVariable names the environment variable that caps the instruction set.
const CapVariable = "ORTGO_ISA"

var names = [...]string{Portable: "portable", AVX2: "avx2", AVX512: "avx512", AVX512VNNI: "avx512vnni", NEON: "neon", NEONDot: "neondot"}

func (s Set) String() string { return names[s] }

var usable = capped(detect(), os.Getenv(CapVariable))

// Usable lists the sets that this processor, build and environment allow, best last.
func Usable() []Set { return usable }

// Best is the set that kernels run on.
func Best() Set { return usable[len(usable)-1] }

// Pick returns the entry of a kernel table for the best usable set that has one.
// Every table has a Portable entry.
func Pick[T any](table map[Set]T) T {
	for i := len(usable) - 1; i > 0; i-- {
		if entry, ok := table[usable[i]]; ok {
			return entry
		}
	}
	return table[Portable]
}

// capped drops the sets after the named one. A name that is not among them caps nothing.
func capped(sets []Set, name string) []Set {
	for i, set := range sets {
		if strings.EqualFold(name, set.String()) {
			return sets[:i+1]
		}
	}
	return sets
}
