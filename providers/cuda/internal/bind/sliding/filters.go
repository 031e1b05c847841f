package sliding

import (
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cuda/internal/bind"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/conv"
	"github.com/ortgo/ortgo/tensor"
)

// repackingOf gives an operand of rank 3 a height of one.
func repackingOf(o *ir.Operand, groups int, half bool) conv.Repacking {
	last, channels := o.Rank()-1, o.Dims[1]/groups
	r := conv.Repacking{
		Sizes:   [5]int{o.Dims[0], 1, o.Dims[last], groups, channels},
		Strides: [5]int{o.Strides[0], 0, o.Strides[last], channels * o.Strides[1], o.Strides[1]}, Half: half,
	}
	if last > 2 {
		r.Sizes[1], r.Strides[1] = o.Dims[2], o.Strides[2]
	}
	return r
}

func isDepthwise(weights []int, groups int) bool { return weights[1] == 1 && groups > 1 }

// filterRepacking makes the filters of a depthwise convolution the channels of one image.
func filterRepacking(w *ir.Operand, depthwise, half bool) conv.Repacking {
	r := repackingOf(w, 1, half)
	if depthwise {
		r.Sizes[0], r.Sizes[4], r.Strides[4] = 1, r.Sizes[0], r.Strides[0]
	}
	return r
}

// transposedRepacking makes a filter of each group, tap and output channel.
func transposedRepacking(w *ir.Operand, groups int, half bool) conv.Repacking {
	r := repackingOf(w, 1, half)
	in := r.Sizes[0] / groups
	r.Sizes[0], r.Sizes[3], r.Sizes[4] = groups, r.Sizes[4], in
	r.Strides[0], r.Strides[3], r.Strides[4] = in*r.Strides[0], r.Strides[4], r.Strides[0]
	return r
}

// packFilters repacks dense filters on the host, and multiplies an equal share of them by each scale.
func packFilters(r conv.Repacking, dtype tensor.DType, w *ir.Operand, scales []float32) []byte {
	source := bind.Floats(w)
	for share, scale := range scales {
		size := len(source) / len(scales)
		for i := range size {
			source[share*size+i] *= scale
		}
	}
	return bind.Rounded(r.OnHost(source), dtype)
}
