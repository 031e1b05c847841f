// Package gemm multiplies matrices on the device: batched GEMM, split-K, GEMV, and the implicit GEMM of a convolution.
// Rows, Columns and Depth are M, N and K.
package gemm

//go:generate go run ../ptxgen

import (
	"slices"

	"github.com/ortgo/ortgo/internal/opspec/window"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
)

// Problem is Y = Activation(Alpha·A·B + Bias + Residual), for each matrix of a batch. All the operands have one type.
type Problem struct {
	Half                 bool
	Rows, Columns, Depth Axis
	// Batch has the innermost axis first.
	Batch []Axis
	// Window is set if A's rows are the patches of images.
	Window               *Window
	Alpha                float32
	HasBias, HasResidual bool
	Activation           param.Activation
}

// Axis is a size, and each operand's stride in elements: 0 if the operand is broadcast, absent or lacks the axis.
type Axis struct {
	Size                    int
	A, B, Y, Bias, Residual int
}

// Window makes a row of A out of each place where it stands. The depth runs through its rows, its pixels and
// their channels, and Rows.A is the stride of a whole image.
type Window struct {
	Height, Width window.Axis
	// Channels is a multiple of Vector.
	Channels               int
	RowStride, PixelStride int
}

// Operands are the addresses of a Problem's operands.
type Operands struct{ A, B, Y, Bias, Residual param.Pointer }

// Vector is the number of elements in the widest load.
func Vector(half bool) int { return 16 / param.FloatSize(half) }

// maxSize leaves room in 32 bits for a tile that hangs over the end.
const maxSize = 1<<31 - 1<<12

// continues reports whether an axis takes up where an inner one ends.
func (a Axis) continues(inner Axis) bool {
	n := inner.Size
	return a.Size <= maxSize/n && a == Axis{a.Size, n * inner.A, n * inner.B, n * inner.Y, n * inner.Bias, n * inner.Residual}
}

// Fold takes a Batch that lists every axis of Y but the columns, and makes the rows out of as many as it can.
func (p *Problem) Fold() {
	merged := p.Batch[:0]
	for _, axis := range p.Batch {
		switch last := len(merged) - 1; {
		case axis.Size == 1:
		case last >= 0 && axis.continues(merged[last]):
			merged[last].Size *= axis.Size
		default:
			merged = append(merged, axis)
		}
	}
	p.Batch, p.Rows = merged, Axis{Size: 1}
	longest := -1
	for i, axis := range merged {
		if axis.B == 0 && axis.Size > p.Rows.Size {
			longest, p.Rows = i, axis
		}
	}
	if longest >= 0 {
		p.Batch = slices.Delete(merged, longest, longest+1)
	}
}

func (p *Problem) batchCount() int {
	count := 1
	for _, axis := range p.Batch[:min(len(p.Batch), launchAxes)] {
		count *= axis.Size
	}
	return count
}

// loadsVectors reports whether the operands' rows are whole vectors, provided that their first ones are aligned.
func (p *Problem) loadsVectors() bool {
	bits := p.Depth.Size | p.Rows.A | p.Columns.B
	for _, axis := range p.Batch {
		bits |= axis.A | axis.B
	}
	if p.Window != nil {
		bits |= p.Window.RowStride | p.Window.PixelStride
	}
	return p.Depth.A == 1 && p.Depth.B == 1 && bits%Vector(p.Half) == 0
}

// storesVectors is the like for the result and the addends.
func (p *Problem) storesVectors() bool {
	bits := p.Columns.Size | p.Rows.Y | p.Rows.Residual
	for _, axis := range p.Batch {
		bits |= axis.Y | axis.Bias | axis.Residual
	}
	return bits%vectorLength == 0 && p.Columns.Y == 1 && p.Rows.Bias == 0 &&
		(!p.HasBias || p.Columns.Bias == 1) && (!p.HasResidual || p.Columns.Residual == 1)
}
