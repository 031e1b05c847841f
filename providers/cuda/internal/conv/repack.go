package conv

import (
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cuda/internal/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/param"
	"github.com/ortgo/ortgo/providers/cuda/internal/product"
	"github.com/ortgo/ortgo/tensor"
)

var (
	repackModule = gpu.NewModule(ptx, "repack")
	// repackKernels are by whether the source and the target are float16.
	repackKernels = map[[2]bool]*gpu.Kernel{
		{false, false}: repackModule.Kernel("repack_float"), {true, true}: repackModule.Kernel("repack_half"),
		{false, true}: repackModule.Kernel("repack_narrowing"),
	}
)

func padded(channels int, half bool) int {
	return gpu.Blocks(channels, product.Vector(half)) * product.Vector(half)
}

// repacking reads images or filters by image, line, pixel, group and channel, and writes them in that order,
// with each group padded to whole vectors.
type repacking struct {
	sizes, strides [5]int
	half           bool
}

// repackingOf gives an operand of rank 3 a height of one.
func repackingOf(o *ir.Operand, groups int, half bool) repacking {
	last, channels := o.Rank()-1, o.Dims[1]/groups
	r := repacking{
		[5]int{o.Dims[0], 1, o.Dims[last], groups, channels},
		[5]int{o.Strides[0], 0, o.Strides[last], channels * o.Strides[1], o.Strides[1]}, half,
	}
	if last > 2 {
		r.sizes[1], r.strides[1] = o.Dims[2], o.Strides[2]
	}
	return r
}

func isDepthwise(weights []int, groups int) bool { return weights[1] == 1 && groups > 1 }

// filterRepacking makes the filters of a depthwise convolution the channels of one image.
func filterRepacking(w *ir.Operand, depthwise, half bool) repacking {
	r := repackingOf(w, 1, half)
	if depthwise {
		r.sizes[0], r.sizes[4], r.strides[4] = 1, r.sizes[0], r.strides[0]
	}
	return r
}

func (r repacking) elements() int { return dims.Count(r.sizes[:4]) * padded(r.sizes[4], r.half) }

// plan returns the bytes that the launch writes.
func (r repacking) plan(l *gpu.Launch[repackParams], from tensor.DType) int {
	vector := product.Vector(r.half)
	count := r.elements() / vector
	l.Kernel, l.Grid[0], l.Block[0] = repackKernels[[2]bool{from == tensor.Float16, r.half}], gpu.Blocks(count, blockThreads), blockThreads
	l.Params = repackParams{
		Count: int64(count), Channels: int64(r.sizes[4]), Vectors: param.NewDivider(gpu.Blocks(r.sizes[4], vector)),
		Groups: param.NewDivider(r.sizes[3]), Width: param.NewDivider(r.sizes[2]), Height: param.NewDivider(r.sizes[1]),
		Wide: count > param.NarrowLimit,
	}
	for i, stride := range r.strides {
		l.Params.Strides[i] = int64(stride)
	}
	return r.elements() * product.ElementSize(r.half)
}

// packFilters does on the host what a launch would do with dense filters, and multiplies an equal share of them by each scale.
func (r repacking) packFilters(w *ir.Operand, scales []float32) []byte {
	source := make([]float32, w.Count())
	if w.DType == tensor.Float16 {
		for i, x := range ir.Data[tensor.F16](w) {
			source[i] = x.Float32()
		}
	} else {
		copy(source, ir.Data[float32](w))
	}
	for share, scale := range scales {
		size := len(source) / len(scales)
		for i := range size {
			source[share*size+i] *= scale
		}
	}
	packed, pitch := make([]float32, r.elements()), padded(r.sizes[4], r.half)
	for row := range len(packed) / pitch {
		start := 0
		for axis, rest := 3, row; axis >= 0; axis-- {
			start, rest = start+rest%r.sizes[axis]*r.strides[axis], rest/r.sizes[axis]
		}
		for channel := range r.sizes[4] {
			packed[row*pitch+channel] = source[start+channel*r.strides[4]]
		}
	}
	if !r.half {
		return product.Bytes(packed)
	}
	halves := make([]tensor.F16, len(packed))
	for i, x := range packed {
		halves[i] = tensor.NewF16(x)
	}
	return product.Bytes(halves)
}
