//go:build !noasm

package convert

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/aligned"
	"github.com/ortgo/ortgo/internal/isa"
	"github.com/ortgo/ortgo/tensor"
)

// kernels take only whole vectors.
type kernels struct{ cached, streaming func(dst, src *byte, n int) }

func init() {
	avx2 := map[pair]vectorFuncs{}
	for t, both := range map[tensor.DType]struct{ widen, narrow kernels }{
		tensor.Uint8:    {kernels{castUint8ToFloat32x8AVX2, streamUint8ToFloat32x8AVX2}, kernels{castFloat32ToUint8x8AVX2, streamFloat32ToUint8x8AVX2}},
		tensor.Int8:     {kernels{castInt8ToFloat32x8AVX2, streamInt8ToFloat32x8AVX2}, kernels{castFloat32ToUint8x8AVX2, streamFloat32ToUint8x8AVX2}},
		tensor.Int32:    {kernels{castInt32ToFloat32x8AVX2, streamInt32ToFloat32x8AVX2}, kernels{castFloat32ToInt32x8AVX2, streamFloat32ToInt32x8AVX2}},
		tensor.Int64:    {kernels{castInt64ToFloat32x8AVX2, streamInt64ToFloat32x8AVX2}, kernels{castFloat32ToInt64x8AVX2, streamFloat32ToInt64x8AVX2}},
		tensor.Float16:  {kernels{castFloat16ToFloat32x8AVX2, streamFloat16ToFloat32x8AVX2}, kernels{castFloat32ToFloat16x8AVX2, streamFloat32ToFloat16x8AVX2}},
		tensor.BFloat16: {kernels{castBFloat16ToFloat32x8AVX2, streamBFloat16ToFloat32x8AVX2}, kernels{castFloat32ToBFloat16x8AVX2, streamFloat32ToBFloat16x8AVX2}},
	} {
		avx2[pair{t, tensor.Float32}] = both.widen.complete(8, t, tensor.Float32)
		avx2[pair{tensor.Float32, t}] = both.narrow.complete(8, tensor.Float32, t)
	}
	vectorTable[isa.AVX2] = avx2
}

// complete adds the elements before and after those that the kernels can take.
func (k kernels) complete(lanes int, from, to tensor.DType) vectorFuncs {
	ragged, srcSize, dstSize := portable(from, to, Rules{}), from.Size(), to.Size()
	run := func(kernel func(dst, src *byte, n int), dst, src unsafe.Pointer, n int) {
		whole := n &^ (lanes - 1)
		if whole > 0 {
			kernel((*byte)(dst), (*byte)(src), whole)
		}
		if whole < n {
			ragged(unsafe.Add(dst, whole*dstSize), unsafe.Add(src, whole*srcSize), n-whole)
		}
	}
	return vectorFuncs{
		cached: func(dst, src unsafe.Pointer, n int) { run(k.cached, dst, src, n) },
		streaming: func(dst, src unsafe.Pointer, n int) {
			gap := int(-uintptr(dst) & (aligned.Line - 1))
			head := gap / dstSize
			if head >= n || head*dstSize != gap {
				run(k.cached, dst, src, n)
				return
			}
			run(k.cached, dst, src, head)
			run(k.streaming, unsafe.Add(dst, gap), unsafe.Add(src, head*srcSize), n-head)
		},
	}
}
