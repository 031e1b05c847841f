// Package isa knows which features the processor has, and picks kernels by them.
package isa

import (
	"os"
	"strings"
)

// Set is a combination of processor features, one bit each.
type Set uint

const (
	avx2 Set = 1 << iota
	avxVNNI
	avx512
	avx512VNNI
	amx
	amxTwin
	neon
	neonDot
	neonI8MM
	neonBF16
)

// The combinations for which there are kernels.
const (
	Portable   Set = 0                    // plain Go
	AVX2           = avx2                 // with FMA and F16C
	AVXVNNI        = AVX2 | avxVNNI       // 8- and 16-bit dot products on 256 bits
	AVX512         = AVX2 | avx512        // F, BW, DQ and VL
	AVX512VNNI     = AVX512 | avx512VNNI  // 8- and 16-bit dot products on 512 bits
	AMX            = AVX512VNNI | amx     // tiles of bytes and of bfloat16, only if the environment names it
	AMXTwin        = AVX512VNNI | amxTwin // likewise: the same kernels with each tile instruction emulated, for tests
	NEON           = neon                 // which every arm64 processor has
	NEONDot        = NEON | neonDot       // 8-bit dot products
	NEONI8MM       = NEONDot | neonI8MM   // 8-bit matrix products
	NEONBF16       = NEONI8MM | neonBF16  // bfloat16 dot products
)

// named lists the combinations in rising order of preference.
var named = []struct {
	set  Set
	name string
}{
	{Portable, "portable"},
	{AVX2, "avx2"}, {AVXVNNI, "avxvnni"}, {AVX512, "avx512"}, {AVX512VNNI, "avx512vnni"}, {AMX, "amx"}, {AMXTwin, "amxtwin"},
	{NEON, "neon"}, {NEONDot, "neondot"}, {NEONI8MM, "neoni8mm"}, {NEONBF16, "neonbf16"},
}

// CapVariable names the environment variable that limits kernels to the features of one combination.
const CapVariable = "ORTGO_ISA"

func (s Set) String() string {
	for _, n := range named {
		if n.set == s {
			return n.name
		}
	}
	return "unnamed"
}

// Has reports whether s includes all of some features.
func (s Set) Has(features Set) bool { return s&features == features }

var usable = within(capped(detect(), os.Getenv(CapVariable)))

// Usable lists the combinations that this processor, build and environment allow, best last.
func Usable() []Set { return usable }

// Best is the last of Usable.
func Best() Set { return usable[len(usable)-1] }

// Pick returns the entry of a kernel table for the best usable combination that has one,
// or else the Portable entry.
func Pick[T any](table map[Set]T) T {
	for i := len(usable) - 1; i > 0; i-- {
		if entry, ok := table[usable[i]]; ok {
			return entry
		}
	}
	return table[Portable]
}

// capped keeps only the features of the named combination. A name that the processor does not match caps nothing.
func capped(features Set, name string) Set {
	for _, n := range named {
		if strings.EqualFold(name, n.name) && features.Has(n.set) {
			return n.set
		}
	}
	return features
}

func within(features Set) (sets []Set) {
	for _, n := range named {
		if features.Has(n.set) {
			sets = append(sets, n.set)
		}
	}
	return sets
}

// when returns a feature if the processor has it.
func when(has bool, feature Set) Set {
	if has {
		return feature
	}
	return 0
}
