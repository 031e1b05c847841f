package randomgraph

import (
	"math"
	"slices"

	"github.com/ortgo/ortgo/internal/base/dims"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
)

// A pattern adds nodes that read x and returns their result, or "" if it does not apply.
// All are continuous, so that a difference in rounding stays small.
type pattern func(g *generator, x value) string

var patterns = []pattern{
	activation, arithmetic, arithmetic, selection, transpose, transpose, reshape, slice, concat, split, gather, expand, pad,
	reduce, softmax, normalization, product, product, attention, convolution, convolution, convolution, pooling, resize, branch,
	branches, bottleneck,
}

func activation(g *generator, x value) string { return g.activate(x.name) }

func (g *generator) activate(x string) string {
	switch g.IntN(8) {
	case 0:
		return g.op("Clip", nil, x, g.scalar(pick[float32](g, 0, -1)), g.scalar(pick[float32](g, 6, 0.5)))
	case 1:
		return g.either("Mul", x, g.op(pick(g, "Sigmoid", "HardSigmoid"), nil, x))
	case 2:
		gate := g.either("Add", g.op("Erf", nil, g.op("Div", nil, x, g.scalar(math.Sqrt2))), g.scalar(1))
		return g.either("Mul", g.either("Mul", x, gate), g.scalar(pick[float32](g, 0.5, 0.5, 0.4)))
	case 3:
		return g.op("Cast", mt.Attrs{"to": 1}, g.op("Cast", mt.Attrs{"to": pick(g, 1, 11)}, x))
	}
	return g.op(pick(g, "Relu", "Relu", "LeakyRelu", "Tanh", "Sigmoid", "Neg", "Abs", "HardSwish", "Gelu", "Elu", "Softplus", "Identity"), nil, x)
}

func arithmetic(g *generator, x value) string { return g.combine(x.name, x.shape) }

func (g *generator) combine(x string, shape []int) string {
	if g.IntN(6) == 0 {
		return g.op(pick(g, "Div", "Mul"), nil, x, g.scalar(pick[float32](g, 2, -3, 1)))
	}
	return g.either(pick(g, "Add", "Add", "Add", "Mul", "Sub", "Max", "Min"), x, g.partner(shape))
}

// finish follows a heavy operator with what might join its epilogue.
func (g *generator) finish(x string, shape []int) string {
	for range g.IntN(3) {
		x = g.combine(x, shape)
	}
	if g.IntN(2) == 0 {
		x = g.activate(x)
	}
	return x
}

func selection(g *generator, x value) string {
	mask := g.op("Greater", nil, g.input(x.shape[g.IntN(len(x.shape)+1):]...), g.scalar(0))
	return g.op("Where", nil, mask, x.name, g.partner(x.shape))
}

func transpose(g *generator, x value) string {
	if len(x.shape) == 0 || g.IntN(8) == 0 {
		return g.op("Transpose", nil, x.name)
	}
	return g.op("Transpose", mt.Attrs{"perm": g.Perm(len(x.shape))}, x.name)
}

func reshape(g *generator, x value) string {
	axis, size := g.axis(x)
	at := dims.ClampAxis(axis, len(x.shape))
	switch g.IntN(5) {
	case 0:
		return g.op("Flatten", mt.Attrs{"axis": axis}, x.name)
	case 1:
		return g.op(pick(g, "Unsqueeze", "Squeeze"), nil, x.name, g.ints(axis))
	case 2:
		if factor := pick(g, 2, 3); size%factor == 0 {
			return g.op("Reshape", nil, x.name, g.ints(slices.Replace(slices.Clone(x.shape), at, at+1, factor, -1)...))
		}
	}
	if at == 0 {
		return ""
	}
	leading := g.op("Shape", mt.Attrs{"end": at}, x.name)
	return g.op("Reshape", nil, x.name, g.op("Concat", mt.Attrs{"axis": 0}, leading, g.ints(-1)))
}

func slice(g *generator, x value) string {
	axis, size := g.axis(x)
	step := pick(g, 1, 1, 2, -1, -2)
	return g.op("Slice", nil, x.name, g.ints(g.IntN(2*size)-size), g.ints(pick(g, step*100, g.IntN(size+1))), g.ints(axis), g.ints(step))
}

func concat(g *generator, x value) string {
	axis, _ := g.axis(x)
	return g.op("Concat", mt.Attrs{"axis": axis}, x.name, pick(g, x.name, pick(g, g.values...).name, g.activate(x.name)))
}

func split(g *generator, x value) string {
	axis, size := g.axis(x)
	first, second := g.IntN(size), g.name()
	result := g.op("Split", mt.Attrs{"axis": axis}, x.name, g.ints(first, size-first))
	last := g.Nodes[len(g.Nodes)-1]
	last.Outputs = append(last.Outputs, second)
	return pick(g, result, second)
}

func gather(g *generator, x value) string {
	axis, size := g.axis(x)
	indices := pick(g, g.ints(g.IntN(size), -1, 0), g.add(g.Weights, mt.Of([]int64{int64(g.IntN(size))})))
	return g.op("Gather", mt.Attrs{"axis": axis}, x.name, indices)
}

func expand(g *generator, x value) string {
	shape := append([]int{pick(g, 1, 2)}, x.shape...)
	if at := slices.Index(shape[1:], 1); at >= 0 {
		shape[1+at] = 3
	}
	return g.op("Expand", nil, x.name, g.ints(shape[g.IntN(2):]...))
}

func pad(g *generator, x value) string {
	if len(x.shape) == 0 {
		return ""
	}
	amounts := make([]int, 2*len(x.shape))
	for i := range amounts {
		if i%len(x.shape) >= len(x.shape)-2 {
			amounts[i] = g.IntN(2)
		}
	}
	return g.op("Pad", mt.Attrs{"mode": pick(g, "constant", "constant", "edge")}, x.name, g.ints(amounts...))
}

func reduce(g *generator, x value) string {
	axis, _ := g.axis(x)
	return g.op(pick(g, "ReduceSum", "ReduceMean", "ReduceMax", "ReduceL2"), mt.Attrs{"keepdims": g.IntN(2)}, x.name, g.ints(axis))
}

func softmax(g *generator, x value) string {
	axis, _ := g.axis(x)
	return g.op(pick(g, "Softmax", "LogSoftmax"), mt.Attrs{"axis": axis}, x.name)
}

func normalization(g *generator, x value) string {
	axis, size := g.axis(x)
	if len(x.shape) > 0 && g.IntN(2) == 0 {
		axis, size = -1, x.shape[len(x.shape)-1]
	}
	if axis == -1 && g.IntN(2) == 0 {
		return g.op("LayerNormalization", mt.Attrs{"epsilon": 0.1}, x.name, g.weights(1, size), g.weights(1, size))
	}
	centred := x.name
	if g.IntN(3) > 0 {
		centred = g.op("Sub", nil, x.name, g.op("ReduceMean", nil, x.name, g.ints(axis)))
	}
	variance := g.op("ReduceMean", nil, g.op("Pow", nil, centred, g.scalar(2)), g.ints(axis))
	unit := g.op("Div", nil, centred, g.op("Sqrt", nil, g.either("Add", variance, g.scalar(0.1))))
	return g.either("Add", g.either("Mul", unit, g.partner(x.shape)), g.partner(x.shape))
}

func product(g *generator, x value) string {
	if len(x.shape) == 0 {
		return ""
	}
	depth, columns := x.shape[len(x.shape)-1], g.size()
	scale, shape := 1/math.Sqrt(float64(depth)), append(slices.Clone(x.shape[:len(x.shape)-1]), columns)
	if len(x.shape) == 2 && g.IntN(2) == 0 {
		attrs := mt.Attrs{"transB": 1, "alpha": pick(g, 1.0, 0.5), "beta": pick(g, 1.0, 2.0)}
		return g.finish(g.op("Gemm", attrs, x.name, g.weights(scale, columns, depth), g.weights(1, columns)), shape)
	}
	return g.finish(g.op("MatMul", nil, x.name, g.weights(scale, depth, columns)), shape)
}

func attention(g *generator, x value) string {
	rank := len(x.shape)
	if rank < 2 {
		return ""
	}
	perm := g.Perm(rank)
	slices.Sort(perm)
	slices.Reverse(perm[rank-2:])
	scores := g.op("MatMul", nil, g.activate(x.name), g.op("Transpose", mt.Attrs{"perm": perm}, x.name))
	scores = g.op(pick(g, "Mul", "Div"), nil, scores, g.scalar(pick[float32](g, 0.25, 3)))
	if g.IntN(2) == 0 {
		scores = g.either("Add", scores, g.partner(append(slices.Clone(x.shape[:rank-1]), x.shape[rank-2])))
	}
	return g.op("MatMul", nil, g.op("Softmax", mt.Attrs{"axis": pick(g, -1, -1, rank-1, -2)}, scores), x.name)
}

// window returns the attributes of a random window over x, and the shape of its result but for the channels.
func (g *generator) window(x value) (attrs mt.Attrs, kernel, shape []int) {
	spatial := len(x.shape) - 2
	strides, pads := make([]int, spatial), make([]int, 2*spatial)
	size, stride := pick(g, 1, 2, 3, 3), pick(g, 1, 1, 2)
	shape = slices.Clone(x.shape)
	for i := range strides {
		kernel, strides[i], pads[i], pads[spatial+i] = append(kernel, size), stride, g.IntN(size/2+1), g.IntN(size/2+1)
		shape[2+i] = max(shape[2+i]+pads[i]+pads[spatial+i]-size, 0)/stride + 1
	}
	return mt.Attrs{"kernel_shape": kernel, "strides": strides, "pads": pads}, kernel, shape
}

func convolution(g *generator, x value) string {
	if len(x.shape) < 3 || len(x.shape) > 5 {
		return ""
	}
	attrs, kernel, shape := g.window(x)
	group, channels := 1, pick(g, 1, 3, 8, 16, 20)
	if g.IntN(3) == 0 {
		group, channels = x.shape[1], x.shape[1]*pick(g, 1, 1, 2)
	}
	attrs["group"], shape[1] = group, channels
	op, filter := "Conv", append([]int{channels, x.shape[1] / group}, kernel...)
	scale := 1 / math.Sqrt(float64(dims.Count(filter[1:])))
	if g.IntN(6) == 0 {
		op, filter[0], filter[1] = "ConvTranspose", x.shape[1], channels/group
	}
	y := g.op(op, attrs, x.name, g.weights(scale, filter...), pick(g, "", g.weights(1, channels)))
	if g.IntN(3) == 0 {
		variance := g.op("Abs", nil, g.weights(1, channels))
		y = g.op("BatchNormalization", mt.Attrs{"epsilon": 0.5}, y, g.weights(1, channels), g.weights(1, channels), g.weights(1, channels), variance)
	}
	return g.finish(y, shape)
}

// layer convolves x, which has that many spatial axes, and keeps its size.
func (g *generator) layer(x string, spatial, in, out, group, size int) string {
	filter := append([]int{out, in / group}, slices.Repeat([]int{size}, spatial)...)
	attrs := mt.Attrs{"group": group, "pads": slices.Repeat([]int{size / 2}, 2*spatial)}
	return g.op("Conv", attrs, x, g.weights(1/math.Sqrt(float64(dims.Count(filter[1:]))), filter...), pick(g, "", g.weights(1, out)))
}

// branches joins several layers that read x, as in Inception.
func branches(g *generator, x value) string {
	if len(x.shape) < 3 || len(x.shape) > 5 {
		return ""
	}
	parts := make([]string, 2+g.IntN(2))
	for i := range parts {
		parts[i] = x.name
		if g.IntN(4) > 0 {
			parts[i] = g.activate(g.layer(x.name, len(x.shape)-2, x.shape[1], pick(g, 3, 5, 8, 17), 1, pick(g, 1, 3)))
		}
	}
	return g.op("Concat", mt.Attrs{"axis": 1}, parts...)
}

// bottleneck is a block of MobileNet, perhaps with squeeze-and-excite.
func bottleneck(g *generator, x value) string {
	if len(x.shape) < 3 || len(x.shape) > 4 {
		return ""
	}
	spatial, wide := len(x.shape)-2, pick(g, 20, 70)
	y := g.activate(g.layer(x.name, spatial, x.shape[1], wide, 1, 1))
	y = g.layer(y, spatial, wide, wide, wide, pick(g, 3, 5))
	if g.IntN(2) == 0 {
		y = g.either("Mul", y, g.op("Sigmoid", nil, g.layer(g.op("GlobalAveragePool", nil, y), spatial, wide, wide, 1, 1)))
	}
	return g.finish(g.layer(y, spatial, wide, x.shape[1], 1, 1), x.shape)
}

func pooling(g *generator, x value) string {
	if len(x.shape) < 3 || len(x.shape) > 5 {
		return ""
	}
	if g.IntN(4) == 0 {
		return g.op(pick(g, "GlobalAveragePool", "GlobalMaxPool"), nil, x.name)
	}
	attrs, _, _ := g.window(x)
	return g.op(pick(g, "MaxPool", "AveragePool"), attrs, x.name)
}

func resize(g *generator, x value) string {
	if len(x.shape) != 4 {
		return ""
	}
	scales := g.add(g.Weights, mt.Of([]float32{1, 1, 2, 2}))
	return g.op("Resize", mt.Attrs{"mode": pick(g, "nearest", "linear")}, x.name, "", scales)
}

func branch(g *generator, x value) string {
	attrs := mt.Attrs{}
	for _, side := range []string{"then_branch", "else_branch"} {
		before := len(g.Nodes)
		result := g.activate(x.name)
		attrs[side] = mt.Graph("", result, slices.Clone(g.Nodes[before:])...)
		g.Nodes = g.Nodes[:before]
	}
	return g.op("If", attrs, g.add(pick(g, g.Weights, g.Inputs), mt.Of([]bool{g.IntN(2) == 0})))
}
