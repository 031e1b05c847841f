package lines

import (
	"math"

	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

// The optional operands of LayerNorm.
const (
	Scale        = Y + 1 + iota
	Bias         // added last
	Residual     // added to X first
	ResidualBias // likewise, with a Residual only
	Sum          // X and its two terms, likewise
	Mean         // one for each line
	InvStdDev    // likewise
)

// LayerNorm is layer normalisation, or with RMS set, the kind that does not subtract the mean.
type LayerNorm[F vmath.Float] struct {
	Epsilon F
	RMS     bool
	Skip    bool // the iterator has a Residual
}

func (k *LayerNorm[F]) Needs(length int) Needs {
	needs := Needs{Nanoseconds: 0.4, Transposed: !k.Skip, Spare: 3 * sizeOf[F](), PerLine: 3 * sizeOf[F]()}
	if isLong[F](length) {
		needs.Scalars, needs.Scratch = 1<<Scale|1<<Bias, 2*chunk*sizeOf[F]()
	}
	return needs
}

func (k *LayerNorm[F]) Do(b *Block) {
	if b.Transposed {
		k.doTransposed(b)
		return
	}
	source, n := X, F(max(b.Length, 1))
	if k.Skip {
		source = addResidual[F](b)
	}
	if isLong[F](b.Length) {
		for i := range b.Lines {
			mean, factor := k.long(b, i, row[F](b, source, i))
			fill(row[F](b, Mean, i), mean)
			fill(row[F](b, InvStdDev, i), factor)
		}
		return
	}
	// Each stage takes every line in turn, so that short lines do not wait for their own statistics.
	means, offsets, factors := perLine[F](b, 0), perLine[F](b, 1), perLine[F](b, 2)
	clear(means)
	if x, stride := rowsOf[F](b, source); !k.RMS {
		vmath.SumRows(means, x, b.Length, stride)
		vmath.ScaleShift(means, means, 1/n, 0)
	}
	for i, mean := range means {
		offsets[i], factors[i] = vmath.Deviations(row[F](b, source, i), mean)
	}
	k.finalizeMoments(means, offsets, factors, n)
	for i, mean := range means {
		pollBefore(b.team, b.Length)
		vmath.Normalise(row[F](b, Y, i), row[F](b, source, i), row[F](b, Scale, i), row[F](b, Bias, i), mean, factors[i])
		fill(row[F](b, Mean, i), mean)
		fill(row[F](b, InvStdDev, i), factors[i])
	}
}

// addResidual returns the operand in which it leaves the sums.
func addResidual[F vmath.Float](b *Block) (operand int) {
	operand = Sum
	if b.views[Sum].base == nil {
		operand = Y
	}
	for i := range b.Lines {
		for from := 0; from < b.Length; from += chunk {
			sum := chunkAt(b.team, row[F](b, operand, i), from)
			vmath.AddRuns(sum, row[F](b, X, i)[from:][:len(sum)], row[F](b, Residual, i)[from:])
			if bias := row[F](b, ResidualBias, i); len(bias) > 0 {
				vmath.AddRuns(sum, sum, bias[from:])
			}
		}
	}
	return operand
}

// finalizeMoments takes rough means, with the sums of n deviations from them and of their squares. It corrects
// the means' rounding, and turns the squares into the reciprocals of standard deviations.
func (k *LayerNorm[F]) finalizeMoments(means, deviations, squares []F, n F) {
	if k.RMS {
		clear(deviations)
	}
	for i, sum := range deviations {
		offset := sum / n
		means[i] += offset
		squares[i] = 1 / F(math.Sqrt(float64(max(squares[i]/n-offset*offset, 0)+k.Epsilon)))
	}
}

func (k *LayerNorm[F]) doTransposed(b *Block) {
	mean, factor, zeros := scratchRow[F](b, 0), scratchRow[F](b, 1), scratchRow[F](b, 2)
	offsets, n := zeros, F(b.Length)
	clear(mean)
	clear(factor)
	clear(offsets)
	if _, stride := rowsOf[F](b, X); !k.RMS {
		for from := 0; from < b.Length; from += chunk {
			pollBefore(b.team, b.Length)
			vmath.AddRows(mean, &row[F](b, X, from)[0], min(chunk, b.Length-from), stride)
		}
		vmath.ScaleShift(mean, mean, 1/n, 0)
	}
	for i := range b.Length {
		b.team.PollAt(i)
		vmath.AddDeviations(offsets, factor, row[F](b, X, i), mean)
	}
	k.finalizeMoments(mean, offsets, factor, n)
	copy(row[F](b, Mean, 0), mean)
	copy(row[F](b, InvStdDev, 0), factor)
	clear(zeros)
	for i := range b.Length {
		b.team.PollAt(i)
		y, scale, bias := row[F](b, Y, i), row[F](b, Scale, i), row[F](b, Bias, i)
		vmath.NormaliseEach(y, row[F](b, X, i), mean, factor, zeros)
		times, plus := F(1), F(0)
		if len(scale) == 1 {
			times = scale[0]
		} else if len(scale) > 1 {
			vmath.MulRuns(y, y, scale)
		}
		if len(bias) == 1 {
			plus = bias[0]
		}
		vmath.ScaleShift(y, y, times, plus)
		if len(bias) > 1 {
			vmath.AddRuns(y, y, bias)
		}
	}
}

// MeanVarianceNorm subtracts the mean and divides by the standard deviation plus Epsilon.
type MeanVarianceNorm[F vmath.Float] struct{ Epsilon float64 }

func (k *MeanVarianceNorm[F]) Needs(int) Needs { return Needs{Nanoseconds: 0.4, AnyOrder: true} }

func (k *MeanVarianceNorm[F]) Do(b *Block) {
	for i := range b.Lines {
		x, y := row[F](b, X, i), row[F](b, Y, i)
		mean, variance := momentsOf(b.team, x)
		factor := F(1 / (math.Sqrt(float64(variance)) + k.Epsilon))
		for from := 0; from < len(x); from += chunk {
			vmath.Normalise(y[from:], chunkAt(b.team, x, from), nil, nil, mean, factor)
		}
	}
}

// LpNorm divides each line by its L1 or L2 norm. A line of zeros stays so.
type LpNorm[F vmath.Float] struct{ L1 bool }

func (k *LpNorm[F]) Needs(int) Needs { return Needs{Nanoseconds: 0.3} }

func (k *LpNorm[F]) Do(b *Block) {
	for i := range b.Lines {
		x, y := row[F](b, X, i), row[F](b, Y, i)
		var norm float64
		if k.L1 {
			norm = total(b.team, x, L1)
		} else {
			norm = math.Sqrt(total(b.team, x, SumSquares))
		}
		switch factor := F(1 / norm); {
		case norm == 0:
			clearLine(b.team, y)
		case math.IsInf(float64(factor), 0):
			for j, v := range x {
				b.team.PollAt(j)
				y[j] = v / F(norm)
			}
		default:
			scaleShiftLine(b.team, y, x, factor, 0)
		}
	}
}

// LRN divides by (Bias + Alpha·s)^Beta, where s is the mean square of Size neighbours in the line.
type LRN[F vmath.Float] struct {
	Size              int
	Alpha, Beta, Bias F
}

func (k *LRN[F]) Needs(length int) Needs {
	return Needs{Nanoseconds: 1.2 + 0.1*float64(min(k.Size, length)), Scratch: length * sizeOf[F]()}
}

func (k *LRN[F]) Do(b *Block) {
	before, after := min((k.Size-1)/2, b.Length), min(k.Size/2, b.Length)
	meter := b.team.Meter()
	for i := range b.Lines {
		x, squares := row[F](b, X, i), scratch[F](b, b.Length)
		clearLine(b.team, squares)
		for shift := -before; shift <= after; shift++ {
			for from, end := max(-shift, 0), min(b.Length-shift, b.Length); from < end; from += chunk {
				neighbours := chunkAt(nil, x[:end+shift], from+shift)
				meter.Advance(lineOverhead + len(neighbours))
				vmath.MulAdd(squares[from:], neighbours, neighbours, squares[from:])
			}
		}
		for from := 0; from < b.Length; from += chunk {
			s := chunkAt(b.team, squares, from)
			vmath.ScaleShift(s, s, k.Alpha/F(k.Size), k.Bias)
			vmath.LogRun(s, s)
			vmath.ScaleShift(s, s, -k.Beta, 0)
			vmath.ExpRun(s, s)
			vmath.MulRuns(row[F](b, Y, i)[from:], x[from:][:len(s)], s)
		}
	}
}
