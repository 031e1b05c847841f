// Package precision names how much rounding a user allows in matrix products and convolutions.
package precision

// Level bounds the error. Kernels may be more exact than it asks, and each level allows all that the one before does.
type Level int

// The levels, by the format whose rounding they allow in the operands. Sums are never narrower than float32.
const (
	Float32 Level = iota
	TF32
	BF16
)
