package kvcache

import "github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"

const threads = 256

// Heads is an operand of (batch, heads, tokens, elements), with its strides.
type Heads struct {
	Data    param.Pointer
	Strides [4]int64
}

// RotaryParams turns the first 2·Pairs elements of each head, by rows of float32 tables.
type RotaryParams struct {
	X, Y                      Heads
	Cosines, Sines, Positions param.Pointer
	Sizes                     [4]int64
	Pairs, LastPosition       int64
	// EntryStep and TokenStep lead to a token's position, or without positions to its row of the tables.
	EntryStep, TokenStep int64
	// Counts says that a position is that of its entry's first token.
	Counts, Interleaved, Half bool
	Fault                     param.Fault
}

// WriteParams puts into Out the rows of Past that are Held and then Counts rows of Fresh, less the Dropped oldest. The
// rest is cleared, or with Keep taken from Past. Those counts are int64 for each entry, and the last two may be 0.
type WriteParams struct {
	Out, Past, Fresh      Heads
	Held, Counts, Dropped param.Pointer
	// Sizes are those of Fresh. Its last, and all strides, count units of Unit bytes.
	Sizes          [4]int64
	Rows, PastRows int64
	Unit           int32
	Keep, InPlace  bool
	Fault          param.Fault
}

// PlacesParams has the operands of ortgo.CachePlaces, in their order.
type PlacesParams struct {
	Last, Given, Total, Queries, Keys, Rows, Columns, Values param.Pointer
	Out                                                      [6]param.Pointer
	Entries, Window                                          int64
	// Fault gets a number times Refusals, plus a Refusal.
	Fault param.Fault
}

// Refusal says what is wrong with the lengths.
type Refusal int32

// The refusals, in the order in which they are looked for.
const (
	Accepted Refusal = iota
	UnequalValues
	UnequalKeys
	SmallCache
	SmallTotal
	NegativeLength
	NarrowBias
	BadQueryLength
	LongPast
	// Refusals is a power of two above them all.
	Refusals Refusal = 16
)
