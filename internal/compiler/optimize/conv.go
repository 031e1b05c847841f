package optimize

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

const (
	fusedConv          = schema.Internal + "Conv"
	fusedConvTranspose = schema.Internal + "ConvTranspose"
)

// fusableConv is a convolution that nothing else reads and that has no activation yet.
type fusableConv struct {
	*ir.Node
	channelAxis // zero unless the weights are constant
}

// channelAxis describes the second axis of a tensor.
type channelAxis struct{ channels, rank int }

func fusableConvOf(v *ir.Value) (c fusableConv, ok bool) {
	c, ok = soleConvOf(v)
	return c, ok && ir.Attr[ir.Activation](c.Node, "activation") == ir.Activation{}
}

// soleConvOf also accepts one that has its activation.
func soleConvOf(v *ir.Value) (c fusableConv, ok bool) {
	c.Node = v.SolelyFrom("Conv", "ConvTranspose", fusedConv, fusedConvTranspose)
	if c.Node == nil || v.DType() != tensor.Float32 {
		return c, false
	}
	if weights := c.In[1].ConstDims(); len(weights) >= 3 && !slices.Contains(weights, 0) && weights[0]%c.Int("group") == 0 {
		c.channels, c.rank = weights[0], len(weights)
		if c.transposed() {
			c.channels = weights[1] * c.Int("group")
		}
	}
	return c, true
}

func (c fusableConv) transposed() bool { return strings.HasSuffix(c.Op, "Transpose") }

func (c fusableConv) hasResidual() bool { return len(c.In) > 3 && c.In[3] != nil }

// replace makes a fused copy of the convolution, with more attributes, stand for n's result.
func (c fusableConv) replace(b *schema.Builder, n *ir.Node, more ir.Attrs, in ...*ir.Value) {
	attrs := maps.Clone(c.Attrs)
	maps.Copy(attrs, more)
	b.For = c.Node
	b.Replace(n.Out[0], b.Add(schema.Internal+strings.TrimPrefix(c.Op, schema.Internal), attrs, in...))
	b.For = n
}

func absorbIntoConv(b *schema.Builder, n *ir.Node) {
	if activation, ok := activationOf(n); ok {
		if c, ok := fusableConvOf(n.In[0]); ok {
			c.replace(b, n, ir.Attrs{"activation": activation}, c.In...)
		}
		return
	}
	if !slices.Contains([]string{"BatchNormalization", "Add", "Sub", "Mul", "Div"}, n.Op) {
		return
	}
	for side, v := range n.In[:2] {
		c, ok := fusableConvOf(v)
		if !ok || c.hasResidual() {
			continue
		}
		if scale, shift := c.affine(n, side); scale != nil && c.absorbAffine(b, n, scale, shift) {
			return
		}
		if n.Op == "Add" && !c.transposed() {
			c.replace(b, n, nil, c.In[0], c.In[1], c.In[2], n.In[1-side])
			return
		}
	}
}

// perChannel returns the value for each channel of a constant that leaves the tensor's shape as it is.
func (c channelAxis) perChannel(v *ir.Value) []float64 {
	data, shape := ir.ConstData[float32](v), v.ConstDims()
	axis := len(shape) - c.rank + 1
	if len(data) == 0 || axis > 1 || len(data) > 1 && (axis < 0 || len(data) != c.channels || shape[axis] != c.channels) {
		return nil
	}
	values := make([]float64, c.channels)
	for i := range values {
		values[i] = float64(data[i%len(data)])
	}
	return values
}

// vector returns a constant that lists one value for each channel, or nil.
func (c channelAxis) vector(v *ir.Value) []float32 {
	if !slices.Equal(v.ConstDims(), []int{c.channels}) {
		return nil
	}
	return ir.ConstData[float32](v)
}

// affine returns what n multiplies each channel of its input on that side by, and what it then adds, or nil.
func (c channelAxis) affine(n *ir.Node, side int) (scale, shift []float64) {
	if c.channels == 0 {
		return nil, nil
	}
	if n.Op == "BatchNormalization" {
		return c.normalization(n)
	}
	values := c.perChannel(n.In[1-side])
	if values == nil || n.Op == "Div" && side == 1 {
		return nil, nil
	}
	for _, value := range values {
		factor, addend := 1.0, 0.0
		switch {
		case n.Op == "Mul":
			factor = value
		case n.Op == "Div":
			factor = 1 / value
		case n.Op == "Add":
			addend = value
		case side == 0:
			addend = -value
		default:
			factor, addend = -1, value
		}
		scale, shift = append(scale, factor), append(shift, addend)
	}
	return scale, shift
}

func (c channelAxis) normalization(n *ir.Node) (scale, shift []float64) {
	gamma, beta, mean, variance := c.vector(n.In[1]), c.vector(n.In[2]), c.vector(n.In[3]), c.vector(n.In[4])
	if gamma == nil || beta == nil || mean == nil || variance == nil || n.Flag("training_mode") || slices.ContainsFunc(n.Out[1:], (*ir.Value).Used) {
		return nil, nil
	}
	for i := range c.channels {
		factor := float64(gamma[i]) / math.Sqrt(float64(variance[i])+float64(n.Float("epsilon")))
		scale, shift = append(scale, factor), append(shift, float64(beta[i])-float64(mean[i])*factor)
	}
	return scale, shift
}

// absorbAffine leaves the scale for the kernel to apply as it packs, so that the weights are not copied.
func (c fusableConv) absorbAffine(b *schema.Builder, n *ir.Node, scale, shift []float64) bool {
	bias, factors := make([]float32, c.channels), slices.Repeat([]float32{1}, c.channels)
	if c.In[2] != nil && copy(bias, c.vector(c.In[2])) == 0 {
		return false
	}
	copy(factors, c.Floats("scale"))
	for i := range bias {
		factors[i], bias[i] = float32(float64(factors[i])*scale[i]), float32(float64(bias[i])*scale[i]+shift[i])
		// Infinite weights would turn into NaN where the convolution sums them.
		if !(math.Abs(float64(factors[i])) < 1e20) {
			return false
		}
	}
	more := ir.Attrs{}
	if c.Has("scale") || slices.ContainsFunc(factors, func(factor float32) bool { return factor != 1 }) {
		more["scale"] = factors
	}
	c.replace(b, n, more, c.In[0], c.In[1], schema.Const(bias, c.channels))
	return true
}
