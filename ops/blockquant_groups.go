package ops

import (
	"maps"
	"slices"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

// lowerGroupIndex removes MatMulNBits' g_idx, which names the block of each row of the weights. GPTQ's
// activation order only shuffles the rows, so they are sorted by block, and the input's columns likewise.
func lowerGroupIndex(b *schema.Builder, n *ir.Node) []*ir.Value {
	if n.In[4] == nil {
		return nil
	}
	depth, columns, block, width := n.Int("K"), n.Int("N"), n.Int("block_size"), n.Int("bits")
	padded := blockCount(depth, block) * block
	groups, packed := ir.ConstData[int32](n.In[4]), ir.ConstData[uint8](n.In[1])
	if n.In[4].IsConst() && len(groups) != depth && len(groups) != padded {
		return b.Failf("g_idx has %d elements, but K is %d", len(groups), depth)
	}
	order := orderOfGroups(groups[:min(depth, len(groups))], block)
	if order == nil || len(packed)%columns != 0 || len(packed)/columns != padded*width/8 {
		return results(multiplyByGroups(b, n))
	}
	in, attrs := slices.Clone(n.In), maps.Clone(n.Attrs)
	in[4], attrs["accuracy_level"] = nil, 0 // with g_idx, ONNX Runtime does not round the input
	if !slices.IsSorted(order) {
		// The Reshape refuses an input with more columns than Gather would take.
		shape := b.Add("Concat", ir.Attrs{"axis": 0}, b.Add("Shape", ir.Attrs{"end": -1}, in[0]), b.Ints(depth))
		in[0] = b.Add("Gather", ir.Attrs{"axis": -1}, b.Add("Reshape", ir.Attrs{"allowzero": 1}, in[0], shape), b.Ints(order...))
		in[1] = schema.Const(reorderFields(packed, len(packed)/columns, width, order), len(packed))
	}
	return results(b.Add(n.Op, attrs, in...))
}

// orderOfGroups lists the rows block by block. It is nil unless that fills each block exactly.
func orderOfGroups(groups []int32, block int) (order []int) {
	for row := range groups {
		order = append(order, row)
	}
	slices.SortStableFunc(order, func(a, b int) int { return int(groups[a]) - int(groups[b]) })
	for place, row := range order {
		if int(groups[row]) != place/block {
			return nil
		}
	}
	return order
}

// reorderFields puts the fields of each line of bytes in the given order.
func reorderFields(packed []uint8, lineBytes, width int, order []int) []uint8 {
	reordered, mask := make([]uint8, len(packed)), uint8(1<<width-1)
	for start := 0; start < len(packed); start += lineBytes {
		from, to := packed[start:][:lineBytes], reordered[start:][:lineBytes]
		for place, field := range order {
			source, target := uint(field*width), uint(place*width)
			to[target/8] |= from[source/8] >> (source % 8) & mask << (target % 8)
		}
	}
	return reordered
}

// multiplyByGroups restores the weights to floats, for groups that are uneven or not constant.
func multiplyByGroups(b *schema.Builder, n *ir.Node) *ir.Value {
	depth, columns, block, width, dtype := n.Int("K"), n.Int("N"), n.Int("block_size"), n.Int("bits"), n.In[0].DType()
	blocks := blockCount(depth, block)
	matrix := func(v *ir.Value, length int) *ir.Value { return b.Add("Reshape", nil, v, b.Ints(columns, length)) }
	fields := func(v *ir.Value, stored, count int) *ir.Value {
		all := unpackBytes(b, matrix(v, blockCount(stored*width, 8)), width, false)
		return b.Cast(b.Add("Slice", nil, matrix(all, -1), b.Ints(0), b.Ints(count), b.Ints(1)), dtype)
	}
	groups := b.Add("Slice", nil, b.Add("Reshape", nil, n.In[4], b.Ints(-1)), b.Ints(0), b.Ints(depth))
	groups = strictIndices(b, b.Add("Reshape", nil, groups, b.Ints(depth)), "g_idx")
	byRow := func(v *ir.Value) *ir.Value { return b.Add("Gather", ir.Attrs{"axis": 1}, v, groups) }
	var zeros *ir.Value
	switch given := n.In[3]; {
	case given == nil:
		zeros = b.Scalar(dtype, float64(int(1)<<(width-1)))
	case given.DType() == tensor.Uint8:
		zeros = byRow(fields(given, blocks, blocks))
	default:
		zeros = byRow(b.Cast(matrix(given, blocks), dtype))
	}
	w := b.Add("Mul", nil, b.Add("Sub", nil, fields(n.In[1], blocks*block, depth), zeros), byRow(matrix(n.In[2], blocks)))
	y := b.Add("MatMul", nil, n.In[0], b.Add("Transpose", nil, w))
	if bias := n.In[5]; bias != nil {
		y = b.Add("Add", nil, y, b.Add("Reshape", nil, bias, b.Ints(columns)))
	}
	return y
}

// unpackBytes gives bytes one more axis, along which their fields lie.
func unpackBytes(b *schema.Builder, packed *ir.Value, width int, highFirst bool) *ir.Value {
	var shifts []uint8
	for shift := 0; shift < 8; shift += width {
		shifts = append(shifts, uint8(shift))
	}
	if highFirst {
		slices.Reverse(shifts)
	}
	shifted := b.Add("BitShift", ir.Attrs{"direction": "RIGHT"}, b.Add("Unsqueeze", nil, packed, b.Ints(-1)), schema.Const(shifts, len(shifts)))
	return b.Add("BitwiseAnd", nil, shifted, schema.Const([]uint8{1<<width - 1}))
}
