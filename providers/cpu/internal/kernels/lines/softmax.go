package lines

import "github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"

// Softmax sets Y to the softmax of X, or to its logarithm.
type Softmax[F vmath.Float] struct{ Log bool }

func (k *Softmax[F]) Needs(length int) Needs {
	return Needs{Nanoseconds: 0.5, AnyOrder: true, Across: true, Spare: 3 * sizeOf[F](), Scratch: expSpare[F](length)}
}

func (k *Softmax[F]) Do(b *Block) {
	if b.Across {
		k.across(b)
		return
	}
	for i := range b.Lines {
		pace(b.team, b.Length)
		switch x, y := row[F](b, X, i), row[F](b, Y, i); {
		case isLong[F](b.Length):
			k.long(b, y, x)
		case k.Log:
			vmath.LogSoftmax(y, x, scratch[F](b, b.Length))
		default:
			vmath.Softmax(y, x)
		}
	}
}

func (k *Softmax[F]) across(b *Block) {
	peak, sum, e := spare[F](b, 0), spare[F](b, 1), spare[F](b, 2)
	extremes(b, peak, false)
	clear(sum)
	meter := b.team.Meter()
	for i := range b.Length {
		meter.Advance(lineOverhead + b.Lines)
		y := row[F](b, Y, i)
		if vmath.SubRuns(y, row[F](b, X, i), peak); !k.Log {
			e = y
		}
		vmath.ExpRun(e, y)
		vmath.AddRuns(sum, sum, e)
	}
	if k.Log {
		vmath.LogRun(sum, sum)
	}
	for i := range b.Length {
		b.team.PollAt(i)
		if y := row[F](b, Y, i); k.Log {
			vmath.SubRuns(y, y, sum)
		} else {
			vmath.DivRuns(y, y, sum)
		}
	}
}
