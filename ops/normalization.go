package ops

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	epsilon := schema.Attrs{"epsilon": 1e-5}
	consumed := schema.Attrs{"consumed_inputs": schema.Optional[[]int]()}
	batch := epsilon.With(schema.Attrs{"momentum": 0.9})
	group := epsilon.With(schema.Attrs{"num_groups": schema.Required[int]()})
	perChannel := schema.Attrs{"axes": []int{0, 2, 3}}
	const scaled = "T:float T T -> T"
	activated := epsilon.With(schema.Attrs{"activation": ir.Activation{}})
	schema.Register(
		schema.Def{Op: "BatchNormalization", Since: 1, Sig: "T:float T T T T -> T T? T? T? T?", Lower: lowerOldBatchNorm,
			Attrs: batch.With(consumed).With(schema.Attrs{"is_test": 0, "spatial": schema.OneOf(1, 0)})},
		schema.Def{Op: "BatchNormalization", Since: 14, Batch: batchOneOutput, Sig: "T:float S:float S U:float U -> T U? U?", Shape: batchNormShape,
			Attrs: batch.With(schema.Attrs{"training_mode": schema.OneOf(0, 1)}), Lower: lowerBatchNorm},
		schema.Def{Op: "InstanceNormalization", Since: 1, Batch: schema.FirstAxis, Sig: scaled, Attrs: epsilon.With(consumed), Shape: perChannelShape},
		schema.Def{Op: "GroupNormalization", Since: 18, Sig: scaled, Attrs: group, Check: checkPositive("num_groups"), Shape: groupNormShape},
		schema.Def{Op: "GroupNormalization", Since: 21, Batch: schema.FirstAxis, Sig: scaled, Check: checkPositive("num_groups"), Shape: groupNormShape,
			Attrs: group.With(schema.Attrs{"stash_type": stashType})},
		// The fused forms end with an activation.
		schema.Def{Op: schema.Internal + "BatchNormalization", Since: 1, Sig: "T:float32 S:float S U:float U -> T", Attrs: activated, Shape: batchNormShape},
		schema.Def{Op: schema.Internal + "InstanceNormalization", Since: 1, Sig: "T:float32 T T -> T", Attrs: activated, Shape: perChannelShape},
		schema.Def{Op: schema.Internal + "GroupNormalization", Since: 21, Sig: "T:float32 T T -> T", Attrs: activated.With(group), Shape: groupNormShape},
		schema.Def{Op: "LpNormalization", Since: 1, Batch: batchAlongAxis, Sig: "T:float -> T", Attrs: schema.Attrs{"axis": -1, "p": schema.OneOf(2, 1)}, Shape: alongAxisShape},
		schema.Def{Op: "MeanVarianceNormalization", Since: 9, Sig: "T:float -> T", Attrs: perChannel, Lower: lowerToNewest},
		schema.Def{Op: "MeanVarianceNormalization", Since: 29, Sig: "T:float -> T", Attrs: perChannel.With(schema.Attrs{"epsilon": 1e-9}),
			Shape: func(c *ir.Call) error {
				c.Temp[0] = append(c.Temp[0][:0], c.Ints("axes")...)
				return cmp.Or(dims.Axes(c.Temp[0], c.In[0].Rank()), likeInput(c))
			}},
		schema.Def{Op: "LRN", Since: 1, Batch: schema.FirstAxis, Sig: "T:float -> T", Check: checkPositive("size"), Shape: perChannelShape,
			Attrs: schema.Attrs{"size": schema.Required[int](), "alpha": 1e-4, "beta": 0.75, "bias": 1.0}},
	)
}

func checkPositive(attribute string) func(*ir.Node) error {
	return func(n *ir.Node) error {
		if n.Int(attribute) <= 0 {
			return fmt.Errorf("attribute %q is %d, but must be positive", attribute, n.Int(attribute))
		}
		return nil
	}
}

// expectDims checks the shape of an operand, unless it is omitted.
func expectDims(o *ir.Operand, what string, want ...int) error {
	if o == nil || slices.Equal(o.Dims, want) {
		return nil
	}
	return fmt.Errorf("the shape of %s is %v, but must be %v", what, o.Dims, slices.Clone(want))
}

// parametersShape is the rule of an operator whose other inputs are vectors of one length.
func parametersShape(c *ir.Call, length int) error {
	for i, parameter := range c.In[1:] {
		if err := expectDims(parameter, [...]string{"the scale", "the bias", "the mean", "the variance"}[i], length); err != nil {
			return err
		}
	}
	return likeInput(c)
}

var errNoChannels = errors.New("the input must have a batch axis and a channel axis")

func perChannelShape(c *ir.Call) error {
	if c.In[0].Rank() < 2 {
		return errNoChannels
	}
	return parametersShape(c, c.In[0].Dims[1])
}

func batchNormShape(c *ir.Call) error {
	if c.In[0].Rank() == 1 {
		return parametersShape(c, 1)
	}
	return perChannelShape(c)
}

func groupNormShape(c *ir.Call) error {
	if c.In[0].Rank() < 2 {
		return errNoChannels
	}
	channels, groups := c.In[0].Dims[1], c.Int("num_groups")
	if channels%groups != 0 {
		return fmt.Errorf("%d channels do not divide into %d groups", channels, groups)
	}
	if schema.Of(c.Node).Since < 21 {
		return parametersShape(c, groups)
	}
	return parametersShape(c, channels)
}

func wantsStatistics(n *ir.Node) bool {
	return slices.ContainsFunc(n.Out[1:], func(v *ir.Value) bool { return v != nil })
}

func lowerBatchNorm(b *schema.Builder, n *ir.Node) []*ir.Value {
	if n.Flag("training_mode") {
		return trainingBatchNorm(b, n, n.In)[:3]
	}
	if wantsStatistics(n) {
		return b.Failf("it has running statistics as outputs, but training_mode is 0")
	}
	return nil
}

// lowerOldBatchNorm takes a node with a single output for one in test mode, as the specification does.
func lowerOldBatchNorm(b *schema.Builder, n *ir.Node) []*ir.Value {
	in := slices.Clone(n.In)
	if !n.Flag("spatial") {
		in[0] = b.Add("Flatten", nil, in[0])
		for i := 1; i < len(in); i++ {
			in[i] = b.Add("Reshape", nil, in[i], b.Ints(-1))
		}
	}
	var out []*ir.Value
	switch {
	case !wantsStatistics(n):
		out = results(b.Add("BatchNormalization", ir.Attrs{"epsilon": n.Float("epsilon")}, in...))
	case n.Flag("is_test"):
		return b.Failf("it has statistics as outputs, but is_test is set")
	default:
		out = trainingBatchNorm(b, n, in)
	}
	for i := 0; i < len(out) && !n.Flag("spatial"); i++ {
		out[i] = b.Add("Reshape", ir.Attrs{"allowzero": 1}, out[i], b.Add("Shape", nil, n.In[min(i, 1)]))
	}
	return out
}

// trainingBatchNorm returns Y, the running mean and variance, and those of the batch.
func trainingBatchNorm(b *schema.Builder, n *ir.Node, in []*ir.Value) []*ir.Value {
	working, kept := tensor.Float32, in[3].DType()
	if in[0].DType() == tensor.Float64 || kept == tensor.Float64 {
		working = tensor.Float64
	}
	x := b.Add("Reshape", nil, b.Add("Unsqueeze", nil, b.Cast(in[0], working), b.Ints(-1)), b.Ints(0, 0, -1))
	average := func(v *ir.Value) *ir.Value { return b.Add("ReduceMean", ir.Attrs{"keepdims": 0}, v, b.Ints(0, 2)) }
	mean := average(x)
	centred := b.Add("Sub", nil, x, b.Add("Unsqueeze", nil, mean, b.Ints(1)))
	variance := average(b.Add("Mul", nil, centred, centred))
	running := func(old, current *ir.Value) *ir.Value {
		momentum := float64(n.Float("momentum"))
		return b.Cast(b.Add("Add", nil,
			b.Add("Mul", nil, b.Cast(old, working), b.Scalar(working, momentum)),
			b.Add("Mul", nil, current, b.Scalar(working, 1-momentum))), kept)
	}
	y := b.Add("BatchNormalization", ir.Attrs{"epsilon": n.Float("epsilon")}, in[0], in[1], in[2], mean, variance)
	return results(y, running(in[3], mean), running(in[4], variance), b.Cast(mean, kept), b.Cast(variance, kept))
}
