package ops

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/ortgo/ortgo/internal/ir"
	"github.com/ortgo/ortgo/internal/schema"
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
		schema.Def{Op: "RNN", Since: 1, Sig: inputs + " -> T? T?", Attrs: common, Check: checkRecurrent, Shape: recurrentShape(1)},
		schema.Def{Op: "GRU", Since: 1, Sig: inputs + " -> T? T?", Check: checkRecurrent, Shape: recurrentShape(3),
			Attrs: common.With(schema.Attrs{"linear_before_reset": 0})},
		schema.Def{Op: "LSTM", Since: 1, Sig: inputs + " T? T? -> T? T? T?", Check: checkRecurrent, Shape: recurrentShape(4),
			Attrs: common.With(schema.Attrs{"input_forget": schema.OneOf(0, 1)})},
	)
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
