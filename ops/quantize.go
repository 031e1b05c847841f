package ops

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/elements"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

const quantizedTypes = "int2|uint2|int4|uint4|int8|uint8|int16|uint16|float8|float6e2m3|float6e3m2|float4e2m1"

func init() {
	// Later versions only add types and attributes. Kernels and rewrites meet float32 alone.
	granularity := schema.Attrs{"axis": 1, "block_size": 0, "output_dtype": 0}
	rounding := schema.Attrs{
		"saturate":  schema.OneOf(1, 0),
		"precision": schema.OneOf(0, int(tensor.Float32), int(tensor.Float16), int(tensor.BFloat16), int(tensor.Float64)),
	}
	quantize := "float16|bfloat16|float32|int32 float16|bfloat16|float32|int32|float8e8m0 " + quantizedTypes + "? -> _"
	dequantize := "T:int32|" + quantizedTypes + " float16|bfloat16|float32|float8e8m0 T? -> _"
	schema.Register(
		schema.Def{
			Op: "QuantizeLinear", Since: 10, Batch: schema.AnyAxis, Sig: quantize, Attrs: granularity.With(rounding),
			Check: checkQuantize, Shape: quantizeShape, Lower: lowerQuantize,
		},
		schema.Def{
			Op: "DequantizeLinear", Since: 10, Batch: schema.AnyAxis, Sig: dequantize, Attrs: granularity,
			Check: checkDequantize, Shape: quantizeShape, Lower: lowerDequantize,
		},
		schema.Def{Op: "DynamicQuantizeLinear", Since: 11, Batch: batchSharedScale, Sig: "float32 -> uint8 float32 uint8", Shape: dynamicQuantizeShape},
	)
	for op, sig := range map[string]string{"QuantizeLinear": quantize, "DequantizeLinear": dequantize} {
		schema.Register(schema.Def{
			Op: "com.microsoft." + op, Since: 1, Batch: schema.AnyAxis, Sig: sig, Attrs: schema.Attrs{"axis": 1},
			Lower: func(b *schema.Builder, n *ir.Node) []*ir.Value { return results(b.Add(op, n.Attrs, n.In...)) },
		})
	}
}

func checkScaleBlock(n *ir.Node) error {
	if n.Int("block_size") < 0 {
		return fmt.Errorf("block_size is %d, but must not be negative", n.Int("block_size"))
	}
	return nil
}

func checkQuantize(n *ir.Node) error {
	to, zero := tensor.DType(n.Int("output_dtype")), n.In[2]
	switch {
	case zero != nil && to != tensor.Undefined && to != zero.DType():
		return fmt.Errorf("output_dtype is %v, but the zero point is %v", to, zero.DType())
	case zero != nil:
		to = zero.DType()
	case to == tensor.Undefined:
		to = tensor.Uint8
	}
	float := to.Size() == 1 && elements.FormatOf(to) != nil && to != tensor.Float8E8M0
	if _, _, integer := ir.IntegerRange(to); !integer && !float {
		return fmt.Errorf("output_dtype is %v, which is not a quantised type", to)
	}
	n.Out[0].Type.DType = to
	return checkScaleBlock(n)
}

func checkDequantize(n *ir.Node) error {
	to := tensor.DType(n.Int("output_dtype"))
	if to == tensor.Undefined {
		to = n.In[1].DType()
	}
	if to != tensor.Float32 && to != tensor.Float16 && to != tensor.BFloat16 {
		return fmt.Errorf("the output would be %v, but output_dtype must make it float32, float16 or bfloat16", to)
	}
	n.Out[0].Type.DType = to
	return checkScaleBlock(n)
}

func lowerQuantize(b *schema.Builder, n *ir.Node) []*ir.Value {
	if n.In[0].DType() == tensor.Float32 && n.In[1].DType() == tensor.Float32 {
		return nil
	}
	return results(b.Add(n.Op, n.Attrs, b.Cast(n.In[0], tensor.Float32), b.Cast(n.In[1], tensor.Float32), n.In[2]))
}

func lowerDequantize(b *schema.Builder, n *ir.Node) []*ir.Value {
	if n.Out[0].DType() == tensor.Float32 && n.In[1].DType() == tensor.Float32 {
		return nil
	}
	attrs := maps.Clone(n.Attrs)
	delete(attrs, "output_dtype")
	return results(b.Cast(b.Add(n.Op, attrs, n.In[0], b.Cast(n.In[1], tensor.Float32), n.In[2]), n.Out[0].DType()))
}

// blockCount is the number of blocks that cover a length.
func blockCount(length, block int) int { return length/block + min(length%block, 1) }

func quantizeShape(c *ir.Call) error {
	x, scale, zero := c.In[0], c.In[1], c.In[2]
	c.Out[0].SetDims(x.Dims...)
	if zero != nil && !slices.Equal(zero.Dims, scale.Dims) && (zero.Count() != 1 || scale.Count() != 1) {
		return fmt.Errorf("the zero point has shape %v, but the scale has shape %v", zero.Dims, scale.Dims)
	}
	if scale.Count() == 1 {
		return nil
	}
	axis, err := dims.Axis(c.Int("axis"), x.Rank())
	if err != nil {
		return err
	}
	want := x.Dims[axis : axis+1]
	if block := c.Int("block_size"); block > 0 {
		c.Temp[0] = append(c.Temp[0][:0], x.Dims...)
		want = c.Temp[0]
		want[axis] = blockCount(want[axis], block)
	}
	if !slices.Equal(scale.Dims, want) {
		return fmt.Errorf("the scale has shape %v, but must be a single value or have shape %v", scale.Dims, want)
	}
	return nil
}

func dynamicQuantizeShape(c *ir.Call) error {
	c.Out[0].SetDims(c.In[0].Dims...)
	c.Out[1].SetDims()
	c.Out[2].SetDims()
	return nil
}
