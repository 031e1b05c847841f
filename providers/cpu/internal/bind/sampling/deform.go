package sampling

import (
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/opspec/window"
	"github.com/ortgo/ortgo/internal/opspec/window/nodewindow"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/gemm"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/resample"
)

func init() {
	bind.Register("DeformConv", bind.HalvesAsFloat32, byFloat(prepareDeformConv, bind.Strided[deformConv[float64]]))
}

// patchesPerTile is how many outputs have their inputs gathered for one GEMM.
const patchesPerTile = 48

func prepareDeformConv(n *ir.Node) (backend.Binding, error) {
	var constant []gemm.Packed
	binding := backend.Binding{Strided: true, New: func() backend.Kernel { return &deformConv[float32]{filters: constant, constant: constant != nil} }}
	if shape := n.In[1].ConstDims(); len(shape) >= 3 && !slices.Contains(shape, 0) && shape[0]%n.Int("group") == 0 {
		if err := n.In[1].ReservePacked(filterBytes(n, shape)); err != nil {
			return backend.Binding{}, err
		}
		constant = newFilters(nil, n, shape)
		packFilters(constant, ir.ConstData[float32](n.In[1]), shape[1])
		binding.Absorbed = []int{1}
	}
	return binding, nil
}

// newFilters returns a matrix for each group, unless the old ones fit.
func newFilters(old []gemm.Packed, n *ir.Node, shape []int) []gemm.Packed {
	filters, rows, columns := old, dims.Count(shape[1:]), shape[0]/n.Int("group")
	if len(old) == 0 || old[0].K() != rows || old[0].N() != columns {
		filters = make([]gemm.Packed, n.Int("group"))
		for i := range filters {
			filters[i] = gemm.NewPacked(rows, columns)
		}
	}
	return filters
}

// packFilters orders each matrix's rows by tap and then by channel, as patches are.
func packFilters(filters []gemm.Packed, weights []float32, channels int) {
	for group, f := range filters {
		taps := f.K() / channels
		for tap := range taps {
			f.Rows(tap*channels, (tap+1)*channels).Pack(weights[group*f.K()*f.N()+tap:], taps, f.K(), 1)
		}
	}
}

type deformConv[F resample.Float] struct {
	pixels[F]
	axes         []window.Axis
	points, taps int // of an output image, and of the kernel
	filters      []gemm.Packed
	constant     bool
	tapOffsets   []int
}

func (k *deformConv[F]) Plan(c *backend.Call) (err error) {
	w := c.In[1].Dims
	if err := k.place(c, resample.Sampler{}.Width()); err != nil {
		return err
	}
	k.axes, err = nodewindow.Axes(k.axes, c.Node, k.sizes, w[2:], false)
	if err != nil {
		return err
	}
	_, k.points, k.taps = window.Sizes(k.axes)
	c.Team.Reserve(patchesPerTile * k.taps * k.channels * c.In[0].DType.Size())
	if _, single := any(k).(*deformConv[float32]); !single || k.channels == 0 {
		k.filters = nil
	} else if !k.constant {
		if err := c.ReserveTables(filterBytes(c.Node, w)); err != nil {
			return err
		}
		k.filters = newFilters(k.filters, c.Node, w)
	}
	k.tapOffsets = k.tapOffsets[:0]
	for tap := 0; tap < k.taps && len(k.filters) > 1; tap++ {
		k.tapOffsets = append(k.tapOffsets, tap*k.channels)
	}
	return nil
}

func (k *deformConv[F]) Run(c *backend.Call) error {
	if k.filters != nil && !k.constant {
		packFilters(k.filters, ir.Data[float32](c.In[1]), c.In[1].Dims[1])
	}
	points := c.In[0].Dims[0] * k.points
	c.Team.Split(k, (points+patchesPerTile-1)/patchesPerTile, float64(points)*(float64(c.In[1].Count())/40+float64(40*k.taps)))
	return nil
}

func (k *deformConv[F]) DoRange(first, end, thread int) {
	patch, points := k.taps*k.channels, k.call.In[0].Dims[0]*k.points
	patches := unsafe.Slice((*F)(k.call.Team.Local(thread)), patchesPerTile*patch)
	for from := first * patchesPerTile; from < min(end*patchesPerTile, points); from += patchesPerTile {
		count := min(patchesPerTile, points-from)
		for i := 0; i < count && k.image > 0; i++ {
			k.call.Team.Poll()
			k.gather(patches[i*patch:], from+i, &k.threads[thread])
		}
		if k.image == 0 {
			clear(patches)
		}
		if k.filters != nil {
			k.multiply(unsafe.Slice((*float32)(k.call.Team.Local(thread)), len(patches)), from, count)
		} else {
			k.multiplyPortable(patches, from, count)
		}
	}
}

// gather samples every channel at each tap of one output.
func (k *deformConv[F]) gather(patch []F, point int, s *thread[F]) {
	offsets, mask := ir.Data[F](k.call.In[2]), ir.Data[F](k.call.In[4])
	groups := k.call.In[2].Dims[1] / k.taps / len(k.axes)
	batch, pixel, channels := point/k.points, point%k.points, k.channels/groups
	image := k.imageAt(batch)
	for group := range groups {
		for tap := range k.taps {
			plane, weight := (batch*groups+group)*k.taps+tap, F(1)
			if mask != nil {
				weight = mask[plane*k.points+pixel]
			}
			s.point.Start(weight)
			outs, taps := k.points, k.taps
			for axis := range k.axes {
				a := &k.axes[axis]
				outs, taps = outs/a.Out, taps/a.Kernel
				place := a.Start(pixel/outs%a.Out) + tap/taps%a.Kernel*a.Dilation
				resample.Sampler{}.At(&s.taps, float64(place)+float64(offsets[(plane*len(k.axes)+axis)*k.points+pixel]), a.In)
				s.point.Extend(&s.taps, a.In)
			}
			k.blend(patch[tap*k.channels+group*channels:][:channels], image[group*channels:], &s.point)
		}
	}
}

func (k *deformConv[F]) multiply(patches []float32, first, count int) {
	y, bias, outputs := ir.Data[float32](k.call.Out[0]), ir.Data[float32](k.call.In[3]), k.call.Out[0].Dims[1]
	for group, f := range k.filters {
		p := gemm.Product{Team: k.call.Team, M: count, A: patches[group*f.K()/k.taps:], StrideA: k.taps * k.channels, B: f, C: y[first*outputs+group*f.N():], StrideC: outputs}
		if len(k.tapOffsets) > 0 {
			p.TapOffsets = k.tapOffsets
		}
		if bias != nil {
			p.Bias = bias[group*f.N():][:f.N()]
		}
		p.Run()
	}
}

func (k *deformConv[F]) multiplyPortable(patches []F, first, count int) {
	y, weights, bias := ir.Data[F](k.call.Out[0]), ir.Data[F](k.call.In[1]), ir.Data[F](k.call.In[3])
	outputs, channels := k.call.In[1].Dims[0], k.call.In[1].Dims[1]
	perGroup := outputs / k.call.Int("group")
	for i := range count * outputs {
		k.call.Team.Poll()
		point, output, sum := i/outputs, i%outputs, F(0)
		if bias != nil {
			sum = bias[output]
		}
		for j, w := range weights[output*channels*k.taps:][:channels*k.taps] {
			sum += w * patches[(point*k.taps+j%k.taps)*k.channels+output/perGroup*channels+j/k.taps]
		}
		y[first*outputs+i] = sum
	}
}

func filterBytes(n *ir.Node, shape []int) int64 {
	const perGroup = 256
	return limit.Product(n.Int("group"), 4*gemm.PackedLen(dims.Count(shape[1:]), shape[0]/n.Int("group"))+perGroup)
}
