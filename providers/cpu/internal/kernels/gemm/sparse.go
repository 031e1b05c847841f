package gemm

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/kernelarg"
)

// After a ReLU, half or more of A is zero. The sparse method lists each row's other values and
// multiplies only those, against a block of B that stays in the first-level cache.
const (
	sparseDepth        = 64 // steps along K in a block
	mostSparsePanels   = 6
	mostSparseRows     = 256
	fewestSparsePanels = 3
	fewestSparseRows   = 24
	mostSparseValues   = 256 << 10 // of A in one round
	compressedLanes    = 8
	sampledValues      = 512
)

// sparseBlock is a range of K, with the lists of all rows there. compressF32AVX2 knows its layout.
// It lies in scratch memory, where the collector must not meet a pointer.
type sparseBlock struct {
	offset         int // in bytes from the start of a row of A
	vectors        int
	values, depths int // in bytes from the first block
}

type compressJob struct {
	row        *float32
	blocks     *sparseBlock
	count      int
	ends       *uint32 // the first block's entry for this row, which follows that of the row before
	endsStride int
	table      *[256]uint64
}

// setLanes holds, for each mask of eight lanes, the numbers of those that are set, one in each byte.
var setLanes = func() (table [256]uint64) {
	for mask := range table {
		for lane := compressedLanes - 1; lane >= 0; lane-- {
			if mask>>lane&1 != 0 {
				table[mask] = table[mask]<<8 | uint64(lane)
			}
		}
	}
	return table
}()

// sparseLayout says where things lie in the scratch memory, in bytes.
type sparseLayout struct {
	rounds, rows          int
	blocksPerTap, blocks  int
	capacity              int // of one block, in entries
	partial, values, ends int
	depths, end           int
}

func newSparseLayout(m, k, taps int) (l sparseLayout) {
	l.rounds = ceilDiv(m, min(max(mostSparseValues/k, 2*fewestSparseRows), mostSparseRows))
	l.rows = ceilDiv(m, l.rounds)
	l.blocksPerTap = ceilDiv(k/taps, sparseDepth)
	l.blocks = taps * l.blocksPerTap
	l.capacity = l.rows*ceilDiv(k/taps/compressedLanes, l.blocksPerTap)*compressedLanes + 2*compressedLanes
	l.partial = aligned.Up(l.blocks * int(unsafe.Sizeof(sparseBlock{})))
	l.values = l.partial + 4*l.rows*mostSparsePanels*best.NR
	l.ends = l.values + 4*l.blocks*l.capacity
	l.depths = l.ends + 4*l.blocks*(l.rows+1)
	l.end = l.depths + l.blocks*l.capacity
	return l
}

// densestSparse is the share of nonzero values in A up to which the sparse method wins. Its kernel is
// slower for each value, and making the lists costs as much as a few columns.
func densestSparse(n int) float64 { return 0.63 - 20/float64(n) }

func (s *kernelSet) suitsSparse(m, k, n, taps int) bool {
	return s.sparse != nil && m >= fewestSparseRows && n >= 6*s.NR && n%s.NR == 0 &&
		k/taps >= 6*compressedLanes && k/taps%compressedLanes == 0
}

// SparseScratch is the memory, in bytes, that RunSparse needs for a product of up to m rows with
// that many TapOffsets, or 0 if the product could never gain from it.
func SparseScratch(m, k, n, taps int) int {
	taps = max(taps, 1)
	if !best.suitsSparse(m, k, n, taps) {
		return 0
	}
	return newSparseLayout(min(m, max(mostSparseValues/k, 2*fewestSparseRows), mostSparseRows), k, taps).end
}

// Finite reports whether the matrix holds neither infinity nor NaN.
func (p Packed) Finite() bool {
	// Zero times anything else is zero.
	product := Product{M: 1, A: make([]float32, p.k), B: p, C: make([]float32, p.n)}
	product.Run()
	for _, sum := range product.C {
		if sum != 0 {
			return false
		}
	}
	return true
}

// RunSparse is Run, but skips the zeros of A if a sample shows enough of them. B must be Finite.
func (p *Product) RunSparse(scratch unsafe.Pointer) {
	taps := p.TapOffsets
	if len(taps) == 0 {
		taps = wholeRow
	}
	if !p.B.kernels.suitsSparse(p.M, p.B.k, p.B.n, len(taps)) || !p.check() || p.density(taps) > densestSparse(p.B.n) {
		p.Run()
		return
	}
	l := newSparseLayout(p.M, p.B.k, len(taps))
	blocks := unsafe.Slice((*sparseBlock)(scratch), l.blocks)
	ends := unsafe.Slice((*uint32)(unsafe.Add(scratch, l.ends)), l.blocks*(l.rows+1))
	for i := range blocks {
		first, end := pool.Span(p.B.k/len(taps)/compressedLanes, l.blocksPerTap, i%l.blocksPerTap)
		blocks[i] = sparseBlock{
			offset: 4 * (taps[i/l.blocksPerTap] + first*compressedLanes), vectors: end - first,
			values: l.values + 4*i*l.capacity, depths: l.depths + i*l.capacity,
		}
		ends[i*(l.rows+1)] = 0
	}
	for round := range l.rounds {
		first, end := pool.Span(p.M, l.rounds, round)
		job := compressJob{blocks: &blocks[0], count: l.blocks, endsStride: 4 * (l.rows + 1), table: &setLanes}
		for row := first; row < end; row++ {
			job.row, job.ends = &p.A[p.rowStart(row)], &ends[row-first+1]
			p.B.kernels.compress(kernelarg.OnStack(&job))
		}
		p.multiplyLists(blocks, ends, (*float32)(unsafe.Add(scratch, l.partial)), first, end-first)
	}
}

func (p *Product) rowStart(row int) int {
	if p.RowOffsets != nil {
		return p.RowOffsets[row]
	}
	return row * p.StrideA
}

// density estimates the share of A that is not zero, from short runs spread over all of it.
func (p *Product) density(taps []int) float64 {
	const runs = sampledValues / compressedLanes
	nonzero, vectors := 0, p.B.k/len(taps)/compressedLanes
	for i := range runs {
		start := p.rowStart(i*p.M/runs) + taps[i%len(taps)] + i*13%runs*vectors/runs*compressedLanes
		for _, value := range p.A[start:][:compressedLanes] {
			nonzero += flag(value != 0)
		}
	}
	return float64(nonzero) / sampledValues
}

// multiplyLists computes some rows of C. Between blocks their sums wait in partial, which is dense.
func (p *Product) multiplyLists(blocks []sparseBlock, ends []uint32, partial *float32, row, rows int) {
	set, endsStride, scratch := p.B.kernels, len(ends)/len(blocks), unsafe.Pointer(&blocks[0])
	panels := p.B.n / set.NR
	groups := ceilDiv(panels, mostSparsePanels)
	for group := range groups {
		p.Team.Poll()
		first, end := pool.Span(panels, groups, group)
		job := blockJob{tiles: rows, c: partial, strideC: 4 * (end - first) * set.NR, panelStride: 4 * p.B.panelStride}
		b := p.B.data[first*p.B.panelStride:]
		for i := range blocks {
			depth := blocks[i].vectors * compressedLanes
			job.a, job.depths = (*float32)(unsafe.Add(scratch, blocks[i].values)), (*uint8)(unsafe.Add(scratch, blocks[i].depths))
			job.ends, job.b = &ends[i*endsStride+1], &b[0]
			job.aheadStep = ceilDiv(depth, rows)
			if i < len(blocks)-1 {
				b = b[depth*set.NR:]
			} else {
				b = p.B.data[end%panels*p.B.panelStride:]
				p.startJob(&job, row, first*set.NR)
				p.clamp(&job)
			}
			job.ahead = uintptr(unsafe.Pointer(&b[0]))
			set.sparse[end-first-fewestSparsePanels](kernelarg.OnStack(&job))
			job.sums = partial
		}
		p.finish(row, rows, first*set.NR, (end-first)*set.NR)
	}
}
