package optimize

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
)

// eliminateCommonSubexpressions computes once what several nodes compute from the same inputs. Exporters repeat
// the arithmetic of shapes and masks in every layer.
func eliminateCommonSubexpressions(g *ir.Graph) error {
	const candidates = 16 // keeps the work linear
	seen := map[string][]*ir.Node{}
	return schema.Rewrite(g, func(b *schema.Builder, n *ir.Node) {
		// A DequantizeLinear with one reader is what the rewrites of quantised models look for.
		if schema.Of(n).Random || n.Op == "DequantizeLinear" || n.Bodies() != nil {
			return
		}
		key := expressionKey(n)
		for _, earlier := range seen[key] {
			if !earlier.Removed && earlier.Def == n.Def && reflect.DeepEqual(earlier.Attrs, n.Attrs) {
				shareOutputs(b, n, earlier)
				return
			}
		}
		if len(seen[key]) < candidates {
			seen[key] = append(seen[key], n)
		}
	})
}

// expressionKey spells out the operator, the inputs, and which outputs there are. Small constants count by their contents.
func expressionKey(n *ir.Node) string {
	const smallBytes = 64
	var key strings.Builder
	key.WriteString(n.Op)
	for _, in := range n.In {
		if in.IsConst() {
			if bytes, err := in.Const.Bytes(); err == nil && len(bytes) <= smallBytes {
				fmt.Fprintf(&key, " %v%x", in.Const, bytes)
				continue
			}
		}
		fmt.Fprintf(&key, " %p", in)
	}
	for _, out := range n.Out {
		if out == nil {
			key.WriteString(" -")
		} else {
			fmt.Fprintf(&key, " %v", out.Type)
		}
	}
	return key.String()
}

func shareOutputs(b *schema.Builder, n, earlier *ir.Node) {
	for i, out := range n.Out {
		if out != nil {
			b.Replace(out, earlier.Out[i])
		}
	}
}
