package rows

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/elements"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// trial is what a run on the CPU showed of the model as it is written. Of a value with elements
// from the inputs it keeps only the shape, so it needs no more memory than any other run.
type trial struct {
	shapes map[string][]int
	values map[string]*tensor.Tensor
}

const shapePrefix = "\x00shape of "

// trials runs the nodes with fewerRows and with trialRows.
func (s Subject) trials(ctx context.Context, nodes []*graph.Node, samples [][]*tensor.Tensor) (both [2]trial, err error) {
	opened, err := session.New(s.instrumented(nodes), session.WithoutOptimization(), session.WithLimits(s.Limits))
	if err != nil {
		return both, fmt.Errorf("it cannot be loaded for a trial: %w", err)
	}
	defer opened.Close()
	for i, rows := range []int{fewerRows, trialRows} {
		batch, err := Join(samples[:rows])
		if err != nil {
			return both, err
		}
		t, given := trial{map[string][]int{}, map[string]*tensor.Tensor{}}, session.Values{}
		for k, info := range s.Inputs {
			given[info.Name] = batch[k]
		}
		outputs, err := opened.Run(ctx, given)
		if err != nil {
			return both, failed(rows, err)
		}
		for name, value := range outputs {
			if value, ok := value.(*tensor.Tensor); ok {
				t.values[name], t.shapes[name] = value, value.Shape().Dims()
			}
			if of, ok := strings.CutPrefix(name, shapePrefix); ok {
				t.shapes[of] = t.integers(name)
			}
		}
		both[i] = t
	}
	return both, nil
}

// instrumented returns the model with all that a trial keeps for its outputs.
func (s Subject) instrumented(nodes []*graph.Node) *graph.Model {
	model, g := *s.Model, *s.Model.Graph
	model.Graph, g.Nodes, g.Outputs = &g, slices.Clone(nodes), nil
	model.Opsets = map[string]int{"": 13} // for Shape, in a model that has only classical operators
	maps.Copy(model.Opsets, s.Model.Opsets)

	// Derived values depend on the inputs, and dataDependent ones on their elements.
	derived, dataDependent, contained, kept := set{}, set{}, set{}, set{}
	keepShape := func(name string) {
		kept[shapePrefix+name] = true
		g.Nodes = append(g.Nodes, &graph.Node{Op: "Shape", Inputs: []string{name}, Outputs: []string{shapePrefix + name}})
	}
	for _, info := range s.Inputs {
		derived[info.Name], dataDependent[info.Name] = true, true
		keepShape(info.Name)
	}
	for _, n := range nodes {
		read, _ := reads(n)
		if !derived.hasAny(read) {
			continue
		}
		rule, known := ruleFor(s.Model, n)
		for _, k := range rule.Settings {
			if name := input(n, k); name != "" && !dataDependent[name] {
				kept[name] = true
			}
		}
		for _, name := range named(n.Outputs) {
			derived[name], dataDependent[name] = true, dataDependent.hasAny(read) && !rule.Measures
			contained[name] = rule.Container || n.Op == "Identity" && contained.hasAny(read)
			if !dataDependent[name] {
				kept[name] = true
			} else if known && !contained[name] {
				keepShape(name)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(kept)) {
		g.Outputs = append(g.Outputs, graph.ValueInfo{Name: name})
	}
	return &model
}

// integers is empty for a value that was not kept.
func (t trial) integers(name string) (all []int) {
	if t.values[name] == nil {
		return nil
	}
	list, err := elements.Of(t.values[name])
	for i := 0; err == nil && i < list.Len; i++ {
		all = append(all, int(max(min(list.Float(i), math.MaxInt32), math.MinInt32)))
	}
	return all
}
