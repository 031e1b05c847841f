package inputs

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/elements"
	"github.com/ortgo/ortgo/tensor"
)

// maxBytes turns a slip in a size into an error instead of an allocation that ends the process.
const maxBytes int64 = 16 << 30

// Generate adds a seeded value for each declared input that values lacks. Sizes sets open dimensions,
// by their name or as "INPUT:AXIS", and rows is the result of TableRows.
func Generate(values Values, declared []graph.ValueInfo, sizes, rows map[string]int) error {
	chosen, err := newSizer(declared, values, sizes)
	if err != nil {
		return err
	}
	for k, info := range declared {
		if values[info.Name] != nil {
			continue
		}
		g := generator{chosen, rand.New(rand.NewPCG(1, uint64(k))), info.Name, rows[info.Name]}
		values[info.Name], err = g.value(info.Type)
		if err != nil {
			return fmt.Errorf("cannot make up input %q, which is %v: %w", info.Name, info.Type, err)
		}
	}
	return nil
}

// generator makes up one input.
type generator struct {
	*sizer
	random *rand.Rand
	name   string
	rows   int
}

func (g generator) value(t graph.Type) (tensor.Value, error) {
	switch {
	case t.Kind == graph.TensorKind && t.Ranked:
		return g.tensor(t)
	case t.Kind == graph.MapKind || t.Elem == nil:
		return nil, errors.New("the model does not declare its shape, so it needs a file")
	}
	item, err := g.value(*t.Elem)
	if t.Kind == graph.OptionalKind {
		return tensor.Optional{Value: item}, err
	}
	return tensor.Sequence{item}, err
}

func (g generator) tensor(declared graph.Type) (*tensor.Tensor, error) {
	shape := g.shape(g.name, declared)
	return filled(declared.DType, shape, g.rule(declared.DType, shape))
}

func filled(dtype tensor.DType, shape []int, element func(i int) float64) (*tensor.Tensor, error) {
	if count, err := dims.Check(shape); err == nil && int64(count)*int64(dtype.Size()) > maxBytes {
		return nil, fmt.Errorf("shape %v needs more than %d GiB", shape, maxBytes>>30)
	}
	return build(dtype, shape, func(list *elements.List, i int) error {
		if dtype == tensor.String {
			list.Strings[i] = "word" + strconv.Itoa(int(100*element(i)))
		} else {
			list.Set(i, element(i))
		}
		return nil
	})
}

// rule chooses elements that are likely to be valid, from the input's type and name.
func (g generator) rule(dtype tensor.DType, shape []int) func(i int) float64 {
	always := func(x int) func(int) float64 { return func(int) float64 { return float64(x) } }
	below := func(n int) func(int) float64 { return func(int) float64 { return float64(g.random.IntN(n)) } }
	class := elements.ClassOf(dtype)
	switch {
	case mentions(g.name, "mask") || class == elements.Bool:
		return always(1)
	case class != elements.Signed && class != elements.Unsigned:
		return func(int) float64 { return float64(g.random.Float32()) }
	case mentions(g.name, "token_type", "segment"):
		return always(0)
	case mentions(g.name, "position") && len(shape) > 0:
		period := shape[len(shape)-1]
		if g.rows > 0 {
			period = min(period, g.rows)
		}
		return func(i int) float64 { return float64(i % period) }
	case g.rows > 0:
		return below(min(g.rows, 1<<min(8*dtype.Size()-1, 30)))
	case dtype == tensor.Uint8 || dtype == tensor.Int8:
		return below(256)
	case g.name == "sr" || mentions(g.name, "sample_rate", "sampling_rate"):
		return always(defaultSamples)
	case mentions(g.name, "len") && len(shape) <= 1:
		return always(g.size(g.fresh, 1))
	case len(shape) <= 1 && !mentions(g.name, "id", "ind"):
		return always(1) // a size or a count
	}
	return below(2)
}

// Ramp returns the inputs that ONNX's test runner feeds its light networks: i/n for the ith of n
// elements, with 1 for each open dimension.
func Ramp(declared []graph.ValueInfo) (values Values, err error) {
	values = Values{}
	for _, info := range declared {
		shape := make([]int, len(info.Type.Dims))
		for axis, dim := range info.Type.Dims {
			shape[axis] = max(dim.Size, 1)
		}
		n := float64(dims.Count(shape))
		values[info.Name], err = filled(tensor.Float32, shape, func(i int) float64 { return float64(i) / n })
		if err != nil {
			return nil, fmt.Errorf("input %q: %w", info.Name, err)
		}
	}
	return values, nil
}

// TableRows returns, for each value that indexes constant tables, the rows of the smallest one.
func TableRows(g *graph.Graph) map[string]int {
	source := map[string]string{} // what a value has its elements from
	rows := map[string]int{}
	nodes, _, _ := g.Sorted() // a graph that cannot be sorted has no tables worth knowing
	for _, n := range nodes {
		if len(n.Inputs) == 0 || len(n.Outputs) == 0 {
			continue
		}
		origin := func(k int) string {
			if from, ok := source[n.Inputs[k]]; ok {
				return from
			}
			return n.Inputs[k]
		}
		switch n.Op {
		case "Cast", "Expand", "Flatten", "Identity", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze":
			source[n.Outputs[0]] = origin(0)
		case "Gather":
			table := g.Initializers[n.Inputs[0]].Shape()
			declared, _ := n.Attributes["axis"].(int64)
			if axis, err := dims.Axis(int(declared), table.Rank()); err == nil && len(n.Inputs) == 2 {
				if known, ok := rows[origin(1)]; !ok || table.Dim(axis) < known {
					rows[origin(1)] = table.Dim(axis)
				}
			}
		}
	}
	return rows
}
