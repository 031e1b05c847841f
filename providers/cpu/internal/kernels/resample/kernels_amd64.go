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
		blendFloat32x32AVX2(&dst[0], &src[0], &index[0], &weights[0], count, taps, n, stride)
	}
	k.pickFar, k.pickNear = pickFarFloat32x8AVX2, pickNearFloat32x8AVX2
	k.mixFar, k.mixNear = mixFarFloat32x8AVX2, mixNearFloat32x8AVX2
	k.nearRows = pickRowsFloat32x8AVX2
	sets[isa.AVX2] = k
	return sets
}
