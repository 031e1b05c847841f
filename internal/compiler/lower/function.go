package lower

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
)

type functionName struct{ op, overload string }

func (l *lowering) function(n *graph.Node) *graph.Function {
	return l.functions[functionName{schema.Qualify(n.Domain, n.Op), n.Overload}]
}

// opsetsOf returns the versions that a function's body uses: its own, and else its caller's.
func opsetsOf(f *graph.Function, outer map[string]int) map[string]int {
	opsets := map[string]int{}
	maps.Copy(opsets, outer)
	maps.Copy(opsets, f.Opsets)
	return opsets
}

// substitute copies attributes, with the caller's values for references. One that it lacks is left out.
func (s *scope) substitute(attributes map[string]any) (map[string]any, error) {
	resolved := make(map[string]any, len(attributes))
	for name, value := range attributes {
		if reference, ok := value.(graph.Reference); ok {
			if s.arguments == nil {
				return nil, fmt.Errorf("attribute %q refers to %q, outside a function", name, reference)
			}
			value = s.arguments[string(reference)]
		}
		if value != nil {
			resolved[name] = value
		}
	}
	return resolved, nil
}

func (s *scope) inline(f *graph.Function, call *ir.Node, attributes map[string]any) ([]*ir.Value, error) {
	if len(call.In) > len(f.Inputs) {
		return nil, fmt.Errorf("it has %d inputs, but the function has %d", len(call.In), len(f.Inputs))
	}
	inner := &scope{lowering: s.lowering, graph: s.graph, values: map[string]*ir.Value{},
		opsets: opsetsOf(f, s.opsets), arguments: map[string]any{}, caller: " in " + call.Origin.Place}
	maps.Copy(inner.arguments, f.Attributes)
	for name, value := range attributes {
		if _, declared := f.Attributes[name]; !declared {
			return nil, fmt.Errorf("the function has no attribute %q", name)
		}
		inner.arguments[name] = value
	}
	if err := checkClosed(inner.arguments); err != nil {
		return nil, err
	}
	body := &graph.Graph{Nodes: f.Nodes}
	for i, name := range f.Inputs {
		inner.values[name] = nil
		if i < len(call.In) {
			inner.values[name] = call.In[i]
		}
		body.Inputs = append(body.Inputs, graph.ValueInfo{Name: name})
	}
	if err := inner.lowerNodes(body); err != nil {
		return nil, err
	}
	return inner.resolve(f.Outputs)
}

// checkClosed refuses a subgraph that would carry names of its caller into a function, where they mean something else.
func checkClosed(arguments map[string]any) error {
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		if body, ok := arguments[name].(*graph.Graph); ok && body != nil {
			_, free, err := body.Sorted()
			if err != nil {
				return fmt.Errorf("in %s: %w", name, err)
			}
			if len(free) > 0 {
				return fmt.Errorf("attribute %q reads %q from outside, which is %w for a subgraph given to a function", name, free[0], unsupported{})
			}
		}
	}
	return nil
}
