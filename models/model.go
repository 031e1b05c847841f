package models

import (
	"errors"
	"fmt"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/base/salvage"
	"github.com/ortgo/ortgo/tensor"
)

// The field numbers in this package are those of ONNX's onnx-ml.proto and onnx-data.proto.

var errNoGraph = errors.New("there is no graph: the file is cut off, or is not an ONNX model: " + fetchAgain)

// decoder holds what the messages of one file share.
type decoder struct {
	external external
	depth    int
	hollow   int // the parts that were next to empty
	nodes    int
	limits   graph.Limits
	budget   *limit.Budget
	// damaged is nil unless the model is being salvaged.
	damaged salvage.Listener
}

// part starts on a message that takes a hundred bytes or more once decoded, however few it has in the file.
// Models have hardly any that are next to empty, and a file of nothing else would outgrow memory.
func (d *decoder) part(message []byte) scanner {
	const decodedBytes, fewestBytes, maxHollow = 192, 4, 10_000
	s := scan(message)
	s.fail(d.budget.Take(decodedBytes))
	if len(message) < fewestBytes {
		d.hollow++
		if d.hollow > maxHollow {
			s.fail(fmt.Errorf("%w: it has more than %d empty parts", errMalformed, maxHollow))
		}
	}
	return s
}

// descend starts on a message that may contain its own kind. The caller defers ascend.
func (d *decoder) descend(message []byte) scanner {
	s := d.part(message)
	d.depth++
	if d.depth > d.limits.Depth+1 { // the outermost is not nested
		s.fail(fmt.Errorf("subgraphs or types are nested too deep: %w", limit.Check("Depth", d.limits.Depth, d.depth-1)))
	}
	return s
}

func (d *decoder) ascend() { d.depth-- }

// within names the place of an error. Too deep a nest gets only its outermost place.
func (d *decoder) within(err error, place string) error {
	if exceeded, ok := errors.AsType[*graph.LimitError](err); ok && exceeded.Limit == "Depth" && d.depth > 1 {
		return err
	}
	return fmt.Errorf("%s: %w", place, err)
}

func (d *decoder) model(message []byte) (*graph.Model, error) {
	m := &graph.Model{Opsets: map[string]int{}}
	s := scan(message)
	for s.next() {
		switch s.number {
		case 1:
			m.Metadata.IRVersion = s.int()
		case 2:
			m.Metadata.Producer = s.string()
		case 3:
			m.Metadata.ProducerVersion = s.string()
		case 4:
			m.Metadata.Domain = s.string()
		case 5:
			m.Metadata.Version = s.int64()
		case 6:
			m.Metadata.Doc = s.string()
		case 7:
			if m.Graph != nil {
				s.fail(errors.New("the model has two graphs, as when a download is appended to another: " + fetchAgain))
			}
			if s.expect(protowire.BytesType) {
				m.Graph, s.err = d.graph(s.payload)
			}
		case 8:
			s.opset(m.Opsets)
		case 14:
			s.entry(&m.Metadata.Properties)
		case 25:
			m.Functions = append(m.Functions, nested(&s, d.function))
			s.err = d.forgive(s.err)
		}
	}
	const firstIRWithOpsets = 3
	switch {
	case s.err != nil:
		return d.salvageModel(m, message, s)
	case m.Graph == nil:
		return nil, errNoGraph
	case len(m.Opsets) == 0 && m.Metadata.IRVersion >= firstIRWithOpsets:
		s.fail(errors.New("the model imports no opset: the file may be cut off: " + fetchAgain))
		return d.salvageModel(m, message, s)
	case len(m.Opsets) == 0:
		m.Opsets[""] = 1
	}
	return m, nil
}

func (s *scanner) int() int {
	value := s.int64()
	if value > math.MaxInt || value < math.MinInt {
		s.fail(fmt.Errorf("%d is too large for this platform", value))
	}
	return int(value)
}

func (s *scanner) domain() string {
	if domain := s.string(); domain != "ai.onnx" {
		return domain
	}
	return ""
}

// opset adds the current field to opsets. Of two imports of one domain, the later version counts.
func (s *scanner) opset(opsets map[string]int) {
	domain, version := "", 0
	fields := scan(s.bytes())
	for fields.next() {
		switch fields.number {
		case 1:
			domain = fields.domain()
		case 2:
			version = fields.int()
		}
	}
	s.fail(fields.err)
	opsets[domain] = max(opsets[domain], version)
}

func (d *decoder) graph(message []byte) (*graph.Graph, error) {
	g := &graph.Graph{Initializers: map[string]*tensor.Tensor{}}
	s := d.descend(message)
	defer d.ascend()
	initializer := func(t namedTensor) {
		if _, taken := g.Initializers[t.name]; taken {
			s.fail(fmt.Errorf("initializer %.200q is defined twice", t.name))
		}
		g.Initializers[t.name] = t.Tensor
	}
	for s.next() {
		switch s.number {
		case 1:
			g.Nodes = append(g.Nodes, nested(&s, d.node))
		case 2:
			g.Name = s.string()
		case 5:
			initializer(nested(&s, d.weight))
		case 11:
			g.Inputs = append(g.Inputs, nested(&s, d.valueInfo))
		case 12:
			g.Outputs = append(g.Outputs, nested(&s, d.valueInfo))
		case 15:
			initializer(nested(&s, d.sparseTensor))
		}
		s.err = d.forgive(s.err)
	}
	return g, d.forgive(s.err)
}

func (d *decoder) node(message []byte) (*graph.Node, error) {
	d.nodes++
	if err := limit.Check("Nodes", d.limits.Nodes, d.nodes); err != nil {
		return nil, err
	}
	n := &graph.Node{}
	var attributes [][]byte // decoded last, so that their errors can name the node
	s := d.part(message)
	for s.next() {
		switch s.number {
		case 1:
			n.Inputs = append(n.Inputs, s.string())
		case 2:
			n.Outputs = append(n.Outputs, s.string())
		case 3:
			n.Name = s.string()
		case 4:
			n.Op = s.string()
		case 5:
			attributes = append(attributes, s.bytes())
			s.fail(d.part(s.payload).err)
		case 7:
			n.Domain = s.domain()
		case 8:
			n.Overload = s.string()
		}
	}
	if n.Op == "" {
		s.fail(errors.New("it names no operator"))
	}
	for i := 0; i < len(attributes) && s.err == nil; i++ {
		s.fail(d.forgiveIn(n, d.addAttribute(&n.Attributes, attributes[i])))
	}
	if s.err != nil {
		return nil, d.within(s.err, n.String())
	}
	return n, nil
}

func (d *decoder) function(message []byte) (*graph.Function, error) {
	f := &graph.Function{Attributes: map[string]any{}, Opsets: map[string]int{}}
	s := d.part(message)
	for s.next() {
		switch s.number {
		case 1:
			f.Name = s.string()
		case 4:
			f.Inputs = append(f.Inputs, s.string())
		case 5:
			f.Outputs = append(f.Outputs, s.string())
		case 6:
			if name := s.string(); f.Attributes[name] == nil {
				f.Attributes[name] = nil
			}
		case 7:
			f.Nodes = append(f.Nodes, nested(&s, d.node))
			s.err = d.forgive(s.err)
		case 9:
			s.opset(f.Opsets)
		case 10:
			f.Domain = s.domain()
		case 11:
			s.fail(d.addAttribute(&f.Attributes, s.bytes()))
		case 13:
			f.Overload = s.string()
		}
	}
	if s.err != nil {
		return nil, fmt.Errorf("function %.200q: %w", peek(message, 1), s.err)
	}
	return f, nil
}
