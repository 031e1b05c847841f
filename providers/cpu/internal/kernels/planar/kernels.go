package planar

import (
	"github.com/ortgo/ortgo/internal/platform/isa"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

//go:generate go -C ../../../../../internal/gen/asm run ./planar -pkg planar -out ../../../providers/cpu/internal/kernels/planar/avx2_amd64.s -stubs ../../../providers/cpu/internal/kernels/planar/avx2_amd64.go

// A merger combines into dst the runs of src that start at some places, of which there is at least one.
type merger func(dst, src []float32, starts []int)

type mergers struct{ add, max merger }

var table = withAssembly(map[isa.Set]mergers{isa.Portable: {inPairs(vmath.AddRuns[float32]), inPairs(vmath.MaxRuns[float32])}})

func inPairs(combine func(dst, a, b []float32)) merger {
	return func(dst, src []float32, starts []int) {
		merged := src[starts[0]:][:len(dst)]
		if len(starts) == 1 {
			copy(dst, merged)
		}
		for _, start := range starts[1:] {
			combine(dst, merged, src[start:])
			merged = dst
		}
	}
}
