package matmul

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/gemm"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

// Sequence is one batch entry of a PagedAttention.
type Sequence struct {
	Pages [][]float32
	// Past is how many tokens the pages hold before the run.
	Past int
	// Padding is how many columns of the mask and the flags come before its first token.
	Padding int
	// Visible is how many of its keys count, and Offset is the position of its first query among them.
	Visible, Offset int
}

// PagedAttention appends new keys and values to the pages of each sequence, and attends to all that those hold.
// The batch axes are the sequences, the key heads and the query heads that share one. K and V are the new tokens,
// a row for each. Keys, MaskWidth, Lengths, Offsets and Scores are unused.
//
// A page holds each head's keys, and then its values, as package gemm packs them. So nothing is packed twice, and
// the query heads of a group are the rows of one product, which reads their keys once.
type PagedAttention struct {
	Heads
	KeyHeads, Group int
	// PageTokens is a multiple of gemm.PanelWidth, and Start is where in each page the first head begins.
	PageTokens, Start int
	Sequences         []Sequence

	team *pool.Team
	// weighers have each sequence's view of the masks.
	weighers     []Attention[float32]
	products     []gemm.Product // for each thread
	rows, blocks int            // in a block, and of a head's queries or a group's heads
	stride       int            // between rows of scores
}

// PagedHeadLen is how much of a page one head's keys and values take.
func PagedHeadLen(tokens, depth, width int) int {
	return gemm.PackedLen(depth, tokens) + gemm.PackedLen(tokens, width)
}

// sharedByGroup makes the heads of a group consecutive members of a Batch.
var sharedByGroup = Stack{Strides: []int{1, 1, 0}}

// Run computes every head.
func (p *PagedAttention) Run(team *pool.Team) {
	p.team = team
	p.Set([]int{len(p.Sequences), p.KeyHeads, p.Group}, &sharedByGroup)
	longest, total := 0, 0
	for _, s := range p.Sequences {
		longest, total = max(longest, s.Visible), total+s.Visible
	}
	p.stride = ceilDiv(longest, p.PageTokens)*p.PageTokens + aligned.Line/4
	tile, heads := gemm.TileRows(), len(p.Sequences)*p.KeyHeads
	items, rows := p.count, p.Queries
	p.rows = min(max(scoresPerBlock/p.stride/tile, 2), 4) * tile
	if p.Queries == 1 {
		items, rows = heads, p.Group
		p.rows = ceilDiv(p.Group, ceilDiv(team.Size(), heads))
	}
	p.rows = min(p.rows, rows)
	p.blocks = ceilDiv(rows, p.rows)
	team.Reserve(4 * p.rows * (p.stride + 1))
	for len(p.products) < team.Size() {
		p.products = append(p.products, gemm.Product{})
	}
	p.weighers = p.weighers[:0]
	for _, s := range p.Sequences {
		p.weighers = append(p.weighers, Attention[float32]{Heads: p.Heads, team: team, stride: p.stride})
		w := &p.weighers[len(p.weighers)-1]
		w.Mask.skipColumns(s.Padding, 4)
		w.Flags.skipColumns(s.Padding, 1)
	}

	team.Split((*pageWriter)(p), heads, float64(heads*p.Queries*(2*p.Depth+p.Width/4)))
	scores := float64(p.KeyHeads*p.Group*p.Queries) * float64(total)
	reading := float64(p.KeyHeads*(p.Depth+p.Width)) * float64(total) / 8
	team.Split(p, items*p.blocks, max(scores*(float64(p.Depth+p.Width)/100+0.5), reading))
}

func (s *Stack) skipColumns(columns, size int) {
	if s.Data != nil {
		s.Data = unsafe.Add(s.Data, columns*size*s.Strides[len(s.Strides)-1])
	}
}

// head returns a head's part of a page.
func (p *PagedAttention) head(page []float32, head int) (keys, values gemm.Packed) {
	memory := page[p.Start+head*PagedHeadLen(p.PageTokens, p.Depth, p.Width):]
	keys = gemm.PackedIn(memory, p.Depth, p.PageTokens)
	return keys, gemm.PackedIn(memory[len(keys.Data()):], p.PageTokens, p.Width)
}

type pageWriter PagedAttention

// DoRange appends to whole heads.
func (w *pageWriter) DoRange(first, end, _ int) {
	p := (*PagedAttention)(w)
	for i := first; i < end; i++ {
		s := &p.Sequences[i/p.KeyHeads]
		k, v := member[float32](&p.Batch, &p.K, i*p.Group), member[float32](&p.Batch, &p.V, i*p.Group)
		for token := 0; token < p.Queries; {
			p.team.Poll()
			at := (s.Past + token) % p.PageTokens
			count := min(p.PageTokens-at, p.Queries-token)
			keys, values := p.head(s.Pages[(s.Past+token)/p.PageTokens], i%p.KeyHeads)
			keys.PackColumns(at, at+count, k.span(token, count, p.Depth), k.column, k.row, 1)
			values.Rows(at, at+count).Pack(v.span(token, count, p.Width), v.row, v.column, 1)
			token += count
		}
	}
}

// DoRange computes blocks: of one head's queries, or of a group's heads if there is a single query.
func (p *PagedAttention) DoRange(first, end, thread int) {
	memory := unsafe.Slice((*float32)(p.team.Local(thread)), p.rows*(p.stride+1))
	scores, factors := memory[:p.rows*p.stride], memory[p.rows*p.stride:]
	product := &p.products[thread]
	for i := first; i < end; i++ {
		item, row := i/p.blocks, i%p.blocks*p.rows
		rows := min(p.rows, p.Queries-row)
		if p.Queries == 1 {
			item, row, rows = item*p.Group+row, 0, min(p.rows, p.Group-row)
		}
		q, out := member[float32](&p.Batch, &p.Q, item), member[float32](&p.Batch, &p.Out, item)
		if p.Queries == 1 {
			q.row, out.row = p.Q.Strides[2], p.Out.Strides[2]
		}
		entry, head := item/p.Group/p.KeyHeads, item/p.Group%p.KeyHeads
		s, weigher := &p.Sequences[entry], &p.weighers[entry]
		sight := sight{length: s.Visible, offset: s.Offset, behind: p.Behind, ahead: p.Ahead}
		if p.Causal {
			sight.ahead = 1
		}
		from, _ := sight.of(row)
		_, to := sight.of(min(row+rows, p.Queries) - 1)
		from -= from % gemm.PanelWidth()

		*product = gemm.Product{M: rows, A: q.span(row, rows, p.Depth), StrideA: q.row, StrideC: p.stride, Team: p.team}
		p.multiplyKeys(product, s.Pages, head, scores, from, to)
		if p.Queries > 1 {
			weigher.weigh(scores, factors[:rows], item, row, sight, from, to)
		}
		for r := 0; r < rows && p.Queries == 1; r++ {
			weigher.weigh(scores[r*p.stride:], factors[r:r+1], item+r, 0, sight, from, to)
		}
		*product = gemm.Product{M: rows, StrideA: p.stride, C: out.span(row, rows, p.Width), StrideC: out.row, Team: p.team}
		p.multiplyValues(product, s.Pages, head, scores, from, to)
		vmath.ScaleRows(factors[:rows], out.at(row, 0), p.Width, out.row)
	}
	*product = gemm.Product{}
}

func (p *PagedAttention) multiplyKeys(product *gemm.Product, pages [][]float32, head int, scores []float32, from, to int) {
	for key := from; key < to; key += product.B.N() {
		p.team.Poll()
		page, at := key/p.PageTokens, key%p.PageTokens
		keys, _ := p.head(pages[page], head)
		product.B, product.C = keys.Columns(at, min(p.PageTokens, at+to-key)), scores[key:]
		next, _ := p.head(pages[min(page+1, len(pages)-1)], head)
		product.Upcoming = next.Data()
		product.Run()
	}
}

func (p *PagedAttention) multiplyValues(product *gemm.Product, pages [][]float32, head int, weights []float32, from, to int) {
	for r := 0; r < product.M && from >= to; r++ {
		clear(product.C[r*product.StrideC:][:p.Width])
	}
	for key := from; key < to; key += product.B.K() {
		p.team.Poll()
		page, at := key/p.PageTokens, key%p.PageTokens
		_, values := p.head(pages[page], head)
		product.B, product.A = values.Rows(at, min(p.PageTokens, at+to-key)), weights[key:]
		_, next := p.head(pages[min(page+1, len(pages)-1)], head)
		product.Upcoming = next.Data()
		product.Run()
		product.Residual, product.StrideResidual = product.C, product.StrideC
	}
}

// ReleaseOperands drops the addresses of the last run's operands.
func (p *PagedAttention) ReleaseOperands() {
	release(&p.Q, &p.K, &p.V, &p.Out, &p.Mask, &p.Flags, &p.Sinks)
	clear(p.weighers)
	clear(p.Sequences)
}
