package runtime

import (
	"strings"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/failure"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/lower"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/ops"
	"github.com/ortgo/ortgo/tensor"
)

const customKernelAttr = "kernel"

func customOperators(operators []ops.Custom) (map[string]lower.Custom, error) {
	byName := map[string]lower.Custom{}
	for _, op := range operators {
		name := schema.Qualify(op.Domain, op.Name)
		if op.New == nil || byName[name] != nil {
			return nil, badCall("custom operator %s has no New function, or is given twice", name)
		}
		byName[name] = func(n *graph.Node, inputs []*ir.Value) (*schema.Def, error) {
			types := make([]tensor.DType, len(inputs))
			for i, in := range inputs {
				types[i] = in.DType()
			}
			kernel, err := op.New(n, types)
			if err != nil {
				return nil, failure.External(err)
			}
			return customDef(name, kernel, len(inputs))
		}
	}
	return byName, nil
}

func customDef(name string, kernel ops.Kernel, inputs int) (*schema.Def, error) {
	if kernel.Shape == nil || kernel.Run == nil {
		return nil, badCall("its kernel lacks a Shape or a Run function")
	}
	return &schema.Def{
		Op:  name,
		Sig: strings.Repeat("any? ", inputs) + "->" + strings.Repeat(" _", len(kernel.Outputs)),
		// It may have effects or state, so it is neither folded nor merged with its like.
		Random: true,
		Check: func(n *ir.Node) error {
			// Under its own name, rewrites would take it for the standard operator that it may replace.
			n.Op, n.Attrs[customKernelAttr] = "custom "+name, &kernel
			for i, dtype := range kernel.Outputs {
				n.Out[i].Type.DType = dtype
			}
			return nil
		},
		Shape: func(c *ir.Call) error {
			shapes := make([]tensor.Shape, len(c.In)+len(c.Out))
			for i, in := range c.In {
				if in != nil {
					shapes[i], _ = tensor.NewShape(in.Dims...) // checked when the operand was made
				}
			}
			err := kernel.Shape(shapes[:len(c.In):len(c.In)], shapes[len(c.In):])
			for i, out := range c.Out {
				out.SetDims(shapes[len(c.In)+i].Dims()...)
			}
			return failure.External(err)
		},
	}, nil
}

// hostBackend is the common part of the backends whose kernels live in this package.
type hostBackend struct{}

func (hostBackend) Name() string { return "cpu" }

func (hostBackend) ComputeType(_ *ir.Node, dtype tensor.DType) tensor.DType { return dtype }

type customBackend struct{ hostBackend }

func isCustom(n *ir.Node) bool { return ir.Attr[*ops.Kernel](n, customKernelAttr) != nil }

func (customBackend) Supports(n *ir.Node) bool { return isCustom(n) }

func (customBackend) Prepare(n *ir.Node) (backend.Binding, error) {
	return backend.Binding{New: func() backend.Kernel {
		count := len(n.In) + len(n.Out)
		return &customKernel{ir.Attr[*ops.Kernel](n, customKernelAttr), make([]tensor.Tensor, count), make([]*tensor.Tensor, count)}
	}}, nil
}

type customKernel struct {
	user    *ops.Kernel
	headers []tensor.Tensor
	tensors []*tensor.Tensor
}

func (*customKernel) Plan(*backend.Call) error { return nil }

func (k *customKernel) Run(c *backend.Call) error {
	inputs := len(c.In)
	for i := range k.tensors {
		switch {
		case i >= inputs:
			k.tensors[i] = c.Out[i-inputs].AsTensor(&k.headers[i])
		case c.In[i] != nil:
			k.tensors[i] = c.In[i].AsTensor(&k.headers[i])
		}
	}
	return failure.External(k.user.Run(stepOf(c).frame.ctx, k.tensors[:inputs:inputs], k.tensors[inputs:]))
}
