package pool

import (
	"math"
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/opspec/resizing"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
)

var (
	resizeModule = gpu.NewModule(ptx, "resize")
	resizes      = newVariants(resizeModule, "resize")
	tabulate     = resizeModule.Kernel("resize_taps")
)

// Axis is one that changes its size.
type Axis struct {
	// Place is its position among the tensor's axes, in the order in which they lie in memory.
	Place, In, Out int
	Mapping        resizing.Mapping
	Rounding       Rounding
}

// Resize is nearest or linear resizing of a dense tensor. It changes two axes in each pass.
type Resize struct {
	half    bool
	passes  []pass
	scratch int
	launch  gpu.Launch[resizeParams]
}

// pass has offsets in the scratch memory for its tables, and for its result unless it is the last.
type pass struct {
	axes                  [2]resizeAxis
	count, between, inner int
	tables                [2]int
	result                int
}

// Plan returns the bytes of scratch memory that Run needs. It overwrites the input's sizes, and reorders the axes.
func (k *Resize) Plan(half bool, sizes []int, axes []Axis) int {
	k.half, k.passes, k.scratch = half, k.passes[:0], 0
	// Axes that shrink go first, so that no step is larger than both the input and the output.
	slices.SortStableFunc(axes, func(a, b Axis) int { return a.grows() - b.grows() })
	for first := 0; first < len(axes); first += 2 {
		k.addPass(sizes, axes[first:min(first+2, len(axes))], first+2 >= len(axes))
	}
	return k.scratch
}

func (a Axis) grows() int { return min(max(a.Out-a.In, 0), 1) }

func (k *Resize) reserve(bytes int) int {
	k.scratch += aligned.Up(bytes)
	return k.scratch - aligned.Up(bytes)
}

// addPass takes one or two axes.
func (k *Resize) addPass(sizes []int, axes []Axis, last bool) {
	p := pass{axes: [2]resizeAxis{{In: 1, Out: param.NewFastDivmod(1), Grown: 1}}, between: 1}
	slices.SortFunc(axes, func(a, b Axis) int { return a.Place - b.Place })
	for i, a := range axes {
		p.axes[2-len(axes)+i], sizes[a.Place] = a.params(), a.Out
	}
	if len(axes) == 2 {
		p.between = dims.Count(sizes[axes[0].Place+1 : axes[1].Place])
	}
	p.count, p.inner = dims.Count(sizes), dims.Count(sizes[axes[len(axes)-1].Place+1:])
	for i, a := range p.axes {
		p.tables[i] = k.reserve(int(a.Out.Divisor) * int(unsafe.Sizeof(tap{})))
	}
	if !last {
		p.result = k.reserve(p.count * param.FloatSize(k.half))
	}
	k.passes = append(k.passes, p)
}

func (a Axis) params() resizeAxis {
	m := a.Mapping
	s := resizeAxis{
		In: int64(a.In), Out: param.NewFastDivmod(a.Out), CoarseBelow: math.Inf(-1), Rounding: a.Rounding,
		Before: m.Before, Per: m.Per, Grown: m.Grown, Centring: m.Centring, After: m.After,
	}
	if m.Coarse {
		s.CoarseBelow = resizing.CoarseLimit
	}
	return s
}

// Run puts the passes on the queue.
func (k *Resize) Run(q *gpu.Queue, x, y, scratch param.Pointer) error {
	l, p := &k.launch, &k.launch.Params
	p.Y, l.Block[0] = x, poolThreads
	for i := range k.passes {
		pass := &k.passes[i]
		p.X, p.Y, p.Axes = p.Y, scratch.Add(pass.result), pass.axes
		if i == len(k.passes)-1 {
			p.Y = y
		}
		p.Axes[0].Taps, p.Axes[1].Taps = scratch.Add(pass.tables[0]), scratch.Add(pass.tables[1])
		l.Kernel, l.Grid[0] = tabulate, gpu.CeilDiv(int(max(p.Axes[0].Out.Divisor, p.Axes[1].Out.Divisor)), poolThreads)
		if err := l.Run(q); err != nil {
			return err
		}
		kernel, pack := resizes.choose(k.half, pass.inner, p.X, p.Y)
		p.Count, p.Between, p.Packs = int64(pass.count/pack), param.NewFastDivmod(pass.between), param.NewFastDivmod(pass.inner/pack)
		p.Index64 = pass.count/pack > param.MaxIndex32
		l.Kernel, l.Grid[0] = kernel, gpu.CeilDiv(pass.count/pack, poolThreads)
		if err := l.Run(q); err != nil {
			return err
		}
	}
	return nil
}
