package conv

import (
	"fmt"

	"github.com/ortgo/ortgo/internal/opspec/window"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
)

type packKey struct {
	half     bool
	channels int
}

// channelwiseKernels are those of a module whose threads have one channel or a pack of them.
func channelwiseKernels(name string) map[packKey]*gpu.Kernel {
	module, kernels := gpu.NewModule(ptx, name), map[packKey]*gpu.Kernel{}
	for _, channels := range []int{1, packChannels} {
		kernels[packKey{false, channels}] = module.Kernel(fmt.Sprintf("%s_float_%d", name, channels))
		kernels[packKey{true, channels}] = module.Kernel(fmt.Sprintf("%s_half_%d", name, channels))
	}
	return kernels
}

// packFor returns how many channels a thread can have, given all the addresses joined by OR.
func packFor(channels int, half bool, addresses param.Pointer) packKey {
	if channels%packChannels != 0 || addresses%param.Pointer(packChannels*param.FloatSize(half)) != 0 {
		return packKey{half, 1}
	}
	return packKey{half, packChannels}
}

func threadsFor(images, rows, strips, packs int) (_ threadGrid, blocks int) {
	count := images * rows * strips * packs
	all := threadGrid{int64(count), param.NewFastDivmod(packs), param.NewFastDivmod(strips), param.NewFastDivmod(rows), count > param.MaxIndex32}
	return all, gpu.CeilDiv(count, blockThreads)
}

func axisOf(a window.Axis) windowAxis {
	return windowAxis{int32(a.In), int32(a.Out), int32(a.Kernel), int32(a.Stride), int32(a.Dilation), int32(a.PadBefore)}
}
