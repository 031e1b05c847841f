package gemm

import "github.com/ortgo/ortgo/internal/base/pool"

// A tile of A stays in the first-level cache while it meets every panel of a block of B, which
// stays in the second-level cache while it meets every tile of a block of A.
const (
	longestPass    = 4096     // steps along K; shorter passes measured slower
	blockOfB       = 32 << 10 // elements
	blockOfC       = 32 << 10 // elements
	tallestBlock   = 216      // rows
	largestBlock   = 7 << 20  // multiplications in one call of a kernel
	flopsPerNano   = 80.0
	weightsPerNano = 8.0 // elements of B that a product with few rows gets through
)

// Nanoseconds estimates the time of a product on one core.
func Nanoseconds(m, k, n int) float64 {
	return float64(k+8) * float64(n) * max(2*float64(m)/flopsPerNano, 1/weightsPerNano)
}

// Plan runs a Product on a team. Set the product's fields, then Prepare. Its slices, and B for
// another of the same size, may be replaced between runs. Nothing allocates.
type Plan struct {
	Product
	grid grid
}

// Prepare cuts the product into chunks. Call it again when M or the size of B changes.
func (p *Plan) Prepare(team *pool.Team) {
	p.grid = grid{}
	if p.M > 0 && p.B.n > 0 {
		p.grid = p.Product.grid(team.Size())
	}
}

// Run computes the product.
func (p *Plan) Run(team *pool.Team) {
	p.Watcher = team
	switch {
	case !p.check():
	case p.grid.rows != p.M || p.grid.columns != p.B.n:
		panic("gemm: the plan was prepared for other sizes")
	case p.grid.chunks() == 1:
		p.runWhole()
	default:
		team.Run((*planTask)(p), p.grid.chunks())
	}
}

type planTask Plan

func (t *planTask) Do(chunk, _ int) { t.runChunk(&t.grid, chunk) }

// grid cuts C into blocks. Its columns fall into sides, whose blocks are numbered one side after
// another and row by row within a side, since threads take consecutive chunks.
type grid struct {
	rows, columns, panels int
	together              int // panels that count as one, so that no block cuts a tile
	down, across, sides   int // across counts the blocks in one side
}

func (g *grid) chunks() int { return g.down * g.across * g.sides }

func (g *grid) block(chunk int) block {
	if g.chunks() == 1 {
		return block{0, g.rows, 0, g.panels * g.together}
	}
	side, within := chunk/(g.down*g.across), chunk%(g.down*g.across)
	firstRow, endRow := pool.Span(g.rows, g.down, within/g.across)
	// Spreading the wider blocks evenly gives every side the same number of panels.
	index, blocks := int64(side*g.across+within%g.across), int64(g.across*g.sides)
	firstPanel, endPanel := int(index*int64(g.panels)/blocks), int((index+1)*int64(g.panels)/blocks)
	return block{firstRow, endRow - firstRow, firstPanel * g.together, (endPanel - firstPanel) * g.together}
}

func (p *Product) grid(threads int) grid {
	set, k, n := p.B.kernels, p.B.k, p.B.n
	g := grid{rows: p.M, columns: n, panels: ceilDiv(n, set.width), together: 1, down: 1, across: 1, sides: 1}
	pass := max(ceilDiv(k, max(ceilDiv(k, longestPass), 1)), 64)
	widest := max(blockOfB/(pass*set.width), 1)
	if p.M <= set.rows {
		widest *= 4 // B is read once, so the size of a block only sets the length of a call
	}
	if height := min(p.M, set.rows); height <= len(set.wide) {
		g.together = len(set.wide[height-1]) + 1
		if p.M > set.rows {
			g.together = min(g.together, 2*widest) // processors with such tiles have twice the cache
		}
		g.panels, widest = ceilDiv(g.panels, g.together), max(widest/g.together, 1)
	}
	tiles := ceilDiv(p.M, set.rows)
	g.across = ceilDiv(g.panels, widest)
	columns := min(widest, g.panels) * g.together * set.width
	tallest := min(tallestBlock, blockOfC/columns, largestBlock/(columns*pass))
	g.down = ceilDiv(tiles, max(tallest/set.rows, 1))
	g.share(threads, tiles, k)
	return g
}

// share cuts a grid further, so that every thread has several blocks.
func (g *grid) share(threads, tiles, k int) {
	const shortestChunk, chunksPerThread = 3000, 4
	n := g.columns
	wanted := int(min(Nanoseconds(g.rows, k, n)/shortestChunk, float64(chunksPerThread*threads)))
	if threads == 1 || wanted < 2 {
		return
	}
	threads = min(threads, wanted)
	// Sharing out rows makes every thread read all of B, but leaves each the rows that it had in the step
	// before and will have in the next. Those cost far more to move between cores than weights do.
	byColumns := tiles < 4*threads || float64(k)*float64(n) > 4*float64(g.rows)*float64(k+n)
	if byColumns && g.panels >= threads || tiles < threads {
		g.sides = min(threads, g.panels)
		g.across = min(max(ceilDiv(g.across, g.sides), wanted/(g.sides*g.down)), g.panels/g.sides)
		g.down = min(max(g.down, wanted/(g.sides*g.across)), tiles)
	} else {
		g.down = min(ceilDiv(max(g.down, wanted/g.across), threads)*threads, tiles)
	}
}
