package optimize_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/graph"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
)

// postfix builds a model of x from an expression in reverse Polish notation. Its nodes make v0, v1 and so on.
func postfix(expression string) mt.Case {
	c := mt.Case{Inputs: mt.Tensors{"x": mt.Random(rand.New(rand.NewPCG(1, 2)), 5, 40)}, Weights: mt.Tensors{}}
	arity := map[string]int{"Add": 2, "Sub": 2, "Mul": 2, "Div": 2, "Pow": 2, "Clip": 3}
	var stack []string
	for word := range strings.FieldsSeq(expression) {
		if number, err := strconv.ParseFloat(word, 32); err == nil {
			c.Weights[word] = mt.Of([]float32{float32(number)})
		} else if word[0] <= 'Z' {
			first, name := len(stack)-max(arity[word], 1), "v"+strconv.Itoa(len(c.Nodes))
			c.Nodes = append(c.Nodes, &graph.Node{Op: word, Inputs: slices.Clone(stack[first:]), Outputs: []string{name}})
			stack, word = stack[:first], name
		}
		stack = append(stack, word)
	}
	return c
}

func TestGatedActivationsAreRecognized(t *testing.T) {
	const unrecognized = "ortgo.Elementwise"
	for expression, want := range map[string]string{
		"x x 1.4142135 Div Erf 1 Add Mul 0.5 Mul":                                 "Gelu",
		"x 0.5 x 1.4142135 Div Erf 1 Add Mul Mul":                                 "Gelu",
		"0.5 x Mul 1 x 0.70710678 Mul Erf Add Mul":                                "Gelu",
		"x 0.5 Mul 1 x Neg 0.70710678 Mul Erf Sub Mul":                            "Gelu",
		"x 0.5 Mul x x 3 Pow 0.044715 Mul Add 0.7978846 Mul Tanh 1 Add Mul":       "Gelu",
		"0.5 x 1 0.7978846 x 0.044715 x x x Mul Mul Mul Add Mul Tanh Add Mul Mul": "Gelu",
		"0.5 x Mul 1 x 0.7978846 Mul 1 0.044715 x Mul x Mul Add Mul Tanh Add Mul": "Gelu",
		"x Sigmoid x Mul":                          "Swish",
		"x x 1.702 Mul Sigmoid Mul":                "Swish",
		"x x 3 Add 0 6 Clip Mul 6 Div":             "HardSwish",
		"x x 3 Add 0 6 Clip 0.16666667 Mul Mul":    "HardSwish",
		"x x 0.8333333 Mul HardSigmoid Mul":        "HardSwish",
		"x x Softplus Tanh Mul":                    "Mish",
		"x x 1.41 Div Erf 1 Add Mul 0.5 Mul":       unrecognized,
		"x x 1.4142135 Div Erf 1 Add Mul":          unrecognized,
		"x 0.5 Mul 1 x 0.70710678 Mul Erf Sub Mul": unrecognized,
		"x 1 Add x Sigmoid Mul":                    unrecognized,
		"x x 1 Add Sigmoid Mul":                    unrecognized,
		"x x HardSigmoid Mul":                      unrecognized,
		"x x 3 Add 0 5 Clip Mul 6 Div":             unrecognized,
	} {
		c := postfix(expression)
		c.Run(t)
		c.RunNonFinite(t)
		if got := c.Steps(t); !slices.Equal(got, []string{want}) {
			t.Errorf("%s became %v, want %s", expression, got, want)
		}
	}
}

func TestGatedActivationKeepsWhatOthersSee(t *testing.T) {
	const gelu = "x x 1.4142135 Div Erf 1 Add Mul 0.5 Mul"
	for _, outputs := range []string{"v4,v0", "v4,v1", "v4,v2", "v4,v3"} {
		c := postfix(gelu)
		c.Outputs = outputs
		c.Run(t)
	}
	c := postfix(gelu)
	c.Weights["0.5"] = mt.Of([]float32{0.5}, 1, 1, 1) // raises the rank of the result
	c.Run(t)
	postfix("x 2 Mul v0 Sigmoid Mul").Run(t)
}

func TestGateWithRankedConstantsFollowsABiasOfThatRank(t *testing.T) {
	c := postfix("u 0.25 Add v0 3 Add 0 6 Clip Mul 6 Div")
	c.Weights["0.25"], c.Weights["3"] = mt.Of([]float32{0.25}, 1, 1, 1), mt.Of([]float32{3}, 1, 1, 1)
	c.Inputs["axes"] = mt.Ints()
	c.Nodes = slices.Insert(c.Nodes, 0, mt.Node("Unsqueeze", "x,axes", "u", nil)) // hides the rank
	c.Outputs = "v0,v4"
	c.Run(t)
	if got := c.Steps(t); !slices.Contains(got, "HardSwish") {
		t.Errorf("got steps %v, want a HardSwish", got)
	}
}
