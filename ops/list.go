package ops

import (
	"strings"

	"github.com/ortgo/ortgo/internal/schema"
)

// Operator describes a built-in operator.
type Operator struct {
	// Domain is "" for the default domain.
	Domain, Name string
	// Since is the first opset of the domain in which it can be used.
	Since int
	// Refusal is empty if the operator is supported, and otherwise says why it is not.
	Refusal string
}

// List returns the built-in operators, including those that are refused by name.
func List() []Operator {
	var list []Operator
	previous := ""
	for _, def := range schema.All() {
		if def.Op == previous || strings.HasPrefix(def.Op, schema.Internal) {
			continue
		}
		dot := strings.LastIndex(def.Op, ".")
		list, previous = append(list, Operator{def.Op[:max(dot, 0)], def.Op[dot+1:], def.Since, def.Refusal}), def.Op
	}
	return list
}
