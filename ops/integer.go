package ops

import (
	"errors"
	"fmt"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
)

func init() {
	const operands = "A:int8|uint8 B:int8|uint8 A? B?"
	const fusedSig = operands + " float32? int8|uint8? -> _"
	fused := schema.Attrs{"rescaling": schema.Required[ir.Rescaling]()}
	schema.Register(
		schema.Def{Op: "MatMulInteger", Since: 10, Batch: schema.AnyAxis, Sig: operands + " -> int32", Shape: integerMatMulShape},
		schema.Def{Op: "ConvInteger", Since: 10, Batch: schema.FirstAxis, Sig: operands + " -> int32", Attrs: convAttrs, Check: checkConv, Shape: integerConvShape},
		schema.Def{Op: schema.Internal + "MatMulInteger", Since: 1, Sig: fusedSig, Attrs: fused, Check: typeRescaled, Shape: integerMatMulShape},
		schema.Def{
			Op: schema.Internal + "ConvInteger", Since: 1, Sig: fusedSig, Attrs: convAttrs.With(fused),
			Check: typeRescaled, Shape: integerConvShape,
		},
	)
}

func typeRescaled(n *ir.Node) error {
	rescaling := ir.Attr[ir.Rescaling](n, "rescaling")
	n.Out[0].Type.DType = rescaling.DType()
	return nil
}

func integerMatMulShape(c *ir.Call) (err error) {
	a, b, y := c.In[ir.IntegerData], c.In[ir.IntegerWeights], c.Out[0]
	if a.Rank() == 0 || b.Rank() == 0 {
		return errors.New("a scalar is not a matrix")
	}
	aBatch, bBatch := max(a.Rank()-2, 0), max(b.Rank()-2, 0)
	if depth := a.Dims[a.Rank()-1]; depth != b.Dims[bBatch] {
		return fmt.Errorf("the first matrix has %d columns, but the second has %d rows", depth, b.Dims[bBatch])
	}
	y.Dims, err = dims.Broadcast(y.Dims, a.Dims[:aBatch], b.Dims[:bBatch])
	if err != nil {
		return err
	}
	y.Dims = append(append(y.Dims, a.Dims[aBatch:a.Rank()-1]...), b.Dims[bBatch+1:]...)
	if err := checkLineZeros(c, c.In[ir.IntegerDataZero], a, a.Rank()-1, aBatch); err != nil {
		return err
	}
	return checkLineZeros(c, c.In[ir.IntegerWeightZero], b, bBatch, b.Rank()-1)
}

// checkLineZeros allows one zero point, or one for each line of a matrix that lies along the summed axis.
func checkLineZeros(c *ir.Call, zero, matrix *ir.Operand, summed, kept int) error {
	if zero == nil || zero.Count() == 1 || zero.Rank() == 1 && kept != summed && zero.Dims[0] == matrix.Dims[kept] {
		return nil
	}
	c.Temp[0] = append(c.Temp[0][:0], matrix.Dims...)
	c.Temp[0][summed] = 1
	if zero.Rank() < 2 || !dims.BroadcastsTo(zero.Dims, c.Temp[0]) {
		return fmt.Errorf("a zero point of shape %v does not suit a matrix of shape %v", zero.Dims, matrix.Dims)
	}
	return nil
}

func integerConvShape(c *ir.Call) (err error) {
	w, y := c.In[ir.IntegerWeights], c.Out[0]
	if err := filterShape(c, c.In[ir.IntegerData], w, nil, false); err != nil {
		return err
	}
	if zero := c.In[ir.IntegerDataZero]; zero != nil && zero.Count() != 1 {
		return fmt.Errorf("the input's zero point has shape %v, but must be a single value", zero.Dims)
	}
	if zero := c.In[ir.IntegerWeightZero]; zero != nil && zero.Count() != 1 && (zero.Rank() != 1 || zero.Dims[0] != w.Dims[0]) {
		return fmt.Errorf("the weights' zero point has shape %v, but must be a single value or have shape [%d]", zero.Dims, w.Dims[0])
	}
	if len(c.In) > ir.IntegerAddend && c.In[ir.IntegerAddend] != nil {
		y.Dims, err = dims.Broadcast(y.Dims, y.Dims, c.In[ir.IntegerAddend].Dims)
	}
	return err
}
