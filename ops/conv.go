package ops

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/internal/opspec/window/nodewindow"
)

var (
	windowAttrs = schema.Attrs{
		"auto_pad": "NOTSET", "kernel_shape": schema.Optional[[]int](), "strides": schema.Optional[[]int](), "pads": schema.Optional[[]int](),
	}
	convAttrs          = windowAttrs.With(schema.Attrs{"dilations": schema.Optional[[]int](), "group": 1})
	convTransposeAttrs = convAttrs.With(schema.Attrs{"output_padding": schema.Optional[[]int](), "output_shape": schema.Optional[[]int]()})
)

func init() {
	// The fused forms compute activation(conv(x, w)·scale + bias + residual), with a scale for each channel.
	fused := schema.Attrs{"scale": schema.Optional[[]float32](), "activation": ir.Activation{}}
	expanded := schema.Attrs{"expand": schema.Optional[*ir.Node](), "stem": 0}
	schema.Register(
		schema.Def{Op: "Conv", Since: 1, Batch: schema.FirstAxis, Sig: "T:float T T? -> T", Attrs: convAttrs, Check: checkConv, Shape: convShape},
		schema.Def{
			Op: "ConvTranspose", Since: 1, Batch: schema.FirstAxis, Sig: "T:float T T? -> T",
			Attrs: convTransposeAttrs, Check: checkConv, Shape: convTransposeShape,
		},
		schema.Def{
			Op: schema.Internal + "Conv", Since: 1, Sig: "T:float32 T T? T? -> T",
			Attrs: convAttrs.With(fused), Check: checkConv, Shape: convShape,
		},
		schema.Def{
			Op: schema.Internal + "ConvTranspose", Since: 1, Sig: "T:float32 T T? -> T",
			Attrs: convTransposeAttrs.With(fused), Check: checkConv, Shape: convTransposeShape,
		},
		// A fused depthwise convolution with a pointwise one before it, after it, or both. Those have their
		// weights and biases in the last four inputs, and their attributes in a node. The residual is added to the last.
		// With stem, the one before has any window.
		schema.Def{
			Op: schema.Internal + "SeparableConv", Since: 1, Sig: "T:float32 T T? T? T? T? T? T? -> T",
			Attrs: convAttrs.With(fused).With(expanded).With(schema.Attrs{"project": schema.Optional[*ir.Node]()}),
			Check: checkConv, Shape: separableShape,
		},
		// The same with MaxPool, which has no weights, for the depthwise convolution.
		schema.Def{
			Op: schema.Internal + "PooledConv", Since: 1, Sig: "T:float32 T? T? T? T T? T? T? -> T",
			Attrs: convAttrs.With(expanded).With(schema.Attrs{"ceil_mode": 0}), Shape: separableShape,
		},
		// A fused pointwise convolution of input_activation(x·input_scale + input_shift), where x is the
		// first input and those after the residual, joined along the channels.
		schema.Def{
			Op: schema.Internal + "FedConv", Since: 1, Sig: "T:float32 T T? T? T* -> T", Check: checkConv, Shape: fedConvShape,
			Attrs: convAttrs.With(fused).With(schema.Attrs{
				"input_scale": schema.Optional[[]float32](), "input_shift": schema.Optional[[]float32](), "input_activation": ir.Activation{},
			}),
		},
		// Concat along the channels, of which a part is an input or, where layers has a node, that fused
		// convolution of the next three inputs.
		schema.Def{
			Op: schema.Internal + "JoinedConv", Since: 1, Sig: "T:float32 T* -> T",
			Attrs: schema.Attrs{"layers": schema.Optional[[]*ir.Node]()}, Shape: joinedConvShape,
		},
		schema.Def{
			Op: "com.microsoft.FusedConv", Since: 1, Batch: schema.FirstAxis, Sig: "T:float T T? T? -> T",
			Attrs: convAttrs.With(schema.Attrs{
				"activation":        schema.OneOf("", "Relu", "Tanh", "Sigmoid", "LeakyRelu", "HardSigmoid", "HardSwish", "Clip"),
				"activation_params": schema.Optional[[]float32](),
			}),
			Lower: lowerFusedConv,
		},
	)
}

func checkConv(n *ir.Node) error {
	if n.Int("group") < 1 {
		return fmt.Errorf("group is %d, but must be positive", n.Int("group"))
	}
	return nodewindow.Check(n)
}

func convShape(c *ir.Call) error {
	if err := filterShape(c, c.In[0], c.In[1], c.In[2], false); err != nil {
		return err
	}
	return broadcastResidual(c)
}

func fedConvShape(c *ir.Call) error {
	joined := ir.Operand{Dims: append(c.Temp[0][:0], c.In[0].Dims...)}
	c.Temp[0] = joined.Dims
	for _, part := range c.In[4:] {
		if joined.Rank() < 2 || !sameButForAxis(joined.Dims, part.Dims, 1) {
			return fmt.Errorf("shape %v does not join %v along the channels", part.Dims, c.In[0].Dims)
		}
		joined.Dims[1] += part.Dims[1]
	}
	if err := filterShape(c, &joined, c.In[1], c.In[2], false); err != nil {
		return err
	}
	return broadcastResidual(c)
}

func joinedConvShape(c *ir.Call) error {
	in, y := c.In, c.Out[0]
	for i, layer := range ir.Attr[[]*ir.Node](c.Node, "layers") {
		part := in[0].Dims
		if layer != nil {
			own := ir.Call{Node: layer, Out: c.Out}
			if err := filterShape(&own, in[0], in[1], in[2], strings.HasSuffix(layer.Op, "Transpose")); err != nil {
				return fmt.Errorf("%s: %w", layer.Origin, err)
			}
			if _, err := dims.Check(y.Dims); err != nil {
				return fmt.Errorf("%s: %w", layer.Origin, err)
			}
			part, in = y.Dims, in[2:]
		}
		in = in[1:]
		switch {
		case i == 0:
			c.Temp[0] = append(c.Temp[0][:0], part...)
		case !sameButForAxis(c.Temp[0], part, 1):
			return fmt.Errorf("shape %v does not join %v along the channels", part, c.Temp[0])
		default:
			c.Temp[0][1] += part[1]
		}
	}
	y.SetDims(c.Temp[0]...)
	return nil
}

// separableShape relies on the rewrite, which has checked the weights and biases against each other.
func separableShape(c *ir.Call) (err error) {
	x, first, kernel, y := c.In[0], cmp.Or(c.In[4], c.In[1]), c.Ints("kernel_shape"), c.Out[0]
	in := first.Dims[0]
	if c.In[4] != nil {
		in = first.Dims[1]
	}
	if x.Rank() != first.Rank() || x.Dims[1] != in {
		return fmt.Errorf("the input has shape %v, but the weights are for rank %d and %d channels", x.Dims, first.Rank(), in)
	}
	if c.In[1] != nil {
		kernel = c.In[1].Dims[2:]
	}
	expanded := append(append(c.Temp[0][:0], x.Dims[0], first.Dims[0]), x.Dims[2:]...)
	c.Temp[0] = expanded
	if c.Flag("stem") {
		expanded, err = nodewindow.Dims(expanded[:2], ir.Attr[*ir.Node](c.Node, "expand"), x.Dims[2:], first.Dims[2:], false)
		if err != nil {
			return err
		}
	}
	y.Dims, err = nodewindow.Dims(append(y.Dims[:0], expanded[:2]...), c.Node, expanded[2:], kernel, false)
	if err != nil {
		return err
	}
	for _, between := range [...][]int{expanded, y.Dims} {
		if _, err := dims.Check(between); err != nil {
			return err
		}
	}
	if project := c.In[6]; project != nil {
		y.Dims[1] = project.Dims[0]
	}
	return broadcastResidual(c)
}

func broadcastResidual(c *ir.Call) (err error) {
	if len(c.In) > 3 && c.In[3] != nil {
		c.Out[0].Dims, err = dims.Broadcast(c.Out[0].Dims, c.Out[0].Dims, c.In[3].Dims)
	}
	return err
}

func convTransposeShape(c *ir.Call) error { return filterShape(c, c.In[0], c.In[1], c.In[2], true) }

// filterShape is the shape rule of every kind of convolution. The bias may be nil.
func filterShape(c *ir.Call, x, w, bias *ir.Operand, transposed bool) (err error) {
	if x.Rank() < 3 || w.Rank() != x.Rank() {
		return fmt.Errorf("the input has rank %d and the weights %d, but they must have the same rank of at least 3", x.Rank(), w.Rank())
	}
	groups := c.Int("group")
	if w.Dims[0]%groups != 0 || groups > max(w.Dims[0], 1) {
		return fmt.Errorf("the weights' first dimension, %d, cannot be split into %d groups", w.Dims[0], groups)
	}
	out, in := w.Dims[0], w.Dims[1]*groups
	if transposed {
		in, out = out, in
	}
	if x.Dims[1] != in {
		return fmt.Errorf("the input has %d channels, but the weights are for %d", x.Dims[1], in)
	}
	if bias != nil && (bias.Rank() != 1 || bias.Dims[0] != out) {
		return fmt.Errorf("the bias has shape %v, but must have shape [%d]", bias.Dims, out)
	}
	y := c.Out[0]
	y.Dims, err = nodewindow.Dims(append(y.Dims[:0], x.Dims[0], out), c.Node, x.Dims[2:], w.Dims[2:], transposed)
	return err
}

func lowerFusedConv(b *schema.Builder, n *ir.Node) []*ir.Value {
	attrs, activation, parameters := maps.Clone(n.Attrs), n.Text("activation"), n.Floats("activation_params")
	delete(attrs, "activation")
	delete(attrs, "activation_params")
	if want := map[string]int{"LeakyRelu": 1, "HardSigmoid": 2, "Clip": 2}[activation]; len(parameters) != want {
		return b.Failf("activation_params has %d values, but the activation %q takes %d", len(parameters), activation, want)
	}
	y := b.Add("Conv", attrs, n.In[:3]...)
	if n.In[3] != nil {
		y = b.Add("Add", nil, y, n.In[3])
	}
	switch activation {
	case "":
	case "LeakyRelu":
		y = b.Add(activation, ir.Attrs{"alpha": parameters[0]}, y)
	case "HardSigmoid":
		y = b.Add(activation, ir.Attrs{"alpha": parameters[0], "beta": parameters[1]}, y)
	case "Clip":
		y = b.Add(activation, nil, y, b.Scalar(y.DType(), float64(parameters[0])), b.Scalar(y.DType(), float64(parameters[1])))
	default:
		y = b.Add(activation, nil, y)
	}
	return results(y)
}
