package heads

import (
	"slices"
	"testing"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
)

func dense(shape ...int) *ir.Operand {
	return &ir.Operand{Dims: shape, Strides: dims.Strides(nil, shape, nil)}
}

func TestSixQueryHeadsShareTwoKeyHeads(t *testing.T) {
	c := &ir.Call{
		Node: &ir.Node{Attrs: ir.Attrs{"heads": 6}},
		In:   []*ir.Operand{dense(2, 5, 24), dense(2, 2, 7, 4), dense(2, 2, 7, 8), dense(5, 6), dense(2), dense(1), dense(6)},
		Out:  []*ir.Operand{dense(2, 5, 48), nil},
	}
	want := Layout{
		Batch: [3]int{2, 2, 3},
		In: [...][5]int{
			{120, 12, 4, 24, 1}, {56, 28, 0, 4, 1}, {112, 56, 0, 8, 1},
			MaskInput: {0, 0, 0, 6, 1}, LengthsInput: {1}, OffsetsInput: {}, SinksInput: {0, 3, 1},
		},
		Out:     [2][5]int{{240, 24, 8, 48, 1}},
		Queries: 5, Keys: 7, Depth: 4, Width: 8, MaskWidth: 6, Scale: 0.5,
	}
	var got Layout
	if count := testing.AllocsPerRun(1, func() { got = Of(c) }); count != 0 || got != want {
		t.Errorf("got %v with %v allocations, want %v", got, count, want)
	}
}

func TestExpandedValuesAreReadInPlace(t *testing.T) {
	expanded := &ir.Operand{Dims: []int{2, 2, 3, 7, 4}, Strides: []int{56, 28, 0, 4, 1}}
	c := &ir.Call{In: make([]*ir.Operand, KeyShapeInput+2), Out: []*ir.Operand{dense(2, 6, 5, 4)}}
	c.In[1], c.In[2], c.In[KeyShapeInput+1], c.Temp[2] = dense(2, 6, 4, 7), expanded, dense(4), []int{2, 6, 7, 4}
	group := RepeatedGroup(c)
	for input, want := range map[int][]int{1: {168, 84, 28, 1, 7}, 2: expanded.Strides} {
		var r Repeated
		if !r.Plan(c, input, group) || !slices.Equal(r.Strides, want) || r.Tokens != 7 || r.Size != 4 {
			t.Errorf("input %d in groups of %d: got %+v, want the strides %v", input, group, r, want)
		}
	}
	if new(Repeated).Plan(c, 2, 1) {
		t.Error("without groups, no strides can repeat a head")
	}
}
