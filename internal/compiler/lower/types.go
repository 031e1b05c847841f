package lower

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/limit"
)

// checkDeclared refuses the types among inputs, outputs and attributes that cannot be copied or
// compared. A file cannot hold them, but a graph that is built in code can.
func (l *lowering) checkDeclared(g *graph.Graph) error {
	for _, info := range slices.Concat(g.Inputs, g.Outputs) {
		if err := l.checkType(info.Type); err != nil {
			return fmt.Errorf("value %q: %w", info.Name, err)
		}
	}
	return nil
}

func (l *lowering) checkAttributes(attributes map[string]any) error {
	var bad []string
	for name, value := range attributes {
		if l.checkAttribute(value) != nil {
			bad = append(bad, name)
		}
	}
	if bad == nil {
		return nil
	}
	name := slices.Min(bad)
	return fmt.Errorf("attribute %q: %w", name, l.checkAttribute(attributes[name]))
}

func (l *lowering) checkAttribute(value any) error {
	switch value := value.(type) {
	case graph.Type:
		return l.checkType(value)
	case *graph.Graph:
		if value == nil {
			return errors.New("the subgraph is nil")
		}
		return l.checkDeclared(value)
	}
	return nil
}

func (l *lowering) checkType(t graph.Type) error {
	var outer []*graph.Type
	for at := &t; at != nil; at = at.Elem {
		switch {
		case slices.Contains(outer, at):
			return errors.New("its type contains itself")
		case at.Kind < graph.TensorKind || at.Kind > graph.OptionalKind:
			return fmt.Errorf("its type has the unknown kind %d", at.Kind)
		case slices.ContainsFunc(at.Dims, func(d graph.Dim) bool { return d.Size < graph.Dynamic }):
			return errors.New("its type has a negative dimension that is not graph.Dynamic")
		}
		if err := limit.Check("Depth", l.limits.Depth, len(outer)); err != nil {
			return fmt.Errorf("its type is nested too deep: %w", err)
		}
		outer = append(outer, at)
	}
	return nil
}

// checkSize refuses an input whose fixed dimensions no tensor can have.
func (l *lowering) checkSize(t graph.Type) error {
	if err := limit.Check("Rank", l.limits.Rank, len(t.Dims)); err != nil {
		return err
	}
	sizes := make([]int, len(t.Dims))
	for i, d := range t.Dims {
		sizes[i] = max(d.Size, 1)
	}
	if _, err := dims.Check(sizes); err != nil {
		return fmt.Errorf("%v has too many elements", t)
	}
	return nil
}
