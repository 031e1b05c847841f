package ops

import (
	"fmt"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

// nonNegative passes on indices that must not count from the end, as Gather would let them. "name" is for the error.
const nonNegative = schema.Internal + "NonNegative"

func init() {
	schema.Register(
		schema.Def{Op: nonNegative, Since: 1, Sig: "T:index -> T", Attrs: schema.Attrs{"name": ""}, Shape: likeInput},
		// The standard took these two from com.microsoft.
		schema.Def{Op: "com.microsoft.Trilu", Since: 1, Batch: &schema.Batching{Mixes: func(r schema.RowAxis) bool { return r.Axis >= r.Rank-2 }},
			Sig: "T:any int64? -> T", Attrs: schema.Attrs{"upper": 1},
			Lower: func(b *schema.Builder, n *ir.Node) []*ir.Value { return results(b.Add("Trilu", n.Attrs, n.In...)) }},
		schema.Def{Op: "com.microsoft.GridSample", Since: 1, Batch: schema.FirstAxis, Sig: "T:any float -> T", Attrs: earlyGridAttrs, Lower: lowerEarlyGridSample},
	)
}

func strictIndices(b *schema.Builder, v *ir.Value, name string) *ir.Value {
	return b.Add(nonNegative, ir.Attrs{"name": name}, v)
}

// refuseInputs names consecutive inputs that are not supported.
func refuseInputs(n *ir.Node, first int, names ...string) error {
	for i, name := range names {
		if n.In[first+i] != nil {
			return fmt.Errorf("the input %s is not supported", name)
		}
	}
	return nil
}

func int64Vector(b *schema.Builder, v *ir.Value) *ir.Value {
	return b.Add("Reshape", nil, b.Cast(v, tensor.Int64), b.Ints(-1))
}

// asScalar takes a value of one element, whatever its rank.
func asScalar(b *schema.Builder, v *ir.Value) *ir.Value {
	return b.Add("Reshape", nil, v, b.Ints())
}

// countTo is 0, 1, 2 and so on, up to the only element of end.
func countTo(b *schema.Builder, end *ir.Value) *ir.Value {
	return b.Add("Range", nil, b.Int(0), asScalar(b, end), b.Int(1))
}
