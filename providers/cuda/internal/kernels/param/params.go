// Package param has the types that the parameters of many kernels share.
//
// In this and every package of kernels, params.go is translated to params.cuh, so that Go and CUDA C
// agree on each constant and layout by construction.
package param

//go:generate go run ../ptxgen

// Pointer is an address on the device. It is void* there.
type Pointer uint64

// Type is an element type, numbered as ONNX does.
type Type int32

// The element types that kernels know.
const (
	Float32  Type = 1
	Uint8    Type = 2
	Int8     Type = 3
	Uint16   Type = 4
	Int16    Type = 5
	Int32    Type = 6
	Int64    Type = 7
	Bool     Type = 9
	Float16  Type = 10
	Float64  Type = 11
	Uint32   Type = 12
	Uint64   Type = 13
	BFloat16 Type = 16
)

// FastDivmod divides by multiplying, which a GPU does many times faster.
type FastDivmod struct {
	Divisor      int64
	Magic, Shift uint32
}

// FaultRecord is where kernels report the first bad value that they meet. The host reads it after each wait.
type FaultRecord struct {
	Value int64
	Site  int32
}

// Fault is what a kernel needs in order to report a bad value.
type Fault struct {
	Record Pointer
	Site   int32
}

// ActivationKind says which function an Activation is.
type ActivationKind int32

// The functions that kernels apply to their results.
const (
	NoActivation ActivationKind = iota
	ClipActivation
	LeakyReluActivation
	SigmoidActivation
	TanhActivation
	GeluActivation
	GeluTanhActivation
	SwishActivation
	HardSigmoidActivation
	HardSwishActivation
	EluActivation
	SoftplusActivation
	MishActivation
)

// Activation is a function of one value. Relu is a Clip between 0 and infinity.
type Activation struct {
	Kind        ActivationKind
	Alpha, Beta float32
}
