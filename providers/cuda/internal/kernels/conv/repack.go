package conv

import (
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/gemm"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
)

var (
	repackModule = gpu.NewModule(ptx, "repack")
	// repackKernels are by whether the source and the target are float16.
	repackKernels = map[[2]bool]*gpu.Kernel{
		{false, false}: repackModule.Kernel("repack_float"), {true, true}: repackModule.Kernel("repack_half"),
		{false, true}: repackModule.Kernel("repack_narrowing"),
	}
)

// Padded rounds a count of channels up to whole vectors.
func Padded(channels int, half bool) int {
	return gpu.CeilDiv(channels, gemm.Vector(half)) * gemm.Vector(half)
}

// Repacking reads images or filters by image, row, pixel, group and channel, and writes them in that order,
// with each group padded to whole vectors.
type Repacking struct {
	Sizes, Strides [5]int
	Half           bool
}

func (r Repacking) elements() int { return dims.Count(r.Sizes[:4]) * Padded(r.Sizes[4], r.Half) }

// Repack does a Repacking on the device.
type Repack struct{ launch gpu.Launch[repackParams] }

// Plan returns the bytes that Run writes.
func (k *Repack) Plan(r Repacking, fromHalf bool) int {
	l := &k.launch
	vector := gemm.Vector(r.Half)
	count := r.elements() / vector
	l.Kernel, l.Grid[0], l.Block[0] = repackKernels[[2]bool{fromHalf, r.Half}], gpu.CeilDiv(count, blockThreads), blockThreads
	l.Params = repackParams{
		Count: int64(count), Channels: int64(r.Sizes[4]), Vectors: param.NewFastDivmod(gpu.CeilDiv(r.Sizes[4], vector)),
		Groups: param.NewFastDivmod(r.Sizes[3]), Width: param.NewFastDivmod(r.Sizes[2]), Height: param.NewFastDivmod(r.Sizes[1]),
		Index64: count > param.MaxIndex32,
	}
	for i, stride := range r.Strides {
		l.Params.Strides[i] = int64(stride)
	}
	return r.elements() * param.FloatSize(r.Half)
}

// Run puts the copy on the queue.
func (k *Repack) Run(q *gpu.Queue, to, from param.Pointer) error {
	k.launch.Params.To, k.launch.Params.From = to, from
	return k.launch.Run(q)
}

// OnHost does what Repack would, and leaves the result as float32.
func (r Repacking) OnHost(source []float32) []float32 {
	packed, pitch := make([]float32, r.elements()), Padded(r.Sizes[4], r.Half)
	for row := range len(packed) / pitch {
		start := 0
		for axis, rest := 3, row; axis >= 0; axis-- {
			start, rest = start+rest%r.Sizes[axis]*r.Strides[axis], rest/r.Sizes[axis]
		}
		for channel := range r.Sizes[4] {
			packed[row*pitch+channel] = source[start+channel*r.Strides[4]]
		}
	}
	return packed
}
