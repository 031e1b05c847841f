package sliding_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/graph"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
)

func runInSteps(t *testing.T, c mt.Case, want string) {
	t.Helper()
	c.Run(t)
	if steps := strings.ReplaceAll(strings.Join(c.Steps(t), " "), "ortgo.", ""); steps != want {
		t.Fatalf("the steps are %q, want %q", steps, want)
	}
}

func TestConvolutionsWriteIntoTheirConcatenation(t *testing.T) {
	rng := rand.New(rand.NewPCG(15, 16))
	then := func(op, inputs, output string) *graph.Node { return mt.Node(op, inputs, output, nil) }
	join := func(inputs string, axis int) *graph.Node {
		return mt.Node("Concat", inputs, "y", mt.Attrs{"axis": axis})
	}
	up := func(weights string, padding int) *graph.Node {
		return mt.Node("ConvTranspose", "x,"+weights, "u", mt.Attrs{"strides": []int{2, 2}, "output_padding": []int{padding, padding}})
	}
	conv := func() *graph.Node { return then("Conv", "x,w,bias", "c") }
	for name, e := range map[string]struct {
		steps string
		nodes []*graph.Node
	}{
		"branches": {"JoinedConv", []*graph.Node{
			conv(), then("Tanh", "c", "t"), mt.Node("Conv", "b,window", "p", mt.Attrs{"pads": []int{1, 1, 1, 1}}),
			mt.Node("Conv", "x,each", "d", mt.Attrs{"group": 56, "auto_pad": "SAME_UPPER"}), then("Elu", "d", "e"), join("a,t,none,e,x,p", -3),
		}},
		"transposed": {"JoinedConv", []*graph.Node{up("up", 0), then("Relu", "u", "r"), join("large,r", 1)}},
		"gaps":       {"JoinedConv", []*graph.Node{up("square", 1), then("Sigmoid", "u", "r"), join("r,large", 1)}},
		"one phase":  {"JoinedConv", []*graph.Node{then("ConvTranspose", "x,square", "u"), join("a,u", 1)}},
		"then mixed": {"JoinedConv Conv", []*graph.Node{
			then("Conv", "x,half1", "p"), then("Conv", "x,half2", "q"), mt.Node("Concat", "p,q", "j", mt.Attrs{"axis": 1}), then("Conv", "j,w", "y"),
		}},
		"twice":    {"Conv Concat", []*graph.Node{conv(), join("c,c", 1)}},
		"residual": {"Conv Concat", []*graph.Node{conv(), then("Add", "c,sum", "s"), join("s,a", 1)}},
		"rows":     {"Conv Concat", []*graph.Node{conv(), join("c,sum", 2)}},
		"vector":   {"Conv Concat", []*graph.Node{conv(), join("c,vector", 1)}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, size := range [][3]int{{1, 1, 1}, {3, 5, 4}, {1, 23, 19}} {
				c := neighbours(rng, size[0], size[1], size[2], e.nodes...)
				c.Inputs["large"] = mt.Random(rng, size[0], 2, 2*size[1], 2*size[2])
				c.Weights["window"], c.Weights["each"], c.Weights["up"] = mt.Random(rng, 9, 53, 3, 3), mt.Random(rng, 56, 1, 5, 5), mt.Random(rng, 56, 7, 2, 2)
				c.Weights["half1"], c.Weights["half2"] = mt.Random(rng, 28, 56, 1, 1), mt.Random(rng, 28, 56, 1, 1)
				runInSteps(t, c, e.steps)
			}
		})
	}
	c := neighbours(rng, 1, 4, 4, conv(), join("a,c", 1))
	c.Inputs["a"] = mt.Random(rng, 1, 3, 4, 5)
	c.Refused(t, "does not join")
	c.Inputs["x"] = mt.Random(rng, 1, 55, 4, 5)
	c.Refused(t, "55 channels")
}
