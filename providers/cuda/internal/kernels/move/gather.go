package move

import (
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
)

var gatherKernels = indexedKernelsOf(gatherModule, "gather")

var rangeKernel, triluKernel = gatherModule.Kernel("range"), gatherModule.Kernel("trilu")

// Gather copies the parts of a tensor that indices name. The caller fills in Params, but for Count and Inner.
type Gather struct {
	gpu.Launch[GatherParams]
	size, count, inner int
}

// Plan takes the size of an element, the number of outputs, and how many of them lie along the inner axis.
func (k *Gather) Plan(size, count, inner int) { k.size, k.count, k.inner = size, count, inner }

// Run copies in the largest units that the addresses allow.
func (k *Gather) Run(q *gpu.Queue) error {
	l, p, size := &k.Launch, &k.Params, k.size
	unit := size
	if p.IndexInner == 0 {
		unit = alignment(int(p.To|p.From) | k.inner*size)
	}
	count := k.count * size / unit
	p.Count, p.Inner = int64(count), param.NewFastDivmod(k.inner*size/unit)
	l.Kernel, l.Grid[0], l.Block[0] = gatherKernels.of(unit, count), gpu.CeilDiv(count, threads), threads
	return l.Run(q)
}

func perElement[P any](k *gpu.Kernel, count int, params P) gpu.Launch[P] {
	return gpu.Launch[P]{Kernel: k, Grid: [3]int{gpu.CeilDiv(count, threads)}, Block: [3]int{threads}, Params: params}
}

// Range returns the launch that writes an arithmetic sequence.
func Range(p RangeParams) gpu.Launch[RangeParams] { return perElement(rangeKernel, int(p.Count), p) }

// Trilu returns the launch that keeps a triangle of each matrix.
func Trilu(p TriluParams) gpu.Launch[TriluParams] { return perElement(triluKernel, int(p.Count), p) }
