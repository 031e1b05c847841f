package cost

import (
	"strings"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/internal/opspec/window/nodewindow"
)

func (e *Estimator) operations(op string, c *ir.Call) int64 {
	if sums := e.multiplyAdds(op, c); sums > 0 {
		return 2 * sums
	}
	switch op {
	case "Elementwise":
		return count(c.Out[0]) * int64(len(ir.Attr[[]ir.Step](c.Node, "steps")))
	case "MaxPool", "AveragePool", "LpPool":
		return count(c.Out[0]) * product(c.Ints("kernel_shape"))
	case "ArgMax", "ArgMin", "CumSum", "CumProd", "LayerNorm", "LRN", "Rotary", "RotateHalves", "Probit",
		"QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear":
		return count(c.In[0])
	}
	switch {
	case schema.Of(c.Node).Elementwise:
		return count(c.Out[0])
	case strings.HasPrefix(op, "Reduce"), strings.HasPrefix(op, "Global"), strings.HasSuffix(op, "Normalization"), strings.HasSuffix(op, "max"):
		return count(c.In[0])
	}
	return 0
}

// multiplyAdds is 0 for an operator that is not made of products.
func (e *Estimator) multiplyAdds(op string, c *ir.Call) int64 {
	switch op {
	case "MatMul", "Gemm", "MatMulInteger", "com.microsoft.MatMulNBits", "CodebookMatMul", "GroupedMatMul", "SquaredDistances":
		if c.Flag("transA") {
			return count(c.Out[0]) * fromEnd(c.In[0].Dims, 2)
		}
		return count(c.Out[0]) * fromEnd(c.In[0].Dims, 1)
	case "Conv", "ConvInteger", "FedConv", "DeformConv", "CausalConvWithState", "com.microsoft.CausalConvWithState":
		return count(c.Out[0]) * product(c.In[1].Dims[1:])
	case "ConvTranspose":
		return count(c.In[0]) * product(c.In[1].Dims[1:])
	case "SeparableConv", "PooledConv":
		return e.separable(c)
	case "JoinedConv":
		return joined(c)
	case "RNN", "GRU", "LSTM":
		return product(c.In[0].Dims[:2]) * (count(c.In[1]) + count(c.In[2]))
	case "Attention":
		return e.attention(c)
	case "HeadAttention":
		return (count(c.In[0]) + count(c.Out[0])) * fromEnd(c.In[1].Dims, 2)
	case "Experts":
		return chosenWeights(c)
	case "LinearAttention", "com.microsoft.LinearAttention":
		// Each token updates the state and reads it with each query. The delta rules read it once more.
		passes := 1 + int64(max(c.Int("q_num_heads")/c.Int("kv_num_heads"), 1)) + min(count(c.In[5]), 1)
		return fromEnd(c.In[0].Dims, 2) * passes * count(c.Out[1])
	}
	return 0
}

// chosenWeights counts the weights of each token's experts. Every projection has the tokens' width on one side.
func chosenWeights(c *ir.Call) (weights int64) {
	const up, down, third = 3, 7, 11
	inner := int64(c.In[down].Dims[2])
	if c.Has("bits") {
		inner *= int64(8 / c.Ints("bits")[1])
	}
	weights = int64(c.In[up].Dims[1]) + inner
	if c.In[third] != nil {
		weights += inner
	}
	return count(c.In[0]) * int64(c.Int("k")) * weights
}

// separable counts up to three layers. A pooling in the middle has no weights.
func (e *Estimator) separable(c *ir.Call) int64 {
	batch, pixels := int64(c.In[0].Dims[0]), c.In[0].Dims[2:]
	if c.Flag("stem") {
		// The shape rule has accepted the same.
		e.shape, _ = nodewindow.Dims(e.shape[:0], ir.Attr[*ir.Node](c.Node, "expand"), pixels, c.In[4].Dims[2:], false)
		pixels = e.shape
	}
	return batch * (product(pixels)*count(c.In[4]) + product(c.Out[0].Dims[2:])*(count(c.In[1])+count(c.In[6])))
}

func joined(c *ir.Call) (sums int64) {
	in := c.In
	for _, layer := range ir.Attr[[]*ir.Node](c.Node, "layers") {
		if layer != nil {
			image := c.Out[0].Dims
			if strings.HasSuffix(layer.Op, "Transpose") {
				image = in[0].Dims
			}
			sums += int64(image[0]) * product(image[2:]) * count(in[1])
			in = in[2:]
		}
		in = in[1:]
	}
	return sums
}

// attention counts every key, hidden or not.
func (e *Estimator) attention(c *ir.Call) int64 {
	values := c.In[2].Dims
	if shape := c.In[8]; shape != nil {
		e.given = shape.Ints(e.given)
		e.shape, _ = dims.Reshape(e.shape, values, e.given, c.Flag("v_allowzero")) // as in the shape rule
		values = e.shape
	}
	keys, size := fromEnd(values, 2), fromEnd(values, 1)
	if len(values) == 1 {
		keys, size = size, 1
	}
	return count(c.Out[0]) / max(size, 1) * keys * (fromEnd(c.In[0].Dims, 1) + size)
}

func count(o *ir.Operand) int64 {
	if o == nil {
		return 0
	}
	return product(o.Dims)
}

func product(shape []int) int64 {
	all := int64(1)
	for _, d := range shape {
		all *= int64(d)
	}
	return all
}

// fromEnd returns the size of an axis, of which the last is the first, or 1 if there are too few.
func fromEnd(shape []int, place int) int64 {
	if place > len(shape) {
		return 1
	}
	return int64(shape[len(shape)-place])
}
