package matrix

import (
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/strided"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/gemm"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/matmul"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

// dense multiplies by packed weights, with all the leading axes of the input as one list of rows.
type dense struct {
	plan       gemm.Layer
	halves     matmul.HalfProduct // runs the plan's product if the weights are float16
	activation vmath.Activation
	// depth and columns are the sizes of the weights.
	depth, columns int
	// bias and residual are the inputs that play those parts, or 0.
	bias, residual int
	// stretched is set if the residual is broadcast, and repeated if it broadcasts the product itself.
	stretched, repeated bool
	addend              stretch
	repeat              strided.Copy
}

func prepareDense(n *ir.Node) (backend.Binding, error) {
	packed, err := packingOf(n).shared(n.In[1])
	if err != nil {
		return backend.Binding{}, err
	}
	shared := *packed
	shared.activation = bind.Activation(ir.Attr[ir.Activation](n, "activation"))
	return backend.Binding{Strided: true, Absorbed: []int{1}, New: func() backend.Kernel {
		k := new(dense)
		*k = shared
		k.plan.Activate(&k.activation)
		if k.halves.Weights.K > 0 {
			k.halves.Layer = &k.plan
		}
		return k
	}}, nil
}

func (k *dense) Plan(c *backend.Call) error {
	p, out := &k.plan, c.Out[0]
	p.M, p.StrideC, p.StrideResidual = out.Count()/k.columns, k.columns, k.columns
	k.planRows(c)
	if k.halves.Layer != nil {
		k.halves.Prepare(c.Team)
	} else {
		p.Prepare(c.Team)
	}
	k.bias, k.residual, k.stretched = 0, 0, false
	for i := 2; i < len(c.In); i++ {
		switch in := c.In[i]; {
		case in == nil:
		case k.bias == 0 && in.Rank() > 0 && in.Count() == k.columns && in.Dims[in.Rank()-1] == k.columns:
			k.bias = i
			c.Require(i, nil)
		case in.Count() == out.Count():
			k.residual = i
			c.Require(i, nil)
			if !p.Resumes() {
				c.InPlace(0, i)
			}
		default:
			k.residual, k.stretched = i, true
			k.addend.plan(c, i)
		}
	}
	p.Bias, p.Residual = nil, nil
	return nil
}

// planRows finds one stride from each row of the input to the next, by copying it if there is none.
func (k *dense) planRows(c *backend.Call) {
	p, a, out := &k.plan, c.In[0], c.Out[0]
	depth := k.depth
	shape, strides := append(c.Temp[0][:0], a.Dims...), append(c.Temp[1][:0], a.Strides...)
	order := []int(nil)
	if c.Flag("transA") {
		order = swapped
		slices.Reverse(shape)
		slices.Reverse(strides)
	}
	c.Temp[0], c.Temp[1], p.StrideA = shape, strides, depth
	k.repeated = depth > 0 && a.Count() != p.M*depth
	if k.repeated {
		c.Temp[2] = dims.BroadcastStrides(c.Temp[2], shape, strides, out.Rank())
		c.Temp[0] = append(append(shape[:0], out.Dims[:out.Rank()-1]...), depth)
		c.Temp[1] = dims.Strides(strides, c.Temp[0], nil)
		k.repeat.Plan(c.Team, 4, c.Temp[0], c.Temp[1], c.Temp[2])
		c.ReserveScratch(4 * p.M * depth)
		return
	}
	var even bool
	c.Temp[2], even = dims.Restride(c.Temp[2], shape, strides, []int{p.M, depth})
	if !even || c.Temp[2][1] != 1 && depth > 1 || c.Temp[2][0] < 0 {
		c.Require(0, order)
	} else if depth > 0 {
		p.StrideA = c.Temp[2][0]
	}
}

func (k *dense) Run(c *backend.Call) error {
	p, a := &k.plan, c.In[0].Ptr()
	if k.repeated {
		k.repeat.Run(c.Team, c.Scratch(), a)
		a = c.Scratch()
	}
	p.A = unsafe.Slice((*float32)(a), (p.M-1)*p.StrideA+k.depth)
	p.C = unsafe.Slice((*float32)(c.Out[0].Ptr()), p.M*p.StrideC)
	if k.bias != 0 {
		p.Bias = unsafe.Slice((*float32)(c.In[k.bias].Ptr()), p.StrideC)
	}
	if k.stretched {
		k.addend.run(c, k.residual)
		p.Residual = p.C
	} else if k.residual != 0 {
		p.Residual = unsafe.Slice((*float32)(c.In[k.residual].Ptr()), len(p.C))
	}
	if k.halves.Layer != nil {
		k.halves.Run()
	} else {
		p.Run(c.Team)
	}
	return nil
}
