package optimize

import (
	"slices"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
)

// tf2onnx spells an Einsum as a product of operands whose batch axes are folded into one, between
// reshapes that copy. These rewrites bring back the plain product, in which attention can be recognised.

func unfoldProduct(z *shapeInference, b *schema.Builder, n *ir.Node) {
	if n.Op != "Reshape" && n.Op != "Squeeze" {
		return
	}
	source, _ := reshapesAbove(n.In[0])
	product := source.SolelyFrom("MatMul")
	if product == nil || product.In[1].IsConst() {
		return
	}
	left, leftOrder, leftDims := z.unfolded(product.In[0])
	right, rightOrder, rightDims := z.unfolded(product.In[1])
	if left == nil || right == nil || len(leftDims) != len(rightDims) {
		return
	}
	// Joined axes that cannot be 1 must agree for the product to run, and then the first axes agree if the others do.
	batch := len(leftDims) - 2
	if !sameSizes(leftDims[1:batch], rightDims[1:batch]) || !leftDims[0].equals(rightDims[0]) && !(productOf(leftDims[1:batch]...).factor > 1) {
		return
	}
	// The number of elements settles the first dimension.
	if out := z.dims(n.Out[0]); len(out) != batch+2 || !sameSizes(out[1:], append(leftDims[1:batch+1], rightDims[batch+1])) {
		return
	}
	b.For = product
	b.Replace(n.Out[0], b.Add("MatMul", nil, permuted(b, left, leftOrder), permuted(b, right, rightOrder)))
}

// unfolded finds a value and an order of its axes that give v once all but the last two are joined.
// It also returns the dimensions in that order.
func (z *shapeInference) unfolded(v *ir.Value) (source *ir.Value, order []int, shape []size) {
	swap := v.From("Transpose")
	if swap != nil && slices.Equal(swap.Ints("perm"), []int{0, 2, 1}) {
		source, order, shape = z.unfolded(swap.In[0])
		if source != nil {
			slices.Reverse(order[len(order)-2:])
			slices.Reverse(shape[len(shape)-2:])
		}
		return source, order, shape
	}
	fold := v.From("Reshape")
	if fold == nil {
		return nil, nil, nil
	}
	const added = -1
	source, order = z.viewed(fold.In[0], added)
	order = slices.DeleteFunc(order, func(axis int) bool { return axis == added })
	shape = picked(z.dims(source), order)
	last := len(shape) - 2
	if last < 1 || !sameSizes(z.dims(v), []size{productOf(shape[:last]...), shape[last], shape[last+1]}) {
		return nil, nil, nil
	}
	return source, order, shape
}

// viewed looks through Transpose and Unsqueeze. For each of v's axes it returns the source's, or added.
func (z *shapeInference) viewed(v *ir.Value, added int) (source *ir.Value, axes []int) {
	if n := v.From("Transpose", "Unsqueeze"); n != nil {
		source, axes = z.viewed(n.In[0], added)
		switch {
		case axes == nil:
		case n.Op == "Unsqueeze":
			return source, withUnitAxes(n, axes, added)
		case len(n.Ints("perm")) == len(axes):
			return source, picked(axes, n.Ints("perm"))
		}
		return v, nil
	}
	for axis := range z.dims(v) {
		axes = append(axes, axis)
	}
	return v, axes
}

func permuted(b *schema.Builder, v *ir.Value, order []int) *ir.Value {
	if first := v.From("Transpose"); first != nil && len(first.Ints("perm")) == len(order) {
		v, order = first.In[0], picked(first.Ints("perm"), order)
	}
	if slices.IsSorted(order) && v.Rank == len(order) {
		return v
	}
	return b.Add("Transpose", ir.Attrs{"perm": order}, v)
}

// untransposeSoftmax turns scores that have a column for each query into ones that have a row.
func untransposeSoftmax(b *schema.Builder, n *ir.Node) {
	if n.Op != "Transpose" {
		return
	}
	softmax, swap := n.In[0].SolelyFrom("Softmax"), n.Ints("perm")
	rank := len(swap)
	if softmax == nil || rank < 2 || swap[rank-1] != rank-2 || !slices.IsSorted(swap[:rank-1]) || swap[rank-2] != rank-1 ||
		softmax.Int("axis") != rank-2 && softmax.Int("axis") != -2 {
		return
	}
	const longest = 4
	var steps []*ir.Node
	fits := func(v *ir.Value) bool { return v.Rank == rank || v.Rank == 0 }
	scores := softmax.In[0]
	for step := scores.SolelyFrom("Add", "Mul", "Div"); step != nil && fits(step.In[1]) && len(steps) < longest; step = scores.SolelyFrom("Add", "Mul", "Div") {
		scores, steps = step.In[0], append(steps, step)
	}
	product := scores.SolelyFrom("MatMul")
	hasRank := func(v *ir.Value) bool {
		return v.Rank == rank || v.From("Transpose") != nil && len(v.Producer.Ints("perm")) == rank
	}
	if product == nil || !hasRank(product.In[0]) || !hasRank(product.In[1]) {
		return
	}
	scores = b.Add("MatMul", nil, permuted(b, product.In[1], swap), permuted(b, product.In[0], swap))
	for _, step := range slices.Backward(steps) {
		other := step.In[1]
		if other.Rank > 0 {
			other = permuted(b, other, swap)
		}
		scores = b.Add(step.Op, nil, scores, other)
	}
	b.Replace(n.Out[0], b.Add("Softmax", ir.Attrs{"axis": -1}, scores))
}
