package lines

import (
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

// chunk is how many elements of a line are taken between two checks for cancellation.
const chunk = 4096

// isLong reports whether a line would take a kernel over a few milliseconds. Shorter ones, which
// include the vocabularies of language models, are faster in one call than in chunks.
func isLong[F vmath.Float](length int) bool {
	if sizeOf[F]() == 4 {
		return length > 1<<18
	}
	return length > 1<<16
}

// pollBefore polls before work on a line, unless that is so short that a whole block of them is quick.
func pollBefore(team *pool.Team, length int) {
	if length > chunk {
		team.Poll()
	}
}

// chunkAt returns the chunk of a line that starts at an element.
func chunkAt[T any](team *pool.Team, line []T, from int) []T {
	pollBefore(team, len(line))
	return line[from:min(from+chunk, len(line))]
}

// parameter returns a long line that may be absent, and how far it moves on for each element.
// One that has a single value is a chunk of repeats, which stays where it is.
func parameter[T any](line, room []T) (values []T, step int) {
	switch len(line) {
	case 0:
		return nil, 0
	case 1:
		fill(room, line[0])
		return room, 0
	}
	return line, 1
}

func clearLine[T any](team *pool.Team, line []T) {
	for from := 0; from < len(line); from += chunk {
		clear(chunkAt(team, line, from))
	}
}

func scaleShiftLine[F vmath.Float](team *pool.Team, y, x []F, scale, shift F) {
	for from := 0; from < len(x); from += chunk {
		vmath.ScaleShift(y[from:], chunkAt(team, x, from), scale, shift)
	}
}

// extremeOf is the largest or smallest element, or NaN if any is.
func extremeOf[F vmath.Float](team *pool.Team, x []F, smallest bool) F {
	result := extreme(chunkAt(team, x, 0), smallest)
	for from := chunk; from < len(x); from += chunk {
		if next := extreme(chunkAt(team, x, from), smallest); smallest {
			result = min(result, next)
		} else {
			result = max(result, next)
		}
	}
	return result
}

// expLong is vmath.ExpRow for a long line. Unless dst is as long as x, each chunk overwrites the last.
func expLong[F vmath.Float](team *pool.Team, dst, x []F) (sum vmath.ExpSum, maximum F) {
	maximum = extremeOf(team, x, false)
	for from := 0; from < len(x); from += chunk {
		part := chunkAt(team, x, from)
		e := dst[:len(part)]
		if len(dst) == len(x) {
			e = dst[from:][:len(part)]
		}
		vmath.ScaleShift(e, part, 1, -maximum)
		vmath.ExpRun(e, e)
		vmath.AddExps(&sum, e, vmath.Sum(e))
	}
	return sum, maximum
}

// expScratch is the scratch that the exponentials of a line take, if only their sum is wanted.
func expScratch[F vmath.Float](length int) int {
	if isLong[F](length) {
		length = chunk
	}
	return length * sizeOf[F]()
}

func (k *Softmax[F]) long(b *Block, y, x []F) {
	if !k.Log {
		sum, _ := expLong(b.team, y, x)
		scaleShiftLine(b.team, y, y, F(1/sum.Value()), 0)
		return
	}
	sum, maximum := expLong(b.team, scratch[F](b, chunk), x)
	// Two steps, because a large maximum would swallow the logarithm.
	scaleShiftLine(b.team, y, x, 1, -maximum)
	scaleShiftLine(b.team, y, y, 1, -F(sum.Log()))
}

// deviationsLong is vmath.Deviations for a long line.
func deviationsLong[F vmath.Float](team *pool.Team, x []F, centre F) (F, F) {
	var sum, squares float64
	for from := 0; from < len(x); from += chunk {
		first, second := vmath.Deviations(chunkAt(team, x, from), centre)
		sum, squares = sum+float64(first), squares+float64(second)
	}
	return F(sum), F(squares)
}

// long normalises line i, and returns its statistics.
func (k *LayerNorm[F]) long(b *Block, i int, x []F) (F, F) {
	var mean, offset, factor [1]F
	if !k.RMS {
		mean[0] = F(total(b.team, x, Total) / float64(len(x)))
	}
	offset[0], factor[0] = deviationsLong(b.team, x, mean[0])
	k.finalizeMoments(mean[:], offset[:], factor[:], F(len(x)))
	y, room := row[F](b, Y, i), scratch[F](b, 2*chunk)
	scale, scaleStep := parameter(row[F](b, Scale, i), room[:chunk])
	bias, biasStep := parameter(row[F](b, Bias, i), room[chunk:])
	for from := 0; from < len(x); from += chunk {
		vmath.Normalise(y[from:], chunkAt(b.team, x, from), scale[from*scaleStep:], bias[from*biasStep:], mean[0], factor[0])
	}
	return mean[0], factor[0]
}

// momentsOf is vmath.Moments for a line of any length.
func momentsOf[F vmath.Float](team *pool.Team, x []F) (mean, variance F) {
	if !isLong[F](len(x)) {
		return vmath.Moments(x)
	}
	n, rough := F(len(x)), F(total(team, x, Total)/float64(len(x)))
	sum, squares := deviationsLong(team, x, rough)
	offset := sum / n
	return rough + offset, max(squares/n-offset*offset, 0)
}
