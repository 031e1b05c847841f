package quantized

import (
	"slices"
	"strings"
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/internal/opspec/window"
	"github.com/ortgo/ortgo/internal/opspec/window/nodewindow"
	"github.com/ortgo/ortgo/providers/cuda/internal/bind"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/quant"
)

func init() {
	bind.Register(bind.Operator{Supports: supportsInteger, Worthwhile: true, Prepare: prepareInteger},
		"MatMulInteger", schema.Internal+"MatMulInteger", "ConvInteger", schema.Internal+"ConvInteger")
}

func isConv(n *ir.Node) bool { return strings.HasSuffix(n.Op, "ConvInteger") }

// supportsInteger leaves to the CPU a matrix that may have a zero point for each row.
func supportsInteger(n *ir.Node) bool {
	_, constant := filtersOf(n)
	_, known := bind.Function(ir.Attr[ir.Rescaling](n, "rescaling").Activation)
	zero := n.In[ir.IntegerDataZero]
	_, single := zero.Scalar()
	if zero != nil && zero.Producer != nil && zero.Producer.Op == "DynamicQuantizeLinear" {
		single = zero != zero.Producer.Out[0]
	}
	return constant && known && (zero == nil || single || isConv(n))
}

func prepareInteger(s *gpu.Session, n *ir.Node) (backend.Binding, error) {
	layer, err := uploadLayer(s, n)
	return backend.Binding{Strided: true, Absorbed: []int{ir.IntegerWeights}, New: func() backend.Kernel {
		product := integerProduct{quant.Integer{IntegerLayer: layer}}
		if isConv(n) {
			return &integerConv{integerProduct: product}
		}
		return &product
	}}, err
}

type integerProduct struct{ kernel quant.Integer }

func (k *integerProduct) Plan(c *backend.Call) error {
	c.Require(ir.IntegerData, nil)
	return k.kernel.Plan(c.Out[0].Count()/k.kernel.Filters.Columns, window.Unit, window.Unit)
}

func operandsOf(c *backend.Call) quant.IntegerOperands {
	return quant.IntegerOperands{
		X: bind.Address(c.In[ir.IntegerData]), Y: bind.Address(c.Out[0]), Zero: bind.Address(c.In[ir.IntegerDataZero]),
		Factor: bind.Address(optional(c.In, ir.IntegerFactor)), Addend: bind.Address(optional(c.In, ir.IntegerAddend)),
	}
}

func (k *integerProduct) Run(c *backend.Call) error {
	return k.kernel.Run(bind.Queue(c), operandsOf(c))
}

// integerConv keeps the channels innermost.
type integerConv struct {
	integerProduct
	axes                   []window.Axis
	order, result, strides []int
	// If the result and the addend differ in shape, the result is computed aside, and both are broadcast and then added.
	aside                      bool
	spreadResult, spreadAddend backend.Copier
}

func (k *integerConv) Plan(c *backend.Call) (err error) {
	x, w, out, addend := c.In[ir.IntegerData], c.In[ir.IntegerWeights], c.Out[0], optional(c.In, ir.IntegerAddend)
	k.axes, err = nodewindow.Axes(k.axes, c.Node, x.Dims[2:], w.Dims[2:], false)
	if err != nil {
		return err
	}
	k.order, k.result = dims.ChannelsLast(k.order, x.Rank()), append(k.result[:0], x.Dims[0], w.Dims[0])
	for _, a := range k.axes {
		k.result = append(k.result, a.Out)
	}
	c.Require(ir.IntegerData, k.order)
	k.aside = addend != nil && !slices.Equal(addend.Dims, k.result)
	if k.aside {
		c.Temp[0] = dims.Strides(c.Temp[0], k.result, k.order)
		k.planSpread(c, &k.spreadResult, k.result, c.Temp[0])
		k.planSpread(c, &k.spreadAddend, addend.Dims, addend.Strides)
		c.ReserveScratch(aligned.Up(out.Count()) + dims.Count(k.result))
	} else if c.Arrange(0, k.order); addend != nil {
		c.Require(ir.IntegerAddend, k.order)
	}
	if len(k.axes) == 1 {
		return k.kernel.Plan(x.Dims[0], window.Unit, k.axes[0])
	}
	return k.kernel.Plan(x.Dims[0], k.axes[0], k.axes[1])
}

func (k *integerConv) planSpread(c *backend.Call, spread *backend.Copier, shape, strides []int) {
	out := c.Out[0]
	k.strides = dims.BroadcastStrides(k.strides, shape, strides, out.Rank())
	spread.Plan(c.Team, c.Queue, 1, out.Dims, out.Strides, k.strides)
}

func (k *integerConv) Run(c *backend.Call) error {
	if !k.aside {
		return k.integerProduct.Run(c)
	}
	q, o, out := bind.Queue(c), operandsOf(c), c.Out[0]
	resultAt := aligned.Up(out.Count())
	o.Y, o.Addend = bind.Scratch(c).Add(resultAt), 0
	if err := k.kernel.Run(q, o); err != nil {
		return err
	}
	if err := k.spreadResult.Run(c.Team, out.Ptr(), unsafe.Add(c.Scratch(), resultAt)); err != nil {
		return err
	}
	if err := k.spreadAddend.Run(c.Team, c.Scratch(), c.In[ir.IntegerAddend].Ptr()); err != nil {
		return err
	}
	return k.kernel.Add(q, out.Count(), bind.Address(out), bind.Scratch(c))
}
