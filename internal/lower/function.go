package lower

import (
	"fmt"
	"maps"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/ir"
)

type functionName struct{ op, overload string }

func (l *lowering) function(n *graph.Node) *graph.Function {
	return l.functions[functionName{Qualify(n.Domain, n.Op), n.Overload}]
}

// opsetsOf returns the versions that a function's body uses: its own, and else its caller's.
func opsetsOf(f *graph.Function, outer map[string]int) map[string]int {
	opsets := map[string]int{}
	maps.Copy(opsets, outer)
	maps.Copy(opsets, f.Opsets)
	return opsets
}

// substitute copies attributes, with the caller's values for references. One that it lacks is left out.
func (s *scope) substitute(attributes map[string]any) map[string]any {
	resolved := make(map[string]any, len(attributes))
	for name, value := range attributes {
		if reference, ok := value.(graph.Reference); ok {
			value = s.arguments[string(reference)]
		}
		if value != nil {
			resolved[name] = value
		}
	}
	return resolved
}

func (s *scope) inline(f *graph.Function, call *ir.Node, attributes map[string]any) ([]*ir.Value, error) {
	if len(call.In) > len(f.Inputs) {
		return nil, fmt.Errorf("it has %d inputs, but the function has %d", len(call.In), len(f.Inputs))
	}
	inner := &scope{lowering: s.lowering, graph: s.graph, values: map[string]*ir.Value{},
		opsets: opsetsOf(f, s.opsets), arguments: map[string]any{}, caller: " in " + call.Origin}
	maps.Copy(inner.arguments, f.Attributes)
	for name, value := range attributes {
		if _, declared := f.Attributes[name]; !declared {
			return nil, fmt.Errorf("the function has no attribute %q", name)
		}
		inner.arguments[name] = value
	}
	body := &graph.Graph{}
	omitted := map[string]bool{}
	for i, name := range f.Inputs {
		if i < len(call.In) && call.In[i] != nil {
			inner.values[name] = call.In[i]
		} else {
			omitted[name] = true
		}
		body.Inputs = append(body.Inputs, graph.ValueInfo{Name: name})
	}
	body.Nodes = withoutInputs(f.Nodes, omitted)
	if err := inner.lowerNodes(body); err != nil {
		return nil, err
	}
	return inner.resolve(f.Outputs)
}

// withoutInputs returns the nodes with the given names blanked, so that they read as omitted.
func withoutInputs(nodes []*graph.Node, omitted map[string]bool) []*graph.Node {
	if len(omitted) == 0 {
		return nodes
	}
	copies := make([]*graph.Node, len(nodes))
	for i, n := range nodes {
		blanked := *n
		blanked.Inputs, blanked.Attributes = make([]string, len(n.Inputs)), maps.Clone(n.Attributes)
		for k, name := range n.Inputs {
			if !omitted[name] {
				blanked.Inputs[k] = name
			}
		}
		for name, attribute := range n.Attributes {
			if sub, ok := attribute.(*graph.Graph); ok && sub != nil {
				body := *sub
				body.Nodes = withoutInputs(sub.Nodes, omitted)
				blanked.Attributes[name] = &body
			}
		}
		copies[i] = &blanked
	}
	return copies
}
