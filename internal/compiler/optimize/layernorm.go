package optimize

import (
	"cmp"
	"slices"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

const layerNormOp = schema.Internal + "LayerNorm"

func recognizeLayerNorm(b *schema.Builder, n *ir.Node) {
	if n.Op != "Mul" && n.Op != "Div" && n.Op != "Add" {
		return
	}
	// A float64 epsilon would not survive as an attribute.
	if t := n.Out[0].DType(); t != tensor.Float32 && t != tensor.Float16 && t != tensor.BFloat16 {
		return
	}
	for _, pair := range operandOrders(n) {
		if with := layerNormFrom(b, n.Op, pair[0], pair[1]); with != nil {
			b.Replace(n.Out[0], with)
			return
		}
	}
}

// operandOrders lists a binary node's operands, in both orders if they commute.
func operandOrders(n *ir.Node) [][2]*ir.Value {
	switch {
	case n == nil || len(n.In) != 2:
		return nil
	case n.Op == "Sub" || n.Op == "Div" || n.Op == "Pow":
		return [][2]*ir.Value{{n.In[0], n.In[1]}}
	}
	return [][2]*ir.Value{{n.In[0], n.In[1]}, {n.In[1], n.In[0]}}
}

// otherOperand is what a node combines with an operand that passes a test, or nil.
func otherOperand(n *ir.Node, is func(*ir.Value) bool) *ir.Value {
	for _, pair := range operandOrders(n) {
		if is(pair[1]) {
			return pair[0]
		}
	}
	return nil
}

// layerNormFrom builds the normalisation that equals op(left, right), if there is one.
func layerNormFrom(b *schema.Builder, op string, left, right *ir.Value) *ir.Value {
	if core := left.SolelyFrom(layerNormOp); core != nil && core.Flag("stretches") && right.IsConst() && core.In[2] == nil {
		switch {
		case op == "Add":
			return b.Add(layerNormOp, core.Attrs, core.In[0], core.In[1], right)
		case op == "Mul" && core.In[1] == nil:
			return b.Add(layerNormOp, core.Attrs, core.In[0], right)
		}
	}
	if op == "Add" {
		return foldedLayerNorm(b, left, right)
	}
	// The centred form comes first, since it is also the RMS norm of the centred input.
	var candidates []*statistics
	if sub := left.From("Sub"); sub != nil {
		if s := (&statistics{x: sub.In[0], axes: reducedAxes(sub.In[1])}); s.isCentred(left) {
			candidates = append(candidates, s)
		}
	}
	for _, s := range append(candidates, &statistics{x: left, axes: reducedAxes(right), rms: true}) {
		if op == "Div" && s.isStdDev(right) {
			return s.build(b, nil, nil)
		}
		if scale, ok := s.scaleIn(right); ok && op == "Mul" {
			return s.build(b, scale, nil)
		}
	}
	return nil
}

// foldedLayerNorm matches x·k + (bias - mean·k), which TensorFlow writes.
func foldedLayerNorm(b *schema.Builder, product, offset *ir.Value) *ir.Value {
	sub := offset.From("Sub")
	if sub == nil {
		return nil
	}
	for _, pair := range operandOrders(product.From("Mul")) {
		x, k := pair[0], pair[1]
		mean := otherOperand(sub.In[1].From("Mul"), func(v *ir.Value) bool { return v == k })
		s := &statistics{x: x, axes: reducedAxes(mean)}
		if scale, ok := s.scaleIn(k); ok && s.isMean(mean, true) {
			return s.build(b, scale, sub.In[0])
		}
	}
	return nil
}

// statistics tells which values are moments of x along some axes. Its tests take a flag, kept, that
// says whether the value must have those axes, with size 1, or must lack them.
type statistics struct {
	x       *ir.Value
	axes    []int
	rms     bool // the variance is taken about zero
	epsilon float64
}

func (s *statistics) build(b *schema.Builder, scale, bias *ir.Value) *ir.Value {
	attrs := ir.Attrs{"axes": s.axes, "epsilon": s.epsilon, "stretches": 1}
	if s.rms {
		attrs["rms"] = 1
	}
	return b.Add(layerNormOp, attrs, s.x, scale, bias)
}

// scaleIn matches the reciprocal of the standard deviation, perhaps times a scale.
func (s *statistics) scaleIn(v *ir.Value) (scale *ir.Value, ok bool) {
	if s.isInvStdDev(v) {
		return nil, true
	}
	scale = otherOperand(v.From("Mul"), s.isInvStdDev)
	if scale == nil {
		scale = otherOperand(v.From("Div"), s.isStdDev)
	}
	return scale, scale != nil
}

func (s *statistics) isInvStdDev(v *ir.Value) bool {
	if n := v.From("Reciprocal"); n != nil {
		return s.isStdDev(n.In[0])
	}
	if n := v.From("Div"); n != nil {
		return s.equals(1, true)(n.In[0]) && s.isStdDev(n.In[1])
	}
	return s.isGuardedVariance(otherOperand(v.From("Pow"), s.equals(-0.5, true)))
}

func (s *statistics) isStdDev(v *ir.Value) bool {
	if n := v.From("Sqrt"); n != nil {
		return s.isGuardedVariance(n.In[0])
	}
	return s.isGuardedVariance(otherOperand(v.From("Pow"), s.equals(0.5, true)))
}

func (s *statistics) isGuardedVariance(v *ir.Value) bool {
	for _, pair := range operandOrders(v.From("Add")) {
		if epsilon, ok := s.number(pair[1], true); ok && s.isVariance(pair[0], true) {
			s.epsilon = epsilon
			return true
		}
	}
	return false
}

func (s *statistics) isVariance(v *ir.Value, kept bool) bool {
	v, kept = s.beneathReshapes(v, kept)
	if s.rms {
		return s.squared(s.averaged(v, kept), true) == s.x
	}
	if n := v.From("Relu"); n != nil {
		return s.isVariance(n.In[0], kept)
	}
	if clamped := otherOperand(v.From("Max"), s.equals(0, kept)); clamped != nil {
		return s.isVariance(clamped, kept)
	}
	if n := v.From("Sub"); n != nil {
		squaredMean, stillKept := s.beneathReshapes(n.In[1], kept)
		// Moments about the mean give the same variance as moments about zero.
		of := s.squared(s.averaged(n.In[0], kept), true)
		return (of == s.x || s.isCentred(of)) && s.averaged(s.squared(squaredMean, stillKept), stillKept) == of
	}
	return s.isCentred(s.squared(s.averaged(v, kept), true))
}

func (s *statistics) isCentred(v *ir.Value) bool {
	n := v.From("Sub")
	return n != nil && n.In[0] == s.x && s.isMean(n.In[1], true)
}

func (s *statistics) isMean(v *ir.Value, kept bool) bool { return s.averaged(v, kept) == s.x }

// squared returns the value that v is the square of, or nil.
func (s *statistics) squared(v *ir.Value, kept bool) *ir.Value {
	if n := v.From("Mul"); n != nil && n.In[0] == n.In[1] {
		return n.In[0]
	}
	return otherOperand(v.From("Pow"), s.equals(2, kept))
}

// averaged returns the value that v is the mean of, or nil.
func (s *statistics) averaged(v *ir.Value, kept bool) *ir.Value {
	v, kept = s.beneathReshapes(v, kept)
	reduction := v.From("ReduceMean", "GlobalAveragePool")
	if count := s.count(); reduction == nil && count > 0 {
		sum := cmp.Or(otherOperand(v.From("Div"), s.equals(count, kept)), otherOperand(v.From("Mul"), s.equals(1/count, kept)))
		sum, kept = s.beneathReshapes(sum, kept)
		reduction = sum.From("ReduceSum")
	}
	if reduction == nil || kept != (reduction.Flag("keepdims") || reduction.Op == "GlobalAveragePool") || !s.hasAxes(axesOf(reduction)) {
		return nil
	}
	return reduction.In[0]
}

// number reads a single constant that is too low in rank to change the shape of what it meets.
func (s *statistics) number(v *ir.Value, kept bool) (float64, bool) {
	value, ok := v.Scalar()
	rank := max(s.x.Rank, len(s.axes))
	if !kept {
		rank -= len(s.axes)
	}
	return value, ok && v.Rank <= rank
}

func (s *statistics) equals(want float64, kept bool) func(*ir.Value) bool {
	return func(v *ir.Value) bool {
		value, ok := s.number(v, kept)
		return ok && float32(value) == float32(want)
	}
}

func (s *statistics) hasAxes(axes []int) bool {
	canonical := func(axes []int) []int {
		axes = slices.Clone(axes)
		if s.x.Rank != unknown && dims.Axes(axes, s.x.Rank) != nil {
			return nil
		}
		slices.Sort(axes)
		return slices.Compact(axes)
	}
	want := canonical(s.axes)
	distinct := len(want) == len(s.axes) && len(want) > 0 && (want[0] < 0) == (want[len(want)-1] < 0)
	return distinct && slices.Equal(canonical(axes), want)
}

// keptDims is what is known of x's dimensions, and of the number of elements along the axes.
func (s *statistics) keptDims() (kept []int, count int) {
	kept, count = staticDims(s.x), 1
	for _, axis := range s.axes {
		axis, err := dims.Axis(axis, len(kept))
		if err != nil {
			return nil, unknown
		}
		kept[axis], count = 1, known(count*kept[axis], count, kept[axis])
	}
	return kept, count
}

func (s *statistics) count() float64 {
	_, count := s.keptDims()
	return float64(count)
}

// beneathReshapes looks through the nodes that give a statistic back the axes that its reduction dropped.
func (s *statistics) beneathReshapes(v *ir.Value, kept bool) (*ir.Value, bool) {
	if !kept {
		return v, false
	}
	if n := v.From("Unsqueeze"); n != nil {
		if axes, _ := n.In[1].ConstInts(); s.hasAxes(axes) {
			return n.In[0], false
		}
	}
	n := v.From("Reshape")
	if expand := v.From("Expand"); expand != nil {
		n = expand.In[0].From("Reshape")
		if n == nil || n.In[1] != expand.In[1] {
			return v, true
		}
	}
	if n == nil {
		return v, true
	}
	// The number of elements settles one dimension that is not known.
	want, _ := s.keptDims()
	target, open := staticDims(n.Out[0]), 0
	for i := 0; i < len(want) && len(target) == len(want); i++ {
		if want[i] == unknown || target[i] != want[i] {
			open++
		}
	}
	if len(want) == 0 || len(target) != len(want) || open > 1 {
		return v, true
	}
	return n.In[0], false
}

// reducedAxes guesses which axes a statistic is taken along, from the nearest reduction above it.
func reducedAxes(v *ir.Value) []int {
	const farthest = 32
	for queue, i := []*ir.Value{v}, 0; i < min(len(queue), farthest); i++ {
		if n := queue[i].From("ReduceMean", "ReduceSum", "GlobalAveragePool"); n != nil {
			return axesOf(n)
		}
		if n := queue[i].From("Reshape", "Expand", "Unsqueeze", "Sqrt", "Reciprocal", "Relu", "Pow"); n != nil {
			queue = append(queue, n.In[0])
		} else if n := queue[i].From("Add", "Sub", "Mul", "Div", "Max"); n != nil {
			queue = append(queue, n.In...)
		}
	}
	return nil
}

func axesOf(reduction *ir.Node) (axes []int) {
	if reduction.Op != "GlobalAveragePool" {
		axes, _ = reduction.In[1].ConstInts()
		return axes
	}
	for axis := 2; axis < reduction.In[0].Rank; axis++ {
		axes = append(axes, axis)
	}
	return axes
}
