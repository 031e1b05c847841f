package quantized

import (
	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/internal/platform/mapped"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/codebook"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/gemm"
)

func init() {
	bind.Register(schema.Internal+"CodebookMatMul", bind.HalvesAsFloat32, prepareCodebookProduct)
}

func prepareCodebookProduct(n *ir.Node) (backend.Binding, error) {
	type reading struct {
		depth, columns, block int
		levels                [16]float32
		scales                *ir.Value
	}
	r := reading{n.Int("K"), n.Int("N"), n.Int("block_size"), [16]float32(n.Floats("levels")), n.In[2]}
	weights, err := ir.Pack(n.In[1], r, codebook.Bytes(r.depth, r.columns, r.block), func() *codebook.Matrix {
		codes := ir.ConstData[byte](n.In[1])
		defer mapped.Release(codes)
		return codebook.Pack(codes, ir.ConstData[float32](r.scales), r.levels, r.depth, r.columns, r.block)
	})
	return backend.Binding{Absorbed: []int{1, 2}, New: func() backend.Kernel { return &codebookProduct{gemm.Layer{Narrow: weights}} }}, err
}

type codebookProduct struct{ layer gemm.Layer }

func (k *codebookProduct) Plan(c *backend.Call) error {
	k.layer.M, k.layer.StrideA, k.layer.StrideC = c.In[0].Count()/c.Int("K"), c.Int("K"), c.Int("N")
	k.layer.Prepare(c.Team)
	return nil
}

func (k *codebookProduct) Run(c *backend.Call) error {
	k.layer.A, k.layer.C = ir.Data[float32](c.In[0]), ir.Data[float32](c.Out[0])
	k.layer.Run(c.Team)
	return nil
}

func (k *codebookProduct) ReleaseOperands() { k.layer.ReleaseOperands() }
