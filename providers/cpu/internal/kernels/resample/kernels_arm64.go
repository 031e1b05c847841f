//go:build !noasm

package resample

import "github.com/ortgo/ortgo/internal/platform/isa"

func withAssembly(sets map[isa.Set]*Kernels[float32]) map[isa.Set]*Kernels[float32] {
	k := portable[float32]()
	k.blend = func(dst, src []float32, index []int32, weights []float32, count, taps, n, stride int) {
		if n < lanes {
			blend(dst, src, index, weights, count, taps, n, stride)
			return
		}
		blendFloat32x16NEON(&dst[0], &src[0], &index[0], &weights[0], count, taps, n, stride)
	}
	sets[isa.NEON] = k
	return sets
}
