package sliding

import (
	"slices"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/internal/opspec/window"
	"github.com/ortgo/ortgo/internal/opspec/window/nodewindow"
	"github.com/ortgo/ortgo/providers/cuda/internal/bind"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/conv"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
)

func init() {
	operator := bind.Operator{Supports: supports, Worthwhile: true, Halves: bind.Halves{Together: bind.Every}, Prepare: prepareTransposed}
	bind.Register(operator, "ConvTranspose")
	operator.Halves.Together = []int{0, biasInput}
	bind.Register(operator, schema.Internal+"ConvTranspose")
}

// transposed works out what each input adds through each tap, as a pointwise convolution, and then
// adds up those parts (col2im). So it multiplies none of the zeros between an input's pixels.
type transposed struct {
	pointwise convolution
	// parts is their offset in the scratch memory.
	parts  int
	col2im conv.Col2Im
}

func prepareTransposed(s *gpu.Session, n *ir.Node) (binding backend.Binding, err error) {
	var shared transposed
	p := &shared.pointwise.problem
	p.Half, p.Groups = gpu.IsHalf(n.In[0].DType()), n.Int("group")
	if shape := n.In[1].ConstDims(); (len(shape) == 3 || len(shape) == 4) && !slices.Contains(shape, 0) && shape[0]%p.Groups == 0 {
		shared.pointwise.weights, err = bind.UploadPacked(s, n.In[1], n, func(w *ir.Operand) []byte {
			var scales []float32
			for group := range slices.Chunk(n.Floats("scale"), shape[1]) {
				scales = append(scales, slices.Repeat(group, shape[0]/p.Groups)...)
			}
			return packFilters(transposedRepacking(w, p.Groups, p.Half), n.In[0].DType(), w, scales)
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
	height, width := window.Unit, window.Unit
	for _, a := range k.axes {
		if err := checkLength(a.Out, a.PadBefore, a.PadAfter); err != nil {
			return err
		}
		height, width = width, a
	}
	p, in := &k.problem, w.Dims[0]/k.problem.Groups
	p.Images, p.Height, p.Width = x.Dims[0]*height.In*width.In, window.Unit, window.Unit
	p.In, p.Out = conv.Padded(in, p.Half), dims.Count(w.Dims[1:])
	k.planInputs(c, in, transposedRepacking(w, p.Groups, p.Half))
	c.Arrange(0, k.order)
	activation, _ := bind.Activation(c.Node)
	t.col2im.Plan(&conv.Problem{
		Half: p.Half, Images: x.Dims[0], Groups: p.Groups, Out: w.Dims[1], Height: height, Width: width, Activation: activation,
	})
	k.result = append(k.result[:0], p.Images, p.Groups, p.Out, param.FloatSize(p.Half))
	count, err := dims.Check(k.result)
	if err != nil || count == 0 {
		return err
	}
	t.parts = k.reserve(count)
	scratch, err := k.engine.Plan(bind.Queue(c), p)
	c.ReserveScratch(k.workspace + scratch)
	return err
}

func (t *transposed) Run(c *backend.Call) error {
	parts := bind.Scratch(c).Add(t.parts)
	if t.pointwise.problem.Images > 0 {
		if err := t.multiply(c, parts); err != nil {
			return err
		}
	}
	return t.col2im.Run(bind.Queue(c), parts, bind.Address(c.Out[0]), bind.Address(c.In[biasInput]))
}

func (t *transposed) multiply(c *backend.Call, parts param.Pointer) error {
	k := &t.pointwise
	o, err := k.operands(c)
	o.Y = parts
	if err != nil {
		return err
	}
	return k.engine.Run(bind.Queue(c), o, bind.Scratch(c).Add(k.workspace))
}
