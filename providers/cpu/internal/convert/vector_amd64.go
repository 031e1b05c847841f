//go:build !noasm

package convert

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/isa"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	avx2 := map[pair]Func{}
	for t, kernels := range map[tensor.DType]struct{ widen, narrow func(dst, src *byte, n int) }{
		tensor.Uint8:    {castUint8ToFloat32x8AVX2, castFloat32ToUint8x8AVX2},
		tensor.Int8:     {castInt8ToFloat32x8AVX2, castFloat32ToUint8x8AVX2},
		tensor.Int32:    {castInt32ToFloat32x8AVX2, castFloat32ToInt32x8AVX2},
		tensor.Int64:    {castInt64ToFloat32x8AVX2, castFloat32ToInt64x8AVX2},
		tensor.Float16:  {castFloat16ToFloat32x8AVX2, castFloat32ToFloat16x8AVX2},
		tensor.BFloat16: {castBFloat16ToFloat32x8AVX2, castFloat32ToBFloat16x8AVX2},
	} {
		avx2[pair{t, tensor.Float32}] = withTail(kernels.widen, 8, t, tensor.Float32)
		avx2[pair{tensor.Float32, t}] = withTail(kernels.narrow, 8, tensor.Float32, t)
	}
	vectorTable[isa.AVX2] = avx2
}

// withTail completes a kernel that takes only whole vectors.
func withTail(kernel func(dst, src *byte, n int), lanes int, from, to tensor.DType) Func {
	tail, srcSize, dstSize := portable(from, to, Rules{}), from.Size(), to.Size()
	return func(dst, src unsafe.Pointer, n int) {
		whole := n &^ (lanes - 1)
		if whole > 0 {
			kernel((*byte)(dst), (*byte)(src), whole)
		}
		if whole < n {
			tail(unsafe.Add(dst, whole*dstSize), unsafe.Add(src, whole*srcSize), n-whole)
		}
	}
}
