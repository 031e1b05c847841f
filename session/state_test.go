package session_test

import (
	"math/rand/v2"
	"testing"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/testing/allocs"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// decoder attends to a cache that grows, and keeps a running total besides.
func decoder(rng *rand.Rand) mt.Case {
	return mt.Case{Outputs: "y,present,sum",
		Inputs: mt.Tensors{"x": mt.Random(rng, 3, 1, 8), "past": mt.Random(rng, 3, 0, 8), "total": mt.Random(rng, 3, 1, 1)},
		Nodes: nodes{mt.Node("Concat", "past,x", "present", mt.Attrs{"axis": -2}),
			mt.Node("Transpose", "present", "keys", mt.Attrs{"perm": []int{0, 2, 1}}), mt.Node("MatMul", "x,keys", "scores", nil),
			mt.Node("Softmax", "scores", "p", nil), mt.Node("MatMul", "p,present", "y", nil),
			mt.Node("ReduceSum", "y", "s", nil), mt.Node("Add", "total,s", "sum", nil)}}
}

var decoderState = []session.RunOption{session.WithState("present", "past"), session.WithState("sum", "total")}

func TestStateEqualsFeedingOutputsBack(t *testing.T) {
	backend.Poison.Store(true)
	defer backend.Poison.Store(false)
	rng := rand.New(rand.NewPCG(1, 2))
	c := decoder(rng)
	s, r, inputs := open(t, c.Model()), mt.Must(open(t, c.Model()).NewRunner(decoderState...)), c.Values()
	succeed(t, r.Bind("past", inputs["past"]), r.Bind("total", inputs["total"]))
	for range 300 {
		inputs["x"] = mt.Random(rng, 3, rng.IntN(4), 8)
		succeed(t, r.Bind("x", mt.Random(rng, 2, 1, 8)))
		mentions(t, r.Run(t.Context()), "Concat")
		succeed(t, r.Bind("x", inputs["x"]), r.Run(t.Context()))
		want := mt.Must(s.Run(t.Context(), inputs))
		for name, value := range want {
			mt.Close(t, name, mt.Must(r.Output(name)), value.(*tensor.Tensor))
		}
		inputs["past"], inputs["total"] = want["present"], want["sum"]
		if present := mt.Must(r.Output("present")).(*tensor.Tensor); rng.IntN(8) == 0 {
			end := rng.IntN(present.Shape().Dim(1) + 1)
			start := min(rng.IntN(2), end)
			succeed(t, r.Bind("past", mt.Must(present.Slice(1, start, end, 1))))
			inputs["past"] = mt.Must(want["present"].(*tensor.Tensor).Slice(1, start, end, 1))
		}
	}
}

func TestStateIsAppendedInPlaceWithoutAllocating(t *testing.T) {
	c := decoder(rand.New(rand.NewPCG(1, 2)))
	r, ctx := c.Runner(t, decoderState...), t.Context()
	first := func() *float32 {
		head := mt.Must(mt.Must(r.Output("present")).(*tensor.Tensor).Slice(0, 0, 1, 1))
		return &mt.Must(tensor.Data[float32](head))[0]
	}
	before := first()
	succeed(t, r.Run(ctx))
	if first() != before {
		t.Error("the cache moved")
	}
	count := allocs.Count(func() {
		succeed(t, r.Bind("past", c.Inputs["past"]))
		for range 100 {
			succeed(t, r.Run(ctx))
		}
	})
	if count != 0 {
		t.Errorf("%d allocations", count)
	}
}

func TestStateMistakes(t *testing.T) {
	c := decoder(rand.New(rand.NewPCG(1, 2)))
	s := open(t, c.Model())
	mentions(t, second(s.NewRunner(session.WithState("future", "past"))), `no output "future"`)
	mentions(t, second(s.NewRunner(session.WithState("present", "then"))), `no input "then"`)
	mentions(t, second(s.NewRunner(session.WithState("present", "past"), session.WithState("y", "past"))), "carried twice")
	mentions(t, second(s.Run(t.Context(), c.Values(), decoderState...)), "need a Runner")
	mentions(t, c.Runner(t, decoderState...).Bind("sum", floats(1)), "is carried")
}
