package conv

import (
	"slices"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/internal/opspec/window"
	"github.com/ortgo/ortgo/internal/opspec/window/nodewindow"
	"github.com/ortgo/ortgo/providers/cuda/internal/bind"
	"github.com/ortgo/ortgo/providers/cuda/internal/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/param"
	"github.com/ortgo/ortgo/providers/cuda/internal/product"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	operator := bind.Operator{Supports: supports, Worthwhile: true, Halves: bind.Halves{Together: bind.Every}, Prepare: prepareTransposed}
	bind.Register(operator, "ConvTranspose")
	operator.Halves.Together = []int{0, biasInput}
	bind.Register(operator, schema.Internal+"ConvTranspose")
}

var collectKernels = channelwiseKernels("collect")

// transposed works out what each input adds through each tap, as a pointwise convolution, and then
// collects those parts. So it multiplies none of the zeros between an input's pixels.
type transposed struct {
	pointwise convolution
	// parts is their offset in the scratch memory.
	parts         int
	height, width window.Axis
	collect       gpu.Launch[collectParams]
}

// transposedRepacking makes a filter of each group, tap and output channel.
func transposedRepacking(w *ir.Operand, groups int, half bool) repacking {
	r := repackingOf(w, 1, half)
	in := r.sizes[0] / groups
	r.sizes[0], r.sizes[3], r.sizes[4] = groups, r.sizes[4], in
	r.strides[0], r.strides[3], r.strides[4] = in*r.strides[0], r.strides[4], r.strides[0]
	return r
}

func prepareTransposed(s *gpu.Session, n *ir.Node) (binding backend.Binding, err error) {
	var shared transposed
	p := &shared.pointwise.problem
	p.Half, p.Groups = n.In[0].DType() == tensor.Float16, n.Int("group")
	if shape := n.In[1].ConstDims(); (len(shape) == 3 || len(shape) == 4) && !slices.Contains(shape, 0) && shape[0]%p.Groups == 0 {
		shared.pointwise.weights, err = product.KeepPacked(s, n.In[1], n, func(w *ir.Operand) []byte {
			var scales []float32
			for group := range slices.Chunk(n.Floats("scale"), shape[1]) {
				scales = append(scales, slices.Repeat(group, shape[0]/p.Groups)...)
			}
			return transposedRepacking(w, p.Groups, p.Half).packFilters(w, scales)
		})
		binding.Absorbed = []int{1}
	}
	binding.Strided, binding.New = true, func() backend.Kernel { k := shared; return &k }
	return binding, err
}

func (t *transposed) Plan(c *backend.Call) (err error) {
	k, x, w := &t.pointwise, c.In[0], c.In[1]
	k.axes, err = nodewindow.Axes(k.axes, c.Node, x.Dims[2:], w.Dims[2:], true)
	if err != nil {
		return err
	}
	t.width = window.Unit
	for _, a := range k.axes {
		if err := checkLength(a.Out, a.PadBefore, a.PadAfter); err != nil {
			return err
		}
		t.height, t.width = t.width, a
	}
	p, in := &k.problem, w.Dims[0]/k.problem.Groups
	p.Images, p.Height, p.Width = x.Dims[0]*t.height.In*t.width.In, window.Unit, window.Unit
	p.In, p.Out = padded(in, p.Half), dims.Count(w.Dims[1:])
	k.planInputs(c, in, transposedRepacking(w, p.Groups, p.Half))
	c.Arrange(0, k.order)
	t.collect.Block[0], t.collect.Params = blockThreads, collectParams{
		Members: param.NewDivider(w.Dims[1]), StrideDown: param.NewDivider(t.height.Stride), StrideAcross: param.NewDivider(t.width.Stride),
		Down: slideOf(t.height), Across: slideOf(t.width), Groups: int32(p.Groups),
	}
	t.collect.Params.Activation, _ = param.ActivationOf(c.Node)
	k.result = append(k.result[:0], p.Images, p.Groups, p.Out, product.ElementSize(p.Half))
	count, err := dims.Check(k.result)
	if err != nil || count == 0 {
		return err
	}
	t.parts = k.reserve(count)
	scratch, err := k.engine.plan(gpu.QueueOf(c), p)
	c.ReserveScratch(k.workspace + scratch)
	return err
}

func (t *transposed) Run(c *backend.Call) error {
	p, l := &t.pointwise.problem, &t.collect
	l.Params.Parts, l.Params.Y, l.Params.Bias = gpu.Scratch(c).Add(t.parts), param.Of(c.Out[0]), param.Of(c.In[biasInput])
	if p.Images > 0 {
		if err := t.multiply(c, l.Params.Parts); err != nil {
			return err
		}
	}
	members := c.In[1].Dims[1]
	pack := packFor(members, p.Half, l.Params.Y|l.Params.Bias)
	l.Kernel = collectKernels[pack]
	l.Params.Threads, l.Grid[0] = threadsFor(c.In[0].Dims[0], t.height.Out, t.width.Out, p.Groups*members/pack.channels)
	return l.Run(gpu.QueueOf(c))
}

func (t *transposed) multiply(c *backend.Call, parts param.Pointer) error {
	k := &t.pointwise
	o, err := k.factors(c)
	o.Y = parts
	if err != nil {
		return err
	}
	return k.engine.run(gpu.QueueOf(c), o, gpu.Scratch(c).Add(k.workspace))
}
