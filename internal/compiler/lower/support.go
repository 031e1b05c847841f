package lower

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/compiler/schema"
)

// supportCheck walks all that a model can reach, to list every unsupported operator at once.
type supportCheck struct {
	*lowering
	unsupported map[string]int // counts of nodes, by description
	visiting    map[*graph.Function]bool
}

func (l *lowering) checkSupport(model *graph.Model) error {
	s := supportCheck{l, map[string]int{}, map[*graph.Function]bool{}}
	if err := l.checkDeclared(model.Graph); err != nil {
		return err
	}
	if err := s.walk(model.Graph.Nodes, model.Opsets, 0); err != nil || len(s.unsupported) == 0 {
		return err
	}
	var list []string
	for _, description := range slices.Sorted(maps.Keys(s.unsupported)) {
		if count := s.unsupported[description]; count > 1 {
			description += fmt.Sprintf(" in %d nodes", count)
		}
		list = append(list, description)
	}
	return fmt.Errorf("%w operators: %s", unsupported{}, strings.Join(list, "; "))
}

type unsupported struct{}

func (unsupported) Error() string        { return "unsupported" }
func (unsupported) Is(target error) bool { return target == errors.ErrUnsupported }

func (s supportCheck) walk(nodes []*graph.Node, opsets map[string]int, depth int) error {
	if err := limit.Check("Depth", s.limits.Depth, depth); err != nil {
		return err
	}
	for _, n := range nodes {
		if err := s.checkAttributes(n.Attributes); err != nil {
			return originOf(n, "").Blame(err)
		}
		if err := s.walkBodies(n.Attributes, opsets, depth); err != nil {
			return err
		}
		if err := s.visit(n, opsets, depth); err != nil {
			return err
		}
	}
	return nil
}

func (s supportCheck) walkBodies(attributes map[string]any, opsets map[string]int, depth int) error {
	for _, attribute := range attributes {
		if body, ok := attribute.(*graph.Graph); ok {
			if err := s.walk(body.Nodes, opsets, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

// walkFunction takes in the defaults of the attributes, whose subgraphs may call functions too.
func (s supportCheck) walkFunction(call *graph.Node, f *graph.Function, opsets map[string]int, depth int) error {
	body := graph.Graph{Nodes: append(slices.Clip(f.Nodes), &graph.Node{Op: f.Name, Domain: f.Domain, Attributes: f.Attributes})}
	_, _, err := body.Sorted()
	err = cmp.Or(err, s.checkAttributes(f.Attributes))
	if err != nil {
		return originOf(call, "").Blame(err)
	}
	if err := s.walkBodies(f.Attributes, opsets, depth); err != nil {
		return err
	}
	return s.walk(f.Nodes, opsets, depth+1)
}

func (s supportCheck) visit(n *graph.Node, opsets map[string]int, depth int) error {
	op := schema.Qualify(n.Domain, n.Op)
	if s.custom[op] != nil {
		return nil
	}
	if f := s.function(n); f != nil {
		open, seen := s.visiting[f]
		if open {
			return fmt.Errorf("%v: the function calls itself", n)
		}
		if seen {
			return nil
		}
		s.visiting[f] = true
		defer func() { s.visiting[f] = false }()
		return s.walkFunction(n, f, opsetsOf(f, opsets), depth)
	}
	opset, imported := schema.OpsetOf(opsets, n.Domain)
	if !imported {
		return fmt.Errorf("%v: the model imports no opset for the domain %.200q: if it is a file, it may be cut off", n, n.Domain)
	}
	domain := n.Domain
	if schema.IsDefault(domain) {
		domain = "ai.onnx"
	}
	if newest, known := schema.NewestOpsets[domain]; known && opset > newest {
		return fmt.Errorf("%w opset: the model uses version %d of %s, and the newest known is %d; export it for an older one",
			unsupported{}, opset, domain, newest)
	}
	if def := schema.Lookup(op, opset); def != nil && def.Refusal != "" {
		s.unsupported[fmt.Sprintf("%s (%s)", op, def.Refusal)]++
	} else if !supported(op, def) {
		s.unsupported[fmt.Sprintf("%s (opset %d)", op, opset)]++
	}
	return nil
}

func supported(op string, def *schema.Def) bool {
	return def != nil && def.Refusal == "" && !strings.HasPrefix(op, schema.Internal)
}
