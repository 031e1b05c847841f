package runtime

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/strided"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/tensor"
)

// controlKernels makes the kernels of the operators that run subgraphs.
var controlKernels = map[string]func(n *ir.Node, b bodies) backend.Kernel{
	"If":          func(_ *ir.Node, b bodies) backend.Kernel { return &ifKernel{b} },
	"Loop":        newLoopKernel,
	"Scan":        newScanKernel,
	"SequenceMap": func(_ *ir.Node, b bodies) backend.Kernel { return &sequenceMapKernel{bodies: b} },
}

type controlBackend struct{ hostBackend }

func (controlBackend) Supports(n *ir.Node) bool { return controlKernels[n.Op] != nil }

func (controlBackend) Prepare(*ir.Node) (backend.Binding, error) {
	return backend.Binding{}, errors.New("only the compiler can prepare subgraphs")
}

func (c *compiler) prepareControl(n *node) error {
	for _, body := range n.Bodies() {
		r, err := c.compile(body)
		if err != nil {
			return err
		}
		n.bodies = append(n.bodies, r)
	}
	n.binding = backend.Binding{Strided: true, New: func() backend.Kernel {
		return controlKernels[n.Op](n.Node, bodies{graphs: n.bodies, states: make([]*graphState, len(n.bodies))})
	}}
	return nil
}

// bodies holds a kernel's subgraphs in the order of their names. Their states persist between runs.
type bodies struct {
	graphs []*compiledGraph
	states []*graphState
}

func (*bodies) Plan(*backend.Call) error { return nil }

// enter returns a subgraph's state, with the captured values fed.
func (b *bodies) enter(c *backend.Call, index int) (*graphState, error) {
	if b.states[index] == nil {
		f := stepOf(c).frame
		b.states[index] = newGraphState(f, b.graphs[index], nil)
		for i, d := range b.states[index].outputs {
			d.followsSource = c.Op == "If" && c.Node.Out[i].DType() != tensor.Undefined
		}
		f.subgraphs = append(f.subgraphs, b.states[index])
	}
	g := b.states[index]
	for back := 1; back <= c.Captures; back++ {
		if err := g.feed(len(g.inputs)-back, c.In[len(c.In)-back]); err != nil {
			return nil, err
		}
	}
	return g, nil
}

func (g *graphState) result(output int) *ir.Operand { return &g.outputs[output].target.Operand }

// feed makes an input of a subgraph stand for an operand.
func (g *graphState) feed(input int, from *ir.Operand) error {
	to := g.inputs[input]
	if to.DType == tensor.Undefined || from.DType == tensor.Undefined {
		return g.feedObject(input, from)
	}
	to.SetDims(from.Dims...)
	to.Strides = append(to.Strides[:0], from.Strides...)
	to.own.Alias(from)
	to.propagate()
	g.markDirty(dirtyAddresses)
	return nil
}

// feedObject passes a container, wrapping or unwrapping it where only one side is an optional.
func (g *graphState) feedObject(input int, from *ir.Operand) error {
	to := g.inputs[input]
	object, err := g.frame.objectFor(g.compiled.graph.Inputs[input], from)
	if err != nil {
		return err
	}
	if t, ok := object.(*tensor.Tensor); ok {
		to.Wrap(t)
	} else {
		to.Object = object
	}
	to.propagate()
	g.markDirty(dirtyAddresses)
	return nil
}

// objectFor returns an operand as a value that outlives it, of the kind of the given one.
func (f *Frame) objectFor(v *ir.Value, from *ir.Operand) (object tensor.Value, err error) {
	object = from.Object
	if from.DType != tensor.Undefined {
		object, err = f.capture(from)
		if err != nil {
			return nil, err
		}
	}
	optional, isOptional := object.(tensor.Optional)
	switch wantOptional := v.Type.Kind == graph.OptionalKind; {
	case wantOptional && !isOptional:
		return tensor.Optional{Value: object}, nil
	case !wantOptional && isOptional && optional.Value == nil:
		return nil, fmt.Errorf("%q is an empty optional", v.Name)
	case !wantOptional && isOptional:
		return optional.Value, nil
	}
	return object, nil
}

// aliasResult makes an output stand for a subgraph's result, which stays put until the subgraph runs again.
func aliasResult(c *backend.Call, output int, from *ir.Operand) error {
	out := c.Out[output]
	if out.DType != tensor.Undefined && from.DType != tensor.Undefined {
		out.SetDims(from.Dims...)
		out.Strides = append(out.Strides[:0], from.Strides...)
		out.Buffer.Alias(from)
		return nil
	}
	object, err := stepOf(c).frame.objectFor(c.Node.Out[output], from)
	if t, ok := object.(*tensor.Tensor); ok && err == nil {
		out.Wrap(t)
	} else {
		out.Object = object
	}
	return err
}

// passThrough copies an input to an output, since the input's memory may be reused after this step.
func passThrough(c *backend.Call, output int, from *ir.Operand, copier *strided.Copy) error {
	out := c.Out[output]
	if out.DType == tensor.Undefined || from.DType == tensor.Undefined {
		return aliasResult(c, output, from)
	}
	if err := c.Resize(output, from.Dims...); err != nil {
		return err
	}
	copyInto(c, copier, out.Ptr(), out.Strides, from)
	return nil
}

func copyInto(c *backend.Call, copier *strided.Copy, dst unsafe.Pointer, strides []int, from *ir.Operand) {
	copier.Plan(c.Team, from.CopySize(), from.Dims, strides, from.Strides)
	copier.Run(c.Team, dst, from.Ptr())
}

// single reads a condition or a count.
func single(o *ir.Operand, what string) (int64, error) {
	if o.Count() != 1 {
		return 0, fmt.Errorf("%s is %v, but must have one element", what, o)
	}
	return o.Int64(0), nil
}

type ifKernel struct{ bodies }

func (k *ifKernel) Run(c *backend.Call) error {
	condition, err := single(c.In[0], "the condition")
	if err != nil {
		return err
	}
	// else_branch sorts before then_branch.
	branch, err := k.enter(c, int(min(condition, 1)))
	if err != nil {
		return err
	}
	if err := branch.run(); err != nil {
		return err
	}
	for i := range c.Out {
		if err := aliasResult(c, i, branch.result(i)); err != nil {
			return err
		}
	}
	return nil
}
