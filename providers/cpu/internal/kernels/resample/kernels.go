// Package resample makes each element of a tensor from a few places in another: a copy of the
// nearest, or a weighted sum.
package resample

import (
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/platform/isa"
)

//go:generate go -C ../../../../../internal/gen/asm run ./resample/neon ../../../providers/cpu/internal/kernels/resample/neon
//go:generate go -C ../../../../../internal/gen/asm run ./resample -pkg resample -out ../../../providers/cpu/internal/kernels/resample/avx2_amd64.s -stubs ../../../providers/cpu/internal/kernels/resample/avx2_amd64.go

// lanes is the number of outputs in a block, and the shortest run worth a vector.
const lanes = 8

// Float is a type that can be interpolated.
type Float interface{ float32 | float64 }

// A blockKernel makes whole blocks of outputs. Index and weights hold, for each block and each tap,
// one entry for each lane.
type blockKernel[T any] func(dst, src *T, index *int32, weights *T, blocks, taps int)

// A rowsKernel makes count adjacent rows of out elements, each from the row at src[rows[i]*in]. The index
// is that of a near kernel with one tap, but its last block ends with the row, and so may overlap the one before.
type rowsKernel[T any] func(dst, src *T, rows, index *int32, count, in, out int)

// Kernels is the arithmetic for one element type. The zero value can only copy.
type Kernels[T any] struct {
	weight func(float64) T
	// blend makes count adjacent runs of n elements. Each is the weighted sum of taps runs, which
	// start at src[index*stride].
	blend func(dst, src []T, index []int32, weights []T, count, taps, n, stride int)
	// mix makes up to a block of outputs.
	mix func(dst, src []T, index []int32, weights []T)
	// The near kernels need each tap of a block to lie in a window of lanes elements. An entry of
	// their index is lanes times the window's start, plus the place in the window.
	pickFar, pickNear, mixFar, mixNear blockKernel[T]
	nearRows                           rowsKernel[T]
}

func portable[F Float]() *Kernels[F] {
	return &Kernels[F]{weight: func(w float64) F { return F(w) }, blend: blend[F], mix: mix[F]}
}

var (
	float32Kernels = withAssembly(map[isa.Set]*Kernels[float32]{isa.Portable: portable[float32]()})
	bestFloat32    = isa.Pick(float32Kernels)
	bestFloat64    = portable[float64]()
)

// For returns the best kernels for a type.
func For[T any]() *Kernels[T] {
	for _, kernels := range []any{bestFloat32, bestFloat64} {
		if k, ok := kernels.(*Kernels[T]); ok {
			return k
		}
	}
	return new(Kernels[T])
}

// Blend sets dst to the weighted sum of the runs that start at src[index[i]*stride].
func (k *Kernels[T]) Blend(watcher *pool.Team, dst, src []T, index []int32, weights []T, stride int) {
	if len(index) == 0 {
		clear(dst)
		return
	}
	// Assembly cannot be preempted, so a long sum is taken in pieces.
	for piece := max(4*spanLength/len(index), 4*lanes) &^ (lanes - 1); len(dst) > 2*piece; dst, src = dst[piece:], src[piece:] {
		watcher.Poll()
		k.blend(dst, src, index, weights, 1, len(index), piece, stride)
	}
	k.blend(dst, src, index, weights, 1, len(index), len(dst), stride)
}

func blend[F Float](dst, src []F, index []int32, weights []F, count, taps, n, stride int) {
	for run := range count {
		out := dst[run*n:][:n]
		for tap := range taps {
			in, weight := src[int(index[run*taps+tap])*stride:][:n], weights[run*taps+tap]
			if tap == 0 {
				for i, x := range in {
					out[i] = weight * x
				}
				continue
			}
			for i, x := range in {
				out[i] += weight * x
			}
		}
	}
}

func mix[F Float](dst, src []F, index []int32, weights []F) {
	for lane := range dst {
		sum := weights[lane] * src[index[lane]]
		for i := lane + lanes; i < len(index); i += lanes {
			sum += weights[i] * src[index[i]]
		}
		dst[lane] = sum
	}
}
