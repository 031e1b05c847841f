package quantized

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/qgemm"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/quant"
	"github.com/ortgo/ortgo/tensor"
)

// product is what the integer matrix product and convolution share.
type product struct {
	plan      qgemm.Plan
	packer    *qgemm.Packer // nil if the weights were packed at load
	workspace int
}

// constantBytes returns the elements of a constant, or nil.
func constantBytes(v *ir.Value) []byte {
	if !v.IsConst() {
		return nil
	}
	return ir.Data[byte](ir.OperandOf(v.Const))
}

// bindProduct packs the weights at load, if source describes them and they are constant.
func bindProduct(n *ir.Node, source *qgemm.Source, kernel func(product) backend.Kernel) (backend.Binding, error) {
	zeros := n.In[ir.IntegerWeightZero]
	if source != nil {
		source.Data, source.Zeros = constantBytes(n.In[ir.IntegerWeights]), constantBytes(zeros)
	}
	// Zero points of a wrong size are left for the shape rule to refuse.
	if source == nil || len(source.Data) == 0 || zeros != nil && len(source.Zeros) != 1 && len(source.Zeros) != source.Columns {
		return backend.Binding{Strided: true, New: func() backend.Kernel {
			operands := qgemm.Operands{Weights: new(qgemm.Weights), Epilogue: epilogueOf(n)}
			return kernel(product{plan: qgemm.Plan{Operands: operands}, packer: new(qgemm.Packer)})
		}}, nil
	}
	weights, err := packShared(n.In[ir.IntegerWeights], source)
	if err == nil {
		err = n.In[ir.IntegerWeights].ReservePacked(limit.Product(source.Columns, perColumn))
	}
	if err != nil {
		return backend.Binding{}, err
	}
	operands := qgemm.Operands{Weights: weights, Epilogue: epilogueOf(n)}
	setColumns(operands.Epilogue, n, source.Columns)
	return backend.Binding{
		Strided: true, Absorbed: []int{ir.IntegerWeights},
		New: func() backend.Kernel { return kernel(product{plan: qgemm.Plan{Operands: operands}}) },
	}, nil
}

// packShared packs once for all the layers that read a constant in the same way.
func packShared(v *ir.Value, source *qgemm.Source) (*qgemm.Weights, error) {
	type reading struct {
		qgemm.Shape
		columnStride, depthStride int
		zeros                     string
	}
	return ir.Pack(v, reading{source.Shape, source.ColumnStride, source.DepthStride, string(source.Zeros)}, packedBytes(source.Shape), func() *qgemm.Weights {
		weights := &qgemm.Weights{Constant: true}
		new(qgemm.Packer).Pack(weights, *source)
		return weights
	})
}

func roundingOf(q ir.Quantization) qgemm.Rounding {
	flip := flipOf(q.DType)
	return qgemm.Rounding{
		Code: quant.Code{Scale: q.Scale, Zero: uint8(q.Zero) ^ flip, Flip: flip},
		Low:  uint8(q.Low) ^ flip, High: uint8(q.High) ^ flip,
	}
}

func epilogueOf(n *ir.Node) *qgemm.Epilogue {
	r := ir.Attr[ir.Rescaling](n, "rescaling")
	e := &qgemm.Epilogue{
		Kind: qgemm.Bytes, Activation: bind.Activation(r.Activation),
		Result: roundingOf(r.Result), Addend: roundingOf(r.Addend).Code, Sum: roundingOf(r.Sum),
	}
	switch r.DType() {
	case tensor.Int32:
		e.Kind = qgemm.Int32
	case tensor.Float32:
		e.Kind = qgemm.Float32
	}
	return e
}

func setColumns(e *qgemm.Epilogue, n *ir.Node, columns int) {
	r := ir.Attr[ir.Rescaling](n, "rescaling")
	e.SetColumns(columns, r.Offsets, r.Scale, r.Bias)
}

// optional returns an input that only fused nodes have, or nil.
func optional(c *backend.Call, input int) *ir.Operand {
	if input >= len(c.In) {
		return nil
	}
	return c.In[input]
}

func (p *product) planWeights(c *backend.Call, s qgemm.Shape) error {
	for _, zero := range [...]int{ir.IntegerDataZero, ir.IntegerWeightZero} {
		if c.In[zero] != nil {
			c.Require(zero, nil)
		}
	}
	if p.packer != nil {
		c.Require(ir.IntegerWeights, nil)
		bytes := 3*packedBytes(s) + limit.Product(s.Columns, perColumn) // with room for any patches
		if err := c.ReserveTables(bytes); err != nil {
			return err
		}
		p.packer.Team = c.Team
		p.packer.Reserve(p.plan.Weights, s)
		setColumns(p.plan.Epilogue, c.Node, s.Columns)
	}
	return nil
}

// run multiplies data, which has the zero point with the given index.
func (p *product) run(c *backend.Call, data []byte, zero int, out unsafe.Pointer) {
	o := &p.plan.Operands
	o.Data, o.Out, o.Zero, o.Factor = data, out, flipOf(c.In[ir.IntegerData].DType), 1
	if zeros := c.In[ir.IntegerDataZero]; zeros != nil {
		o.Zero ^= ir.Data[byte](zeros)[zero]
	}
	if factor := optional(c, ir.IntegerFactor); factor != nil {
		o.Factor = *(*float32)(factor.Ptr())
	}
	if p.workspace > 0 {
		o.Workspace = unsafe.Slice((*byte)(c.Scratch()), p.workspace)
	}
	p.plan.Run()
}

// broadcastIndex finds, in a row-major tensor of shape from, what is at an index of the shape that it stretches to.
func broadcastIndex(index int, from, to []int) (source int) {
	stride := 1
	for i := 1; i <= len(from); i++ {
		length, own := to[len(to)-i], from[len(from)-i]
		source, stride, index = source+index%length%own*stride, stride*own, index/length
	}
	return source
}

// perColumn is the size of an epilogue's offset, scale and bias.
const perColumn = 16

// packedBytes is roughly the size of packed weights, whose panels and groups are padded.
func packedBytes(s qgemm.Shape) int64 { return limit.Product(s.Columns+32, s.Taps, s.Depth+4) }
