package lines

import (
	"math"

	"github.com/ortgo/ortgo/providers/cpu/internal/vmath"
)

// The optional operands of Norm.
const (
	Scale        = Y + 1 + iota
	Bias         // added last
	Residual     // added to X first
	ResidualBias // likewise, with a Residual only
	Sum          // X and its two terms
	Mean         // one for each line
	InvStdDev    // likewise
)

// Norm is layer normalisation, or with RMS set, the kind that does not subtract the mean.
type Norm[F vmath.Float] struct {
	Epsilon F
	RMS     bool
}

func (k *Norm[F]) Needs(int) Needs { return Needs{Nanoseconds: 0.4, Spare: sizeOf[F]()} }

func (k *Norm[F]) Do(b *Block) {
	norm := vmath.Norm[F]{Epsilon: k.Epsilon, RMS: k.RMS}
	for i := range b.Lines {
		x, residual := row[F](b, X, i), row[F](b, Residual, i)
		if bias := row[F](b, ResidualBias, i); len(bias) > 0 {
			vmath.AddRuns(spare[F](b, 0), x, bias)
			x = spare[F](b, 0)
		}
		norm.Scale, norm.Bias = row[F](b, Scale, i), row[F](b, Bias, i)
		mean, invStdDev := norm.Row(row[F](b, Y, i), x, residual, row[F](b, Sum, i))
		fill(row[F](b, Mean, i), mean)
		fill(row[F](b, InvStdDev, i), invStdDev)
	}
}

// Standardise subtracts the mean and divides by the standard deviation plus Epsilon.
type Standardise[F vmath.Float] struct{ Epsilon float64 }

func (k *Standardise[F]) Needs(int) Needs { return Needs{Nanoseconds: 0.4, AnyOrder: true} }

func (k *Standardise[F]) Do(b *Block) {
	for i := range b.Lines {
		x := row[F](b, X, i)
		mean, variance := vmath.Moments(x)
		vmath.Normalise(row[F](b, Y, i), x, nil, nil, mean, F(1/(math.Sqrt(float64(variance))+k.Epsilon)))
	}
}

// UnitLength divides each line by its L1 or L2 norm. A line of zeros stays so.
type UnitLength[F vmath.Float] struct{ L1 bool }

func (k *UnitLength[F]) Needs(int) Needs { return Needs{Nanoseconds: 0.3} }

func (k *UnitLength[F]) Do(b *Block) {
	for i := range b.Lines {
		x, y := row[F](b, X, i), row[F](b, Y, i)
		var norm float64
		if k.L1 {
			norm = total(x, L1)
		} else {
			norm = math.Sqrt(total(x, SumSquares))
		}
		switch factor := F(1 / norm); {
		case norm == 0:
			clear(y)
		case math.IsInf(float64(factor), 0):
			for j, v := range x {
				y[j] = v / F(norm)
			}
		default:
			vmath.ScaleShift(y, x, factor, 0)
		}
	}
}

// LocalResponse divides by (Bias + Alpha·s)^Beta, where s is the mean square of Size neighbours in the line.
type LocalResponse[F vmath.Float] struct {
	Size              int
	Alpha, Beta, Bias F
}

func (k *LocalResponse[F]) Needs(length int) Needs {
	return Needs{Nanoseconds: 1.2 + 0.1*float64(min(k.Size, length)), Spare: sizeOf[F]()}
}

func (k *LocalResponse[F]) Do(b *Block) {
	before, after := min((k.Size-1)/2, b.Length), min(k.Size/2, b.Length)
	for i := range b.Lines {
		x, s := row[F](b, X, i), spare[F](b, 0)
		clear(s)
		for shift := -before; shift <= after; shift++ {
			first, end := max(-shift, 0), min(b.Length-shift, b.Length)
			neighbours := x[first+shift : end+shift]
			vmath.MulAdd(s[first:end], neighbours, neighbours, s[first:end])
		}
		vmath.ScaleShift(s, s, k.Alpha/F(k.Size), k.Bias)
		vmath.LogRun(s, s)
		vmath.ScaleShift(s, s, -k.Beta, 0)
		vmath.ExpRun(s, s)
		vmath.MulRuns(row[F](b, Y, i), x, s)
	}
}
