package quantized

import (
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cuda/internal/bind"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/quant"
	"github.com/ortgo/ortgo/tensor"
)

// filtersOf describes the weights of an integer product or convolution, if they and their zero points are constants that fit.
func filtersOf(n *ir.Node) (f quant.Filters, ok bool) {
	w, zeros := n.In[ir.IntegerWeights], n.In[ir.IntegerWeightZero]
	switch shape := w.ConstDims(); {
	case !isConv(n) && len(shape) == 2:
		f = quant.Filters{Columns: shape[1], Groups: 1, Channels: shape[0], Taps: 1, ColumnStride: 1, ChannelStride: shape[1]}
	case isConv(n) && (len(shape) == 3 || len(shape) == 4):
		taps := dims.Count(shape[2:])
		f = quant.Filters{Columns: shape[0], Groups: n.Int("group"), Channels: shape[1], Taps: taps, ColumnStride: shape[1] * taps, ChannelStride: taps}
	default:
		return f, false
	}
	f.Signed = w.DType() == tensor.Int8
	zerosFit := zeros == nil || zeros.IsConst() && (zeros.Const.Shape().Len() == 1 || zeros.Const.Shape().Len() == f.Columns)
	return f, zerosFit && w.Const.Shape().Len() > 0 && f.Columns%f.Groups == 0 && max(f.Columns, f.Taps*f.Channels) <= quant.MaxSize
}

func roundingOf(q ir.Quantization) quant.Rounding {
	return quant.Rounding{Low: float32(q.Low - q.Zero), High: float32(q.High - q.Zero), Zero: int32(q.Zero)}
}

func epilogueOf(r *ir.Rescaling) quant.Epilogue {
	e := quant.Epilogue{Type: param.Type(r.DType()), Result: roundingOf(r.Result)}
	e.Activation, _ = bind.Function(r.Activation)
	if r.Sum.DType != tensor.Undefined {
		second := r.Addend.Scale / r.Sum.Scale
		e.Addition = quant.Addition{
			First: r.Result.Scale / r.Sum.Scale, Second: second, Constant: -float32(r.Addend.Zero) * second,
			Signed: r.Addend.DType == tensor.Int8, Sum: roundingOf(r.Sum),
		}
	}
	return e
}

// optional returns an element of a list that may be nil.
func optional[T any](values []T, i int) (value T) {
	if i < len(values) {
		value = values[i]
	}
	return value
}

// sumsKey names the sums of a constant's columns.
type sumsKey struct{ quant.Filters }

// uploadLayer packs a node's weights, once for all that share them, and its columns.
func uploadLayer(s *gpu.Session, n *ir.Node) (l quant.IntegerLayer, err error) {
	w, r := n.In[ir.IntegerWeights], ir.Attr[ir.Rescaling](n, "rescaling")
	f, _ := filtersOf(n)
	l = quant.IntegerLayer{Filters: f, SignedData: n.In[ir.IntegerData].DType() == tensor.Int8, Epilogue: epilogueOf(&r)}
	sums := ir.Memoize(w, sumsKey{f}, func() *[]int32 { return new([]int32) })
	l.Weights, err = bind.UploadPacked(s, w, f, func(o *ir.Operand) (packed []byte) {
		packed, *sums = f.Pack(bind.BytesOf(o))
		return packed
	})
	if err != nil {
		return l, err
	}
	zeros := []byte{0}
	if given := n.In[ir.IntegerWeightZero]; given != nil {
		zeros = bind.BytesOf(ir.OperandOf(given.Const))
	}
	columns := make([]quant.Column, f.Columns)
	for i := range columns {
		zero := int32(f.AsSigned(zeros[i%len(zeros)]))
		l.HasZeros = l.HasZeros || zero != 0
		columns[i] = quant.Column{
			Zero: zero, Sum: (*sums)[i] - zero*int32(f.Taps*f.Channels),
			Offset: optional(r.Offsets, i), Scale: optional(r.Scale, i), Bias: optional(r.Bias, i),
		}
	}
	at, err := s.Keep(bind.Bytes(columns))
	l.Columns = param.Pointer(uintptr(at))
	return l, err
}
