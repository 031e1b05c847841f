package ops

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	const numbers = "T:float|index|uint32|uint64"
	transposes := schema.Attrs{"alpha": 1.0, "transA": 0, "transB": 0}
	gemm := transposes.With(schema.Attrs{"beta": 1.0})
	schema.Register(
		schema.Def{Op: "MatMul", Since: 1, Batch: schema.AnyAxis, Sig: numbers + " T -> T", Shape: matMulShape},
		schema.Def{Op: "Gemm", Since: 1, Sig: numbers + " T T? -> T", Check: checkGemm, Lower: lowerGemm,
			Attrs: gemm.With(schema.Attrs{"broadcast": 0})},
		schema.Def{Op: "Gemm", Since: 7, Batch: schema.AnyAxis, Sig: numbers + " T T? -> T", Attrs: gemm, Check: checkGemm,
			Lower: lowerGemm, Shape: gemmShape},
		schema.Def{Op: "Gemm", Since: schema.AnyRankGemm, Batch: schema.AnyAxis, Sig: numbers + " T T? -> T", Attrs: gemm, Check: checkGemm,
			Lower: lowerGemm, Shape: gemmShape},
		schema.Def{Op: "GroupedMatMul", Since: 29, Sig: "T:float T index T? -> T", Attrs: schema.Attrs{"transB": 0}, Shape: groupedMatMulShape},
		// activation(alpha·A·B + bias + residual), for a constant matrix B of more than one column.
		schema.Def{Op: schema.Internal + "MatMul", Since: 1, Sig: "T:float32 float32|float16 T? T? -> T", Shape: fusedMatMulShape,
			Attrs: transposes.With(schema.Attrs{"matrices": 0, "activation": ir.Activation{}})},
		// softmax(scale·Q·K + mask)·V, where K comes transposed and two more scalars may join the scale.
		// A score is "fill" where its flag is not "keep", before the mask is added unless "choose_last" is set.
		// The last two inputs are shapes that K and V are given first, in which case K is not yet transposed.
		schema.Def{Op: schema.Internal + "Attention", Since: 1, Sig: "T:float32 T T T? T? T? bool? int64?! int64?! -> T", Shape: fusedAttentionShape,
			Attrs: schema.Attrs{"scale": 1.0, "nan_as_zero": 0, "keep": 0, "fill": 0.0, "choose_last": 0, "blend": 0, "k_allowzero": 0, "v_allowzero": 0}},
		// The shape of the product of two operands that have two axes or more.
		schema.Def{Op: schema.Internal + "ProductShape", Since: 1, Sig: "T:num T -> int64", ShapeOnly: true,
			Shape: func(c *ir.Call) error { c.Out[0].SetDims(max(c.In[0].Rank(), c.In[1].Rank())); return nil }},
	)
}

func checkGemm(n *ir.Node) error {
	switch n.In[0].DType() {
	case tensor.Int32, tensor.Int64, tensor.Uint32, tensor.Uint64:
		if alpha, beta := n.Float("alpha"), n.Float("beta"); alpha != float32(int64(alpha)) || beta != float32(int64(beta)) {
			return fmt.Errorf("alpha and beta are %v and %v, but must be whole for %v", alpha, beta, n.In[0].DType())
		}
	}
	return nil
}

// lowerGemm leaves a Gemm whose beta is 1, and whose transA is only for a matrix.
func lowerGemm(b *schema.Builder, n *ir.Node) []*ir.Value {
	a, c, beta := n.In[0], n.In[2], n.Float("beta")
	attrs := ir.Attrs{"alpha": n.Float("alpha"), "transA": n.Int("transA"), "transB": n.Int("transB")}
	if n.Flag("transA") && n.Version >= schema.AnyRankGemm && a.Rank != 2 {
		a, attrs["transA"] = b.Add(matrixTranspose, ir.Attrs{"swap": 1}, a), 0
	}
	switch {
	case beta == 1 && !n.Has("broadcast") && a == n.In[0]:
		return nil
	case beta == 0:
		c = nil
	case beta != 1 && c != nil:
		c = withAttribute(b, n, "Mul", c, "beta")
	}
	return results(b.AddInOpset(max(n.Version, 7), "Gemm", attrs, a, n.In[1], c))
}

func groupedMatMulShape(c *ir.Call) error {
	x, weights, indices := c.In[0].Dims, c.In[1].Dims, c.In[2].Dims
	if len(x) != 2 || len(weights) != 3 || len(indices) != 2 {
		return errors.New("the input and the group indices must have two axes, and the weights three")
	}
	depth, columns := weights[1], weights[2]
	if c.Flag("transB") {
		depth, columns = columns, depth
	}
	c.Out[0].SetDims(x[0], indices[1], columns)
	return cmp.Or(expectDims(c.In[0], "the input", indices[0], depth), expectDims(c.In[3], "the bias", weights[0], columns))
}

func matMulShape(c *ir.Call) (err error) {
	c.Out[0].Dims, err = dims.Product(c.Out[0].Dims, c.In[0].Dims, c.In[1].Dims)
	return err
}

// transposedProductShape is matMulShape after transA and transB.
func transposedProductShape(c *ir.Call, matrices bool) (err error) {
	if matrices && (c.In[0].Rank() != 2 || c.In[1].Rank() != 2) {
		return errors.New("both operands must be matrices")
	}
	sides := [2][]int{c.In[0].Dims, c.In[1].Dims}
	for i, flag := range [2]string{"transA", "transB"} {
		if c.Flag(flag) {
			c.Temp[i] = dims.Transpose(c.Temp[i], sides[i], nil)
			sides[i] = c.Temp[i]
		}
	}
	c.Out[0].Dims, err = dims.Product(c.Out[0].Dims, sides[0], sides[1])
	return err
}

func gemmShape(c *ir.Call) error {
	matrices := c.Version < schema.AnyRankGemm
	if !matrices && c.In[1].Rank() != 2 {
		return errors.New("the right operand must be a matrix")
	}
	if err := transposedProductShape(c, matrices); err != nil {
		return err
	}
	if addend := c.In[2]; addend != nil && !dims.BroadcastsTo(addend.Dims, c.Out[0].Dims) {
		return fmt.Errorf("the addend does not broadcast to %v", c.Out[0].Dims)
	}
	return nil
}

func fusedMatMulShape(c *ir.Call) error {
	err := transposedProductShape(c, c.Flag("matrices"))
	for _, addend := range c.In[2:] {
		if addend != nil && err == nil {
			c.Out[0].Dims, err = dims.Broadcast(c.Out[0].Dims, c.Out[0].Dims, addend.Dims)
		}
	}
	return err
}

func fusedAttentionShape(c *ir.Call) (err error) {
	sides := [2][]int{c.In[1].Dims, c.In[2].Dims}
	for i, shape := range c.In[7:] {
		if shape == nil {
			continue
		}
		c.Temp[0] = shape.Ints(c.Temp[0])
		c.Temp[1+i], err = dims.Reshape(c.Temp[1+i], sides[i], c.Temp[0], c.Flag([2]string{"k_allowzero", "v_allowzero"}[i]))
		if err != nil {
			return err
		}
		sides[i] = c.Temp[1+i]
		if i == 0 {
			slices.Reverse(sides[i][len(sides[i])-2:])
		}
	}
	c.Temp[0], err = dims.Product(c.Temp[0], c.In[0].Dims, sides[0])
	if err != nil {
		return err
	}
	for _, mask := range [2]*ir.Operand{c.In[3], c.In[6]} {
		if mask != nil && err == nil {
			c.Temp[0], err = dims.Broadcast(c.Temp[0], c.Temp[0], mask.Dims)
		}
	}
	if err == nil {
		c.Out[0].Dims, err = dims.Product(c.Out[0].Dims, c.Temp[0], sides[1])
	}
	return err
}
