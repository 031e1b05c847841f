package product

import (
	"slices"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/providers/cuda/internal/bind"
	"github.com/ortgo/ortgo/providers/cuda/internal/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/param"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	operator := bind.Operator{Supports: supports, Worthwhile: true, Halves: bind.Halves{Together: bind.Every}, Prepare: prepare}
	bind.Register(operator, "MatMul", "Gemm", schema.Internal+"MatMul")
}

func supports(n *ir.Node) bool {
	_, known := param.ActivationOf(n)
	return known && n.In[0].DType() == tensor.Float32
}

type matMul struct {
	problem Problem
	engine  Engine
	// weights is B with its depth innermost, if it is a constant matrix.
	weights param.Pointer
	// bias and residual are the inputs that play those parts, or 0.
	bias, residual int
}

func prepare(s *gpu.Session, n *ir.Node) (binding backend.Binding, err error) {
	shared := matMul{problem: Problem{Half: n.In[0].DType() == tensor.Float16, Alpha: 1}}
	shared.problem.Activation, _ = param.ActivationOf(n)
	if n.Has("alpha") {
		shared.problem.Alpha = n.Float("alpha")
	}
	if shape := n.In[1].ConstDims(); len(shape) == 2 && !slices.Contains(shape, 0) {
		how := packing{n.Flag("transB"), shared.problem.Half}
		shared.weights, err = KeepPacked(s, n.In[1], how, how.pack)
		binding.Absorbed = []int{1}
	}
	binding.Strided, binding.New = true, func() backend.Kernel { k := shared; return &k }
	return binding, err
}

// StrideFromEnd is an operand's stride on an axis that is counted from the last, or 0 if it is broadcast there.
func StrideFromEnd(o *ir.Operand, axis int) int {
	if o == nil || axis >= o.Rank() || o.Dims[o.Rank()-1-axis] == 1 {
		return 0
	}
	return o.Strides[o.Rank()-1-axis]
}

// depthAxis counts from the last.
func depthAxis(c *backend.Call, input int) int {
	if c.In[input].Rank() > 1 && c.Flag([2]string{"transA", "transB"}[input]) == (input == 0) {
		return 1
	}
	return 0
}

func (k *matMul) Plan(c *backend.Call) error {
	k.problem.Depth.Size = c.In[0].Dims[c.In[0].Rank()-1-depthAxis(c, 0)]
	if k.requireDepth(c, 0); k.weights == 0 {
		k.requireDepth(c, 1)
		if preferred := c.PreferredOrder(0); c.In[1].Rank() > 2 && len(preferred) > 2 && preferred[len(preferred)-1] == len(preferred)-1 {
			c.Arrange(0, preferred)
		}
	}
	k.castAddends(c)
	k.describe(c)
	scratch, err := k.engine.Plan(gpu.QueueOf(c), &k.problem)
	c.ReserveScratch(scratch)
	return err
}

// requireDepth has a factor copied if that lets the kernels load it in vectors.
func (k *matMul) requireDepth(c *backend.Call, input int) {
	in, axis, vector := c.In[input], depthAxis(c, input), Vector(k.problem.Half)
	fits := StrideFromEnd(in, axis) == 1
	for other := range in.Rank() {
		fits = fits && (other == axis || StrideFromEnd(in, other)%vector == 0)
	}
	if fits || k.problem.Depth.Size%vector != 0 {
		return
	}
	order := c.Temp[input][:0]
	for i := range in.Rank() {
		order = append(order, i)
	}
	slices.Reverse(order[in.Rank()-1-axis:])
	c.Temp[input] = order
	c.Require(input, order)
}

func (k *matMul) castAddends(c *backend.Call) {
	k.bias, k.residual = 0, 0
	for i := len(c.In) - 1; i >= 2; i-- {
		switch in := c.In[i]; {
		case in == nil:
		case k.residual != 0 || k.bias == 0 && in.Rank() > 0 && in.Count() == in.Dims[in.Rank()-1]:
			k.bias = i
		default:
			k.residual = i
		}
	}
	k.problem.HasBias, k.problem.HasResidual = k.bias != 0, k.residual != 0
}

func addend(c *backend.Call, input int) *ir.Operand {
	if input == 0 {
		return nil
	}
	return c.In[input]
}

// describe goes through the axes of a product of matrices from the last. Y lacks the one that a vector lacks.
func (k *matMul) describe(c *backend.Call) {
	p, a, b, y := &k.problem, c.In[0], c.In[1], c.Out[0]
	next := 0
	take := func(present bool, strideA, strideB int) Axis {
		if !present || next >= y.Rank() {
			return Axis{Size: 1}
		}
		axis := next
		next++
		return Axis{
			y.Dims[y.Rank()-1-axis], strideA, strideB,
			StrideFromEnd(y, axis), StrideFromEnd(addend(c, k.bias), axis), StrideFromEnd(addend(c, k.residual), axis),
		}
	}
	depthA, depthB := depthAxis(c, 0), depthAxis(c, 1)
	p.Depth.A, p.Depth.B = StrideFromEnd(a, depthA), 1
	columnStride := p.Depth.Size
	if k.weights == 0 {
		p.Depth.B, columnStride = StrideFromEnd(b, depthB), StrideFromEnd(b, 1-depthB)
	}
	p.Columns = take(b.Rank() > 1, 0, columnStride)
	p.Batch = append(p.Batch[:0], take(a.Rank() > 1, StrideFromEnd(a, 1-depthA), 0))
	for axis := 2; next < y.Rank(); axis++ {
		p.Batch = append(p.Batch, take(true, StrideFromEnd(a, axis), StrideFromEnd(b, axis)))
	}
	p.Fold()
}

func (k *matMul) Run(c *backend.Call) error {
	o := Operands{
		A: param.Of(c.In[0]), B: k.weights, Y: param.Of(c.Out[0]),
		Bias: param.Of(addend(c, k.bias)), Residual: param.Of(addend(c, k.residual)),
	}
	if k.weights == 0 {
		o.B = param.Of(c.In[1])
	}
	return k.engine.Run(gpu.QueueOf(c), o, gpu.Scratch(c))
}
