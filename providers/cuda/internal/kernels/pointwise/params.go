package pointwise

import "github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"

const (
	// A thread computes several vectors of elements, each of which can move in one access.
	vectorLength = 4
	vectors32    = 4
	vectors64    = 2
	maxThreads   = 256

	// What one launch holds.
	maxInstructions = 48
	maxOperands     = 12
	maxAxes         = 40
	maxSlots        = 8
)

// opcode says how an instruction makes a new accumulator x from the old one and the value y that it
// reads. An operation of one value takes y.
type opcode uint8

// These take any type.
const (
	opLoad         opcode = iota // x = y
	opSetPredicate               // y is the condition of the next opSelect
	opSelect                     // x = y where that condition is false
	opCheck                      // x = y, and reports a division by zero where that is 0
)

// These take integers and floats.
const (
	opAdd opcode = iota + opCheck + 1
	opMul
	opMin
	opMax
	opEqual
	opSub
	opDiv
	opPow
	opLess
	opLessOrEqual
	opToFloat32
)

// These take integers.
const (
	opAnd opcode = iota + opToFloat32 + 1
	opOr
	opXor
	opShiftLeft
	opShiftRight
)

// These take floats.
const (
	opPRelu opcode = iota + opShiftRight + 1
	opFloor
	opCeil
	opRound
	opSqrt
	opExp
	opExpm1
	opLog
	opErf
	opTanh
	opSigmoid
	opSwish
	opGelu
	opGeluTanh
	opSoftplus
	opRoundToFloat16
	opRoundToBFloat16
	opToInt32
)

// Only the 64-bit kernel has these, which would cost the 32-bit one registers and a stack.
const (
	opToFloat64 opcode = iota + opToInt32 + 1
	opToOddFloat32
	opToInt64
	opToUint64
	opRem
	opSin
	opCos
	opTan
	opAsin
	opAcos
	opAtan
	opSinh
	opCosh
	opAsinh
	opAcosh
	opAtanh
)

// origin says where an instruction finds y.
type origin uint8

const (
	fromImmediate origin = iota
	fromAccumulator
	fromSlot
	fromOperand
)

const unused = 255

type instruction struct {
	Op   opcode
	From origin
	// Index is that of a slot or an operand.
	Index uint8
	// Swaps is 1 to exchange x and y first.
	Swaps uint8
	// Type is a param.Type.
	Type uint8
	// Keep and Store are a slot and an operand that get the result, or nowhere.
	Keep, Store uint8
	Immediate   uint64
}

// access says how the elements of a vector lie in an operand.
type access uint8

const (
	contiguousAccess access = iota // side by side, and aligned
	stridedAccess                  // Step apart
	scatteredAccess                // perhaps in different rows
)

type operand struct {
	Data param.Pointer
	Step int64
	Type param.Type
	// The operand's axes start at FirstAxis, from the innermost. They turn a place in the output into an offset.
	FirstAxis, LastAxis uint8
	Access              access
	// Transposed says that it is read down the columns of the tile, and transposed in shared memory.
	Transposed bool
}

type operandAxis struct {
	Size   param.FastDivmod
	Stride int64
}

// tiling cuts the output, seen as matrices of Rows by Columns, into a tile for each block.
type tiling struct {
	Rows, Columns          int64
	TilesDown, TilesAcross param.FastDivmod
	Height                 int32
	// A row of the tile has 1<<RowShift runs, and a column 1<<ColumnShift.
	RowShift, ColumnShift int32
	// Gap is the distance in the output between the elements of a vector. Where rows are not aligned,
	// it is such that neighbouring threads write neighbouring elements.
	Gap int32
}

type chainParams struct {
	Tiling        tiling
	Fault         param.Fault
	Length, Slots int32
	Code          [maxInstructions]instruction
	Operands      [maxOperands]operand
	Axes          [maxAxes]operandAxis
}
