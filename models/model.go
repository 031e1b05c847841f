package models

import (
	"errors"
	"fmt"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/limit"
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
	// damaged is nil without WithDamageHandler.
	damaged func(part string, err error)
}

// part starts on a message that takes a hundred bytes or more once decoded, however few it has in the file.
// Models have hardly any that are next to empty, and a file of nothing else would outgrow memory.
func (d *decoder) part(message []byte) scanner {
	const decodedBytes, fewestBytes, maxHollow = 192, 4, 10_000
	s := scan(message)
	s.Fail(d.budget.Take(decodedBytes))
	if len(message) < fewestBytes {
		d.hollow++
		if d.hollow > maxHollow {
			s.Fail(fmt.Errorf("%w: it has more than %d empty parts", errMalformed, maxHollow))
		}
	}
	return s
}

// descend starts on a message that may contain its own kind. The caller defers ascend.
func (d *decoder) descend(message []byte) scanner {
	s := d.part(message)
	d.depth++
	if d.depth > d.limits.Depth+1 { // the outermost is not nested
		s.Fail(fmt.Errorf("subgraphs or types are nested too deep: %w", limit.Check("Depth", d.limits.Depth, d.depth-1)))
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
	for s.Next() {
		switch s.Number {
		case 1:
			m.Metadata.IRVersion = scanInt(&s)
		case 2:
			m.Metadata.Producer = s.Text()
		case 3:
			m.Metadata.ProducerVersion = s.Text()
		case 4:
			m.Metadata.Domain = s.Text()
		case 5:
			m.Metadata.Version = s.Int64()
		case 6:
			m.Metadata.Doc = s.Text()
		case 7:
			if m.Graph != nil {
				s.Fail(errors.New("the model has two graphs, as when a download is appended to another: " + fetchAgain))
			}
			if s.Expect(protowire.BytesType) {
				m.Graph, s.Err = d.graph(s.Payload)
			}
		case 8:
			addOpset(&s, m.Opsets)
		case 14:
			addEntry(&s, &m.Metadata.Properties)
		case 25:
			m.Functions = append(m.Functions, nested(&s, d.function))
			s.Err = d.forgive(s.Err)
		}
	}
	const firstIRWithOpsets = 3
	switch {
	case s.Err != nil:
		return d.salvageModel(m, message, s)
	case m.Graph == nil:
		return nil, errNoGraph
	case len(m.Opsets) == 0 && m.Metadata.IRVersion >= firstIRWithOpsets:
		s.Fail(errors.New("the model imports no opset: the file may be cut off: " + fetchAgain))
		return d.salvageModel(m, message, s)
	case len(m.Opsets) == 0:
		m.Opsets[""] = 1
	}
	return m, nil
}

func scanInt(s *scanner) int {
	value := s.Int64()
	if value > math.MaxInt || value < math.MinInt {
		s.Fail(fmt.Errorf("%d is too large for this platform", value))
	}
	return int(value)
}

func scanDomain(s *scanner) string {
	if domain := s.Text(); domain != "ai.onnx" {
		return domain
	}
	return ""
}

// addOpset adds the current field to opsets. Of two imports of one domain, the later version counts.
func addOpset(s *scanner, opsets map[string]int) {
	domain, version := "", 0
	fields := scan(s.Bytes())
	for fields.Next() {
		switch fields.Number {
		case 1:
			domain = scanDomain(&fields)
		case 2:
			version = scanInt(&fields)
		}
	}
	s.Fail(fields.Err)
	opsets[domain] = max(opsets[domain], version)
}

func (d *decoder) graph(message []byte) (*graph.Graph, error) {
	g := &graph.Graph{Initializers: map[string]*tensor.Tensor{}}
	s := d.descend(message)
	defer d.ascend()
	initializer := func(t namedTensor) {
		if _, taken := g.Initializers[t.name]; taken {
			s.Fail(fmt.Errorf("initializer %.200q is defined twice", t.name))
		}
		g.Initializers[t.name] = t.Tensor
	}
	for s.Next() {
		switch s.Number {
		case 1:
			g.Nodes = append(g.Nodes, nested(&s, d.node))
		case 2:
			g.Name = s.Text()
		case 5:
			initializer(nested(&s, d.weight))
		case 11:
			g.Inputs = append(g.Inputs, nested(&s, d.valueInfo))
		case 12:
			g.Outputs = append(g.Outputs, nested(&s, d.valueInfo))
		case 15:
			initializer(nested(&s, d.sparseTensor))
		}
		s.Err = d.forgive(s.Err)
	}
	return g, d.forgive(s.Err)
}

func (d *decoder) node(message []byte) (*graph.Node, error) {
	d.nodes++
	if err := limit.Check("Nodes", d.limits.Nodes, d.nodes); err != nil {
		return nil, err
	}
	n := &graph.Node{}
	var attributes [][]byte // decoded last, so that their errors can name the node
	s := d.part(message)
	for s.Next() {
		switch s.Number {
		case 1:
			n.Inputs = append(n.Inputs, s.Text())
		case 2:
			n.Outputs = append(n.Outputs, s.Text())
		case 3:
			n.Name = s.Text()
		case 4:
			n.Op = s.Text()
		case 5:
			attributes = append(attributes, s.Bytes())
			s.Fail(d.part(s.Payload).Err)
		case 7:
			n.Domain = scanDomain(&s)
		case 8:
			n.Overload = s.Text()
		}
	}
	if n.Op == "" {
		s.Fail(errors.New("it names no operator"))
	}
	for i := 0; i < len(attributes) && s.Err == nil; i++ {
		s.Fail(d.forgiveIn(n, d.addAttribute(&n.Attributes, attributes[i])))
	}
	if s.Err != nil {
		return nil, d.within(s.Err, n.String())
	}
	return n, nil
}

func (d *decoder) function(message []byte) (*graph.Function, error) {
	f := &graph.Function{Attributes: map[string]any{}, Opsets: map[string]int{}}
	s := d.part(message)
	for s.Next() {
		switch s.Number {
		case 1:
			f.Name = s.Text()
		case 4:
			f.Inputs = append(f.Inputs, s.Text())
		case 5:
			f.Outputs = append(f.Outputs, s.Text())
		case 6:
			if name := s.Text(); f.Attributes[name] == nil {
				f.Attributes[name] = nil
			}
		case 7:
			f.Nodes = append(f.Nodes, nested(&s, d.node))
			s.Err = d.forgive(s.Err)
		case 9:
			addOpset(&s, f.Opsets)
		case 10:
			f.Domain = scanDomain(&s)
		case 11:
			s.Fail(d.addAttribute(&f.Attributes, s.Bytes()))
		case 13:
			f.Overload = s.Text()
		}
	}
	if s.Err != nil {
		return nil, fmt.Errorf("function %.200q: %w", peek(message, 1), s.Err)
	}
	return f, nil
}
