package lower

import (
	"fmt"
	"math"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/schema"
)

// Explain says why the operator of a node that calls no function is not supported, or returns "" if it is.
// The node may still be refused for its attributes or its types.
func Explain(n *graph.Node, opsets map[string]int) string {
	op, domain := Qualify(n.Domain, n.Op), n.Domain
	if isDefault(domain) {
		domain = "ai.onnx"
	}
	opset, imported := version(opsets, n.Domain)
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
