package recurrent

import "github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"

const threads = 256

// Cell is a kind of layer, and the number of its gates.
type Cell int32

// The gates of a GRU are update, reset and candidate, and those of an LSTM input, output, forget and candidate.
const (
	RNN  Cell = 1
	GRU  Cell = 3
	LSTM Cell = 4
)

// Layer is what a layer's attributes say. A Clip of 0 is none.
type Layer struct {
	Functions                                   [2][3]param.Activation
	Cell                                        Cell
	Directions                                  int32
	Clip                                        float32
	Reverse                                     [2]bool
	BatchFirst, CoupledGates, LinearBeforeReset bool
}

// Operands are dense float32, laid out as ONNX has them, with int32 Lengths. All but the first three may be 0.
type Operands struct {
	X, W, R                  param.Pointer
	Bias, Lengths, Peepholes param.Pointer
	InitialH, InitialC       param.Pointer
	Y, FinalH, FinalC        param.Pointer
}

type cellParams struct {
	At Operands
	// Projected is X·W, with a row of every direction's gates for each of X's.
	Projected param.Pointer
	// H, C and Reset are (direction, sequence, hidden), and Recurrent has the gates of each in their place.
	H, C, Reset, Recurrent     param.Pointer
	Steps, Batch, Hidden, Step int64
	Layer                      Layer
	Fault                      param.Fault
}
