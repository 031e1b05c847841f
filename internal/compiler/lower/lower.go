// Package lower turns a model into a checked, typed graph: it resolves names, inlines functions and
// gives each node its meaning.
package lower

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/failure"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

// Custom returns the meaning of a user's operator for one node.
type Custom func(n *graph.Node, inputs []*ir.Value) (*schema.Def, error)

// Options adjust the lowering.
type Options struct {
	// Overridable names the initializers that become inputs.
	Overridable []string
	// Custom holds a user's operators by qualified name.
	Custom map[string]Custom
	// Limits have no zeros. The graph takes its memory from Budget.
	Limits graph.Limits
	Budget *limit.Budget
	// Listener may be nil.
	Listener ir.Listener
}

// Model returns the model's graph. Its inputs are those without an initializer, then the overridable
// initializers, and they keep their declared dimensions.
func Model(model *graph.Model, options Options) (*ir.Graph, error) {
	if model == nil || model.Graph == nil {
		return nil, errors.New("the model has no graph")
	}
	l := &lowering{custom: options.Custom, functions: map[functionName]*graph.Function{}, limits: options.Limits, budget: options.Budget}
	for _, f := range model.Functions {
		if f == nil {
			return nil, errors.New("a function is nil")
		}
		name := functionName{schema.Qualify(f.Domain, f.Name), f.Overload}
		if l.functions[name] != nil {
			return nil, fmt.Errorf("function %q is defined twice", name.op)
		}
		l.functions[name] = f
	}
	if err := l.checkInlinedSize(model.Graph); err != nil {
		return nil, err
	}
	if _, _, err := model.Graph.Sorted(); err != nil {
		return nil, err
	}
	if err := l.checkSupport(model); err != nil {
		return nil, err
	}
	inputs, err := modelInputs(model.Graph, options.Overridable)
	if err != nil {
		return nil, err
	}
	s := &scope{lowering: l, opsets: model.Opsets, values: map[string]*ir.Value{}, graph: &ir.Graph{Budget: l.budget, Listener: options.Listener}}
	if options.Listener != nil {
		options.Listener.GraphStarted(s.graph)
	}
	for _, info := range inputs {
		if !complete(info.Type) {
			return nil, fmt.Errorf("input %q has the type %v, which is not supported", info.Name, info.Type)
		}
		if err := l.checkSize(info.Type); err != nil {
			return nil, fmt.Errorf("input %q: %w", info.Name, err)
		}
		v := s.addInput(info.Name, info.Type)
		v.Type = ir.CloneType(info.Type)
		if info.Type.Ranked {
			v.Rank = len(info.Type.Dims)
		}
	}
	if err := s.lowerGraph(model.Graph); err != nil {
		return nil, err
	}
	for i, info := range model.Graph.Outputs {
		if got := s.graph.Outputs[i].Type; complete(info.Type) && !schema.SameType(info.Type, got) {
			return nil, fmt.Errorf("output %q is declared as %v, but the graph makes %v", info.Name, info.Type, got)
		}
	}
	return s.graph, nil
}

func modelInputs(g *graph.Graph, overridable []string) ([]graph.ValueInfo, error) {
	inputs := requiredInputs(g)
	for _, name := range overridable {
		initial := g.Initializers[name]
		if initial == nil {
			return nil, failure.Input(fmt.Errorf("%q cannot be overridden: the model has no initializer of that name", name))
		}
		named := func(info graph.ValueInfo) bool { return info.Name == name }
		info := graph.ValueInfo{Name: name, Type: graph.TensorType(initial.DType(), initial.Shape().Dims()...)}
		if at := slices.IndexFunc(g.Inputs, named); at >= 0 && complete(g.Inputs[at].Type) {
			info = g.Inputs[at]
		}
		if !slices.ContainsFunc(inputs, named) {
			inputs = append(inputs, info)
		}
	}
	return inputs, nil
}

func requiredInputs(g *graph.Graph) []graph.ValueInfo {
	return slices.DeleteFunc(slices.Clone(g.Inputs), func(info graph.ValueInfo) bool { return g.Initializers[info.Name] != nil })
}

// complete reports whether a declared type says what its elements are.
func complete(t graph.Type) bool {
	if t.Kind == graph.TensorKind {
		return t.DType.Size() > 0
	}
	return t.Elem != nil && complete(*t.Elem)
}

type lowering struct {
	custom    map[string]Custom
	functions map[functionName]*graph.Function
	limits    graph.Limits
	budget    *limit.Budget
	// nodes and depth hold back what checkInlinedSize cannot follow: subgraphs that attributes pass in a circle.
	nodes, depth int
}

// A scope holds the names of one graph, or of one call of a function.
type scope struct {
	*lowering
	graph     *ir.Graph
	values    map[string]*ir.Value // nil for an input that the function call omits
	opsets    map[string]int
	arguments map[string]any // the attributes of the function call around this scope
	caller    string         // names that call for messages
}

func (s *scope) addInput(name string, t graph.Type) *ir.Value {
	v := ir.NewValue(name, ir.CloneType(t))
	s.values[name] = v
	s.graph.Inputs = append(s.graph.Inputs, v)
	return v
}

func (s *scope) lowerGraph(g *graph.Graph) error {
	for _, name := range slices.Sorted(maps.Keys(g.Initializers)) {
		initial := g.Initializers[name]
		if initial.DType() == tensor.Undefined {
			return fmt.Errorf("initializer %q: %w", name, tensor.ErrMoved)
		}
		if err := limit.Check("Rank", s.limits.Rank, initial.Shape().Rank()); err != nil {
			return fmt.Errorf("initializer %q: %w", name, err)
		}
		if !initial.IsDense() || initial.Device() != "" {
			err := s.budget.Take(attributeBytes(initial))
			if err == nil {
				initial, err = initial.Clone()
			}
			if err != nil {
				return fmt.Errorf("initializer %q: %w", name, err)
			}
		}
		if s.values[name] == nil {
			s.values[name] = ir.NewConst(name, initial)
		}
	}
	if err := s.lowerNodes(g); err != nil {
		return err
	}
	for _, info := range g.Outputs {
		v := s.values[info.Name]
		if v == nil {
			return fmt.Errorf("output %q is not defined", info.Name)
		}
		s.graph.Export(v)
		s.graph.Declared = append(s.graph.Declared, ir.CloneType(info.Type))
	}
	s.graph.Sweep()
	return nil
}

func (s *scope) lowerNodes(g *graph.Graph) error {
	if err := limit.Check("Depth", s.limits.Depth, s.depth); err != nil {
		return err
	}
	s.depth++
	defer func() { s.depth-- }()
	nodes, _, err := g.Sorted()
	if err != nil {
		return err
	}
	for _, n := range nodes {
		outputs, err := s.lowerNode(n)
		if err != nil {
			return originOf(n, "").Blame(err)
		}
		for i, name := range n.Outputs {
			if name == "" {
				continue
			}
			if i >= len(outputs) || outputs[i] == nil {
				return originOf(n, "").Blame(fmt.Errorf("output %d (%q) is not supported", i, name))
			}
			s.values[name] = outputs[i]
			if outputs[i].Name == "" {
				outputs[i].Name = name
			}
		}
	}
	return nil
}

func originOf(n *graph.Node, caller string) ir.Origin {
	origin := ir.Origin{Node: n.Name, Op: schema.Qualify(n.Domain, n.Op), Place: n.String() + caller}
	if n.Name == "" && len(n.Outputs) > 0 {
		origin.Node = n.Outputs[0]
	}
	return origin
}

func (s *scope) resolve(names []string) ([]*ir.Value, error) {
	values := make([]*ir.Value, len(names))
	for i, name := range names {
		if name == "" {
			continue // an omitted input, even if something has no name
		}
		v, defined := s.values[name]
		values[i] = v
		if !defined {
			return nil, fmt.Errorf("it reads %q, which is not defined", name)
		}
	}
	return values, nil
}

func (s *scope) lowerNode(source *graph.Node) ([]*ir.Value, error) {
	s.nodes++
	if err := limit.Check("Nodes", s.limits.Nodes, s.nodes); err != nil {
		return nil, err
	}
	inputs, err := s.resolve(source.Inputs)
	if err != nil {
		return nil, err
	}
	attributes, err := s.substitute(source.Attributes)
	if err != nil {
		return nil, err
	}
	n := &ir.Node{Origin: originOf(source, s.caller), Name: source.Name, Op: schema.Qualify(source.Domain, source.Op), In: inputs}
	n.Version, _ = schema.OpsetOf(s.opsets, source.Domain)
	n.Origin.Serial = s.nodes
	switch custom, function := s.custom[n.Op], s.function(source); {
	case custom != nil:
		called := *source
		called.Attributes = attributes
		n.Def, err = custom(&called, inputs)
		if err != nil {
			return nil, err
		}
	case function != nil:
		return s.inline(function, n, attributes)
	default:
		// checkSupport meets a function only once, though each call may give it other opsets.
		def := schema.Lookup(n.Op, n.Version)
		if !supported(n.Op, def) {
			return nil, fmt.Errorf("%w operator in opset %d", unsupported{}, n.Version)
		}
		n.Def, n.Attrs = def, attributes
	}
	for _, name := range source.Outputs {
		var out *ir.Value
		if name != "" {
			out = ir.NewValue(name, graph.Type{})
		}
		n.Out = append(n.Out, out)
	}
	if n.Name == "" && len(source.Outputs) > 0 {
		n.Name = source.Outputs[0]
	}
	if s.graph.Listener != nil {
		s.graph.Listener.NodeLowered(n.Origin)
	}
	if err := s.lowerBodies(n); err != nil {
		return nil, err
	}
	b := &schema.Builder{Graph: s.graph, For: n}
	return b.Insert(n), b.Err()
}

// lowerBodies replaces a node's subgraphs by their lowered forms. What any of them reads from outside
// becomes a last input of the node and of each of them.
func (s *scope) lowerBodies(n *ir.Node) error {
	var names, free []string
	for _, name := range slices.Sorted(maps.Keys(n.Attrs)) {
		if body, ok := n.Attrs[name].(*graph.Graph); ok && body != nil {
			_, reads, err := body.Sorted()
			if err != nil {
				return fmt.Errorf("in %s: %w", name, err)
			}
			names, free = append(names, name), append(free, reads...)
		}
	}
	slices.Sort(free)
	free = slices.Compact(free)
	captured, err := s.resolve(free)
	if err != nil {
		return err
	}
	for _, name := range names {
		body := n.Attrs[name].(*graph.Graph)
		inner := *s
		inner.graph, inner.values = &ir.Graph{Budget: s.budget, Listener: s.graph.Listener}, map[string]*ir.Value{}
		var implied []graph.Type
		if imply := schema.Of(n).BodyInputs; imply != nil {
			implied = imply(n, name)
		}
		for i, info := range requiredInputs(body) {
			if !complete(info.Type) && i < len(implied) {
				info.Type = implied[i]
			}
			inner.addInput(info.Name, info.Type)
			inner.graph.DeclaredInputs = append(inner.graph.DeclaredInputs, ir.CloneType(info.Type))
		}
		for i, v := range captured {
			inner.capture(free[i], v, body)
		}
		if err := inner.lowerGraph(body); err != nil {
			return fmt.Errorf("in %s: %w", name, err)
		}
		n.Attrs[name] = inner.graph
	}
	captured = slices.DeleteFunc(captured, func(v *ir.Value) bool { return v == nil })
	n.In, n.Captures = append(n.In, captured...), len(captured)
	return nil
}

// capture adds an input for an outer value. A name that the body defines itself keeps its meaning.
func (s *scope) capture(name string, outer *ir.Value, body *graph.Graph) {
	var v *ir.Value
	if outer != nil {
		v = ir.NewValue(name, outer.Type)
		s.graph.Inputs = append(s.graph.Inputs, v)
	}
	if s.values[name] == nil && body.Initializers[name] == nil {
		s.values[name] = v
	}
}
