package ops

import (
	"errors"
	"fmt"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/internal/opspec/packing"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	code := schema.Attrs{"axis": -1, "bits": schema.Optional[int](), "radix": schema.Optional[int](), "group_size": schema.Optional[int]()}
	schema.Register(
		schema.Def{Op: "Pack", Since: 29, Sig: "uint8 -> _", Check: checkPack, Shape: packShape,
			Attrs: code.With(schema.Attrs{"output_type": schema.OneOf(int(tensor.Uint8), int(tensor.Uint32))})},
		schema.Def{Op: "Unpack", Since: 29, Sig: "uint8|uint32 int64! -> uint8", Attrs: code, Check: checkCode, Shape: unpackShape},
		schema.Def{Op: "DequantizePacked", Since: 29, Sig: "uint8 -> _", Check: checkPackedBlocks, Lower: lowerDequantizePacked, Shape: dequantizePackedShape,
			Attrs: schema.Attrs{
				"format": schema.Required[string](), "shape": schema.Required[[]int](),
				"output_dtype": schema.OneOf(int(tensor.Float32), int(tensor.Float16), int(tensor.BFloat16), int(tensor.Float64)),
			}},
	)
}

func checkCode(n *ir.Node) error {
	_, err := packing.CodeOf(n)
	return err
}

func checkPack(n *ir.Node) error {
	n.Out[0].Type.DType = tensor.DType(n.Int("output_type"))
	return checkCode(n)
}

func packShape(c *ir.Call) error {
	x, y := c.In[0], c.Out[0]
	axis, err := dims.Axis(c.Int("axis"), x.Rank())
	if err != nil {
		return err
	}
	code, err := packing.CodeOf(c.Node)
	y.SetDims(x.Dims...)
	y.Dims[axis] = code.Words(x.Dims[axis], tensor.DType(c.Int("output_type")).Size())
	return err
}

func unpackShape(c *ir.Call) error {
	x, y := c.In[0], c.Out[0]
	axis, err := dims.Axis(c.Int("axis"), x.Rank())
	if err != nil {
		return err
	}
	if c.In[1].Count() != 1 {
		return errors.New("count must be a single number")
	}
	y.SetDims(x.Dims...)
	y.Dims[axis] = c.In[1].Int(0)
	if _, err := dims.Check(y.Dims); err != nil {
		return err
	}
	code, err := packing.CodeOf(c.Node)
	if words := code.Words(y.Dims[axis], x.DType.Size()); words != x.Dims[axis] {
		return fmt.Errorf("%d codes take %d words, but axis %d has %d", y.Dims[axis], words, axis, x.Dims[axis])
	}
	return err
}

func checkPackedBlocks(n *ir.Node) error {
	n.Out[0].Type.DType = tensor.DType(n.Int("output_dtype"))
	block, known := packing.Blocks[n.Text("format")]
	switch shape := n.Ints("shape"); {
	case !known:
		return fmt.Errorf("the format %.40q is not one such as gguf:q4_0", n.Text("format"))
	case len(shape) == 0 || shape[len(shape)-1]%block.Elements != 0:
		return fmt.Errorf("shape %v must end in a multiple of the format's %d elements", shape, block.Elements)
	}
	_, err := dims.Check(n.Ints("shape"))
	return err
}

func lowerDequantizePacked(b *schema.Builder, n *ir.Node) []*ir.Value {
	to := n.Out[0].DType()
	if to == tensor.Float32 {
		return nil
	}
	return results(b.Cast(b.Add(n.Op, ir.Attrs{"format": n.Text("format"), "shape": n.Ints("shape")}, n.In[0]), to))
}

func dequantizePackedShape(c *ir.Call) error {
	block := packing.Blocks[c.Text("format")]
	c.Out[0].SetDims(c.Ints("shape")...)
	return expectDims(c.In[0], "the packed bytes", c.Out[0].Count()/block.Elements*block.Bytes)
}
