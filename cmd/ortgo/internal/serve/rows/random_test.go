package rows

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ortgo/ortgo/graph"
	m "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

var graphs = flag.Int("graphs", 300, "the number of random graphs whose rows are traced")

// shuffler builds a graph that moves its rows from axis to axis, and works along any.
type shuffler struct {
	*rand.Rand
	m.Case
	values []string
}

func (s *shuffler) constant(t *tensor.Tensor) string {
	name := fmt.Sprint("c", len(s.Weights))
	s.Weights[name] = t
	return name
}

func (s *shuffler) ints(values ...int64) string { return s.constant(m.Ints(values...)) }

func pick[T any](s *shuffler, choices ...T) T { return choices[s.IntN(len(choices))] }

func (s *shuffler) node(out string) *graph.Node {
	x, other, axis := s.values[len(s.values)-1], pick(s, s.values...), int64(s.IntN(3))
	along := m.Attrs{"axis": axis}
	n := func(op, more string, attrs m.Attrs) *graph.Node { return m.Node(op, x+more, out, attrs) }
	switch s.IntN(16) {
	case 0, 1, 2:
		return n("Transpose", "", m.Attrs{"perm": pick(s, []int64{1, 0, 2}, []int64{0, 2, 1}, []int64{2, 1, 0}, []int64{1, 2, 0})})
	case 3, 4, 5:
		shape := []int64{pick[int64](s, 1, 2, 4), pick[int64](s, 1, 2, 4), pick[int64](s, 1, 2, 4)}
		shape[axis] = -1
		return n("Reshape", ","+s.ints(shape...), nil)
	case 6:
		return n(pick(s, "Softmax", "LpNormalization"), "", along)
	case 7:
		return n("CumSum", ","+s.constant(m.Of([]int64{axis})), nil)
	case 8:
		return n("ReduceMax", "", m.Attrs{"axes": []int64{axis}})
	case 9:
		return n(pick(s, "Add", "MatMul"), ","+other, nil)
	case 10:
		return n("Concat", ","+other, along)
	case 11:
		bounds := pick(s, [3]int64{-1, -999, -1}, [3]int64{0, 999, 2}, [3]int64{1, 999, 2}, [3]int64{1, 999, 1})
		return n("Slice", fmt.Sprintf(",%s,%s,%s,%s", s.ints(bounds[0]), s.ints(bounds[1]), s.ints(axis), s.ints(bounds[2])), nil)
	case 12:
		return n("Tile", ","+s.ints(pick(s, []int64{2, 1, 1}, []int64{1, 2, 1}, []int64{1, 1, 2})...), nil)
	case 13:
		return n("Gather", ","+s.ints(1, 0), along)
	case 14:
		pads := make([]int64, 6)
		pads[axis+3*int64(s.IntN(2))] = 1
		return n("Pad", ","+s.ints(pads...), m.Attrs{"mode": pick(s, "constant", "edge")})
	}
	return n("Trilu", "", nil)
}

// subject adds a node, and returns nil if the graph then fails for some number of rows.
func (s *shuffler) subject(t *testing.T, added *graph.Node) *Subject {
	c := s.Case
	c.Nodes = append(slices.Clone(c.Nodes), added)
	model := c.Model()
	model.Graph.Inputs = []graph.ValueInfo{{Name: "x", Type: graph.TensorType(tensor.Float32, graph.Dynamic, 2, 4)}}
	opened, err := session.New(model, session.WithoutOptimization(), session.WithThreads(1))
	if err != nil {
		return nil
	}
	subject := &Subject{Model: model, Inputs: opened.Inputs(), MaxRows: 6, Run: func(ctx context.Context, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
		outputs, err := opened.Run(ctx, session.Values{"x": inputs[0]})
		y, _ := outputs[added.Outputs[0]].(*tensor.Tensor)
		return []*tensor.Tensor{y}, err
	}}
	for _, rows := range []int{1, fewerRows, trialRows, subject.MaxRows} {
		if _, err := subject.Run(t.Context(), []*tensor.Tensor{m.Random(s.Rand, rows, 2, 4)}); err != nil {
			return nil
		}
	}
	s.Case, s.values = c, append(s.values, added.Outputs[0])
	return subject
}

// Nothing hides mixing in these graphs, so their answers tell whether the trace was right to let them pass.
func TestTraceAgreesWithTheAnswers(t *testing.T) {
	passed := 0
	for seed := range *graphs {
		s := &shuffler{rand.New(rand.NewPCG(1, uint64(seed))), m.Case{Opset: 17, Weights: m.Tensors{}}, []string{"x"}}
		var samples [][]*tensor.Tensor
		for range 6 {
			samples = append(samples, []*tensor.Tensor{m.Random(s.Rand, 1, 2, 4)})
		}
		for step := range 8 {
			subject := s.subject(t, s.node(fmt.Sprint("v", step)))
			if subject == nil || subject.trace(t.Context(), samples) != nil {
				continue
			}
			passed++
			if err := subject.compareAnswers(t.Context(), samples); err != nil {
				t.Fatalf("seed %d: the trace passed %v, but %v", seed, s.Nodes, err)
			}
		}
	}
	if passed < *graphs/2 {
		t.Errorf("the trace passed only %d graphs", passed)
	}
}
