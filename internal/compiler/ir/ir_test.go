package ir

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/tensor"
)

func value(name string) *Value { return NewValue(name, graph.Type{DType: tensor.Float32}) }

func add(g *Graph, op string, in ...*Value) *Value {
	out := value(op)
	g.Append(&Node{Op: op, In: in, Out: []*Value{out}})
	return out
}

func operators(g *Graph) (ops []string) {
	for _, n := range g.Nodes {
		ops = append(ops, n.Op)
	}
	return ops
}

func TestReplaceMovesReadersAndOutputsAndDropsWhatIsUnused(t *testing.T) {
	g, x := &Graph{}, value("x")
	old := add(g, "Exp", add(g, "Log", x))
	old.Rank = 2
	square := add(g, "Mul", old, old)
	g.Export(old)
	g.Export(square)
	g.Export(old)
	g.Replace(old, x)
	g.Sweep()
	if !slices.Equal(operators(g), []string{"Mul"}) || !slices.Equal(g.Outputs, []*Value{x, square, x}) || old.Used() {
		t.Fatalf("got the nodes %v and the outputs %v", operators(g), g.Outputs)
	}
	if len(x.Uses) != 2 || x.Exports != 2 || x.Rank != 2 {
		t.Errorf("x has %d uses, %d exports and the rank %d", len(x.Uses), x.Exports, x.Rank)
	}
}

func TestReadersStayRightAsInputsChange(t *testing.T) {
	g, x, y := &Graph{}, value("x"), value("y")
	n := add(g, "If", x, x, y, x, y).Producer
	n.Captures = 3
	n.SetInput(0, y)
	n.SetInput(2, nil)
	n.DropCaptures()
	if !slices.Equal(n.In, []*Value{y, x, x, y}) || n.Captures != 2 {
		t.Fatalf("got the inputs %v with %d captures", n.In, n.Captures)
	}
	for v, want := range map[*Value][]int{x: {1, 2}, y: {0, 3}} {
		var got []int
		for _, input := range v.Readers {
			got = append(got, input)
		}
		slices.Sort(got)
		if !slices.Equal(got, want) {
			t.Errorf("%s is read by the inputs %v, want %v", v.Name, got, want)
		}
	}
}

func TestOnlyASoleReaderOnTheSameSideMayAbsorbANode(t *testing.T) {
	g := &Graph{}
	v := add(g, "Exp", value("x"))
	reader := add(g, "Neg", v).Producer
	if v.SolelyFrom("Log", "Exp") != v.Producer || v.SolelyFrom("Log") != nil {
		t.Error("the operator does not decide")
	}
	reader.OnDevice = true
	if v.SolelyFrom("Exp") != nil {
		t.Error("a node on the host may be absorbed on the device")
	}
	reader.OnDevice = false
	g.Export(v)
	if v.SolelyFrom("Exp") != nil {
		t.Error("an output may be absorbed")
	}
}

func TestWeightsArePackedAndCountedOnceForEachKey(t *testing.T) {
	v, packings := value("w"), 0
	v.Budget = limit.NewBudget("LoadBytes", 100)
	pack := func(key string) (int, error) {
		return Pack(v, key, 60, func() int {
			packings++
			return 7
		})
	}
	for range 2 {
		if got, err := pack("rows"); got != 7 || err != nil {
			t.Fatalf("got %d, %v", got, err)
		}
	}
	_, err := pack("columns")
	if exceeded, ok := errors.AsType[*graph.LimitError](err); !ok || exceeded.Needed != 120 || packings != 1 {
		t.Errorf("got %v after %d packings", err, packings)
	}
}

// readsAs checks the second element of a view with a negative step.
func readsAs[T tensor.Element](t *testing.T, element T, want int64) {
	t.Helper()
	whole, err := tensor.Of([]T{element, *new(T)}, 2)
	if err != nil {
		t.Fatal(err)
	}
	o := OperandOf(whole)
	o.Offset, o.Strides[0] = o.DType.Size(), -1
	if o.Int64(0) != 0 || o.Int64(1) != want || o.Float(1) != float64(want) {
		t.Errorf("%v reads as %d and %v, want %d", o, o.Int64(1), o.Float(1), want)
	}
}

func TestOperandsReadEveryRealType(t *testing.T) {
	readsAs(t, true, 1)
	readsAs(t, int8(-100), -100)
	readsAs(t, uint8(200), 200)
	readsAs(t, int16(-30000), -30000)
	readsAs(t, uint16(60000), 60000)
	readsAs(t, int32(math.MinInt32), math.MinInt32)
	readsAs(t, uint32(math.MaxUint32), math.MaxUint32)
	readsAs(t, int64(-1<<60-1), -1<<60-1)
	readsAs(t, uint64(1<<60+1), 1<<60+1)
	readsAs(t, tensor.NewF16(-3), -3)
	readsAs(t, tensor.NewBF16(-3), -3)
	readsAs(t, float32(-3), -3)
	readsAs(t, -3.0, -3)
}

func TestIntegerRange(t *testing.T) {
	for dtype, want := range map[tensor.DType][2]int{
		tensor.Int2: {-2, 1}, tensor.Uint2: {0, 3}, tensor.Int4: {-8, 7}, tensor.Uint4: {0, 15},
		tensor.Int8: {-128, 127}, tensor.Uint8: {0, 255}, tensor.Int16: {-32768, 32767}, tensor.Uint16: {0, 65535},
	} {
		if low, high, ok := IntegerRange(dtype); !ok || [2]int{low, high} != want {
			t.Errorf("%v: got %d to %d, want %v", dtype, low, high, want)
		}
	}
	if _, _, ok := IntegerRange(tensor.Int32); ok {
		t.Error("int32 has a range")
	}
}
