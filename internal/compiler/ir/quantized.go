package ir

import "github.com/ortgo/ortgo/tensor"

// The inputs of MatMulInteger and ConvInteger, and then those that only their fused forms have.
const (
	IntegerData = iota
	IntegerWeights
	IntegerDataZero
	IntegerWeightZero
	IntegerFactor // one float that multiplies every scale
	IntegerAddend // the bytes of Rescaling.Addend
)

// Rescaling is what a fused integer product does with its sums, in the order of the fields. It is the
// node's attribute "rescaling". The slices are nil, or have one value for each column or output channel.
type Rescaling struct {
	Offsets []int32
	// Scale turns the sums into floats. Without it they are the result.
	Scale, Bias []float32
	Activation  Activation
	// Result rounds the floats, which are already in its steps, to bytes.
	Result Quantization
	// Addend and Sum describe bytes that are added to those of Result, and the bytes that this gives.
	Addend, Sum Quantization
}

// Quantization says which byte stands for which number. The zero value is none.
type Quantization struct {
	DType     tensor.DType
	Scale     float32
	Zero      int
	Low, High int // the bytes in use
}

// DType is the type of the node's output.
func (r *Rescaling) DType() tensor.DType {
	switch {
	case r.Sum.DType != tensor.Undefined:
		return r.Sum.DType
	case r.Result.DType != tensor.Undefined:
		return r.Result.DType
	case r.Scale != nil:
		return tensor.Float32
	}
	return tensor.Int32
}

// IntegerRange returns the bounds of an integer type of at most 16 bits, and false for any other type.
func IntegerRange(dtype tensor.DType) (low, high int, ok bool) {
	switch dtype {
	case tensor.Int2:
		return -2, 1, true
	case tensor.Uint2:
		return 0, 3, true
	case tensor.Int4:
		return -8, 7, true
	case tensor.Uint4:
		return 0, 15, true
	case tensor.Int8:
		return -128, 127, true
	case tensor.Uint8:
		return 0, 255, true
	case tensor.Int16:
		return -32768, 32767, true
	case tensor.Uint16:
		return 0, 65535, true
	}
	return 0, 0, false
}
