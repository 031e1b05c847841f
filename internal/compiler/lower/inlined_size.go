package lower

import (
	"fmt"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

// What a node and each of its inputs and outputs take in memory, roughly.
const nodeBytes, edgeBytes = 768, 128

// An inlinedSize is what some nodes come to once their functions are inlined.
type inlinedSize struct {
	nodes, bytes float64 // which cannot overflow
	depth        int
	// references counts the copies of each attribute of the function around the nodes.
	references map[graph.Reference]float64
}

func (e *inlinedSize) add(other inlinedSize, times float64) {
	const most = 1 << 52
	e.nodes, e.bytes = min(e.nodes+times*other.nodes, most), min(e.bytes+times*other.bytes, most)
	e.depth = max(e.depth, other.depth)
	for name, count := range other.references {
		if e.references == nil {
			e.references = map[graph.Reference]float64{}
		}
		e.references[name] = min(e.references[name]+times*count, most)
	}
}

// A sizeEstimator finds inlined sizes without inlining anything. It meets each function and subgraph once.
type sizeEstimator struct {
	*lowering
	known map[any]inlinedSize
}

// checkInlinedSize refuses a model that would outgrow a limit, before it starts to.
func (l *lowering) checkInlinedSize(g *graph.Graph) error {
	e, err := sizeEstimator{l, map[any]inlinedSize{}}.graph(g, 0)
	if err != nil {
		return fmt.Errorf("functions and subgraphs are nested too deep: %w", err)
	}
	if err := limit.Check("Nodes", int64(l.limits.Nodes), int64(e.nodes)); err != nil {
		return fmt.Errorf("the model has too many nodes once its functions are inlined: %w", err)
	}
	if err := l.budget.Take(int64(e.bytes)); err != nil {
		return fmt.Errorf("the model's %.0f nodes are too large: %w", e.nodes, err)
	}
	return nil
}

func (m sizeEstimator) graph(g *graph.Graph, depth int) (inlinedSize, error) {
	edges := len(g.Inputs) + len(g.Outputs) + len(g.Initializers)
	return m.body(g, g.Nodes, edges, depth)
}

func (m sizeEstimator) body(key any, nodes []*graph.Node, edges, depth int) (inlinedSize, error) {
	e, known := m.known[key]
	if err := limit.Check("Depth", m.limits.Depth, depth+e.depth); err != nil || known {
		return e, err
	}
	m.known[key] = e // what contains itself is refused later, by name
	e.bytes = float64(edges) * edgeBytes
	for _, n := range nodes {
		if n == nil {
			continue
		}
		if err := m.addNode(&e, n, depth); err != nil {
			return e, err
		}
	}
	m.known[key] = e
	return e, nil
}

func (m sizeEstimator) addNode(e *inlinedSize, n *graph.Node, depth int) error {
	origin := float64(len(n.Name) + len(n.Domain) + len(n.Op))
	if n.Name == "" && len(n.Outputs) > 0 {
		origin += float64(len(n.Outputs[0]))
	}
	e.add(inlinedSize{nodes: 1, bytes: nodeBytes + origin + edgeBytes*float64(len(n.Inputs)+len(n.Outputs)+len(n.Attributes))}, 1)
	f := m.function(n)
	if f == nil || m.custom[schema.Qualify(n.Domain, n.Op)] != nil {
		for _, value := range n.Attributes {
			if err := m.addAttribute(e, value, 1, depth); err != nil {
				return err
			}
		}
		return nil
	}
	inlined, err := m.body(f, f.Nodes, len(f.Inputs)+len(f.Outputs)+len(f.Attributes)+len(f.Opsets), depth+1)
	if err != nil {
		return err
	}
	const wordsOfOrigin = 24 // every inlined node names the calls around it
	e.add(inlinedSize{nodes: inlined.nodes, bytes: inlined.bytes + inlined.nodes*(origin+wordsOfOrigin), depth: inlined.depth + 1}, 1)
	for name, times := range inlined.references {
		given := n.Attributes[string(name)]
		if err := m.addAttribute(e, given, times, depth); err != nil {
			return err
		}
		if _, passedOn := given.(graph.Reference); given == nil || passedOn {
			if err := m.addAttribute(e, f.Attributes[string(name)], times, depth); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m sizeEstimator) addAttribute(e *inlinedSize, value any, times float64, depth int) (err error) {
	var one inlinedSize
	switch value := value.(type) {
	case graph.Reference:
		one.references = map[graph.Reference]float64{value: 1}
	case *graph.Graph:
		if value != nil {
			one, err = m.graph(value, depth+1)
			one.depth++
		}
	case *tensor.Tensor:
		one.bytes = float64(attributeBytes(value))
	default:
		const withTables = 4 // lists become trees, maps and weights
		one.bytes = withTables * float64(attributeBytes(value))
	}
	e.add(one, times)
	return err
}

// attributeBytes is the size of the copy that a node makes of an attribute.
func attributeBytes(value any) int64 {
	switch value := value.(type) {
	case *tensor.Tensor:
		return limit.Product(value.Shape().Len(), value.DType().Size())
	case string:
		return int64(len(value))
	case []string:
		bytes := limit.Product(len(value), tensor.String.Size())
		for _, text := range value {
			bytes += int64(len(text))
		}
		return bytes
	case []float32:
		return limit.Product(len(value), 4)
	case []float64:
		return limit.Product(len(value), 4)
	case []int64:
		return limit.Product(len(value), 8)
	case []int:
		return limit.Product(len(value), 8)
	}
	return 0
}
