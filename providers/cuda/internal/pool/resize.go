package pool

import (
	"math"
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/opspec/resizing"
	"github.com/ortgo/ortgo/providers/cuda/internal/bind"
	"github.com/ortgo/ortgo/providers/cuda/internal/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/param"
	"github.com/ortgo/ortgo/tensor"
)

var (
	resizeModule = gpu.NewModule(ptx, "resize")
	resizes      = newVariants(resizeModule, "resize")
	tabulate     = resizeModule.Kernel("resize_taps")
	roundings    = map[string]rounding{"floor": roundedDown, "ceil": roundedUp, "round_prefer_floor": tiesDown, "round_prefer_ceil": tiesUp}
)

func init() {
	bind.Register(bind.Operator{Supports: supportsResize, Halves: bind.Halves{Together: []int{0}}, Prepare: bind.Strided[resizer]}, "Resize")
}

func supportsResize(n *ir.Node) bool {
	linear := n.Text("mode") == "linear" && !n.Flag("antialias") && !n.Flag("exclude_outside")
	return n.In[0].DType() == tensor.Float32 && (linear || n.Text("mode") == "nearest") && n.Text("coordinate_transformation_mode") != resizing.Crop
}

// resizer keeps its input's layout, and changes two axes in each pass.
type resizer struct {
	axes                  []resizing.Axis
	order, sizes, changed []int
	passes                []pass
	scratch               int
	launch                gpu.Launch[resizeParams]
}

// pass has offsets in the scratch memory for its tables, and for its result unless it is the last.
type pass struct {
	axes                  [2]stretch
	count, between, inner int
	tables                [2]int
	result                int
}

func (k *resizer) Plan(c *backend.Call) error {
	x := c.In[0]
	k.axes, k.changed, k.passes, k.scratch = k.axes[:0], k.changed[:0], k.passes[:0], 0
	if err := resizing.Each(&c.Call, func(a resizing.Axis) { k.axes = append(k.axes, a) }); err != nil {
		return err
	}
	k.order = dims.ChannelsLast(k.order, x.Rank())
	if x.Rank() < 4 || !x.Packed(k.order) {
		k.order = dims.Order(k.order, x.Dims, x.Strides)
	}
	k.sizes = dims.Permute(k.sizes, x.Dims, k.order)
	for place, axis := range k.order {
		if !k.axes[axis].Unchanged() {
			k.changed = append(k.changed, place)
		}
	}
	if len(k.changed) == 0 {
		c.View(0, 0, x.Strides, 0)
		return nil
	}
	c.Require(0, k.order)
	c.Arrange(0, k.order)
	// Axes that shrink go first, so that no step is larger than both the input and the output.
	slices.SortStableFunc(k.changed, func(a, b int) int { return k.grows(a) - k.grows(b) })
	for first := 0; first < len(k.changed); first += 2 {
		k.addPass(c, k.changed[first:min(first+2, len(k.changed))], first+2 >= len(k.changed))
	}
	c.ReserveScratch(k.scratch)
	return nil
}

func (k *resizer) grows(place int) int {
	a := k.axes[k.order[place]]
	return min(max(a.Out-a.In, 0), 1)
}

func (k *resizer) reserve(bytes int) int {
	k.scratch += aligned.Up(bytes)
	return k.scratch - aligned.Up(bytes)
}

// addPass takes one or two places in the order.
func (k *resizer) addPass(c *backend.Call, places []int, last bool) {
	p := pass{axes: [2]stretch{{In: 1, Out: param.NewDivider(1), Grown: 1}}, between: 1}
	slices.Sort(places)
	for i, place := range places {
		a := k.axes[k.order[place]]
		p.axes[2-len(places)+i], k.sizes[place] = stretchOf(c.Node, a), a.Out
	}
	if len(places) == 2 {
		p.between = dims.Count(k.sizes[places[0]+1 : places[1]])
	}
	p.count, p.inner = dims.Count(k.sizes), dims.Count(k.sizes[places[len(places)-1]+1:])
	for i, a := range p.axes {
		p.tables[i] = k.reserve(int(a.Out.Divisor) * int(unsafe.Sizeof(tap{})))
	}
	if !last {
		p.result = k.reserve(p.count * c.Out[0].DType.Size())
	}
	k.passes = append(k.passes, p)
}

func stretchOf(n *ir.Node, a resizing.Axis) stretch {
	nearest := n.Text("mode") == "nearest"
	m := a.Mapping(n.Text("coordinate_transformation_mode"), nearest)
	s := stretch{
		In: int64(a.In), Out: param.NewDivider(a.Out), CoarseBelow: math.Inf(-1),
		Before: m.Before, Per: m.Per, Grown: m.Grown, Centring: m.Centring, After: m.After,
	}
	if m.Coarse {
		s.CoarseBelow = resizing.CoarseLimit
	}
	switch named, ok := roundings[n.Text("nearest_mode")]; {
	case !nearest:
		s.Rounding = interpolated
	case ok:
		s.Rounding = named
	case a.Scale() < 1:
		s.Rounding = roundedUp
	default:
		s.Rounding = roundedDown
	}
	return s
}

func (k *resizer) Run(c *backend.Call) error {
	q, l, p := gpu.QueueOf(c), &k.launch, &k.launch.Params
	p.Y, l.Block[0] = param.Of(c.In[0]), poolThreads
	for i := range k.passes {
		pass := &k.passes[i]
		p.X, p.Y, p.Axes = p.Y, gpu.Scratch(c).Add(pass.result), pass.axes
		if i == len(k.passes)-1 {
			p.Y = param.Of(c.Out[0])
		}
		p.Axes[0].Taps, p.Axes[1].Taps = gpu.Scratch(c).Add(pass.tables[0]), gpu.Scratch(c).Add(pass.tables[1])
		l.Kernel, l.Grid[0] = tabulate, gpu.Blocks(int(max(p.Axes[0].Out.Divisor, p.Axes[1].Out.Divisor)), poolThreads)
		if err := l.Run(q); err != nil {
			return err
		}
		kernel, pack := resizes.choose(c.Out[0].DType, pass.inner, p.X, p.Y)
		p.Count, p.Between, p.Packs = int64(pass.count/pack), param.NewDivider(pass.between), param.NewDivider(pass.inner/pack)
		p.Wide = pass.count/pack > param.NarrowLimit
		l.Kernel, l.Grid[0] = kernel, gpu.Blocks(pass.count/pack, poolThreads)
		if err := l.Run(q); err != nil {
			return err
		}
	}
	return nil
}
