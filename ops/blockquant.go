package ops

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	widths := schema.OneOf(4, 2, 8)
	schema.Register(
		schema.Def{
			Op: "com.microsoft.MatMulNBits", Since: 1, Batch: schema.AnyAxis,
			Sig: "T:float16|bfloat16|float32 uint8 T uint8|float16|bfloat16|float32? int32? T? -> T",
			Attrs: schema.Attrs{
				"K": schema.Required[int](), "N": schema.Required[int](), "bits": widths, "block_size": schema.Required[int](),
				// The level is the least precision that the model accepts in the product.
				"accuracy_level": schema.OneOf(0, 1, 2, 3, 4), "weight_prepacked": schema.OneOf(0),
			},
			Check: checkBlockProduct, Lower: lowerGroupIndex, Shape: matMulNBitsShape,
		},
		schema.Def{
			Op: "com.microsoft.GatherBlockQuantized", Since: 1, Batch: &schema.Batching{Mixes: func(r schema.RowAxis) bool { return r.Input != 1 }},
			Sig:   "Q:int4|uint4|uint8 index T:float16|bfloat16|float32 Q? -> T",
			Attrs: schema.Attrs{"bits": widths, "block_size": 128, "gather_axis": 0, "quantize_axis": 1},
			Check: checkWeightBlock, Shape: gatherBlockQuantizedShape,
		},
	)
}

func checkWeightBlock(n *ir.Node) error {
	if block := n.Int("block_size"); block < 16 || block > 1<<16 || bits.OnesCount(uint(block)) != 1 {
		return fmt.Errorf("block_size is %d, but must be a power of two from 16 to 65536", block)
	}
	return nil
}

func checkBlockProduct(n *ir.Node) error {
	if _, err := dims.Check([]int{n.Int("K"), n.Int("N")}); err != nil || n.Int("K") == 0 || n.Int("N") == 0 {
		return fmt.Errorf("the attributes K and N are %d and %d, which is not the size of a matrix", n.Int("K"), n.Int("N"))
	}
	return checkWeightBlock(n)
}

// checkConstantSize checks an input at load, if it is a constant.
func checkConstantSize(v *ir.Value, name string, want int) error {
	if v.IsConst() && v.Const.Shape().Len() != want {
		return fmt.Errorf("%s has shape %v, but must have %d elements", name, v.ConstDims(), want)
	}
	return nil
}

// blockProductShape is the rule of a product with weights whose sizes are the attributes K and N.
func blockProductShape(c *ir.Call) error {
	x, y := c.In[0], c.Out[0]
	if x.Rank() == 0 || x.Dims[x.Rank()-1] != c.Int("K") {
		return fmt.Errorf("the input has shape %v, but K is %d", x.Dims, c.Int("K"))
	}
	y.Dims = append(append(y.Dims[:0], x.Dims[:x.Rank()-1]...), c.Int("N"))
	return nil
}

func matMulNBitsShape(c *ir.Call) error {
	if err := blockProductShape(c); err != nil {
		return err
	}
	zeros := c.In[3]
	depth, columns, block, width := c.Int("K"), c.Int("N"), c.Int("block_size"), c.Int("bits")
	blocks := blockCount(depth, block)
	zeroCount := blocks
	if zeros != nil && zeros.DType == tensor.Uint8 {
		zeroCount = blockCount(blocks*width, 8)
	}
	// Exporters differ in the ranks of these, so only their sizes count.
	for _, want := range [...]struct {
		name             string
		input, perColumn int
	}{{"B", 1, blocks * block * width / 8}, {"scales", 2, blocks}, {"zero_points", 3, zeroCount}, {"bias", 5, 1}} {
		if in := c.In[want.input]; in != nil && (in.Count()%columns != 0 || in.Count()/columns != want.perColumn) {
			return fmt.Errorf("%s has shape %v, but must have %d elements for each of %d columns", want.name, in.Dims, want.perColumn, columns)
		}
	}
	return nil
}

func gatherBlockQuantizedShape(c *ir.Call) error {
	table, scales, zeros := c.In[0], c.In[2], c.In[3]
	gathered, err := dims.Axis(c.Int("gather_axis"), table.Rank())
	if err != nil {
		return err
	}
	blocked, err := dims.Axis(c.Int("quantize_axis"), table.Rank())
	if err != nil {
		return err
	}
	last, perByte := table.Rank()-1, 1
	if table.DType == tensor.Uint8 {
		perByte = 8 / c.Int("bits")
	}
	if perByte > 1 && (blocked != last || gathered == last) {
		return errors.New("a table that is packed into bytes must be quantised along its last axis, and gathered along another")
	}
	c.Temp[0] = append(c.Temp[0][:0], table.Dims...)
	shape, y := c.Temp[0], c.Out[0]
	shape[last] *= perByte
	y.Dims = append(append(append(y.Dims[:0], shape[:gathered]...), c.In[1].Dims...), shape[gathered+1:]...)
	shape[blocked] = blockCount(shape[blocked], c.Int("block_size"))
	if !slices.Equal(scales.Dims, shape) {
		return fmt.Errorf("the scales have shape %v, but must have shape %v", scales.Dims, shape)
	}
	shape[last] = blockCount(shape[last], perByte)
	if zeros != nil && !slices.Equal(zeros.Dims, shape) {
		return fmt.Errorf("the zero points have shape %v, but must have shape %v", zeros.Dims, shape)
	}
	return nil
}
