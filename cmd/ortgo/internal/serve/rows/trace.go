package rows

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

// layout says to which row each element of a value belongs. Each row has size indices along one axis,
// where the rows are interleaved in blocks of inner indices.
type layout struct{ axis, size, inner int }

// tracer follows the rows through a graph.
type tracer struct {
	model     *graph.Model
	few, many trial
	layouts   map[string]layout
	// fromBatchSize has the values that depend on the number of rows. shapeOnly has those that only hold dimensions, as Shape gave them.
	fromBatchSize, shapeOnly set
}

// trace fails at the first node that may let a row's answer depend on other rows, on their number or on its place.
func (s Subject) trace(ctx context.Context, samples [][]*tensor.Tensor) error {
	nodes, _, err := s.Model.Graph.Sorted()
	if err != nil {
		return err
	}
	nodes = liveNodes(nodes, s.Model.Graph.Outputs)
	both, err := s.trials(ctx, nodes, samples)
	if err != nil {
		return err
	}
	t := tracer{s.Model, both[0], both[1], map[string]layout{}, set{}, set{}}
	for _, info := range s.Inputs {
		t.layouts[info.Name] = layout{0, 1, 1}
	}
	for _, n := range nodes {
		if err := t.visit(n); err != nil {
			return fmt.Errorf("%v %w", n, err)
		}
	}
	for _, info := range s.Model.Graph.Outputs {
		if t.layouts[info.Name] != (layout{0, 1, 1}) {
			return fmt.Errorf("it gives %q, whose first axis does not count the rows", info.Name)
		}
	}
	return nil
}

func (t *tracer) hasRows(name string) bool { return t.layouts[name] != layout{} }

// hasRequestData is false for rows that were made by repeating, of which the trial has kept the elements.
func (t *tracer) hasRequestData(name string) bool {
	return t.hasRows(name) && t.many.values[name] == nil
}

// batchSizeOperand returns an input that depends on the number of rows, unless it only gives the result's size.
func (t *tracer) batchSizeOperand(n *graph.Node) string {
	for k, name := range n.Inputs {
		if t.fromBatchSize[name] && (k == 0 || k != t.rule(n).SizeInput && n.Op != "CastLike") {
			return name
		}
	}
	return ""
}

func (t *tracer) visit(n *graph.Node) error {
	read, hasBody := reads(n)
	hasRows := slices.ContainsFunc(read, t.hasRows)
	rule, known := ruleFor(t.model, n)
	switch {
	case !hasRows && !t.fromBatchSize.hasAny(read):
		return nil
	case !hasRows || rule.Measures || t.batchSizeOperand(n) != "" && !slices.ContainsFunc(read, t.hasRequestData):
		t.propagateBatchSize(n, read)
		return nil
	case rule.SharedScale:
		return errors.New("quantises all rows with one scale, which it takes from them")
	case hasBody || slices.ContainsFunc(t.model.Functions, func(f *graph.Function) bool { return f.Name == n.Op && f.Domain == n.Domain }):
		return errors.New("has a body of its own, in which the rows cannot be followed")
	case !known:
		return errors.New("is not known to keep rows apart")
	case t.gathersOwnRows(n):
		return t.propagate(n, n.Inputs[1], t.batchLayout(n.Inputs[1]))
	case t.batchSizeOperand(n) != "":
		return fmt.Errorf("takes %q, which depends on the number of rows", t.batchSizeOperand(n))
	}
	var first string
	for k, name := range read {
		if !t.hasRows(name) {
			continue
		}
		first = cmp.Or(first, name)
		if l, other := t.layouts[name], t.layouts[first]; l.size != other.size || l.inner != other.inner || t.mixesRows(n, k) {
			return fmt.Errorf("mixes rows, which %q has along axis %d", name, l.axis)
		}
	}
	return t.propagate(n, first, t.layouts[first])
}

// propagateBatchSize handles a node whose results have no elements from the rows.
func (t *tracer) propagateBatchSize(n *graph.Node, read []string) {
	rule := t.rule(n)
	givesShape := rule.Measures || rule.Selects
	for k, name := range read {
		if t.fromBatchSize[name] && rule.Selects && (!t.shapeOnly[name] || k > 0 && n.Op != "Concat") {
			givesShape = false
		}
	}
	repeating := n.Op == "ConstantOfShape" || (n.Op == "Expand" || n.Op == "Tile") && !t.fromBatchSize[n.Inputs[0]]
	for _, name := range named(n.Outputs) {
		switch l := t.batchLayout(name); {
		case repeating && l != layout{}:
			t.layouts[name] = l // each row has the same
		case givesShape && t.many.values[name] != nil && t.many.values[name].DType() != tensor.String:
			t.fromBatchSize[name], t.shapeOnly[name] = !slices.Equal(t.few.integers(name), t.many.integers(name)), true
		default:
			t.fromBatchSize[name] = true
		}
	}
}

// batchLayout returns the layout of a value in which one axis grows in step with the rows, if they lie one after another.
func (t *tracer) batchLayout(name string) (l layout) {
	few, many := t.few.shapes[name], t.many.shapes[name]
	if len(few) != len(many) {
		return layout{}
	}
	for axis, size := range many {
		if size == few[axis] {
			continue
		}
		if l != (layout{}) || size*fewerRows != few[axis]*trialRows {
			return layout{}
		}
		l = layout{axis, size / trialRows, size / trialRows}
	}
	return l
}

// propagate gives a node's outputs the rows of one of its inputs.
func (t *tracer) propagate(n *graph.Node, source string, from layout) error {
	for _, name := range named(n.Outputs) {
		shape, isTensor := t.many.shapes[name]
		if !isTensor {
			t.layouts[name] = from
			continue
		}
		l := t.batchLayout(name)
		fits := l.size == from.size && (l.axis == 0 || !t.rule(n).First)
		l.inner = from.inner
		if t.rule(n).Reshapes && l.size > 0 { // the elements keep their order, so a row's block keeps its length
			block, rest := from.inner*dims.Count(t.many.shapes[source][from.axis+1:]), dims.Count(shape[l.axis+1:])
			l.inner = l.size
			if rest > 0 {
				l.inner = block / rest
			}
			fits = l.inner > 0 && l.inner*rest == block && l.size%l.inner == 0
		}
		if !fits {
			return fmt.Errorf("mixes rows: %q has the shape %v for %d, and %v for %d", name, t.few.shapes[name], fewerRows, shape, trialRows)
		}
		t.layouts[name] = l
	}
	return nil
}

// gathersOwnRows tells how exporters write x[arange(rows), ...]: each row has the first's indices, moved to its own part of x.
func (t *tracer) gathersOwnRows(n *graph.Node) bool {
	data, indices, attrs := t.layouts[input(n, 0)], input(n, 1), schema.RowAxis{Node: n}
	if n.Op != "Gather" && n.Op != "GatherND" || attrs.Int("axis", 0)+attrs.Int("batch_dims", 0) != 0 || !t.fromBatchSize[indices] {
		return false
	}
	if l := t.batchLayout(indices); data.axis != 0 || data.inner != data.size || l.size == 0 || l.axis != 0 {
		return false
	}
	coordinates := 1
	if shape := t.many.shapes[indices]; n.Op == "GatherND" {
		coordinates = shape[len(shape)-1]
	}
	first := t.few.integers(indices)
	first = first[:len(first)/fewerRows]
	for _, run := range []trial{t.few, t.many} {
		for i, index := range run.integers(indices) {
			row, want := i/len(first), first[i%len(first)]
			if i%coordinates == 0 && (want < 0 || want >= data.size || index != want+row*data.size) || i%coordinates != 0 && index != want {
				return false
			}
		}
	}
	return true
}
