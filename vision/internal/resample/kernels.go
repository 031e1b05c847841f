package resample

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/raster"
	"github.com/ortgo/ortgo/internal/platform/isa"
)

//go:generate go -C ../../../internal/gen/asm run ./imageresize -pkg resample -out ../../../vision/internal/resample/avx2_amd64.s -stubs ../../../vision/internal/resample/avx2_amd64.go

const (
	// group is how many rows share one pass over the weights across.
	group = 4
	// vector is how many samples the pass down takes at a time.
	vector = 32
)

type kernelSet[T raster.Sample] struct {
	// across writes a group of dense rows of n pixels. Those in src are stride samples apart.
	across func(dst, src *T, starts, weights *int32, n, taps, stride int)
	// down sums an even number of rows, which lie at offsets from src. It rounds n samples up to whole vectors.
	down func(dst, src *T, offsets *int, weights *int32, taps, n int)
	// halves says that the kernels multiply in 16 bits. Two weights are then stored as both their low halves and both their high ones.
	halves bool
}

var (
	kernels = withAssembly(map[isa.Set]kernelSet[uint8]{isa.Portable: {across: across[uint8], down: down[uint8]}})
	best    = isa.Pick(kernels)
)

// pack puts weights into the kernels' layout. Both halves are signed, so a negative low one carries into the high one.
func (k kernelSet[T]) pack(weights []int32) {
	if !k.halves {
		return
	}
	for ; len(weights) >= 2; weights = weights[2:] {
		a, b := weights[0], weights[1]
		weights[0], weights[1] = a&0xffff|b<<16, (a+0x8000)>>16&0xffff|(b+0x8000)&^0xffff
	}
}

func rounded[T raster.Sample](sum int64) T {
	return T(min(max((sum+1<<(fractionBits-1))>>fractionBits, 0), int64(^T(0))))
}

func across[T raster.Sample](dst, src *T, starts, weights *int32, n, taps, stride int) {
	out, windows, all := raster.Pixels(unsafe.Slice(dst, 4*group*n)), unsafe.Slice(starts, n), unsafe.Slice(weights, n*taps)
	in := unsafe.Slice(src, (group-1)*stride+4*(int(windows[n-1])+taps))
	for row := range group {
		pixels := raster.Pixels(in[row*stride:])
		for i, start := range windows {
			var r, g, b int64
			window := pixels[start:][:taps]
			for k, weight := range all[i*taps:][:taps] {
				w, p := int64(weight), &window[k]
				r, g, b = r+w*int64(p[0]), g+w*int64(p[1]), b+w*int64(p[2])
			}
			p := &out[row*n+i]
			p[0], p[1], p[2] = rounded[T](r), rounded[T](g), rounded[T](b)
		}
	}
}

func down[T raster.Sample](dst, src *T, offsets *int, weights *int32, taps, n int) {
	out, rows, all := raster.Pixels(unsafe.Slice(dst, n)), unsafe.Slice(offsets, taps), unsafe.Slice(weights, taps)
	size := int(unsafe.Sizeof(*src))
	for i := range out {
		var r, g, b int64
		for k, offset := range rows {
			w, p := int64(all[k]), (*[4]T)(unsafe.Add(unsafe.Pointer(src), (offset+4*i)*size))
			r, g, b = r+w*int64(p[0]), g+w*int64(p[1]), b+w*int64(p[2])
		}
		out[i][0], out[i][1], out[i][2] = rounded[T](r), rounded[T](g), rounded[T](b)
	}
}
