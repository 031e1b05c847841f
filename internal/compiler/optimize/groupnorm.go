package optimize

import (
	"slices"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
)

// PyTorch spells group normalisation as an instance normalisation between two reshapes, and then a
// scale and a bias. The reshapes would cost a channel-inner tensor two transposes.
func recognizeGroupNorm(b *schema.Builder, n *ir.Node) {
	if n.Op != "Add" {
		return
	}
	for _, sum := range operandOrders(n) {
		for _, product := range operandOrders(sum[0].SolelyFrom("Mul")) {
			if with := groupNormFrom(b, product[0], product[1], sum[1]); with != nil {
				b.Replace(n.Out[0], with)
				return
			}
		}
	}
}

func groupNormFrom(b *schema.Builder, standard, scale, bias *ir.Value) *ir.Value {
	restore := standard.SolelyFrom("Reshape")
	if restore == nil {
		return nil
	}
	norm := restore.In[0].SolelyFrom("InstanceNormalization")
	if norm == nil || norm.In[0].From("Reshape") == nil {
		return nil
	}
	grouping, shape := norm.In[0].Producer, restore.In[1].From("Shape")
	x := grouping.In[0]
	target, _ := grouping.In[1].ConstInts()
	if shape == nil || shape.In[0] != x || shape.Int("start") != 0 || shape.Int("end") < x.Rank ||
		len(target) != 3 || target[0] != 0 || target[1] <= 0 || target[2] != -1 || grouping.Flag("allowzero") {
		return nil
	}
	groups, gammas, betas := target[1], perChannel(scale, x.Rank), perChannel(bias, x.Rank)
	if len(gammas) < 2 || len(gammas) != len(betas) || len(gammas)%groups != 0 ||
		!slices.Equal(ir.ConstData[float32](norm.In[1]), slices.Repeat([]float32{1}, groups)) ||
		!slices.Equal(ir.ConstData[float32](norm.In[2]), make([]float32, groups)) {
		return nil
	}
	return b.Add("GroupNormalization", ir.Attrs{"num_groups": groups, "epsilon": norm.Float("epsilon")},
		x, schema.Const(slices.Clone(gammas), len(gammas)), schema.Const(slices.Clone(betas), len(betas)))
}

// perChannel returns the elements of a constant that varies only along the second of so many axes.
func perChannel(v *ir.Value, rank int) []float32 {
	values, sizes := ir.ConstData[float32](v), v.ConstDims()
	if at := len(sizes) - rank + 1; rank >= 2 && (at == 0 || at == 1) && sizes[at] == len(values) {
		return values
	}
	return nil
}
