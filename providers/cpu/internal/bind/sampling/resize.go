// Package sampling binds the operators that read an image between its pixels or in regions.
package sampling

import (
	"math"
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/base/polled"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/opspec/resizing"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/resample"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	// Types of one size share a kernel, since all but the floats are only copied.
	bySize := map[int]bind.Prepare{
		1: bind.Strided[resize[uint8]], 2: bind.Strided[resize[uint16]], 4: bind.Strided[resize[float32]],
		8: bind.Strided[resize[float64]], 16: bind.Strided[resize[complex128]],
	}
	bind.Register("Resize", bind.HalvesAsFloat32, func(n *ir.Node) (backend.Binding, error) {
		if n.In[0].DType() == tensor.String {
			return bind.Strided[resize[string]](n)
		}
		return bySize[n.In[0].DType().Size()](n)
	})
}

var roundings = map[string]func(float64) float64{
	"floor": math.Floor, "ceil": math.Ceil,
	"round_prefer_floor": func(x float64) float64 { return math.Ceil(x - 0.5) },
	"round_prefer_ceil":  func(x float64) float64 { return math.Floor(x + 0.5) },
}

// resizeTables has a table for each axis, in the order of the input's memory, which the output keeps.
type resizeTables struct {
	order   []int
	axes    []resizing.Axis
	places  []float64
	memory  polled.Allocation
	tables  []resample.Table
	outside []slab
}

// slab is the part of an output with adjacent indices along an axis: a run of elements in every period.
type slab struct{ start, run, period int }

// build reports whether any axis changes.
func (r *resizeTables) build(c *backend.Call) (changes bool, err error) {
	r.axes, r.outside = r.axes[:0], r.outside[:0]
	if err := resizing.Each(&c.Call, func(a resizing.Axis) { r.axes = append(r.axes, a) }); err != nil {
		return false, err
	}
	// Where axes of size 1 leave the layout open, an image is taken to be as convolutions keep it.
	x := c.In[0]
	r.order = dims.ChannelsLast(r.order, x.Rank())
	if x.Rank() < 4 || !x.Packed(r.order) {
		r.order = dims.Order(r.order, x.Dims, x.Strides)
	}
	r.tables = slices.Grow(r.tables[:0], len(r.axes))[:len(r.axes)]
	if err := c.ReserveTables(tableBytes(c, r.axes)); err != nil {
		return false, err
	}
	run := c.Out[0].Count()
	for i, axis := range r.order {
		a := r.axes[axis]
		run /= a.Out
		if a.Unchanged() {
			r.tables[i].Identity(a.In)
			continue
		}
		changes, err = true, r.table(c, &r.tables[i], a, run)
		if err != nil {
			return false, err
		}
	}
	return changes, nil
}

func (r *resizeTables) table(c *backend.Call, t *resample.Table, a resizing.Axis, run int) error {
	mode, transformation := c.Text("mode"), c.Text("coordinate_transformation_mode")
	mapping, crops, outside := a.Mapping(transformation, mode == "nearest"), transformation == resizing.Crop, false
	t.Team, r.places = c.Team, polled.Sized(c.Team, &r.memory, r.places, a.Out)
	for o := range r.places {
		c.Team.PollAt(o)
		x, adjoins := mapping.Source(o), outside
		r.places[o], outside = x, crops && (x < 0 || x > float64(a.In-1))
		if outside && adjoins {
			r.outside[len(r.outside)-1].run += run
		} else if outside {
			r.outside = append(r.outside, slab{o * run, run, a.Out * run})
		}
	}
	if mode != "nearest" {
		f := resample.Filter{Cubic: mode == "cubic", A: float64(c.Float("cubic_coeff_a")), Stretch: 1, Inside: c.Flag("exclude_outside")}
		if c.Flag("antialias") {
			f.Stretch = max(1, a.Per/a.Grown)
		}
		return t.Interpolate(a.In, r.places, f)
	}
	round := roundings[c.Text("nearest_mode")]
	if round == nil {
		round = math.Floor
		if a.Scale() < 1 {
			round = math.Ceil
		}
	}
	t.SelectNearest(a.In, r.places, round)
	return nil
}

type resize[T any] struct {
	resizeTables
	kernels *resample.Kernels[T]
	plan    resample.Plan[T]
	spare   int
	strings []T // scratch that the collector can see
	filler  T
}

func (k *resize[T]) Plan(c *backend.Call) error {
	changes, err := k.build(c)
	if err != nil {
		return err
	}
	if !changes {
		c.View(0, 0, c.In[0].Strides, 0)
		return nil
	}
	c.Require(0, k.order)
	c.Arrange(0, k.order)
	if k.kernels == nil {
		k.kernels = resample.For[T]()
		store(unsafe.Pointer(&k.filler), c.In[0].DType, c.Float("extrapolation_value"))
	}
	k.spare = k.plan.Prepare(c.Team, k.kernels, k.tables)
	if c.In[0].DType == tensor.String {
		if err := c.ReserveTables(tableBytes(c, k.axes) + limit.Product(k.spare, tensor.String.Size())); err != nil {
			return err
		}
		k.strings = slices.Grow(k.strings[:0], k.spare)[:k.spare]
	} else {
		c.ReserveScratch(k.spare * c.In[0].DType.Size())
	}
	return nil
}

func (k *resize[T]) Run(c *backend.Call) error {
	y, scratch := ir.Data[T](c.Out[0]), k.strings
	if len(scratch) < k.spare {
		scratch = unsafe.Slice((*T)(c.Scratch()), k.spare)
	}
	k.plan.Run(c.Team, y, ir.Data[T](c.In[0]), scratch)
	for _, s := range k.outside {
		for at := s.start; at < len(y); at += s.period {
			c.Team.Poll()
			for i := range s.run {
				c.Team.PollAt(i)
				y[at+i] = k.filler
			}
		}
	}
	return nil
}

// store writes a number over a zero element. Types that hold no ordinary number stay zero.
func store(p unsafe.Pointer, dtype tensor.DType, value float32) {
	switch dtype {
	case tensor.Float32, tensor.Complex64:
		*(*float32)(p) = value
	case tensor.Float64, tensor.Complex128:
		*(*float64)(p) = float64(value)
	case tensor.Bool:
		*(*bool)(p) = value != 0
	case tensor.Int8, tensor.Uint8:
		*(*int8)(p) = int8(int64(value))
	case tensor.Int16, tensor.Uint16:
		*(*int16)(p) = int16(int64(value))
	case tensor.Int32, tensor.Uint32:
		*(*int32)(p) = int32(int64(value))
	case tensor.Int64, tensor.Uint64:
		*(*int64)(p) = int64(value)
	default:
	}
}

// tableBytes bounds the tables of the axes that change. A short pixel has an entry for each of its channels.
func tableBytes(c *backend.Call, axes []resizing.Axis) (bytes int64) {
	const perOutput, perTap = 48, 12 + 8*12
	for _, a := range axes {
		taps := 1
		if c.Text("mode") != "nearest" {
			taps = 4
			if c.Flag("antialias") {
				taps = int(min(4*max(1, a.Per/a.Grown)+1, float64(a.In)))
			}
		}
		if !a.Unchanged() {
			bytes = limit.Sum(bytes, limit.Product(a.Out, perOutput)+limit.Product(a.Out, taps, perTap))
		}
	}
	return bytes
}
