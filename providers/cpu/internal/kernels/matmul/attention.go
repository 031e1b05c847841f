package matmul

import (
	"math"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/gemm"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

// Stage is a point on the way from the products of queries and keys to their weights.
type Stage int

// The stages, in order.
const (
	Scaled Stage = iota
	Capped
	Masked
	Weighed
)

// Heads describes Out = softmax(Scale·Q·K + Mask)·V for a batch of heads. The rows of Q and Out are
// dense, those of Mask are dense or one value, and no stride is negative.
type Heads struct {
	Batch
	Queries, Keys, Depth, Width int
	// K is Depth×Keys and V is Keys×Width.
	Q, K, V, Out Stack
	// These are unused if their Data is nil. The last three have one element for each head.
	Mask    Stack
	Flags   Stack // bool, with rows like those of Mask: where one differs from Keep, the score is Fill
	Scores  Stack // receives the scores at Stage, in dense rows
	Lengths Stack // int64, from 0 to Keys: later keys are never read
	Offsets Stack // int64: the position of the first query among the keys
	Sinks   Stack // a score that takes weight but has no value
	Stage   Stage

	Scale, Softcap, Fill float64
	// Hidden is what Scores has at the stage Masked for a key that a query may not see.
	Hidden float64
	// ChooseLast applies Flags after Mask, rather than before.
	Keep, ChooseLast bool
	// Blend multiplies a score by 0 and adds Fill where Flags would replace it, so one that is not finite gives NaN.
	Blend bool
	// MaskWidth is how many keys the mask covers. The others get no weight.
	MaskWidth int
	// Causal hides the keys after a query's position.
	Causal bool
	// Behind and Ahead, unless 0, hide the keys that are at least so far from a query's position.
	Behind, Ahead int
	// NaNAsZero gives no weight to any key where the softmax of a row is NaN, and
	// MaskedAsZero only where that is because every score is -Inf.
	NaNAsZero, MaskedAsZero bool
}

// Attention computes Heads a block of queries at a time, so that the scores never leave the cache.
// It skips the keys that no query of a block may see.
type Attention[F vmath.Float] struct {
	Heads
	team           *pool.Team
	rows, blocks   int // queries in a block, and blocks in a head
	stride         int // between rows of scores
	direct         bool
	values, scores int // offsets in a thread's memory, after the packed keys
	held           []keysAndValues[F]
}

// keysAndValues is what a thread has packed. It lasts from one chunk to the next, which is often of the same head.
type keysAndValues[F vmath.Float] struct {
	keys, values operand[F]
}

const (
	scoresPerBlock = 96 << 10
	tallestBlock   = 132
)

// Prepare plans for the sizes and strides.
func (a *Attention[F]) Prepare(team *pool.Team) {
	size := int(unsafe.Sizeof(F(0)))
	dense := func(s *Stack) bool { return s.Strides[len(a.sizes)] == 1 || s.Strides[len(a.sizes)+1] == 1 }
	a.team, a.direct = team, a.Queries <= directRows && dense(&a.K) && dense(&a.V) || size != 4
	// An odd number of cache lines keeps the rows of a tile in different sets.
	a.stride = (aligned.Up(size*a.Keys) | aligned.Line) / size
	tile := gemm.TileRows()
	tallest := min(max(scoresPerBlock/a.stride, 4*tile), tallestBlock)
	if a.hidesByPosition() {
		tallest = 4 * tile // short blocks follow the diagonal closely
	}
	a.blocks = max(ceilDiv(a.Queries, tallest), 1)
	if a.count < team.Size() {
		a.blocks = max(a.blocks, team.Size())
	}
	a.rows = max(ceilDiv(ceilDiv(a.Queries, a.blocks), tile), 1) * tile
	a.blocks, a.values, a.scores = ceilDiv(a.Queries, a.rows), 0, 0
	if !a.direct {
		a.values = aligned.Up(4 * gemm.PackedLen(a.Depth, a.Keys))
		a.scores = a.values + aligned.Up(4*gemm.PackedLen(a.Keys, a.Width))
	}
	team.Reserve(a.scores + size*a.rows*a.stride)
	for len(a.held) < team.Size() {
		a.held = append(a.held, keysAndValues[F]{})
	}
}

// Run computes every head.
func (a *Attention[F]) Run() {
	head := gemm.Nanoseconds(a.Queries, a.Depth+a.Width, a.Keys) + float64(a.Queries*a.Keys)/2
	clear(a.held)
	a.team.Split(a, a.count*a.blocks, float64(a.count)*head)
}

// sight says which keys the queries of one head may see.
type sight struct {
	length, offset, behind, ahead int
}

func (h *Heads) sight(item int) sight {
	s := sight{length: h.Keys, behind: h.Behind, ahead: h.Ahead}
	if h.Causal {
		s.ahead = 1
	}
	if h.Mask.Data != nil {
		s.length = h.MaskWidth
	}
	if h.Lengths.Data != nil {
		s.length = min(s.length, int(*member[int64](&h.Batch, &h.Lengths, item).first))
	}
	if h.Offsets.Data != nil {
		s.offset = int(*member[int64](&h.Batch, &h.Offsets, item).first)
	}
	return s
}

// of returns the range of keys for a query. Neither end falls as the query rises.
func (s sight) of(query int) (first, end int) {
	end = s.length
	if s.ahead > 0 {
		end = min(max(query+s.offset+s.ahead, 0), end)
	}
	if s.behind > 0 {
		first = min(max(query+s.offset+1-s.behind, 0), end)
	}
	return first, end
}

// DoRange computes blocks of queries.
func (a *Attention[F]) DoRange(first, end, thread int) {
	local := a.team.Local(thread)
	scores := unsafe.Slice((*F)(unsafe.Add(local, a.scores)), a.rows*a.stride)
	keys, values := &a.held[thread].keys, &a.held[thread].values
	keys.product.Watcher, values.product.Watcher = a.team, a.team
	var factors [tallestBlock + 16]F
	for i := first; i < end; i++ {
		item, row := i/a.blocks, i%a.blocks*a.rows
		rows, sight := min(a.rows, a.Queries-row), a.sight(item)
		from, _ := sight.of(row)
		_, to := sight.of(row + rows - 1)
		length := sight.length
		from -= from % gemm.PanelWidth()
		if a.Scores.Data != nil {
			from, to, length = 0, a.Keys, a.Keys
		}
		q, out := member[F](&a.Batch, &a.Q, item), member[F](&a.Batch, &a.Out, item)
		keys.set(member[F](&a.Batch, &a.K, item), a.Depth, length, local, a.direct)
		values.set(member[F](&a.Batch, &a.V, item), sight.length, a.Width, unsafe.Add(local, a.values), a.direct)

		keys.multiply(rows, q.span(row, rows, a.Depth), q.row, scores[from:], a.stride, part{0, a.Depth, from, to})
		a.weigh(scores, factors[:rows], item, row, sight, from, to)
		used := part{from, min(to, sight.length), 0, a.Width}
		values.multiply(rows, scores[from:], a.stride, out.span(row, rows, a.Width), out.row, used)
		if a.hidesByPosition() && !isFinite(vmath.Sum(out.span(row, 1, a.Width))) {
			a.mixVisible(scores, values, out, row, rows, sight)
		}
		for r, factor := range factors[:rows] {
			result := out.span(row+r, 1, a.Width)
			vmath.ScaleShift(result, result, factor, 0)
		}
	}
}

func (h *Heads) hidesByPosition() bool { return h.Causal || h.Behind > 0 || h.Ahead > 0 }

func isFinite[F vmath.Float](x F) bool { return x-x == 0 }

// mixVisible multiplies each query's weights by only the values that it may see. In a block's product, a value
// that is not finite reaches every query, since 0 times it is NaN. That is also why the first query shows the need.
func (a *Attention[F]) mixVisible(weights []F, values *operand[F], out matrix[F], row, rows int, sight sight) {
	for r := range rows {
		first, end := sight.of(row + r)
		values.multiplyUnpacked(1, weights[r*a.stride+first:], 0, out.span(row+r, 1, a.Width), 0, part{first, end, 0, a.Width})
	}
}

// weigh turns rows of products, between two keys, into weights that are right up to a factor each.
func (a *Attention[F]) weigh(scores, factors []F, item, row int, sight sight, from, to int) {
	mask, shown, sink := member[F](&a.Batch, &a.Mask, item), member[F](&a.Batch, &a.Scores, item), member[F](&a.Batch, &a.Sinks, item)
	flags := member[bool](&a.Batch, &a.Flags, item)
	for r := range factors {
		a.team.Poll()
		line, scale := scores[r*a.stride:][:to], F(a.Scale)
		first, end := sight.of(row + r)
		var show, addend []F
		if shown.first != nil {
			show = shown.span(row+r, 1, to)
		}
		if show != nil && a.Stage == Scaled {
			vmath.ScaleShift(show, line, scale, 0)
		}
		if all := line[from:]; a.Softcap > 0 {
			vmath.ScaleShift(all, all, F(a.Scale/a.Softcap), 0)
			vmath.Activate(vmath.Activation{Kind: vmath.ActTanh}, all, all)
			scale = F(a.Softcap)
		}
		if show != nil && a.Stage == Capped {
			vmath.ScaleShift(show, line, scale, 0)
		}
		seen := line[first:end]
		if flags.first != nil && !a.ChooseLast {
			a.choose(seen, flags.span(row+r, 1, end), flags.column, scale)
			scale = 1
		}
		if mask.first != nil && mask.column == 0 && end > first {
			vmath.ScaleShift(seen, seen, scale, *mask.at(row+r, 0))
			scale = 1
		} else if mask.first != nil {
			addend = mask.span(row+r, 1, end)[first:]
		}
		if flags.first != nil && a.ChooseLast {
			if len(addend) > 0 {
				vmath.ScaleShift(seen, seen, scale, 0)
				vmath.AddRuns(seen, seen, addend)
				addend, scale = nil, 1
			}
			a.choose(seen, flags.span(row+r, 1, end), flags.column, scale)
			scale = 1
		}
		if show != nil && a.Stage == Masked {
			showMasked(show, seen, addend, first, scale, F(a.Hidden))
		}
		factors[r] = a.exponentiate(seen, addend, scale, sink.first)
		clear(line[from:first])
		clear(line[end:])
		if show != nil && a.Stage == Weighed {
			vmath.ScaleShift(show, line, factors[r], 0)
		}
	}
}

// choose applies a row of Flags, whose step is 1, or 0 for a single flag.
func (a *Attention[F]) choose(scores []F, flags []bool, step int, scale F) {
	if !a.Blend || isFinite(vmath.SumAbs(scores)*scale) {
		choose(scores, flags, step, a.Keep, scale, F(a.Fill))
		return
	}
	for i := range scores {
		scores[i] *= scale
		if flags[i*step] != a.Keep {
			scores[i] = 0*scores[i] + F(a.Fill)
		}
	}
}

func showMasked[F vmath.Float](show, seen, addend []F, first int, scale, hidden F) {
	for i := range show {
		show[i] = hidden
	}
	show = show[first:][:len(seen)]
	if vmath.ScaleShift(show, seen, scale, 0); len(addend) > 0 {
		vmath.AddRuns(show, show, addend)
	}
}

// exponentiate returns the factor that completes the softmax of scale·row + addend.
func (a *Attention[F]) exponentiate(row, addend []F, scale F, sink *F) F {
	if len(row) == 0 {
		return 0
	}
	if a.MaskedAsZero && allMasked(row, addend, scale) {
		clear(row)
		return 0
	}
	sum, peak := vmath.ExpRow(row, row, addend, scale)
	if a.NaNAsZero && math.IsNaN(float64(sum)) {
		clear(row)
		return 0
	}
	if sink != nil {
		sum += F(math.Exp(float64(*sink - peak)))
	}
	return 1 / sum
}

// allMasked reports whether every score is -Inf. The peak cannot tell, because it may pass over a NaN.
// The search starts from both ends, of which a mask seldom hides both.
func allMasked[F vmath.Float](row, addend []F, scale F) bool {
	masked := func(i int) bool {
		score := scale * row[i]
		if len(addend) > 0 {
			score += addend[i]
		}
		return math.IsInf(float64(score), -1)
	}
	for first, last := 0, len(row)-1; first <= last; first, last = first+1, last-1 {
		if !masked(first) || !masked(last) {
			return false
		}
	}
	return true
}

// operand is the right-hand side of a product, which is packed unless it is read only once or twice.
// Only float32 is ever packed.
type operand[F vmath.Float] struct {
	source  matrix[F]
	k, n    int
	direct  bool
	packed  gemm.Packed
	product gemm.Product
}

// part is a rectangle of an operand. It starts at the first column of a panel.
type part struct{ row, endRow, column, endColumn int }

func asFloat32[F vmath.Float](s []F) []float32 {
	return unsafe.Slice(address(s), len(s))
}

func (o *operand[F]) set(source matrix[F], k, n int, memory unsafe.Pointer, direct bool) {
	if source == o.source && k == o.k && n == o.n && k*n > 0 {
		return
	}
	o.source, o.k, o.n, o.direct = source, k, n, direct
	if !direct {
		o.packed = packedAt(memory, k, n)
		o.pack()
	}
}

// The most rows and columns of an operand that are read between two looks for cancellation.
const stripRows, stripColumns = 2048, 2048

func (o *operand[F]) pack() {
	for row := 0; row < o.k; row += stripRows {
		rows := min(stripRows, o.k-row)
		for column := 0; column < o.n; column += stripColumns {
			o.product.Watcher.Poll()
			columns, strip := min(stripColumns, o.n-column), o.from(row, column)
			o.packed.Rows(row, row+rows).PackColumns(column, column+columns, asFloat32(strip.span(0, rows, columns)), strip.row, strip.column, 1)
		}
	}
}

// from is the operand from an element on.
func (o *operand[F]) from(row, column int) matrix[F] {
	return matrix[F]{o.source.at(row, column), o.source.row, o.source.column}
}

func (o *operand[F]) multiply(rows int, a []F, strideA int, c []F, strideC int, of part) {
	k, n := of.endRow-of.row, of.endColumn-of.column
	if n == 0 {
		return
	}
	if p := &o.product; !o.direct && k > 0 {
		p.B = o.packed.Columns(of.column, of.endColumn).Rows(of.row, of.endRow)
		p.M, p.A, p.StrideA, p.C, p.StrideC = rows, asFloat32(a), strideA, asFloat32(c), strideC
		p.Run()
		return
	}
	o.multiplyUnpacked(rows, a, strideA, c, strideC, of)
}

func (o *operand[F]) multiplyUnpacked(rows int, a []F, strideA int, c []F, strideC int, of part) {
	k, n := of.endRow-of.row, of.endColumn-of.column
	// Cutting the depth changes the order of the sums, so it is left whole unless it takes milliseconds.
	depth := k
	if int64(k)*int64(min(n, stripColumns)) > 1<<22 {
		depth = stripRows
	}
	for r := range rows {
		for column := 0; column < n; column += stripColumns {
			out := c[r*strideC+column:][:min(stripColumns, n-column)]
			clear(out)
			for row := 0; row < k; row += depth {
				o.product.Watcher.Poll()
				addRowProduct(out, a[r*strideA+row:][:min(depth, k-row)], o.from(of.row+row, of.column+column), 1)
			}
		}
	}
}
