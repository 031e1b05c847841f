// Package schema is the registry of operator meanings, which package ops fills, and the builder
// that makes checked nodes from them.
package schema

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/compiler/ir"
)

// Internal starts the names of operators that only rewrites make. A model cannot use them.
const Internal = "ortgo."

// Def is what an operator means from one opset version until the next Def.
type Def struct {
	// Op has its domain in front unless that is the default, as in "ai.onnx.ml.Scaler".
	Op    string
	Since int
	// Sig gives the types of the inputs and outputs; see parseSignature.
	Sig string
	// Attrs are the attributes allowed. A node with any other is refused.
	Attrs Attrs
	// Check refuses what Sig and Attrs cannot, and sets the Type of each output that Sig writes as "_".
	Check func(n *ir.Node) error
	// Shape checks the input shapes and sets the Dims of every output that is present. It may read the
	// elements of inputs marked "!", and must not allocate. Without Shape or Lower the operator is
	// dynamic: its kernel finds the shapes as it runs.
	Shape func(c *ir.Call) error
	// Lower returns a value for each output, built from other operators. If it returns nil the node stays.
	Lower func(b *Builder, n *ir.Node) []*ir.Value
	// BodyInputs gives the types of a subgraph's inputs, for those that the model leaves undeclared.
	BodyInputs func(n *ir.Node, attribute string) []graph.Type
	// Refusal says why an operator that exists is not supported.
	Refusal string
	// Random marks an operator whose results differ between runs.
	Random bool
	// ShapeOnly marks an operator that reads its input's shape and none of its elements.
	ShapeOnly bool
	// View marks an operator whose outputs are only other ways to read its first input, wherever that lies.
	View bool
	// Grows marks an operator that can make a large tensor from a few integers.
	Grows bool
	// Elementwise marks an operator that makes each element from those at its place in the broadcast inputs.
	Elementwise bool
	// Batch says how the operator treats the rows of a batch. The server joins requests only through those that have it.
	Batch *Batching
}

var registry = map[string][]*Def{}

// Register adds operators. It is for init functions, and panics if a version is taken.
func Register(defs ...Def) {
	for _, def := range defs {
		if earlier := Lookup(def.Op, def.Since); earlier != nil && earlier.Since == def.Since {
			panic("schema: " + def.Op + " is registered twice for one version")
		}
		versions := append(registry[def.Op], &def)
		slices.SortFunc(versions, func(a, b *Def) int { return cmp.Compare(a.Since, b.Since) })
		registry[def.Op] = versions
	}
}

// Lookup returns the operator's meaning in an opset, or nil.
func Lookup(op string, version int) *Def {
	for _, def := range slices.Backward(registry[op]) {
		if def.Since <= version {
			return def
		}
	}
	return nil
}

// All returns every Def, by operator and then by version.
func All() []*Def {
	var all []*Def
	for _, op := range slices.Sorted(maps.Keys(registry)) {
		all = append(all, registry[op]...)
	}
	return all
}

// Of returns a node's meaning.
func Of(n *ir.Node) *Def { return n.Def.(*Def) }

// Dynamic reports whether the output shapes are known only once the kernel has run.
func (d *Def) Dynamic() bool { return d.Shape == nil }

// Decides reports whether the elements of an input decide the output shapes.
func (d *Def) Decides(input int) bool { return d.signature().in.at(input).decides }

// OptionalOutput reports whether a kernel can do without an output.
func (d *Def) OptionalOutput(output int) bool { return d.signature().out.at(output).optional }

// NewestOpsets has the last version of each standard domain whose operators are defined.
var NewestOpsets = map[string]int{"ai.onnx": 29, "ai.onnx.ml": 5, "ai.onnx.preview": 1}

// AnyRankGemm is the opset from which the left operand of Gemm need not be a matrix.
const AnyRankGemm = 29
