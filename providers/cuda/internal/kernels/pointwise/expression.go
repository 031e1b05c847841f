package pointwise

import (
	"math"

	"github.com/ortgo/ortgo/tensor"
)

// Expr is an input, a constant, or an operation on earlier expressions.
type Expr struct {
	kind  exprKind
	input int
	bits  uint64 // of a constant, as a kernel's word holds it
	op    opcode
	args  []*Expr
	// dtype is the type of the value, and operates the type that the operation works in.
	dtype, operates tensor.DType
}

type exprKind int

const (
	operationExpr exprKind = iota
	inputExpr
	constantExpr
	// A widenedExpr is its argument, a half, taken as the float32 that holds it. Operations read the argument.
	widenedExpr
)

func isHalf(dtype tensor.DType) bool { return dtype == tensor.Float16 || dtype == tensor.BFloat16 }

func isFloat(dtype tensor.DType) bool {
	return isHalf(dtype) || dtype == tensor.Float32 || dtype == tensor.Float64
}

func isSigned(dtype tensor.DType) bool {
	return dtype == tensor.Int8 || dtype == tensor.Int16 || dtype == tensor.Int32 || dtype == tensor.Int64
}

func isUnsigned(dtype tensor.DType) bool {
	return dtype == tensor.Uint8 || dtype == tensor.Uint16 || dtype == tensor.Uint32 || dtype == tensor.Uint64
}

// Storable reports whether kernels can load and store a type.
func Storable(dtype tensor.DType) bool {
	return isFloat(dtype) || isSigned(dtype) || isUnsigned(dtype) || dtype == tensor.Bool
}

// ComputeType is the type in which kernels hold and compute the values of another.
func ComputeType(dtype tensor.DType) tensor.DType {
	if isHalf(dtype) {
		return tensor.Float32
	}
	return dtype
}

// unsigned is the integer type with the bits of a value as it is computed.
func unsigned(dtype tensor.DType) tensor.DType {
	return map[int]tensor.DType{1: tensor.Uint8, 2: tensor.Uint16, 4: tensor.Uint32, 8: tensor.Uint64}[ComputeType(dtype).Size()]
}

// Input is the program's input of an index.
func Input(index int, dtype tensor.DType) *Expr {
	return &Expr{kind: inputExpr, input: index, dtype: dtype}
}

// Scalar is a constant. Its value is given both as a float and as an integer, and the type decides which counts.
func Scalar(dtype tensor.DType, float float64, integer int64) *Expr {
	if isFloat(dtype) {
		return constant(dtype, constant(dtype, 0).Number(float).bits)
	}
	return constant(dtype, uint64(integer))
}

// Type is that of the value.
func (x *Expr) Type() tensor.DType { return x.dtype }

func constant(dtype tensor.DType, bits uint64) *Expr {
	return &Expr{kind: constantExpr, dtype: dtype, bits: bits}
}

// Number is a constant to use with x.
func (x *Expr) Number(value float64) *Expr {
	switch dtype := ComputeType(x.dtype); dtype {
	case tensor.Float32:
		return constant(dtype, uint64(math.Float32bits(float32(value))))
	case tensor.Float64:
		return constant(dtype, math.Float64bits(value))
	default:
		return constant(dtype, uint64(int64(value)))
	}
}

// Known returns the value of a constant.
func (x *Expr) Known() (float64, bool) {
	value := float64(x.bits)
	switch {
	case x.dtype == tensor.Float64:
		value = math.Float64frombits(x.bits)
	case isFloat(x.dtype):
		value = float64(math.Float32frombits(uint32(x.bits)))
	case isSigned(x.dtype):
		value = float64(int64(x.bits))
	}
	return value, x.kind == constantExpr
}

func operation(op opcode, operates, result tensor.DType, args ...*Expr) *Expr {
	for i, arg := range args {
		if arg.kind == widenedExpr {
			args[i] = arg.args[0]
		}
	}
	return &Expr{op: op, operates: ComputeType(operates), dtype: result, args: args}
}

// do applies an operation in the type of x.
func (x *Expr) do(op opcode, others ...*Expr) *Expr {
	result := ComputeType(x.dtype)
	if op == opEqual || op == opLess || op == opLessOrEqual {
		result = tensor.Bool
	}
	return operation(op, x.dtype, result, append([]*Expr{x}, others...)...)
}

// with is do for a second value that is a constant.
func (x *Expr) with(op opcode, value float64) *Expr { return x.do(op, x.Number(value)) }

// onBits applies an integer operation to the bits of x.
func (x *Expr) onBits(op opcode, y *Expr) *Expr {
	return operation(op, unsigned(x.dtype), ComputeType(x.dtype), x, y)
}

func (x *Expr) signBit() *Expr { return x.Number(math.Copysign(0, -1)) }

// Select picks yes where the condition is true, and no elsewhere.
func Select(condition, yes, no *Expr) *Expr {
	return operation(opSelect, yes.dtype, ComputeType(yes.dtype), yes, no, condition)
}

func not(x *Expr) *Expr {
	if x.dtype == tensor.Bool {
		return x.with(opXor, 1)
	}
	return x.with(opXor, -1)
}

func negate(x *Expr) *Expr {
	if isFloat(x.dtype) {
		return x.onBits(opXor, x.signBit())
	}
	return x.with(opMul, -1)
}

func absolute(x *Expr) *Expr {
	switch {
	case isFloat(x.dtype):
		return x.onBits(opAnd, constant(unsigned(x.dtype), x.signBit().bits-1))
	case isSigned(x.dtype):
		return negate(x).do(opMax, x)
	}
	return x
}

// As converts as the CPU does.
func (x *Expr) As(to tensor.DType) *Expr {
	from := x.dtype
	switch {
	case from == to:
		return x
	case ComputeType(from) == to:
		return &Expr{kind: widenedExpr, dtype: to, args: []*Expr{x}}
	case to == tensor.Bool:
		return not(x.with(opEqual, 0))
	case to == tensor.Float32:
		return operation(opToFloat32, from, to, x)
	case to == tensor.Float64:
		return operation(opToFloat64, from, to, x)
	case to == tensor.Float16:
		return operation(opRoundToFloat16, tensor.Float32, to, x.beforeRounding(to))
	case to == tensor.BFloat16:
		return operation(opRoundToBFloat16, tensor.Float32, to, x.beforeRounding(to))
	case !isFloat(from):
		return x.wrapped(to)
	case to == tensor.Uint64:
		return operation(opToUint64, from, to, x)
	case to == tensor.Int64 || to == tensor.Uint32:
		return operation(opToInt64, from, tensor.Int64, x).As(to)
	}
	return operation(opToInt32, from, tensor.Int32, x).As(to)
}

// wrapped reads the low bits of x as an integer type.
func (x *Expr) wrapped(to tensor.DType) *Expr { return operation(opOr, to, to, x, constant(to, 0)) }

// beforeRounding returns a float32 that rounds to a narrower type as x itself would.
func (x *Expr) beforeRounding(to tensor.DType) *Expr {
	// An integer that a float32 cannot hold is beyond the range of float16.
	if x.dtype != tensor.Float64 && (isFloat(x.dtype) || x.dtype.Size() < 4 || to == tensor.Float16) {
		return x.As(tensor.Float32)
	}
	if x.dtype == tensor.Int64 || x.dtype == tensor.Uint64 {
		// The bits that a float64 may lose are folded into one that it keeps.
		const lost = 1<<11 - 1
		folded := x.with(opAnd, lost).with(opAdd, lost).do(opOr, x).with(opAnd, ^lost)
		x = Select(absolute(x.As(tensor.Float64)).with(opLess, 1<<53), x, folded)
	}
	return operation(opToOddFloat32, tensor.Float64, tensor.Float32, x.As(tensor.Float64))
}
