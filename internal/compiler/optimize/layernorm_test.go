package optimize_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/tensor"
)

// normCase reads nodes such as "y=Mul:a,b", where "Sum0" stands for a ReduceSum that drops its axes.
// Digits after a dot are a permutation or an axis.
func normCase(nodes, outputs string, shape ...int) modeltest.Case {
	random := rand.New(rand.NewPCG(1, 1))
	number := func(value float32) *tensor.Tensor { return modeltest.Of([]float32{value}) }
	c := modeltest.Case{Outputs: outputs, Inputs: modeltest.Tensors{"x": modeltest.Random(random, shape...)}, Weights: modeltest.Tensors{
		"zero": number(0), "one": number(1), "two": number(2), "three": number(3), "eps": number(0.01), "eighth": number(0.125), "minusHalf": number(-0.5),
		"last": modeltest.Ints(-1), "second": modeltest.Ints(1), "third": modeltest.Ints(2), "first": modeltest.Ints(0),
		"tail": modeltest.Ints(8, 20), "keptTail": modeltest.Ints(1, 20), "wrongTail": modeltest.Ints(8, 1), "cube": modeltest.Ints(-1, 8, 8),
		"g": modeltest.Random(random, 20), "b": modeltest.Random(random, 20), "column": modeltest.Random(random, 1, 8, 1),
		"deepEps": modeltest.Of([]float32{0.01}, 1, 1, 1, 1),
	}}
	for text := range strings.FieldsSeq(nodes) {
		output, call, _ := strings.Cut(text, "=")
		op, inputs, _ := strings.Cut(call, ":")
		op, digits, _ := strings.Cut(op, ".")
		attrs := map[string]modeltest.Attrs{"Sum0": {"keepdims": 0}, "Squares0": {"keepdims": 0}, "Concat": {"axis": 0}, "Cast": {"to": int(tensor.Float32)}}[op]
		var numbers []int
		for _, digit := range digits {
			numbers = append(numbers, int(digit-'0'))
		}
		if len(numbers) == 1 {
			attrs = modeltest.Attrs{"axis": numbers[0]}
		} else if numbers != nil {
			attrs = modeltest.Attrs{"perm": numbers}
		}
		c.Nodes = append(c.Nodes, modeltest.Node(strings.NewReplacer("Sum0", "ReduceSum", "Squares0", "ReduceSumSquare").Replace(op), inputs, output, attrs))
	}
	return c
}

const (
	centring = "m=ReduceMean:x,last d=Sub:x,m "
	variance = centring + "q=Pow:d,two v=ReduceMean:q,third e=Add:v,eps s=Sqrt:e "
)

// flax takes the variance in one pass, along the second axis, and restores that axis with Reshape.
func flax(shape, kept, factor string) string {
	return "all=Shape:x n=Slice:all,first,second full=Concat:n,tail kept=Concat:n," + kept + " r=Reshape:x," + shape +
		" s1=Sum0:r,second q=Mul:r,r s2=Sum0:q,second m=Mul:s1," + factor + " m2=Mul:s2," + factor + " mm=Mul:m,m v=Sub:m2,mm p=Max:zero,v" +
		" vr=Reshape:p,kept ve=Expand:vr,kept e=Add:ve,eps s=Sqrt:e i=Reciprocal:s k=Mul:i,column" +
		" mr=Reshape:m,kept me=Expand:mr,kept d=Sub:r,me z=Mul:d,k y=Add:z,column"
}

func TestSpelledOutNormsBecomeOneStep(t *testing.T) {
	for name, c := range map[string]modeltest.Case{
		"PyTorch":              normCase(variance+"n=Div:d,s z=Mul:n,g y=Add:z,b", "", 2, 3, 20),
		"stretched":            normCase(variance+"n=Div:d,s z=Mul:column,n y=Add:b,z", "", 2, 1, 1),
		"Keras":                normCase(centring+"q=Mul:d,d v=ReduceMean:q,last e=Add:v,eps s=Sqrt:e i=Reciprocal:s k=Mul:i,g u=Mul:x,k w=Mul:m,k o=Sub:b,w y=Add:u,o", "", 3, 20),
		"Keras, in two passes": normCase(centring+"q=Mul:d,d dm=ReduceMean:d,last dd=Mul:dm,dm qm=ReduceMean:q,last v=Sub:qm,dd p=Max:v,zero e=Add:p,eps s=Sqrt:e i=Reciprocal:s k=Mul:i,g u=Mul:d,k y=Add:u,b", "", 3, 20),
		"Flax":                 normCase(flax("full", "keptTail", "eighth"), "", 2, 160),
		"RMS":                  normCase("q=Pow:x,two v=ReduceMean:q,last e=Add:v,eps s=Sqrt:e i=Div:one,s n=Mul:x,i y=Mul:g,n", "", 2, 3, 20),
		"RMS, by power":        normCase("q=Mul:x,x v=ReduceMean:q,second e=Add:eps,v i=Pow:e,minusHalf y=Mul:i,x", "", 2, 3, 20),
	} {
		t.Run(name, func(t *testing.T) {
			c.Run(t)
			c.RunNonFinite(t)
			if steps := c.Steps(t); !slices.Equal(steps, []string{"ortgo.LayerNorm"}) {
				t.Errorf("the steps are %v", steps)
			}
		})
	}
}

func TestNearNormsKeepTheirAnswers(t *testing.T) {
	for name, c := range map[string]modeltest.Case{
		"exposed values":   normCase(variance+"n=Div:d,s z=Mul:n,g y=Add:z,b", "y,d,n,s", 2, 3, 20),
		"different axes":   normCase(strings.Replace(variance, "third", "second", 1)+"y=Div:d,s", "", 2, 3, 20),
		"cubes":            normCase(strings.Replace(variance, "two", "three", 1)+"y=Div:d,s", "", 2, 3, 20),
		"not centred":      normCase(variance+"y=Div:x,s", "", 2, 3, 20),
		"upside down":      normCase(variance+"y=Div:s,d", "", 2, 3, 20),
		"epsilon of rank":  normCase(strings.Replace(variance, "eps", "deepEps", 1)+"y=Div:d,s", "", 2, 3, 20),
		"bias, then scale": normCase(variance+"n=Div:d,s z=Add:n,b y=Mul:z,g", "", 2, 3, 20),
		"wrong count":      normCase(flax("full", "keptTail", "eps"), "", 2, 160),
		"wrong axis back":  normCase(flax("cube", "wrongTail", "eighth"), "", 2, 64),
	} {
		t.Run(name, func(t *testing.T) { c.Run(t) })
	}
}

func TestOldSoftmaxOfTheLastAxisIsTheNewOne(t *testing.T) {
	for axis, want := range map[int]string{1: "ortgo.FlatSoftmax", 2: "Softmax"} {
		c := normCase("y=Softmax:x", "", 2, 3, 4)
		c.Opset, c.Nodes[0].Attributes = 11, modeltest.Attrs{"axis": axis}
		c.Run(t)
		if steps := c.Steps(t); !slices.Equal(steps, []string{want}) {
			t.Errorf("axis %d: the steps are %v", axis, steps)
		}
	}
}

func TestGroupNormBetweenReshapes(t *testing.T) {
	const nodes = "r=Reshape:x,groups n=InstanceNormalization:r,ones,zeros s=Shape:x u=Reshape:n,s z=Mul:u,column y=Add:z,column"
	for text, fused := range map[string]bool{
		nodes: true,
		strings.Replace(nodes, "ones,zeros", "ones,ones", 1): false,
		strings.ReplaceAll(nodes, "column", "g"):             false,
	} {
		c := normCase(text, "", 2, 8, 20)
		c.Weights["groups"], c.Weights["ones"], c.Weights["zeros"] = modeltest.Ints(0, 2, -1), modeltest.Of([]float32{1, 1}), modeltest.Of([]float32{0, 0})
		c.Run(t)
		if steps := c.Steps(t); slices.Equal(steps, []string{"GroupNormalization"}) != fused {
			t.Errorf("%s: the steps are %v", text, steps)
		}
	}
}
