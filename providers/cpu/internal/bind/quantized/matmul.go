package quantized

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/qgemm"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	bind.Register("MatMulInteger", bind.Exact, prepareMatMul)
	bind.Register(schema.Internal+"MatMulInteger", bind.Exact, prepareMatMul)
}

func matrixSource(dtype tensor.DType, depth, columns int) qgemm.Source {
	return qgemm.Source{Shape: qgemm.MatrixShape(depth, columns), ColumnStride: 1, DepthStride: columns, Signed: dtype == tensor.Int8}
}

func prepareMatMul(n *ir.Node) (backend.Binding, error) {
	kernel := func(p product) backend.Kernel { return &matMul{product: p} }
	w := n.In[ir.IntegerWeights]
	if shape := w.ConstDims(); len(shape) == 2 {
		source := matrixSource(w.DType(), shape[0], shape[1])
		return bindProduct(n, &source, kernel)
	}
	return bindProduct(n, nil, kernel)
}

type matMul struct {
	product
	source qgemm.Source
	// The dimensions of the two batches and of the result's, and those of the data's rows and their zero points.
	dataBatch, weightBatch, batch []int
	lines, zeroLines              []int
	rows, atOnce                  int
}

func (k *matMul) Plan(c *backend.Call) (err error) {
	x, w := c.In[ir.IntegerData], c.In[ir.IntegerWeights]
	k.weightBatch = append(k.weightBatch[:0], w.Dims[:max(w.Rank()-2, 0)]...)
	k.source = matrixSource(w.DType, w.Dims[len(k.weightBatch)], dims.Count(w.Dims[len(k.weightBatch)+1:]))
	k.lines = append(k.lines[:0], x.Dims[:x.Rank()-1]...)
	// With one matrix of weights, the data's matrices are stacked into one.
	k.dataBatch = nil
	if len(k.weightBatch) > 0 {
		k.dataBatch = k.lines[:max(x.Rank()-2, 0)]
	}
	k.rows = dims.Count(k.lines[len(k.dataBatch):])
	k.atOnce, k.zeroLines = k.rows, k.zeroLines[:0]
	if zeros := c.In[ir.IntegerDataZero]; zeros != nil && zeros.Count() > 1 {
		k.atOnce, k.zeroLines = 1, append(k.zeroLines, zeros.Dims[:max(zeros.Rank()-1, 1)]...)
	}
	c.Require(ir.IntegerData, nil)
	if err := k.planWeights(c, k.source.Shape); err != nil {
		return err
	}
	k.workspace = k.plan.Prepare(c.Team, k.source.Shape, k.atOnce, nil, flipOf(x.DType))
	c.ReserveScratch(k.workspace)
	k.batch, err = dims.Broadcast(k.batch, k.dataBatch, k.weightBatch)
	return err
}

func (k *matMul) Run(c *backend.Call) error {
	data, depth := ir.Data[byte](c.In[ir.IntegerData]), k.source.Depth
	rowBytes, packed := k.source.Columns*c.Out[0].DType.Size(), -1
	for matrix := 0; matrix < dims.Count(k.batch); matrix++ {
		c.Team.Poll()
		if weights := broadcastIndex(matrix, k.weightBatch, k.batch); k.packer != nil && weights != packed {
			k.pack(c, weights)
			packed = weights
		}
		first := broadcastIndex(matrix, k.dataBatch, k.batch) * k.rows
		for row := 0; row < k.rows; row += k.atOnce {
			c.Team.Poll()
			zero := broadcastIndex(first+row, k.zeroLines, k.lines)
			k.run(c, data[(first+row)*depth:][:k.atOnce*depth], zero, unsafe.Add(c.Out[0].Ptr(), (matrix*k.rows+row)*rowBytes))
		}
	}
	return nil
}

func (k *matMul) pack(c *backend.Call, matrix int) {
	source, zeros := k.source, c.In[ir.IntegerWeightZero]
	source.Data = ir.Data[byte](c.In[ir.IntegerWeights])[matrix*source.Depth*source.Columns:]
	source.Zeros = ir.Data[byte](zeros)
	if len(source.Zeros) > 1 {
		each := zeros.Dims[zeros.Rank()-1]
		source.Zeros = source.Zeros[broadcastIndex(matrix, zeros.Dims[:max(zeros.Rank()-2, 0)], k.weightBatch)*each:][:each]
	}
	k.packer.Pack(k.plan.Weights, source)
}
