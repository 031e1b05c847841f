package ops

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	common := schema.Attrs{
		"activations": schema.Optional[[]string](), "activation_alpha": schema.Optional[[]float32](), "activation_beta": schema.Optional[[]float32](),
		"clip": schema.Optional[float32](), "direction": schema.OneOf("forward", "reverse", "bidirectional"),
		"hidden_size": schema.Optional[int](), "layout": schema.OneOf(0, 1),
		"output_sequence": 0, // before opset 7, only says whether Y may be left out
	}
	const inputs = "T:float T T T? int32? T?"
	schema.Register(
		schema.Def{Op: "RNN", Since: 1, Batch: batchRecurrent, Sig: inputs + " -> T? T?", Attrs: common, Check: checkRecurrent, Shape: recurrentShape(1)},
		schema.Def{Op: "GRU", Since: 1, Batch: batchRecurrent, Sig: inputs + " -> T? T?", Check: checkRecurrent, Shape: recurrentShape(3),
			Attrs: common.With(schema.Attrs{"linear_before_reset": 0})},
		schema.Def{Op: "LSTM", Since: 1, Batch: batchRecurrent, Sig: inputs + " T? T? -> T? T? T?", Check: checkRecurrent, Shape: recurrentShape(4),
			Attrs: common.With(schema.Attrs{"input_forget": schema.OneOf(0, 1)})},
		schema.Def{Op: "com.microsoft.DynamicQuantizeLSTM", Since: 1, Batch: batchSharedScale, Lower: lowerQuantizedLSTM,
			Sig:   "T:float32 Q:int8|uint8 Q T? int32? T? T? T? T Q T Q -> T? T? T?",
			Attrs: common.With(schema.Attrs{"input_forget": schema.OneOf(0, 1)})},
	)
}

// lowerQuantizedLSTM restores the weights, which are stored transposed, with a scale for each direction or
// each column. ONNX Runtime also rounds the input and every state to 8 bits, which only loses accuracy.
func lowerQuantizedLSTM(b *schema.Builder, n *ir.Node) []*ir.Value {
	inputs := slices.Clone(n.In[:8])
	spread := func(v *ir.Value) *ir.Value {
		return b.Cast(b.Add("Reshape", nil, v, b.Ints(0, 1, -1)), tensor.Float32)
	}
	for i := range 2 {
		scale, zero := n.In[8+2*i], n.In[9+2*i]
		steps := b.Add("Sub", nil, b.Cast(n.In[1+i], tensor.Float32), spread(zero))
		inputs[1+i] = b.Add("Transpose", ir.Attrs{"perm": []int{0, 2, 1}}, b.Add("Mul", nil, steps, spread(scale)))
	}
	return b.AddN("LSTM", n.Attrs, 3, inputs...)
}

func checkRecurrent(n *ir.Node) error {
	if clip := n.Float("clip"); n.Has("clip") && !(clip > 0) {
		return fmt.Errorf("clip is %v, but must be positive", clip)
	}
	if n.Has("hidden_size") {
		return checkPositive("hidden_size")(n)
	}
	return nil
}

func recurrentShape(gates int) func(*ir.Call) error {
	return func(c *ir.Call) error {
		x, r := c.In[0].Dims, c.In[2].Dims
		if len(x) != 3 || len(r) != 3 {
			return errors.New("the input and the weights must have rank 3")
		}
		steps, batch, hidden, directions := x[0], x[1], cmp.Or(c.Int("hidden_size"), r[2]), 1
		if c.Text("direction") == "bidirectional" {
			directions = 2
		}
		sequence, state := [...]int{steps, directions, batch, hidden}, [...]int{directions, batch, hidden}
		if c.Flag("layout") {
			steps, batch = batch, steps
			sequence, state = [...]int{batch, steps, directions, hidden}, [...]int{batch, directions, hidden}
		}
		err := cmp.Or(
			expectDims(c.In[2], "R", directions, gates*hidden, hidden),
			expectDims(c.In[1], "W", directions, gates*hidden, x[2]),
			expectDims(c.In[3], "B", directions, 2*gates*hidden),
			expectDims(c.In[4], "sequence_lens", batch),
			expectDims(c.In[5], "initial_h", state[:]...))
		if c.Op == "LSTM" {
			err = cmp.Or(err, expectDims(c.In[6], "initial_c", state[:]...), expectDims(c.In[7], "P", directions, 3*hidden))
		}
		for i, out := range c.Out {
			if out != nil && i == 0 {
				out.SetDims(sequence[:]...)
			} else if out != nil {
				out.SetDims(state[:]...)
			}
		}
		return err
	}
}
