package optimize

import (
	"slices"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

// Keras 2 makes each row a channel, and normalises with a batch norm that is given its input's own moments.

func recognizeRowsAsChannels(z *shapeInference, b *schema.Builder, n *ir.Node) {
	if n.Op != "Reshape" || n.Out[0].DType() != tensor.Float32 {
		return
	}
	norm := n.In[0].SolelyFrom("BatchNormalization")
	if norm == nil || norm.Flag("training_mode") || !filledWith(norm.In[1], 1) || !filledWith(norm.In[2], 0) {
		return
	}
	x := norm.In[0]
	s, shape := &statistics{x: x, axes: []int{0, 2, 3}, epsilon: float64(norm.Float("epsilon"))}, z.dims(x)
	mean, variance := norm.In[3].From("Squeeze"), norm.In[4].From("Div")
	if len(shape) != 4 || !shape[0].is(1) || !shape[3].is(1) || mean == nil || variance == nil || !s.isMean(mean.In[0], true) {
		return
	}
	squares, count := variance.In[0].From("ReduceSumSquare"), variance.In[1]
	if cast := count.From("Cast"); cast != nil {
		count = cast.In[0]
	}
	if squares == nil || !s.hasAxes(axesOf(squares)) || !s.isCentred(squares.In[0]) || !sameSizes(z.elements(count), shape[2:3]) {
		return
	}
	s.axes = []int{-1}
	if fold := x.From("Reshape"); fold != nil {
		if rows := z.dims(fold.In[0]); len(rows) > 0 && rows[len(rows)-1].equals(shape[2]) && sameSizes(rows, z.dims(n.Out[0])) {
			s.x = fold.In[0]
			b.Replace(n.Out[0], s.build(b, nil, nil))
			return
		}
	}
	s.axes = []int{2}
	b.Replace(n.In[0], s.build(b, nil, nil))
}

// filledWith reports whether v is a constant, perhaps expanded, whose elements all have one value.
func filledWith(v *ir.Value, value float32) bool {
	if expand := v.From("Expand"); expand != nil {
		v = expand.In[0]
	}
	return v.IsConst() && v.DType() == tensor.Float32 && !slices.ContainsFunc(ir.ConstData[float32](v), func(e float32) bool { return e != value })
}
