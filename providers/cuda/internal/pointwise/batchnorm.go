package pointwise

import (
	"math"
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/providers/cuda/internal/bind"
	"github.com/ortgo/ortgo/providers/cuda/internal/gpu"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	bind.Register(bind.Operator{
		Supports: func(n *ir.Node) bool { return activated(n, normalized(n)) != nil },
		Halves:   bind.Halves{Together: []int{0}},
		Prepare:  prepareBatchNorm,
	}, "BatchNormalization", schema.Internal+"BatchNormalization")
}

func activated(n *ir.Node, x *term) *term {
	return activate(ir.Attr[ir.Activation](n, "activation"), x)
}

func input(index int, dtype tensor.DType) *term {
	return &term{kind: inputTerm, input: index, dtype: dtype}
}

// normalized is the formula for statistics that only a run knows.
func normalized(n *ir.Node) *term {
	in := func(i int) *term { return input(i, n.In[i].DType()).as(held(n.In[0].DType())) }
	factor := in(1).do(opDiv, in(4).with(opAdd, float64(n.Float("epsilon"))).do(opSqrt))
	return factor.do(opMul, in(0).do(opSub, in(3))).do(opAdd, in(2))
}

func prepareBatchNorm(s *gpu.Session, n *ir.Node) (backend.Binding, error) {
	result, initial, binding := normalized(n), kernel{perChannel: true}, backend.Binding{Strided: true}
	if factors, terms := affine(n); factors != nil {
		for _, values := range [][]float32{factors, terms} {
			kept, err := s.Keep(unsafe.Slice((*byte)(unsafe.Pointer(&values[0])), 4*len(values)))
			if err != nil {
				return binding, err
			}
			initial.kept = append(initial.kept, kept)
		}
		result = input(0, n.In[0].DType()).do(opMul, input(len(n.In), tensor.Float32)).do(opAdd, input(len(n.In)+1, tensor.Float32))
		binding.Absorbed = []int{1, 2, 3, 4}
	}
	initial.program = compile(activated(n, result), n.Out[0].DType())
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
