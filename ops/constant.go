package ops

import (
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	schema.Register(schema.Def{Op: "Constant", Since: 1, Sig: "-> _", Lower: lowerConstant, Attrs: schema.Attrs{
		"value": schema.Optional[*tensor.Tensor](), "sparse_value": schema.Optional[*tensor.Tensor](),
		"value_float": schema.Optional[float32](), "value_floats": schema.Optional[[]float32](),
		"value_int": schema.Optional[int64](), "value_ints": schema.Optional[[]int64](),
		"value_string": schema.Optional[string](), "value_strings": schema.Optional[[]string](),
	}})
}

func lowerConstant(b *schema.Builder, n *ir.Node) []*ir.Value {
	if len(n.Attrs) != 1 {
		return b.Failf("it must have one value attribute, but has %d", len(n.Attrs))
	}
	var constant *ir.Value
	for _, attribute := range n.Attrs {
		switch v := attribute.(type) {
		case *tensor.Tensor:
			constant = ir.NewConst("", v)
		case float32:
			constant = schema.Const([]float32{v})
		case int64:
			constant = schema.Const([]int64{v})
		case string:
			constant = schema.Const([]string{v})
		case []float32:
			constant = schema.Const(v, len(v))
		case []int64:
			constant = schema.Const(v, len(v))
		case []string:
			constant = schema.Const(v, len(v))
		}
	}
	return results(constant)
}
