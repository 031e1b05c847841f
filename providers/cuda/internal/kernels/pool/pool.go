// Package pool has the kernels that pool a sliding window or resize. Global pooling is a reduction, in package rows.
package pool

//go:generate go run ../ptxgen

import (
	"embed"

	"github.com/ortgo/ortgo/internal/opspec/window"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
)

//go:embed ptx
var ptx embed.FS

// variants has a kernel for float32 and for float16, with a thread for each element or for each pack of them.
type variants map[bool][2]*gpu.Kernel

func newVariants(module *gpu.Module, name string) variants {
	return variants{
		false: {module.Kernel(name + "_float"), module.Kernel(name + "_float_packs")},
		true:  {module.Kernel(name + "_half"), module.Kernel(name + "_half_packs")},
	}
}

// choose takes the length of the innermost axis, and returns the kernel with the elements in its pack.
func (v variants) choose(half bool, inner int, x, y param.Pointer) (_ *gpu.Kernel, pack int) {
	pack = packBytes / param.FloatSize(half)
	if inner%pack == 0 && (x|y)%packBytes == 0 {
		return v[half][1], pack
	}
	return v[half][0], 1
}

var (
	poolModule = gpu.NewModule(ptx, "pool")
	pools      = newVariants(poolModule, "pool")
	// bytePools take a byte, or a pack of four.
	bytePools = map[param.Type][2]*gpu.Kernel{
		param.Uint8: {poolModule.Kernel("pool_uint8"), poolModule.Kernel("pool_uint8_packs")},
		param.Int8:  {poolModule.Kernel("pool_int8"), poolModule.Kernel("pool_int8_packs")},
	}
)

func (p *Problem) choose(x, y param.Pointer) (_ *gpu.Kernel, pack int) {
	switch kernels, bytes := bytePools[p.Type]; {
	case !bytes:
		return pools.choose(p.Type != param.Float32, p.Channels, x, y)
	case p.Channels%4 == 0 && (x|y)%4 == 0:
		return kernels[1], 4
	default:
		return kernels[0], 1
	}
}

// Problem is max or average pooling of images whose channels are innermost.
type Problem struct {
	// Type is a float, or for the maximum a byte.
	Type param.Type
	// Count is the number of outputs.
	Count, Channels int
	// Axes has at most MaxAxes.
	Axes                    []window.Axis
	Averages, CountsPadding bool
}

// Pool runs a Problem.
type Pool struct {
	problem Problem
	launch  gpu.Launch[poolParams]
}

// Plan does not keep the axes.
func (k *Pool) Plan(problem Problem) {
	p := &k.launch.Params
	k.problem, p.Averages, p.CountsPadding = problem, problem.Averages, problem.CountsPadding
	for i := range p.Axes {
		a := window.Unit
		if given := i - MaxAxes + len(problem.Axes); given >= 0 {
			a = problem.Axes[given]
		}
		p.Axes[i] = axis{param.NewFastDivmod(a.Out), int32(a.In), int32(a.Kernel), int32(a.Stride), int32(a.Dilation), int32(a.PadBefore), int32(a.PadAfter)}
	}
}

// Run puts the pooling on the queue.
func (k *Pool) Run(q *gpu.Queue, x, y param.Pointer) error {
	l, p := &k.launch, &k.launch.Params
	kernel, pack := k.problem.choose(x, y)
	count := k.problem.Count / pack
	p.X, p.Y, p.Count, p.Packs, p.Index64 = x, y, int64(count), param.NewFastDivmod(k.problem.Channels/pack), count > param.MaxIndex32
	l.Kernel, l.Grid[0], l.Block[0] = kernel, gpu.CeilDiv(count, poolThreads), poolThreads
	return l.Run(q)
}
