package axes

import (
	"math"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/lines"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
	"github.com/ortgo/ortgo/tensor"
)

var reductions = map[string]lines.Reduction{
	"ReduceSum": lines.Total, "ReduceMean": lines.Average, "ReduceLogSum": lines.LogTotal, "ReduceSumSquare": lines.SumSquares,
	"ReduceL1": lines.L1, "ReduceL2": lines.L2, "ReduceMax": lines.Largest, "ReduceMin": lines.Smallest,
	"ReduceProd": lines.Product, "ReduceLogSumExp": lines.LogSumExp,
}

func init() {
	for op := range reductions {
		register(op, arrangeReduction, makers{
			tensor.Float32: reduce[float32], tensor.Float64: reduce[float64],
			tensor.Bool: reduceIntegers[uint8](0, 1),
			tensor.Int8: reduceIntegers[int8](math.MinInt8, math.MaxInt8), tensor.Uint8: reduceIntegers[uint8](0, math.MaxUint8),
			tensor.Int32: reduceIntegers[int32](math.MinInt32, math.MaxInt32), tensor.Uint32: reduceIntegers[uint32](0, math.MaxUint32),
			tensor.Int64: reduceIntegers[int64](math.MinInt64, math.MaxInt64), tensor.Uint64: reduceIntegers[uint64](0, math.MaxUint64),
		})
	}
	numbers := makers{
		tensor.Float32: ordered[float32], tensor.Float64: ordered[float64],
		tensor.Int8: ordered[int8], tensor.Int16: ordered[int16], tensor.Int32: ordered[int32], tensor.Int64: ordered[int64],
		tensor.Uint8: ordered[uint8], tensor.Uint16: ordered[uint16], tensor.Uint32: ordered[uint32], tensor.Uint64: ordered[uint64],
	}
	register("ArgMax", arrangeArgExtreme, numbers)
	register("ArgMin", arrangeArgExtreme, numbers)
	register("TopK", arrangeTopK, numbers)
	// Signed and unsigned sums and products have the same bits.
	running := makers{
		tensor.Float32: scan[float32], tensor.Float64: scan[float64],
		tensor.Int32: scan[int32], tensor.Uint32: scan[int32], tensor.Int64: scan[int64], tensor.Uint64: scan[int64],
	}
	register("CumSum", arrangeScan, running)
	register("CumProd", arrangeScan, running)
	register("LogCumSumExp", alongAxis, floats(logCumulate[float32], logCumulate[float64]))
}

func reduce[F vmath.Float](n *ir.Node) lines.Kernel { return &lines.Reduce[F]{Op: reductions[n.Op]} }

func reduceIntegers[T lines.Integer](lowest, highest T) maker {
	return func(n *ir.Node) lines.Kernel {
		return &lines.ReduceIntegers[T]{Op: reductions[n.Op], Lowest: lowest, Highest: highest}
	}
}

func ordered[T lines.Number](n *ir.Node) lines.Kernel {
	if n.Op == "TopK" {
		return &lines.TopK[T]{Smallest: !n.Flag("largest")}
	}
	return &lines.ArgExtreme[T]{Smallest: n.Op == "ArgMin", Last: n.Flag("select_last_index")}
}

func scan[T lines.Number](n *ir.Node) lines.Kernel {
	return &lines.Scan[T]{Product: n.Op == "CumProd", Exclusive: n.Flag("exclusive"), Reverse: n.Flag("reverse")}
}

func logCumulate[F vmath.Float](*ir.Node) lines.Kernel { return lines.LogCumulate[F]{} }

func arrangeReduction(k *lineKernel, c *backend.Call) {
	c.Temp[0] = c.In[1].Ints(c.Temp[0])
	k.along(c, c.Temp[0]...)
	if !c.Flag("noop_with_empty_axes") {
		k.everyAxisIfNone(c)
	}
	k.begin(c, c.In[0].Dims)
	k.output(c, lines.Y, 0, 1)
}

func arrangeArgExtreme(k *lineKernel, c *backend.Call) {
	k.along(c, c.Int("axis"))
	k.begin(c, c.In[0].Dims)
	k.output(c, lines.Y, 0, 1)
}

func arrangeTopK(k *lineKernel, c *backend.Call) {
	k.along(c, c.Int("axis"))
	k.begin(c, c.In[0].Dims)
	k.output(c, lines.Y, 0, c.Out[0].Dims[k.axes[0]])
	k.output(c, lines.Indices, 1, c.Out[0].Dims[k.axes[0]])
}

func arrangeScan(k *lineKernel, c *backend.Call) {
	k.along(c, c.In[1].Int(0))
	k.transform(c)
}
