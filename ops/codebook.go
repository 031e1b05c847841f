package ops

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

// codebookMatMul is MatMulBnb4 for weights and scales that are constant and of the right sizes, with a K that is a multiple of 8.
const codebookMatMul = schema.Internal + "CodebookMatMul"

// codebooks have the levels of bitsandbytes' FP4 and NF4, by quant_type.
var codebooks = [2][16]float32{
	{0, 1. / 192, 2. / 3, 1, 1. / 3, 1. / 2, 1. / 6, 1. / 4, 0, -1. / 192, -2. / 3, -1, -1. / 3, -1. / 2, -1. / 6, -1. / 4},
	{
		-1, -0.6961928009986877, -0.5250730514526367, -0.39491748809814453, -0.28444138169288635, -0.18477343022823334, -0.09105003625154495, 0,
		0.07958029955625534, 0.16093020141124725, 0.24611230194568634, 0.33791524171829224, 0.44070982933044434, 0.5626170039176941, 0.7229568362236023, 1,
	},
}

func init() {
	required := schema.Required[int]()
	sizes := schema.Attrs{"K": required, "N": required, "block_size": required}
	schema.Register(
		// training_mode only says whether gradients would be wanted.
		schema.Def{Op: "com.microsoft.MatMulBnb4", Since: 1, Batch: schema.AnyAxis, Sig: "T:float16|bfloat16|float32 uint8 T -> T", Check: checkMatMulBnb4, Lower: lowerMatMulBnb4,
			Attrs: sizes.With(schema.Attrs{"quant_type": required, "transB": schema.OneOf(1, 0), "training_mode": schema.OneOf(0, 1)})},
		schema.Def{Op: codebookMatMul, Since: 1, Sig: "T:float uint8 float32 -> T", Shape: blockProductShape,
			Attrs: sizes.With(schema.Attrs{"levels": schema.Required[[]float32]()})},
	)
}

func checkMatMulBnb4(n *ir.Node) error {
	if kind := n.Int("quant_type"); kind != 0 && kind != 1 {
		return fmt.Errorf("quant_type is %d, but must be 0 for FP4 or 1 for NF4", kind)
	}
	if err := checkBlockProduct(n); err != nil {
		return err
	}
	count := n.Int("K") * n.Int("N")
	return cmp.Or(checkConstantSize(n.In[1], "B", blockCount(count, 2)), checkConstantSize(n.In[2], "absmax", blockCount(count, n.Int("block_size"))))
}

func lowerMatMulBnb4(b *schema.Builder, n *ir.Node) []*ir.Value {
	depth, columns, block, levels := n.Int("K"), n.Int("N"), n.Int("block_size"), codebooks[n.Int("quant_type")][:]
	x, codes, scales := n.In[0], n.In[1], n.In[2]
	if codes.IsConst() && scales.IsConst() && n.Flag("transB") && depth%8 == 0 {
		attrs := ir.Attrs{"K": depth, "N": columns, "block_size": block, "levels": levels}
		return results(b.Add(codebookMatMul, attrs, x, codes, float32Constant(scales)))
	}
	first := func(v *ir.Value) *ir.Value {
		flat := b.Add("Slice", nil, b.Add("Reshape", nil, v, b.Ints(-1)), b.Ints(0), b.Ints(depth*columns))
		return b.Add("Reshape", nil, flat, b.Ints(columns, depth))
	}
	blocks := blockCount(depth*columns, block)
	codes = unpackBytes(b, b.Add("Reshape", nil, codes, b.Ints(blockCount(depth*columns, 2))), 4, true)
	units := b.Add("Gather", nil, b.Cast(schema.Const(slices.Clone(levels), len(levels)), x.DType()), b.Cast(codes, tensor.Int32))
	w := b.Add("Mul", nil, first(units), first(b.Add("Expand", nil, b.Add("Reshape", nil, scales, b.Ints(blocks, 1)), b.Ints(block))))
	if n.Flag("transB") {
		w = b.Add("Transpose", nil, w)
	}
	return results(b.Add("MatMul", nil, x, w))
}

// float32Constant converts a constant at once, where a Cast would wait for an optimiser that may be off.
func float32Constant(v *ir.Value) *ir.Value {
	if v.DType() == tensor.Float32 {
		return v
	}
	given := ir.OperandOf(v.Const)
	values := make([]float32, given.Count())
	for i := range values {
		values[i] = float32(given.Float(i))
	}
	return schema.Const(values, given.Dims...)
}
