package ops

import (
	"errors"
	"fmt"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	schema.Register(
		schema.Def{Op: "SequenceEmpty", Since: 11, Sig: "-> _", Attrs: schema.Attrs{"dtype": int(tensor.Float32)}, Check: checkSequenceEmpty},
		schema.Def{Op: "SequenceConstruct", Since: 11, Batch: batchContainer, Sig: "T:any T* -> _", Check: makesSequence},
		schema.Def{Op: "SequenceInsert", Since: 11, Batch: batchContainer, Sig: "S:sequence any|map index? -> S", Check: checkSequenceInsert},
		schema.Def{Op: "SequenceErase", Since: 11, Batch: batchContainer, Sig: "S:sequence index? -> S"},
		schema.Def{Op: "SequenceAt", Since: 11, Batch: schema.AnyAxis, Sig: "sequence index -> _", Check: makesElement},
		schema.Def{Op: "SequenceLength", Since: 11, Batch: batchMeasures, Sig: "sequence -> int64", Shape: containerFactShape},
		schema.Def{Op: "SplitToSequence", Since: 11, Batch: &schema.Batching{Container: true, Mixes: gatherMixes},
			Sig: "any index? -> _", Check: makesSequence,
			Attrs: schema.Attrs{"axis": 0, "keepdims": schema.OneOf(1, 0)}},
		schema.Def{Op: "ConcatFromSequence", Since: 11, Batch: schema.AnyAxis, Sig: "sequence -> _", Check: checkConcatFromSequence,
			Attrs: schema.Attrs{"axis": schema.Required[int](), "new_axis": schema.OneOf(0, 1)}},

		schema.Def{Op: "Optional", Since: 15, Sig: "any|sequence? -> _", Check: checkOptional,
			Attrs: schema.Attrs{"type": schema.Optional[graph.Type]()}},
		schema.Def{Op: "OptionalHasElement", Since: 15, Sig: "value? -> bool", Lower: lowerOptionalHasElement, Shape: containerFactShape},
		schema.Def{Op: "OptionalGetElement", Since: 15, Sig: "value -> _", Lower: lowerOptionalGetElement},
	)
}

// containerOf returns the type of a container. Shapes are left out, since they vary between its elements.
func containerOf(kind graph.Kind, element graph.Type) graph.Type {
	return graph.Type{Kind: kind, Elem: &graph.Type{Kind: element.Kind, DType: element.DType, Elem: element.Elem}}
}

func containerFactShape(c *ir.Call) error {
	c.Out[0].SetDims()
	return nil
}

func makesSequence(n *ir.Node) error {
	n.Out[0].Type = containerOf(graph.SequenceKind, n.In[0].Type)
	return nil
}

func makesElement(n *ir.Node) error {
	element := n.In[0].Type.Elem
	if element == nil {
		return fmt.Errorf("it is not known what %q holds", n.In[0].Name)
	}
	n.Out[0].Type = graph.Type{Kind: element.Kind, DType: element.DType, Elem: element.Elem}
	return nil
}

func checkSequenceEmpty(n *ir.Node) error {
	dtype := tensor.DType(n.Int("dtype"))
	if int(dtype) != n.Int("dtype") || dtype.Size() == 0 {
		return fmt.Errorf("dtype %d is not supported", n.Int("dtype"))
	}
	n.Out[0].Type = containerOf(graph.SequenceKind, graph.Type{DType: dtype})
	return nil
}

func checkSequenceInsert(n *ir.Node) error {
	if !schema.SameType(n.In[0].Type, containerOf(graph.SequenceKind, n.In[1].Type)) {
		return fmt.Errorf("%v cannot join a %v", n.In[1].Type, n.In[0].Type)
	}
	return nil
}

func checkConcatFromSequence(n *ir.Node) error {
	if err := makesElement(n); err != nil {
		return err
	}
	if n.Out[0].Type.Kind != graph.TensorKind {
		return fmt.Errorf("a %v holds no tensors", n.In[0].Type)
	}
	return nil
}

func checkOptional(n *ir.Node) error {
	element := ir.Attr[graph.Type](n, "type")
	switch {
	case n.In[0] == nil && !n.Has("type"):
		return errors.New("it needs an input or the attribute type")
	case n.In[0] == nil:
	case n.Has("type") && !schema.SameType(element, n.In[0].Type):
		return fmt.Errorf("its type is %v, but its input is %v", element, n.In[0].Type)
	default:
		element = n.In[0].Type
	}
	n.Out[0].Type = containerOf(graph.OptionalKind, element)
	return nil
}

func lowerOptionalHasElement(_ *schema.Builder, n *ir.Node) []*ir.Value {
	if n.In[0] != nil && n.In[0].Type.Kind == graph.OptionalKind {
		return nil
	}
	return results(schema.Const([]bool{n.In[0] != nil}))
}

func lowerOptionalGetElement(b *schema.Builder, n *ir.Node) []*ir.Value {
	if n.In[0].Type.Kind != graph.OptionalKind {
		return results(n.In[0])
	}
	if err := makesElement(n); err != nil {
		return b.Failf("%w", err)
	}
	return nil
}
