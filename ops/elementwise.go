package ops

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

// An operator accepts in every opset all the types that its newest version does.
func init() {
	for _, family := range []struct {
		ops   string
		since int
		sig   string
	}{
		{"Sqrt Reciprocal Exp Log Floor Ceil", 6, "T:float -> T"},
		{"Abs", 6, "T:num -> T"},
		{"Neg", 6, "T:float|signed -> T"},
		{"Sign Erf", 9, "T:num -> T"},
		{"Expm1 Log1p", 29, "T:float -> T"},
		{"Round", 11, "T:float -> T"},
		{"Sin Cos Tan Asin Acos Atan", 7, "T:float -> T"},
		{"Sinh Cosh Asinh Acosh Atanh", 9, "T:float -> T"},
		{"Min Max", 6, "T:num T* -> T"},
		{"Not", 1, "bool -> bool"},
		{"IsNaN", 9, "float|float8 -> bool"},
		{"LessOrEqual GreaterOrEqual", 12, "T:num T -> bool"},
		{"BitwiseAnd BitwiseOr BitwiseXor", 18, "T:int T -> T"},
		{"BitwiseNot", 18, "T:int -> T"},
		{"Where", 9, "bool T:any T -> T"},
	} {
		for op := range strings.FieldsSeq(family.ops) {
			registerElementwise(schema.Def{Op: op, Since: family.since, Sig: family.sig})
		}
	}
	for ops, sig := range map[string]string{
		"Add Sub Mul Div": "T:num T -> T",
		"Pow":             "T:float|index num -> T",
		"Less Greater":    "T:num T -> bool",
		"Equal":           "T:num|bool|string T -> bool",
		"And Or Xor":      "bool bool -> bool",
	} {
		for op := range strings.FieldsSeq(ops) {
			registerElementwise(schema.Def{Op: op, Since: 7, Sig: sig})
			schema.Register(schema.Def{Op: op, Since: 1, Sig: sig, Lower: lowerOldBroadcast,
				Attrs: consumedInputs.With(schema.Attrs{"broadcast": schema.OneOf(0, 1), "axis": schema.Optional[int]()})})
		}
	}
	registerElementwise(
		schema.Def{Op: "Mod", Since: 10, Sig: "T:num T -> T", Attrs: schema.Attrs{"fmod": schema.OneOf(0, 1)}},
		schema.Def{Op: "BitShift", Since: 11, Sig: "T:int T -> T", Check: checkShiftDirection,
			Attrs: schema.Attrs{"direction": schema.Required[string]()}},
		schema.Def{Op: "IsInf", Since: 10, Sig: "float|float8 -> bool",
			Attrs: schema.Attrs{"detect_negative": schema.OneOf(1, 0), "detect_positive": schema.OneOf(1, 0)}},
		schema.Def{Op: "Sum", Since: 6, Sig: "T:num T* -> T", Lower: lowerSum},
		schema.Def{Op: "Mean", Since: 6, Sig: "T:float T* -> T", Lower: lowerMean},
	)
	schema.Register(
		schema.Def{Op: schema.Internal + "Elementwise", Since: 1, Sig: "any* -> _", Shape: chainShape,
			Attrs: schema.Attrs{"steps": schema.Required[[]ir.Step](), "to": schema.Required[int]()}, Check: typeFromTo},
		schema.Def{Op: alignOp, Since: 1, Sig: "T:any any -> T", View: true, Shape: alignShape,
			Attrs: schema.Attrs{"axis": schema.Required[int](), "or_last_axes": 0, "same": 0}},
	)
}

// consumedInputs was a hint about memory until opset 6, and says nothing of the result.
var consumedInputs = schema.Attrs{"consumed_inputs": schema.Optional[[]int]()}

// registerElementwise adds operators that broadcast their inputs. Those of opset 6 also get the version before.
func registerElementwise(defs ...schema.Def) {
	for _, def := range defs {
		if def.Since == 6 {
			schema.Register(schema.Def{Op: def.Op, Since: 1, Sig: def.Sig, Attrs: def.Attrs.With(consumedInputs), Lower: dropConsumedInputs})
		}
		def.Shape, def.Elementwise = broadcastInputs, true
		schema.Register(def)
	}
}

func dropConsumedInputs(b *schema.Builder, n *ir.Node) []*ir.Value {
	attrs := maps.Clone(n.Attrs)
	delete(attrs, "consumed_inputs")
	return results(b.Add(n.Op, attrs, n.In...))
}

func broadcastInputs(c *ir.Call) (err error) {
	out := c.Out[0]
	out.SetDims(c.In[0].Dims...)
	for _, in := range c.In[1:] {
		out.Dims, err = dims.Broadcast(out.Dims, out.Dims, in.Dims)
		if err != nil {
			return err
		}
	}
	return nil
}

// chainShape goes through the steps only after a failure, to name the node of the model at fault.
func chainShape(c *ir.Call) error {
	failure := broadcastInputs(c)
	if failure == nil {
		return nil
	}
	var shapes [][]int
	for _, in := range c.In {
		shapes = append(shapes, in.Dims)
	}
	for _, step := range ir.Attr[[]ir.Step](c.Node, "steps") {
		var shape []int
		for _, arg := range step.Args {
			if arg == ir.OmittedArg {
				continue
			}
			var err error
			shape, err = dims.Broadcast(shape, shape, shapes[arg])
			switch {
			case err == nil:
			case step.Origin == c.Origin: // the run names that one
				return err
			default:
				return fmt.Errorf("in %s: %w", step.Origin, err)
			}
		}
		shapes = append(shapes, shape)
	}
	return failure
}

func checkShiftDirection(n *ir.Node) error {
	if direction := n.Text("direction"); direction != "LEFT" && direction != "RIGHT" {
		return fmt.Errorf("direction is %q, but must be LEFT or RIGHT", direction)
	}
	return nil
}

func lowerSum(b *schema.Builder, n *ir.Node) []*ir.Value {
	sum := n.In[0]
	for _, term := range n.In[1:] {
		sum = b.Add("Add", nil, sum, term)
	}
	return results(sum)
}

// lowerMean adds halves up in float32, where the sum cannot overflow before it is divided.
func lowerMean(b *schema.Builder, n *ir.Node) []*ir.Value {
	dtype, wide := n.In[0].DType(), tensor.Float32
	if dtype == tensor.Float64 {
		wide = dtype
	}
	terms := make([]*ir.Value, len(n.In))
	for i, in := range n.In {
		terms[i] = b.Cast(in, wide)
	}
	return results(b.Cast(b.Add("Div", nil, b.Add("Sum", nil, terms...), b.Scalar(wide, float64(len(terms)))), dtype))
}

// alignOp appends unit axes to its first input, so that it starts at "axis" when broadcast to the
// second. If it is too long for that, "or_last_axes" lets it match the last axes instead.
// With "same", the two shapes must be equal.
const alignOp = schema.Internal + "Align"

func lowerOldBroadcast(b *schema.Builder, n *ir.Node) []*ir.Value {
	second := n.In[1]
	// Caffe2 wrote -1 for the default, which is to match the last axes.
	if n.Flag("broadcast") && n.Has("axis") && n.Int("axis") != -1 {
		second = b.Add(alignOp, ir.Attrs{"axis": n.Int("axis")}, second, n.In[0])
	}
	return results(b.Add(n.Op, nil, n.In[0], second))
}

func alignShape(c *ir.Call) error {
	in, target, out, axis := c.In[0], c.In[1], c.Out[0], c.Int("axis")
	if c.Flag("same") && !slices.Equal(in.Dims, target.Dims) {
		return fmt.Errorf("shapes %v and %v must be the same", target.Dims, in.Dims)
	}
	fits := axis >= 0 && axis <= target.Rank()-in.Rank()
	out.SetDims(in.Dims...)
	for fits && out.Rank() < target.Rank()-axis {
		out.Dims = append(out.Dims, 1)
	}
	if !fits && in.Count() != 1 && !c.Flag("or_last_axes") || !dims.BroadcastsTo(out.Dims, target.Dims) {
		return fmt.Errorf("shape %v does not match %v from axis %d", in.Dims, target.Dims, axis)
	}
	return nil
}
