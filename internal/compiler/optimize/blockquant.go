package optimize

import (
	"maps"
	"math/bits"
	"slices"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

const blockProduct = "com.microsoft.MatMulNBits"

// absorbBlockBias gives MatMulNBits the constant row that is added to its result.
func absorbBlockBias(b *schema.Builder, n *ir.Node) {
	if n.Op != "Add" || n.Out[0].DType() != tensor.Float32 {
		return
	}
	for side, v := range n.In {
		product, bias := v.SolelyFrom(blockProduct), n.In[1-side]
		if product != nil && product.In[5] == nil && slices.Equal(bias.ConstDims(), []int{product.Int("N")}) {
			b.For = product
			b.Replace(n.Out[0], b.Add(blockProduct, maps.Clone(product.Attrs), append(slices.Clone(product.In[:5]), bias)...))
			return
		}
	}
}

// multiplyBlocks keeps the weights of a MatMul narrow, if they are quantised in blocks along the summed axis.
func multiplyBlocks(b *schema.Builder, n *ir.Node) {
	w := n.In[1].SolelyFrom("DequantizeLinear")
	if w == nil || len(w.In[0].ConstDims()) != 2 || w.Int("axis") != 0 && w.Int("axis") != -2 {
		return
	}
	low, high, integer := ir.IntegerRange(w.In[0].DType())
	width, block, depth, columns := bits.Len(uint(high-low)), w.Int("block_size"), w.In[0].ConstDims()[0], w.In[0].ConstDims()[1]
	if !integer || width > 8 || block < 16 || block > 1<<16 || bits.OnesCount(uint(block)) != 1 || depth*columns == 0 {
		return
	}
	blocks, zeros := (depth+block-1)/block, w.In[2]
	if shape := []int{blocks, columns}; !slices.Equal(w.In[1].ConstDims(), shape) || zeros != nil && !slices.Equal(zeros.ConstDims(), shape) {
		return
	}
	// Less low, a signed 0 is the default zero point, which is mid-range.
	if zeros != nil {
		zeros = packColumns(zeros, width, low, (blocks*width+7)/8)
	} else if low == 0 {
		zeros = schema.Const(make([]uint8, columns*((blocks*width+7)/8)), columns, (blocks*width+7)/8)
	}
	attrs := ir.Attrs{"K": depth, "N": columns, "bits": width, "block_size": block}
	weights := packColumns(w.In[0], width, low, blocks*block*width/8)
	b.Replace(n.Out[0], b.Add(blockProduct, attrs, n.In[0], weights, b.Add("Transpose", nil, w.In[1]), zeros))
}

// packColumns packs each column of a constant matrix, less its type's lowest value, into some bytes.
func packColumns(matrix *ir.Value, width, low, columnBytes int) *ir.Value {
	const band = 64 // columns whose bytes stay in the cache
	rows, columns := matrix.ConstDims()[0], matrix.ConstDims()[1]
	elements, packed := ir.Data[uint8](ir.OperandOf(matrix.Const)), make([]uint8, columns*columnBytes)
	for first := 0; first < columns; first += band {
		for row := range rows {
			out, shift := packed[first*columnBytes+row*width/8:], row*width%8
			for i, element := range elements[row*columns:][first:min(first+band, columns)] {
				out[i*columnBytes] |= (element - uint8(low)) << shift
			}
		}
	}
	return schema.Const(packed, columns, columnBytes)
}
