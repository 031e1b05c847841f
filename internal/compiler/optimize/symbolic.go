package optimize

import (
	"math"
	"slices"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

// A size is a factor times some dimensions that are known only at run time. As an element of a
// shape it may also be anything at all, which a factor of NaN stands for.
type size struct {
	factor  float64
	symbols []int // in order
}

var anySize = size{factor: math.NaN()}

func fixed(n int) size { return size{factor: float64(n)} }

func (a size) equals(b size) bool {
	return math.Abs(a.factor-b.factor) <= 1e-14*math.Abs(b.factor) && slices.Equal(a.symbols, b.symbols)
}

func (a size) is(n int) bool { return a.equals(fixed(n)) }

func sameSizes(a, b []size) bool { return a != nil && b != nil && slices.EqualFunc(a, b, size.equals) }

func productOf(sizes ...size) size {
	const mostSymbols = 16
	p := fixed(1)
	for _, s := range sizes {
		p.factor, p.symbols = p.factor*s.factor, append(p.symbols, s.symbols...)
	}
	slices.Sort(p.symbols)
	if len(p.symbols) > mostSymbols {
		return anySize
	}
	return p
}

// over divides, if a has all of b's symbols.
func (a size) over(b size) (size, bool) {
	rest := slices.Clone(a.symbols)
	for _, symbol := range b.symbols {
		at := slices.Index(rest, symbol)
		if at < 0 {
			return anySize, false
		}
		rest = slices.Delete(rest, at, at+1)
	}
	return size{a.factor / b.factor, rest}, a.factor > 0 && b.factor > 0
}

// A shapeInference proves dimensions equal, by following them through operators and the arithmetic of shapes.
// What it says holds on every run that succeeds, for values that are not empty.
type shapeInference struct {
	shapes, contents map[*ir.Value][]size
	symbols          int
	// depth counts the producers being followed. Past deepest, a value's dimensions are new symbols.
	depth int
}

const deepest = 1000

// withShapes is eachNode for a rewrite that follows dimensions through the graph as symbols.
func withShapes(visit func(z *shapeInference, b *schema.Builder, n *ir.Node)) pass {
	return func(g *ir.Graph) error {
		z := &shapeInference{shapes: map[*ir.Value][]size{}, contents: map[*ir.Value][]size{}}
		return schema.Rewrite(g, func(b *schema.Builder, n *ir.Node) { visit(z, b, n) })
	}
}

// dims is nil if even the rank is unknown. The caller must not change it.
func (z *shapeInference) dims(v *ir.Value) []size {
	shape, ok := z.shapes[v]
	if ok || v == nil {
		return shape
	}
	if v.IsConst() {
		shape = fixedSizes(v.ConstDims())
	} else if n := v.Producer; n != nil && len(n.In) > 0 && n.Out[0] == v && z.depth < deepest {
		z.depth++
		shape = slices.Clone(z.follow(n))
		z.depth--
		if len(shape) > highestRank {
			shape = nil
		}
	}
	if shape == nil && v.Rank >= 0 {
		shape = slices.Repeat([]size{anySize}, v.Rank)
	}
	for i, s := range shape {
		if math.IsNaN(s.factor) {
			z.symbols++
			shape[i] = size{1, []int{z.symbols}}
		}
	}
	z.shapes[v] = shape
	return shape
}

func fixedSizes(numbers []int) []size {
	sizes := make([]size, len(numbers))
	for i, n := range numbers {
		sizes[i] = fixed(n)
	}
	return sizes
}

func (z *shapeInference) follow(n *ir.Node) []size {
	in := z.dims(n.In[0])
	switch {
	case n.Op == "Reshape":
		return reshaped(in, z.elements(n.In[1]), n.Flag("allowzero"))
	case in == nil:
		return nil
	case slices.Contains([]string{"BatchNormalization", "Cast", "Clip", "Softmax"}, n.Op) || n.Op == layerNormOp && !n.Flag("stretches"):
		return in
	case n.Op == layerNormOp || schema.Of(n).Elementwise:
		return z.broadcastAll(in, n.In[1:])
	case n.Op == "MatMul" || n.Op == "Gemm" || n.Op == fusedMatMul:
		return z.broadcastAll(multiplied(in, z.dims(n.In[1]), n.Flag("transA"), n.Flag("transB")), n.In[2:])
	case n.Op == "Transpose" && len(n.Ints("perm")) == len(in):
		return picked(in, n.Ints("perm"))
	case n.Op == "Unsqueeze" || n.Op == "Squeeze":
		return withUnitAxes(n, in, fixed(1))
	case n.Op == "Gather":
		if axis, err := dims.Axis(n.Int("axis"), len(in)); err == nil && z.dims(n.In[1]) != nil {
			return append([]size{}, slices.Concat(in[:axis], z.dims(n.In[1]), in[axis+1:])...)
		}
	}
	return nil
}

// picked is nil if an index is out of range.
func picked[T any](from []T, indices []int) []T {
	chosen := make([]T, len(indices))
	for i, index := range indices {
		at, err := dims.Axis(index, len(from))
		if err != nil {
			return nil
		}
		chosen[i] = from[at]
	}
	return chosen
}

// withUnitAxes does to a list what an Unsqueeze or a Squeeze does to axes. It is nil unless those are known.
func withUnitAxes[T any](n *ir.Node, in []T, unit T) []T {
	if !n.In[1].IsConst() || n.In[1].Const.Shape().Len() > highestRank {
		return nil
	}
	axes, _ := n.In[1].ConstInts()
	axes, out, rank := slices.Clone(axes), append([]T{}, in...), len(in)
	if n.Op == "Unsqueeze" {
		rank += len(axes)
	}
	if len(axes) == 0 || dims.Axes(axes, rank) != nil {
		return nil
	}
	slices.Sort(axes)
	if len(slices.Compact(slices.Clone(axes))) < len(axes) {
		return nil
	}
	for i, axis := range axes {
		if n.Op == "Unsqueeze" {
			out = slices.Insert(out, axis, unit)
		} else {
			out = slices.Delete(out, axis-i, axis-i+1)
		}
	}
	return out
}

// reshaped trusts a symbol in the target only if the input has it too: a 0 there means something else,
// but then the value is empty.
func reshaped(in, target []size, allowZero bool) []size {
	if target == nil {
		return nil
	}
	out, count, settled := slices.Clone(target), anySize, []size{}
	if in != nil {
		count = productOf(in...)
	}
	open := 0
	for i, s := range target {
		switch _, divides := count.over(s); {
		case s.is(0) && !allowZero && i < len(in):
			out[i] = in[i]
		case !divides && (s.symbols != nil || !(s.factor > 0)):
			out[i], open = anySize, i
			continue
		}
		settled = append(settled, out[i])
	}
	if rest, ok := count.over(productOf(settled...)); ok && len(settled) == len(out)-1 {
		out[open] = rest
	}
	return out
}

func (z *shapeInference) broadcastAll(shape []size, others []*ir.Value) []size {
	for _, v := range others {
		if v != nil {
			shape = broadcast(shape, z.dims(v))
		}
	}
	return shape
}

func broadcast(a, b []size) []size {
	if a == nil || b == nil {
		return nil
	}
	if len(a) < len(b) {
		a, b = b, a
	}
	out := slices.Clone(a)
	for i, s := range b {
		switch mine := &out[len(a)-len(b)+i]; {
		case s.is(1) || s.equals(*mine) || mine.factor > 1 && s.symbols != nil:
		case mine.is(1) || s.factor > 1:
			*mine = s
		default:
			*mine = anySize
		}
	}
	return out
}

func multiplied(a, b []size, transA, transB bool) []size {
	if len(a) < 2 || len(b) < 2 {
		return nil
	}
	rows, columns := a[len(a)-2], b[len(b)-1]
	if transA {
		rows = a[len(a)-1]
	}
	if transB {
		columns = b[len(b)-2]
	}
	return append(broadcast(a[:len(a)-2], b[:len(b)-2]), rows, columns)
}

// elements lists what a scalar or a short vector of integers holds. It is nil unless their number is known.
func (z *shapeInference) elements(v *ir.Value) []size {
	const longest = 64
	list, ok := z.contents[v]
	if ok || v.DType() != tensor.Int64 && v.DType() != tensor.Int32 || v.Rank > 1 {
		return list
	}
	if v.IsConst() && v.Const.Shape().Len() <= longest {
		numbers, _ := v.ConstInts()
		list = fixedSizes(numbers)
	} else if n := v.Producer; n != nil && z.depth < deepest {
		z.depth++
		list = z.compute(n)
		z.depth--
	}
	if list == nil && (v.Single || v.Rank == 0) {
		list = []size{anySize}
	}
	if len(list) > longest {
		list = nil
	}
	z.contents[v] = list
	return list
}

func (z *shapeInference) compute(n *ir.Node) []size {
	switch n.Op {
	case "Shape":
		if in := z.dims(n.In[0]); in != nil {
			start := dims.ClampAxis(n.Int("start"), len(in))
			return in[start:max(dims.ClampAxis(n.Int("end"), len(in)), start)]
		}
	case "Cast", "Squeeze", "Unsqueeze", "Reshape":
		return z.elements(n.In[0])
	case "Gather":
		if indices, ok := n.In[1].ConstInts(); ok {
			return picked(z.elements(n.In[0]), indices)
		}
	case "Slice":
		in := z.elements(n.In[0])
		starts, _ := n.In[1].ConstInts()
		if length := (rankInference{map[*ir.Value]int{n.In[0]: len(in)}}).sliceLength(n); in != nil && length != unknown {
			return in[dims.ClampAxis(starts[0], len(in)):][:length]
		}
	case "Concat":
		all := []size{}
		for _, part := range n.In {
			if z.elements(part) == nil {
				return nil
			}
			all = append(all, z.elements(part)...)
		}
		return all
	case "ReduceProd":
		if in := z.elements(n.In[0]); in != nil && !n.Flag("noop_with_empty_axes") {
			return []size{productOf(in...)}
		}
	case "Mul", "Max":
		first, last := z.elements(n.In[0]), z.elements(n.In[len(n.In)-1])
		if n.Op == "Mul" && len(first) == 1 && len(last) == 1 {
			return []size{productOf(first[0], last[0])}
		}
		if n.Op == "Max" && len(n.In) == 2 && len(first) == len(last) {
			larger := slices.Clone(first)
			for i := range larger {
				if !larger[i].equals(last[i]) {
					larger[i] = anySize
				}
			}
			return larger
		}
	}
	return nil
}

// reshapesAbove returns the value that v is a reshaped form of, through nodes that nothing else reads,
// and those nodes from first to last.
func reshapesAbove(v *ir.Value) (source *ir.Value, chain []*ir.Node) {
	const longest = 4
	for len(chain) < longest {
		n := v.SolelyFrom("Reshape", "Squeeze", "Unsqueeze")
		if n == nil {
			break
		}
		v, chain = n.In[0], slices.Insert(chain, 0, n)
	}
	return v, chain
}

// reshapeAlike repeats such a chain on another value of the source's shape.
func reshapeAlike(b *schema.Builder, v *ir.Value, chain []*ir.Node) *ir.Value {
	for _, n := range chain {
		v = b.Add(n.Op, n.Attrs, v, n.In[1])
	}
	return v
}
