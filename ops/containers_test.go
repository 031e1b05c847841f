package ops_test

import (
	"testing"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/tensor"
)

func TestSequences(t *testing.T) {
	through := func(position int64, nodes ...*graph.Node) modeltest.Case {
		return modeltest.Case{
			Inputs: modeltest.Tensors{"x": modeltest.Of([]string{"a", "b", "c", "d"}, 2, 2), "v": wordList("e", "f"), "at": modeltest.Of([]int64{position})},
			Nodes:  append([]*graph.Node{modeltest.Node("SplitToSequence", "x", "s", modeltest.Attrs{"axis": int64(-1), "keepdims": int64(0)})}, nodes...),
		}
	}
	stack := modeltest.Node("ConcatFromSequence", "u", "y", modeltest.Attrs{"axis": int64(-1), "new_axis": int64(1)})
	insert, erase, pick := modeltest.Node("SequenceInsert", "s,v,at", "u", nil), modeltest.Node("SequenceErase", "s,at", "u", nil), modeltest.Node("SequenceAt", "s,at", "y", nil)
	through(-1, insert, stack).Expect(t, modeltest.Of([]string{"a", "e", "b", "c", "f", "d"}, 2, 3))
	through(2, insert, stack).Expect(t, modeltest.Of([]string{"a", "b", "e", "c", "d", "f"}, 2, 3))
	through(0, erase, stack).Expect(t, modeltest.Of([]string{"b", "d"}, 2, 1))
	through(-2, pick).Expect(t, wordList("a", "c"))
	through(2, pick).Refused(t, "out of range")
	through(-3, insert).Refused(t, "out of range")
	through(0, modeltest.Node("SequenceInsert", "s,x", "u", nil), stack).Refused(t, "does not join")
	through(0, modeltest.Node("SequenceInsert", "s,at", "u", nil)).Refused(t, "cannot join")
	through(0, modeltest.Node("SplitToSequence", "x,at", "u", nil)).Refused(t, "parts of size 0")
}

func TestOptionals(t *testing.T) {
	full, empty := modeltest.Node("Optional", "x", "o", nil), modeltest.Node("Optional", "", "o", modeltest.Attrs{"type": graph.Type{DType: tensor.Int64}})
	has, get := modeltest.Node("OptionalHasElement", "o", "y", nil), modeltest.Node("OptionalGetElement", "o", "y", nil)
	of := func(nodes ...*graph.Node) modeltest.Case {
		return modeltest.Case{Inputs: modeltest.Tensors{"x": modeltest.Ints(1, 2)}, Nodes: nodes}
	}
	of(full, has).Expect(t, modeltest.Of([]bool{true}))
	of(empty, has).Expect(t, modeltest.Of([]bool{false}))
	of(full, get).Expect(t, modeltest.Ints(1, 2))
	of(empty, get).Refused(t, "is empty")
}
