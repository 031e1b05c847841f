package elementwise

import (
	"math"
	"slices"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/internal/opspec/formula/primitive"
	"github.com/ortgo/ortgo/providers/cuda/internal/bind"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/pointwise"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	bind.Register(bind.Operator{
		Supports: func(n *ir.Node) bool { return activated(n, normalized(n)) != nil },
		Halves:   bind.Halves{Together: []int{0}},
		Prepare:  prepareBatchNorm,
	}, "BatchNormalization", schema.Internal+"BatchNormalization")
}

func activated(n *ir.Node, x *pointwise.Expr) *pointwise.Expr {
	return activate(ir.Attr[ir.Activation](n, "activation"), x)
}

// normalized is the formula for statistics that only a run knows.
func normalized(n *ir.Node) *pointwise.Expr {
	in := func(i int) *pointwise.Expr {
		return pointwise.Input(i, n.In[i].DType()).As(pointwise.ComputeType(n.In[0].DType()))
	}
	variance := pointwise.Apply(primitive.Add, in(4), in(4).Number(float64(n.Float("epsilon"))))
	factor := pointwise.Apply(primitive.Div, in(1), pointwise.Apply(primitive.Sqrt, variance))
	return multiplyAdd(factor, pointwise.Apply(primitive.Sub, in(0), in(3)), in(2))
}

func multiplyAdd(a, b, c *pointwise.Expr) *pointwise.Expr {
	return pointwise.Apply(primitive.Add, pointwise.Apply(primitive.Mul, a, b), c)
}

func prepareBatchNorm(s *gpu.Session, n *ir.Node) (backend.Binding, error) {
	result, initial, binding := normalized(n), kernel{perChannel: true}, backend.Binding{Strided: true}
	if factors, terms := affine(n); factors != nil {
		for _, values := range [][]float32{factors, terms} {
			kept, err := s.Keep(bind.Bytes(values))
			if err != nil {
				return binding, err
			}
			initial.kept = append(initial.kept, kept)
		}
		result = multiplyAdd(pointwise.Input(0, n.In[0].DType()), pointwise.Input(len(n.In), tensor.Float32), pointwise.Input(len(n.In)+1, tensor.Float32))
		binding.Absorbed = []int{1, 2, 3, 4}
	}
	initial.engine.Program = pointwise.Compile(activated(n, result), n.Out[0].DType())
	binding.New = func() backend.Kernel { k := initial; return &k }
	return binding, nil
}

// affine folds constant statistics into a factor and a term for each channel, or returns nil.
func affine(n *ir.Node) (factors, terms []float32) {
	unfit := func(v *ir.Value) bool { return !v.IsConst() || !slices.Equal(v.ConstDims(), n.In[1].ConstDims()) }
	if n.In[0].DType() == tensor.Float64 || slices.ContainsFunc(n.In[1:], unfit) {
		return nil, nil
	}
	in := func(i int) *ir.Operand { return ir.OperandOf(n.In[i].Const) }
	scale, bias, mean, variance := in(1), in(2), in(3), in(4)
	for c := range scale.Count() {
		factor := scale.Float(c) / math.Sqrt(variance.Float(c)+float64(n.Float("epsilon")))
		factors, terms = append(factors, float32(factor)), append(terms, float32(bias.Float(c)-mean.Float(c)*factor))
	}
	return factors, terms
}
