package matrix

import (
	"slices"

	"github.com/ortgo/ortgo/internal/base/precision"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/gemm"
	"github.com/ortgo/ortgo/tensor"
)

// PackedTable returns the weights of a product that has a constant's rows as its columns, if there is
// one. A language model's embedding can then share the memory of its last layer.
func PackedTable(table *ir.Value, level precision.Level) (gemm.Packed, bool) {
	if len(table.ConstDims()) != 2 || table.DType() != tensor.Float32 {
		return gemm.Packed{}, false
	}
	type search struct{} // made once, for all the table's readers
	how := packing{transposed: true, alpha: 1, precision: level}
	multiplies := func(user *ir.Node) bool {
		return (user.Op == "Gemm" || user.Op == schema.Internal+"MatMul") && user.In[1] == table && user.Flag("transB") && alphaOf(user) == 1
	}
	if ir.Memoize(table, search{}, func() bool { return slices.ContainsFunc(table.Uses, multiplies) }) {
		if packed, err := how.shared(table); err == nil { // the product reports an error, when it is prepared
			return packed.plan.B, true
		}
	}
	return gemm.Packed{}, false
}
