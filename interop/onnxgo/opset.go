package onnxgo

import (
	"errors"
	"fmt"
	"slices"

	"github.com/owulveryck/onnx-go"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/session"
)

// assumedOpset is that of most of onnx-go's own tests, and gives Softmax the meaning that gorgonnx does.
const assumedOpset = 9

var newestOpset = schema.NewestOpsets["ai.onnx"]

// opsets lists those to try, in order.
func (g *Graph) opsets() (versions []int) {
	if g.opset != 0 {
		return []int{g.opset}
	}
	for version := assumedOpset; version <= newestOpset; version++ {
		versions = append(versions, version)
	}
	for version := assumedOpset - 1; version > 0; version-- {
		versions = append(versions, version)
	}
	return versions
}

// open loads the model in the first opset in which it is valid.
func (g *Graph) open(model *graph.Model) (*session.Session, error) {
	model.Opsets = map[string]int{}
	for _, other := range otherOpsets {
		model.Opsets[other.domain] = other.version
	}
	var missing, invalid []error
	for _, version := range g.opsets() {
		model.Opsets[""] = version
		s, err := session.New(model, g.options...)
		said := func(earlier error) bool { return errors.Unwrap(earlier).Error() == err.Error() }
		switch {
		case err == nil:
			return s, nil
		case errors.Is(err, errors.ErrUnsupported):
			if op := g.unknownOperator(); op != "" {
				return nil, &onnx.ErrNotImplemented{Operator: op, Message: err.Error()}
			}
			missing = append(missing, fmt.Errorf("onnxgo: in opset %d: %w", version, err))
		case !errors.Is(err, session.ErrInvalidModel):
			return nil, fmt.Errorf("onnxgo: %w", err)
		case !slices.ContainsFunc(invalid, said):
			invalid = append(invalid, fmt.Errorf("onnxgo: in opset %d: %w", version, err))
		}
	}
	// The opsets that have all the operators are the likelier ones.
	if invalid == nil {
		return nil, missing[0]
	}
	return nil, errors.Join(invalid...)
}

// unknownOperator returns the first that is in no domain and no opset, if there is one.
func (g *Graph) unknownOperator() string {
	for _, op := range g.operations {
		if _, known := domainOf(op.Name); !known {
			return op.Name
		}
	}
	return ""
}
