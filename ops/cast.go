package ops

import (
	"fmt"
	"maps"
	"strings"

	"github.com/ortgo/ortgo/internal/base/elements"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	rules := schema.Attrs{"saturate": schema.OneOf(1, 0), "round_mode": schema.OneOf("up", "down", "nearest")}
	to := schema.Attrs{"to": schema.Required[int]()}
	schema.Register(
		schema.Def{Op: "Cast", Since: 1, Sig: "any -> _", Attrs: schema.Attrs{"to": schema.Required[string]()}, Lower: lowerCastByName},
		schema.Def{Op: "Cast", Since: 6, Batch: batchSelects, Sig: "any -> _", Attrs: rules.With(to),
			Check: checkCast, Lower: dropIdleCast, Shape: likeInput, Elementwise: true},
		schema.Def{Op: "CastLike", Since: 15, Batch: schema.AnyAxis, Sig: "any T:any -> T", Attrs: rules, Lower: lowerCastLike},
		schema.Def{Op: "BitCast", Since: 26, Sig: "any -> _", Attrs: to,
			Check: checkBitCast, Lower: dropIdleCast, Shape: likeInput, Elementwise: true},
	)
}

// typeFromTo gives the output the element type in the attribute "to".
func typeFromTo(n *ir.Node) error {
	to := tensor.DType(n.Int("to"))
	if int(to) != n.Int("to") || to.Size() == 0 {
		return fmt.Errorf("attribute \"to\" is %d, which is not a supported element type", n.Int("to"))
	}
	n.Out[0].Type.DType = to
	return nil
}

func checkCast(n *ir.Node) error {
	if err := typeFromTo(n); err != nil {
		return err
	}
	for _, dtype := range []tensor.DType{n.In[0].DType(), n.Out[0].DType()} {
		if dtype == tensor.Complex64 || dtype == tensor.Complex128 {
			return fmt.Errorf("there is no cast to or from %v", dtype)
		}
	}
	return nil
}

func checkBitCast(n *ir.Node) error {
	if err := typeFromTo(n); err != nil {
		return err
	}
	if from, to := n.In[0].DType(), n.Out[0].DType(); from == tensor.String || to == tensor.String || elements.Width(from) != elements.Width(to) {
		return fmt.Errorf("the bits of %v cannot be read as %v", from, to)
	}
	return nil
}

func dropIdleCast(_ *schema.Builder, n *ir.Node) []*ir.Value {
	if n.In[0].DType() == n.Out[0].DType() {
		return results(n.In[0])
	}
	return nil
}

func lowerCastLike(b *schema.Builder, n *ir.Node) []*ir.Value {
	attrs := maps.Clone(n.Attrs)
	attrs["to"] = int(n.In[1].DType())
	return results(b.Add("Cast", attrs, n.In[0]))
}

func lowerCastByName(b *schema.Builder, n *ir.Node) []*ir.Value {
	name := strings.ToLower(n.Text("to"))
	if ours, differs := map[string]string{"float": "float32", "double": "float64"}[name]; differs {
		name = ours
	}
	if dtype := elements.Named(name); dtype != tensor.Undefined {
		return results(b.Cast(n.In[0], dtype))
	}
	return b.Failf("attribute \"to\" is %q, which is not an element type", n.Text("to"))
}
