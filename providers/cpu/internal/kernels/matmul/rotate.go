package matmul

import (
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

// Rotate turns pairs of elements, one for each cosine, and copies the rest. The pairs are neighbours
// if interleaved is set, and otherwise as far apart as there are pairs.
func Rotate[F vmath.Float](dst, x, cosines, sines []F, interleaved bool) {
	half := len(cosines)
	copy(dst[2*half:], x[2*half:])
	if !interleaved {
		turn(dst[:half], x, x[half:], cosines, sines, -1)
		turn(dst[half:2*half], x[half:], x, cosines, sines, 1)
		return
	}
	for i, cos := range cosines {
		a, b, sin := x[2*i], x[2*i+1], sines[i]
		dst[2*i], dst[2*i+1] = cos*a-sin*b, sin*a+cos*b
	}
}

// Rotation computes Out = X·Cosines + concat(-X[Split:], X[:Split])·Sines along the rows of a batch of
// matrices. The rows of Out are dense, and the others are dense or one value.
type Rotation struct {
	Batch
	Rows, Width, Split     int
	X, Cosines, Sines, Out Stack
}

// Run computes every row.
func (r *Rotation) Run(team *pool.Team) {
	team.Split(r, r.count*r.Rows, float64(r.count*r.Rows)*float64(r.Width+100)/8)
}

// DoRange computes some rows.
func (r *Rotation) DoRange(first, end, _ int) {
	var in, cos, sin, result matrix[float32]
	item, row, rest := first/r.Rows, first%r.Rows, r.Width-r.Split
	for i := first; i < end; i, row = i+1, row+1 {
		if row == r.Rows {
			item, row = item+1, 0
		}
		if row == 0 || i == first {
			in, result = member[float32](&r.Batch, &r.X, item), member[float32](&r.Batch, &r.Out, item)
			cos, sin = member[float32](&r.Batch, &r.Cosines, item), member[float32](&r.Batch, &r.Sines, item)
		}
		out := result.span(row, 1, r.Width)
		if in.column == 1 && cos.column == 1 && sin.column == 1 {
			x, cosines, sines := in.span(row, 1, r.Width), cos.span(row, 1, r.Width), sin.span(row, 1, r.Width)
			turn(out[:rest], x, x[r.Split:], cosines, sines, -1)
			turn(out[rest:], x[rest:], x, cosines[rest:], sines[rest:], 1)
			continue
		}
		for j := range out {
			other := *in.at(row, (j+r.Split)%r.Width)
			if j < rest {
				other = -other
			}
			out[j] = *in.at(row, j)**cos.at(row, j) + other**sin.at(row, j)
		}
	}
}
