package fuzz

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

// A chooser makes the decisions of a mutation: from a fuzzer's bytes, or all of them in turn.
type chooser interface {
	below(n int) int
	// place is below for the elements of a list, of which a sweep tries only a few.
	place(n int) int
}

func pick[T any](c chooser, options ...T) T { return options[c.below(len(options))] }

var hugeSizes = []int{ir.ClampInt(1 << 31), ir.ClampInt(1 << 44), ir.ClampInt(1 << 55)}

func edgeInt(c chooser, v int64) int64 {
	return pick(c, 0, 1, -1, 2, v+1, v-1, -v-2, 2*v+2, 67, 1<<16, 1<<30-1, 1<<31-1, 1<<31, -1<<31, 1<<32+v, 1<<44,
		1<<62, 1<<62+v, -1<<62, math.MaxInt64, math.MaxInt64-1, math.MinInt64, math.MinInt64+1)
}

func edgeFloat(c chooser, v float32) float32 {
	return pick(c, 0, -1, 3*v, v+0.5, 1e-30, 1e5, 1<<31, 1<<62, -1<<63, math.MaxFloat32,
		float32(math.Inf(1)), float32(math.Inf(-1)), float32(math.NaN()))
}

func edgeString(c chooser, v string) string {
	return pick(c, "", v+v, v[:len(v)/2], v[len(v)/2:], "..."+v, v+"\xff(")
}

func edgeList[T any](c chooser, list []T, edge func(chooser, T) T) []T {
	list = slices.Clone(list)
	if len(list) == 0 {
		return slices.Repeat([]T{edge(c, *new(T))}, pick(c, 1, 2, 4))
	}
	switch c.below(3) {
	case 0:
		return slices.Repeat([]T{edge(c, list[0])}, len(list))
	case 1:
		reversed := slices.Clone(list)
		slices.Reverse(reversed)
		return pick(c, list[:0], list[1:], list[:len(list)-1], list[:len(list)/2], append(list, list[0]), slices.Repeat(list, 2), reversed)
	}
	i := c.place(len(list))
	list[i] = edge(c, list[i])
	return list
}

var dtypes = []tensor.DType{
	tensor.Float32, tensor.Float64, tensor.Float16, tensor.BFloat16, tensor.Int64, tensor.Int32, tensor.Int16, tensor.Int8,
	tensor.Uint8, tensor.Uint64, tensor.Int4, tensor.Bool, tensor.String, tensor.Complex128, tensor.Float8E4M3FN,
}

func edgeSize(c chooser, size int) int {
	if *large && c.below(2) == 0 {
		return pick(c, 128, 257, 515, 1024, 4099, 70001)
	}
	return pick(c, 0, 1, 2, size-1, size+1, 2*size, 16, 33, 67, 300)
}

func edgeTensor(c chooser, t *tensor.Tensor) *tensor.Tensor {
	shape, count := t.Shape().Dims(), t.Shape().Len()
	switch kind := c.below(7); {
	case kind == 0:
		return remade(t, pick(c, dtypes...), shape)
	case kind == 1:
		rest := min(len(shape), 1)
		return remade(t, t.DType(), pick(c, nil, []int{0}, []int{count}, shape[rest:], shape[:len(shape)-rest],
			append([]int{1}, shape...), append(slices.Clone(shape), 1), append([]int{2, 1, 1, 1, 1, 1, 1}, shape...)))
	case kind <= 3 && count > 0 && count <= mostElements():
		t = remade(t, t.DType(), shape)
		first, end := 0, count
		if kind == 3 && count > 1 {
			first = c.place(count)
			end = first + 1
		}
		whole, fraction := int64(0), float32(0)
		if old := ir.OperandOf(t); isFloat(t.DType()) {
			fraction = edgeFloat(c, float32(old.Float(first)))
		} else {
			whole = edgeInt(c, old.Int64(first))
		}
		for i := first; i < end; i++ {
			set(t, i, whole, float64(fraction))
		}
		return t
	case len(shape) == 0:
		return t
	case kind == 4:
		return viewed(t, c.place(len(shape)), c.below(kindsOfView))
	case kind == 5:
		shape[c.place(len(shape))] = pick(c, hugeSizes...)
		shape[c.place(len(shape))] = 0
	default:
		axis := c.place(len(shape))
		shape[axis] = edgeSize(c, shape[axis])
	}
	return remade(t, t.DType(), shape)
}

// mutate makes one change to a trial that is a clone.
func (t *trial) mutate(c chooser) {
	if *long {
		t.lengthen(c)
		return
	}
	pick(c, t.changeAttribute, t.changeTensor, t.changeAlike, t.changeLists, t.changeWiring, t.changeSetting)(c)
}

func (t *trial) note(format string, args ...any) {
	t.changes = append(t.changes, func() string { return fmt.Sprintf(format, args...) })
}

func (t *trial) pickNode(c chooser) *graph.Node {
	nodes := t.nodes()
	if len(nodes) == 0 {
		return &graph.Node{Attributes: map[string]any{}}
	}
	return nodes[c.place(len(nodes))]
}

func (t *trial) changeAttribute(c chooser) {
	n := t.pickNode(c)
	var declared schema.Attrs
	if def := t.defOf(n); def != nil {
		declared = def.Attrs
	}
	names := slices.Sorted(maps.Keys(declared.With(n.Attributes)))
	if len(names) == 0 {
		return
	}
	name := pick(c, names...)
	examples, value := declared.Examples(name), n.Attributes[name]
	if _, isBody := examples[0].(*ir.Graph); isBody {
		examples = []any{new(graph.Graph)}
	}
	if value == nil {
		value = examples[0]
	}
	if c.below(2) == 0 {
		value = pick(c, append([]any{nil, int64(1), []float32{1}}, examples...)...)
	} else {
		value = edgeAttribute(c, value)
	}
	n.Attributes[name] = value
	if value == nil {
		delete(n.Attributes, name)
	}
	t.note("%v: %s=%v", n, name, shown{value})
}

func edgeAttribute(c chooser, value any) any {
	switch v := value.(type) {
	case int:
		return edgeInt(c, int64(v))
	case int64:
		return edgeInt(c, v)
	case float32:
		return edgeFloat(c, v)
	case float64:
		return edgeFloat(c, float32(v))
	case string:
		return edgeString(c, v)
	case []int:
		wide := make([]int64, len(v))
		for i := range v {
			wide[i] = int64(v[i])
		}
		return edgeList(c, wide, edgeInt)
	case []int64:
		return edgeList(c, v, edgeInt)
	case []float32:
		return edgeList(c, v, edgeFloat)
	case []string:
		return edgeList(c, v, edgeString)
	case *tensor.Tensor:
		if v == nil {
			return filled(pick(c, dtypes...), []int{c.below(3)})
		}
		return edgeTensor(c, v)
	case *graph.Graph:
		if v != nil {
			g := *v
			ends := pick(c, &g.Inputs, &g.Outputs)
			*ends = edgeList(c, *ends, func(c chooser, info graph.ValueInfo) graph.ValueInfo {
				return graph.ValueInfo{Name: info.Name, Type: graph.TensorType(pick(c, tensor.Float32, tensor.Int64), pick(c, 0, 1, hugeSizes[2]))}
			})
			return &g
		}
	}
	return value
}

// changeLists puts one size in several lists, since a large padding only runs beside a large stride or dilation.
func (t *trial) changeLists(c chooser) {
	const mostLists = 5
	n := t.pickNode(c)
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(n.Attributes)), func(name string) bool {
		list, _ := n.Attributes[name].([]int64)
		return len(list) == 0
	})
	if len(names) < 2 || len(names) > mostLists {
		return
	}
	size, first, step := pick[int64](c, 1, 3, 9, 300, 1<<16, 1<<24, 1<<29), c.below(2), 1+c.below(2)
	for _, name := range names {
		if c.below(2) == 1 {
			list := slices.Clone(n.Attributes[name].([]int64))
			for i := first; i < len(list); i += step {
				list[i] = size
			}
			n.Attributes[name] = list
			t.note("%v: %s=%v", n, name, list)
		}
	}
}

func (t *trial) changeTensor(c chooser) {
	if names := t.tensorNames(); len(names) > 0 {
		name := names[c.below(len(names))]
		t.replace(name, edgeTensor(c, t.tensor(name)))
	}
}

// changeAlike changes a size or a type wherever it occurs, so that the operands still agree and reach a kernel.
func (t *trial) changeAlike(c chooser) {
	var sizes []int
	var types []tensor.DType
	for _, name := range t.tensorNames() {
		sizes, types = append(sizes, t.tensor(name).Shape().Dims()...), append(types, t.tensor(name).DType())
	}
	if len(sizes) == 0 {
		return
	}
	sizes, types = slices.Compact(slices.Sorted(slices.Values(sizes))), slices.Compact(slices.Sorted(slices.Values(types)))
	newSizes, newTypes := map[int]int{}, map[tensor.DType]tensor.DType{}
	switch c.below(3) {
	case 0:
		old := pick(c, types...)
		newTypes[old] = pick(c, dtypes...)
	case 1:
		old := pick(c, sizes...)
		newSizes[old] = edgeSize(c, old)
	default:
		newSizes[pick(c, sizes...)] = pick(c, hugeSizes...)
		newSizes[pick(c, sizes...)] = 0
	}
	for _, name := range t.tensorNames() {
		old := t.tensor(name)
		shape, dtype := old.Shape().Dims(), old.DType()
		for i := range shape {
			if size, ok := newSizes[shape[i]]; ok {
				shape[i] = size
			}
		}
		if other, ok := newTypes[dtype]; ok {
			dtype = other
		}
		if dtype != old.DType() || !slices.Equal(shape, old.Shape().Dims()) {
			t.replace(name, remade(old, dtype, shape))
		}
	}
}

func (t *trial) changeWiring(c chooser) {
	n := t.pickNode(c)
	if c.below(2) == 0 {
		names := append([]string{""}, n.Inputs...)
		n.Inputs = edgeList(c, n.Inputs, func(c chooser, _ string) string { return pick(c, names...) })
	} else {
		old := n.Outputs
		n.Outputs = pick(c, append(slices.Clone(old), "more"), old[:len(old)/2], append([]string{""}, old[min(len(old), 1):]...),
			append(make([]string, len(old)), "more"))
		g := t.model.Graph
		g.Outputs = slices.DeleteFunc(g.Outputs, func(info graph.ValueInfo) bool {
			return slices.Contains(old, info.Name) && !slices.Contains(n.Outputs, info.Name)
		})
		if slices.Contains(n.Outputs, "more") {
			g.Outputs = append(g.Outputs, graph.ValueInfo{Name: "more"})
		}
	}
	t.note("%v: %q -> %q", n, n.Inputs, n.Outputs)
}

// lengthen makes one of a node's lists long enough for quadratic time to be a hang.
func (t *trial) lengthen(c chooser) {
	const length = 1 << 18
	n := t.pickNode(c)
	name := pick(c, append(slices.Sorted(maps.Keys(n.Attributes)), "inputs", "outputs")...)
	switch v := n.Attributes[name].(type) {
	case []int64:
		long, step := make([]int64, length), int64(c.below(2))
		for i := range long {
			long[i] = 1 - step + step*int64(i)
		}
		n.Attributes[name] = long
	case string:
		n.Attributes[name] = strings.Repeat(v[:min(len(v), 1+3*c.below(2))], length) + v
	case nil:
		if name == "outputs" {
			n.Outputs = append(slices.Clip(n.Outputs), make([]string, length/2)...)
		} else if len(n.Inputs) > 0 {
			n.Inputs = append(slices.Clip(n.Inputs), slices.Repeat(n.Inputs[len(n.Inputs)-1:], length/2)...)
		}
	}
	t.note("%v: long %s", n, name)
}

func (t *trial) changeSetting(c chooser) {
	switch c.below(4) {
	case 0:
		domain := t.pickNode(c).Domain
		t.model.Opsets[domain] = c.below(schema.NewestOpsets["ai.onnx"] + 2)
		t.note("opset of %q is %d", domain, t.model.Opsets[domain])
	case 1:
		t.weightsFrom = pick(c, 0, 1, 2, math.MaxInt)
		t.note("inputs from %d are constants", t.weightsFrom)
	case 2:
		t.threads = 3
		t.note("3 threads")
	default:
		t.guardFront = true
		t.note("guard pages in front")
	}
}

// shown prints an attribute, or a tensor with its first elements.
type shown struct{ value any }

func (s shown) String() string {
	t, ok := s.value.(*tensor.Tensor)
	if !ok || t == nil {
		return fmt.Sprintf("%.200s", fmt.Sprint(s.value))
	}
	o := ir.OperandOf(t)
	text := t.String()
	if !t.IsDense() {
		text += fmt.Sprint(" by ", o.Strides)
	}
	for i := range min(o.Count(), 8) {
		if isFloat(o.DType) {
			text += fmt.Sprint(" ", o.Float(i))
		} else {
			text += fmt.Sprint(" ", o.Int64(i))
		}
	}
	return text
}
