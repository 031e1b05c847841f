package matmul

import (
	"math"
	"unsafe"

	"github.com/ortgo/ortgo/internal/aligned"
	"github.com/ortgo/ortgo/internal/pool"
	"github.com/ortgo/ortgo/providers/cpu/internal/gemm"
	"github.com/ortgo/ortgo/providers/cpu/internal/vmath"
)

// Attention computes Out = softmax(Scale·Q·K + Mask)·V for a batch of heads, a block of queries at a
// time, so that the scores never leave the cache. The rows of Q and Out are dense, those of Mask are
// dense or one value, and no stride is negative.
type Attention struct {
	Batch
	Queries, Keys, Depth, Width int
	// K is Depth×Keys and V is Keys×Width. Mask is unused if its Data is nil.
	Q, K, V, Mask, Out Stack
	Scale              float32
	// NaNAsZero gives no weight to any key where the softmax of a row is NaN.
	NaNAsZero bool

	team           *pool.Team
	rows, blocks   int // queries in a block, and blocks in a head
	stride         int // between rows of scores
	direct         bool
	values, scores int // offsets in a seat's memory, after the packed keys
}

const (
	scoresPerBlock = 16 << 10
	tallestBlock   = 132
)

// Prepare plans for the sizes and strides.
func (a *Attention) Prepare(team *pool.Team) {
	dense := func(s *Stack) bool { return s.Strides[len(a.sizes)] == 1 || s.Strides[len(a.sizes)+1] == 1 }
	a.team, a.direct = team, a.Queries <= directRows && dense(&a.K) && dense(&a.V)
	// An odd number of cache lines keeps the rows of a tile in different sets.
	a.stride = (aligned.Up(4*a.Keys) | aligned.Line) / 4
	tile := gemm.TileRows()
	a.blocks = ceilDiv(a.Queries, min(max(scoresPerBlock/a.stride, 4*tile), tallestBlock))
	if a.count < team.Size() {
		a.blocks = max(a.blocks, team.Size())
	}
	a.rows = ceilDiv(ceilDiv(a.Queries, a.blocks), tile) * tile
	a.blocks, a.values, a.scores = ceilDiv(a.Queries, a.rows), 0, 0
	if !a.direct {
		a.values = aligned.Up(4 * gemm.PackedLen(a.Depth, a.Keys))
		a.scores = a.values + aligned.Up(4*gemm.PackedLen(a.Keys, a.Width))
	}
	team.Reserve(a.scores + 4*a.rows*a.stride)
}

// Run computes every head.
func (a *Attention) Run() {
	head := gemm.Nanoseconds(a.Queries, a.Depth+a.Width, a.Keys) + float64(a.Queries*a.Keys)/2
	a.team.Split(a, a.count*a.blocks, float64(a.count)*head)
}

// DoRange computes blocks of queries.
func (a *Attention) DoRange(first, end, seat int) {
	local := a.team.Local(seat)
	scores := unsafe.Slice((*float32)(unsafe.Add(local, a.scores)), a.rows*a.stride)
	var keys, values operand
	var factors [tallestBlock + 16]float32
	for i := first; i < end; i++ {
		item, row := i/a.blocks, i%a.blocks*a.rows
		rows := min(a.rows, a.Queries-row)
		q, out := member[float32](&a.Batch, &a.Q, item), member[float32](&a.Batch, &a.Out, item)
		keys.set(member[float32](&a.Batch, &a.K, item), a.Depth, a.Keys, local, a.direct)
		values.set(member[float32](&a.Batch, &a.V, item), a.Keys, a.Width, unsafe.Add(local, a.values), a.direct)

		keys.multiply(rows, q.span(row, rows, a.Depth), q.row, scores, a.stride)
		a.weigh(scores, factors[:rows], item, row)
		values.multiply(rows, scores, a.stride, out.span(row, rows, a.Width), out.row)
		for r, factor := range factors[:rows] {
			result := out.span(row+r, 1, a.Width)
			vmath.ScaleShift(result, result, factor, 0)
		}
	}
}

// weigh turns rows of scores into weights that are right up to a factor each.
func (a *Attention) weigh(scores, factors []float32, item, row int) {
	var mask matrix[float32]
	if a.Mask.Data != nil {
		mask = member[float32](&a.Batch, &a.Mask, item)
	}
	for r := range factors {
		weights := scores[r*a.stride:][:a.Keys]
		switch {
		case a.Keys == 0:
			factors[r] = 0
		case mask.first == nil:
			factors[r] = vmath.SoftmaxUnscaled(weights, weights, nil, a.Scale)
		case mask.column == 0:
			vmath.ScaleShift(weights, weights, a.Scale, *mask.at(row+r, 0))
			factors[r] = vmath.SoftmaxUnscaled(weights, weights, nil, 1)
		default:
			factors[r] = vmath.SoftmaxUnscaled(weights, weights, mask.span(row+r, 1, a.Keys), a.Scale)
		}
		if a.NaNAsZero && math.IsNaN(float64(factors[r])) {
			clear(weights)
			factors[r] = 0
		}
	}
}

// operand is the right-hand side of a product, which is packed unless it is read only once or twice.
type operand struct {
	source  matrix[float32]
	k, n    int
	direct  bool
	product gemm.Product
}

func (o *operand) set(source matrix[float32], k, n int, memory unsafe.Pointer, direct bool) {
	if source == o.source {
		return
	}
	if o.source, o.k, o.n, o.direct = source, k, n, direct; !direct {
		o.product.B = packedAt(memory, k, n)
		o.product.B.Pack(source.span(0, k, n), source.row, source.column, 1)
	}
}

func (o *operand) multiply(rows int, a []float32, strideA int, c []float32, strideC int) {
	if !o.direct {
		p := &o.product
		p.M, p.A, p.StrideA, p.C, p.StrideC = rows, a, strideA, c, strideC
		p.Run()
		return
	}
	for r := range rows {
		out := c[r*strideC:][:o.n]
		if clear(out); o.k > 0 {
			addRowProduct(out, a[r*strideA:][:o.k], o.source, 1)
		}
	}
}
