package move

import (
	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/providers/cuda/internal/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/param"
)

var rangeKernel, triangleKernel = selections.Kernel("range"), selections.Kernel("triangle")

func perElement[P any](k *gpu.Kernel, count int, params P) gpu.Launch[P] {
	return gpu.Launch[P]{Kernel: k, Grid: [3]int{gpu.Blocks(count, threads)}, Block: [3]int{threads}, Params: params}
}

// steps is Range.
type steps struct{ launch gpu.Launch[rangeParams] }

func (k *steps) Plan(c *backend.Call) error {
	start, delta, count := c.In[0], c.In[2], c.Out[0].Count()
	k.launch = perElement(rangeKernel, count, rangeParams{
		Count: int64(count), Type: param.Type(c.Out[0].DType),
		Start: start.Int64(0), Delta: delta.Int64(0), FloatStart: start.Float(0), FloatDelta: delta.Float(0),
	})
	return nil
}

func (k *steps) Run(c *backend.Call) error {
	k.launch.Params.To = param.Of(c.Out[0])
	return k.launch.Run(gpu.QueueOf(c))
}

// triangle is Trilu.
type triangle struct{ launch gpu.Launch[triangleParams] }

func (k *triangle) Plan(c *backend.Call) error {
	c.Require(0, nil)
	c.InPlace(0, 0)
	out := c.Out[0]
	matrix := out.Dims[out.Rank()-2:]
	k.launch = perElement(triangleKernel, out.Count(), triangleParams{
		Count: int64(out.Count()), Rows: param.NewDivider(matrix[0]), Cols: param.NewDivider(matrix[1]),
		Size: int32(out.DType.Size()), Upper: c.Flag("upper"),
	})
	return nil
}

func (k *triangle) Run(c *backend.Call) error {
	p := &k.launch.Params
	p.To, p.From, p.Diagonal = param.Of(c.Out[0]), param.Of(c.In[0]), param.Of(c.In[1])
	return k.launch.Run(gpu.QueueOf(c))
}
