// Package modeltest builds small models for tests and runs them.
package modeltest

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// Attrs are a node's attributes.
type Attrs = map[string]any

// Tensors holds tensors by name.
type Tensors = map[string]*tensor.Tensor

// Node makes a node. Names are separated by commas, so "x,,high" omits the second input.
// The operator may have a domain in front, as in "com.microsoft.Gelu".
func Node(op, inputs, outputs string, attrs Attrs) *graph.Node {
	n := &graph.Node{Op: op, Inputs: split(inputs), Outputs: split(outputs), Attributes: attrs}
	if dot := strings.LastIndex(op, "."); dot >= 0 {
		n.Domain, n.Op = op[:dot], op[dot+1:]
	}
	return n
}

func split(names string) []string {
	if names == "" {
		return nil
	}
	return strings.Split(names, ",")
}

// Graph makes a subgraph whose types are left to be inferred.
func Graph(inputs, outputs string, nodes ...*graph.Node) *graph.Graph {
	g := &graph.Graph{Nodes: nodes}
	for _, name := range split(inputs) {
		g.Inputs = append(g.Inputs, graph.ValueInfo{Name: name})
	}
	for _, name := range split(outputs) {
		g.Outputs = append(g.Outputs, graph.ValueInfo{Name: name})
	}
	return g
}

// Of wraps data. With no dimensions, one element makes a scalar and any other number a vector.
func Of[T tensor.Element](data []T, shape ...int) *tensor.Tensor {
	if shape == nil && len(data) != 1 {
		shape = []int{len(data)}
	}
	return Must(tensor.Of(data, shape...))
}

// Ints returns an int64 vector.
func Ints(values ...int64) *tensor.Tensor { return Of(values, len(values)) }

// Random returns float32 values from the standard normal distribution.
func Random(rng *rand.Rand, shape ...int) *tensor.Tensor {
	data := make([]float32, dims.Count(shape))
	for i := range data {
		data[i] = float32(rng.NormFloat64())
	}
	return Must(tensor.Of(data, shape...))
}

// Must panics on an error in a test's own set-up.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Case is a model with its inputs. Each input is declared with its type and rank, and dynamic dimensions.
type Case struct {
	// Opset is that of the default domain. Zero means the newest.
	Opset   int
	Nodes   []*graph.Node
	Inputs  Tensors
	Weights Tensors
	// Outputs are separated by commas. The default is those of the last node.
	Outputs string
}

// Model builds the model.
func (c Case) Model() *graph.Model {
	if c.Outputs == "" {
		c.Outputs = strings.Join(c.Nodes[len(c.Nodes)-1].Outputs, ",")
	}
	g := Graph("", strings.Trim(strings.ReplaceAll(c.Outputs, ",,", ","), ","), c.Nodes...)
	g.Initializers = c.Weights
	for name, t := range c.Inputs {
		sizes := t.Shape().Dims()
		for i := range sizes {
			sizes[i] = graph.Dynamic
		}
		g.Inputs = append(g.Inputs, graph.ValueInfo{Name: name, Type: graph.TensorType(t.DType(), sizes...)})
	}
	opsets := map[string]int{"": schema.NewestOpsets["ai.onnx"], "ai.onnx.ml": schema.NewestOpsets["ai.onnx.ml"]}
	if c.Opset != 0 {
		opsets[""] = c.Opset
	}
	for _, n := range c.Nodes {
		if opsets[n.Domain] == 0 {
			opsets[n.Domain] = 1
		}
	}
	return &graph.Model{Graph: g, Opsets: opsets}
}

// Values returns the inputs as a run takes them.
func (c Case) Values() session.Values {
	values := session.Values{}
	for name, t := range c.Inputs {
		values[name] = t
	}
	return values
}

// Try loads and runs the case, with its memory poisoned. It checks that the idle session keeps no input or output,
// and that it then gives the same answer again.
func (c Case) Try(t testing.TB, options ...session.Option) (session.Values, error) {
	t.Helper()
	backend.Poison.Store(true)
	defer backend.Poison.Store(false)
	s, err := session.New(c.Model(), append([]session.Option{session.WithThreads(2)}, options...)...)
	if err != nil {
		return nil, err
	}
	outputs, err := s.Run(t.Context(), c.Values())
	for _, field := range Retained(s, c.Values(), outputs) {
		t.Errorf("after the run %s: clear it in the kernel's ReleaseOperands (see backend.Releaser)", field)
	}
	if err == nil && !slices.ContainsFunc(c.Nodes, mayVary) {
		again, err := s.Run(t.Context(), c.Values())
		if err != nil {
			t.Fatalf("the second run: %v", err)
		}
		for name, value := range outputs {
			if want, ok := value.(*tensor.Tensor); ok {
				Close(t, "the second run's "+name, again[name], want)
			}
		}
	}
	return outputs, err
}

// mayVary finds random and custom operators, and subgraphs that might hold one.
func mayVary(n *graph.Node) bool {
	def := schema.Lookup(schema.Qualify(n.Domain, n.Op), math.MaxInt32)
	return def == nil || def.Random || def.BodyInputs != nil || n.Op == "If" || n.Op == "Dropout" || n.Op == "Bernoulli"
}

// Run runs the case with and without optimisation, checks that the two agree, and returns the former's outputs.
func (c Case) Run(t testing.TB) session.Values {
	t.Helper()
	plain, err := c.Try(t, session.WithoutOptimization())
	if err != nil {
		t.Fatal(err)
	}
	optimized, err := c.Try(t)
	if err != nil {
		t.Fatal(err)
	}
	for name, value := range plain {
		if want, ok := value.(*tensor.Tensor); ok {
			Close(t, "optimised "+name, optimized[name], want)
		}
	}
	return optimized
}

// Expect runs the case and compares its outputs, in order.
func (c Case) Expect(t testing.TB, want ...*tensor.Tensor) {
	t.Helper()
	got := c.Run(t)
	for i, w := range want {
		name := c.Model().Graph.Outputs[i].Name
		Close(t, name, got[name], w)
	}
}

// Refused checks that loading or running fails with a message that contains the text, and is no panic.
func (c Case) Refused(t testing.TB, text string) {
	t.Helper()
	_, err := c.Try(t)
	if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "panic") {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

// Runner returns a runner that has run the case once.
func (c Case) Runner(t testing.TB, options ...session.RunOption) *session.Runner {
	t.Helper()
	s, err := session.New(c.Model(), session.WithThreads(2))
	if err != nil {
		t.Fatal(err)
	}
	r := Must(s.NewRunner(options...))
	for name, value := range c.Inputs {
		if err := r.Bind(name, value); err != nil {
			t.Fatal(err)
		}
	}
	if err := r.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	return r
}

// Steps returns the operators of the steps that do work on every run, to show what was fused.
func (c Case) Steps(t testing.TB) []string {
	t.Helper()
	var steps []string
	for _, timing := range c.Runner(t, session.WithTimings()).Timings() {
		if !strings.HasSuffix(timing.Op, " (output copy)") {
			steps = append(steps, timing.Op)
		}
	}
	return steps
}

var tolerances = map[tensor.DType]float64{tensor.Float64: 1e-9, tensor.Float32: 1e-4, tensor.Float16: 4e-3, tensor.BFloat16: 3e-2}

// Close checks that two tensors have one type and shape, and elements that are equal. Floats may differ
// by rounding, relative to the element and to the root mean square of want.
func Close(t testing.TB, what string, value tensor.Value, want *tensor.Tensor) {
	t.Helper()
	got, _ := value.(*tensor.Tensor)
	if got.DType() != want.DType() || !got.Shape().Equal(want.Shape()) {
		t.Fatalf("%s: got %v, want %v", what, value, want)
	}
	a, b := ir.OperandOf(got), ir.OperandOf(want)
	tolerance, squares := tolerances[b.DType], 0.0
	for i := 0; tolerance > 0 && i < b.Count(); i++ {
		if x := b.Float(i); !math.IsNaN(x) && math.Abs(x) < 1e30 {
			squares += x * x
		}
	}
	scale := math.Sqrt(squares / float64(max(b.Count(), 1)))
	for i := range b.Count() {
		x, y := element(a, i), element(b, i)
		if x == y {
			continue
		}
		if tolerance > 0 {
			x, y := a.Float(i), b.Float(i)
			if math.IsNaN(x) && math.IsNaN(y) || !math.IsInf(y, 0) && math.Abs(x-y) <= tolerance*(math.Abs(y)+scale) {
				continue
			}
		}
		t.Fatalf("%s: element %d of %v is %v, want %v", what, i, want, x, y)
	}
}

func element(o *ir.Operand, i int) any {
	switch {
	case o.DType == tensor.String:
		return *(*string)(o.At(i))
	case o.DType == tensor.Complex128:
		return *(*complex128)(o.At(i))
	case tolerances[o.DType] > 0:
		return o.Float(i)
	case o.DType.Size() == 8:
		return *(*int64)(o.At(i))
	case math.IsNaN(o.Float(i)):
		return *(*uint8)(o.At(i))
	}
	return o.Int64(i)
}
