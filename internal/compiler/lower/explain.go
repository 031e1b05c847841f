package lower

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
)

// Explain says why the operator of a node that calls no function is not supported, or returns "" if it is.
// The node may still be refused for its attributes or its types.
func Explain(n *graph.Node, opsets map[string]int) string {
	op, domain := schema.Qualify(n.Domain, n.Op), n.Domain
	if schema.IsDefault(domain) {
		domain = "ai.onnx"
	}
	opset, imported := schema.OpsetOf(opsets, n.Domain)
	newest, standard := schema.NewestOpsets[domain]
	def, latest := schema.Lookup(op, opset), schema.Lookup(op, math.MaxInt)
	switch {
	case !imported:
		return "the model imports no opset for " + domain
	case standard && opset > newest && latest == nil:
		return fmt.Sprintf("%s has no such operator up to opset %d", domain, newest)
	case standard && opset > newest:
		return fmt.Sprintf("the model uses opset %d of %s, and the newest known is %d: export it for an older one", opset, domain, newest)
	case supported(op, def):
		return ""
	case def != nil && def.Refusal != "":
		return def.Refusal
	case supported(op, latest):
		return fmt.Sprintf("it needs a later opset of %s than the model's %d", domain, opset)
	case standard:
		return fmt.Sprintf("%s has no such operator up to opset %d", domain, newest)
	}
	return "it is neither built in nor a function of the model: a program can add it with session.WithOperators"
}

// RefusedAttributes has an error for each attribute of a node that its operator lacks, or whose value is not
// among those allowed. It reads no tensor, so the model may be damaged.
func RefusedAttributes(n *graph.Node, opsets map[string]int) (refusals []error) {
	opset, _ := schema.OpsetOf(opsets, n.Domain)
	def := schema.Lookup(schema.Qualify(n.Domain, n.Op), opset)
	if def == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(n.Attributes)) {
		switch n.Attributes[name].(type) {
		case graph.Reference: // the caller may leave it out
			continue
		case int64, float32, string:
		default:
			if def.Attrs[name] != nil {
				continue
			}
		}
		if _, err := (schema.Attrs{name: def.Attrs[name]}).Resolve(ir.Attrs{name: n.Attributes[name]}); err != nil {
			refusals = append(refusals, err)
		}
	}
	return refusals
}
