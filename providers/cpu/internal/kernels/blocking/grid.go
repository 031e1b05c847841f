package blocking

import "github.com/ortgo/ortgo/internal/base/pool"

// Problem is a product, with the largest block that its format's use of the caches allows.
type Problem struct {
	M, K, N int
	MC, NC  int
	// Width is the number of columns that no block cuts. Zero means NR.
	Width int
	// Height is the fewest rows that are worth a block of their own. Zero means MR.
	Height int
	// WholeTiles makes blocks start at multiples of Height. Otherwise they are equally tall.
	WholeTiles bool
}

// Grid cuts C into blocks. Its columns fall into sides, whose blocks are numbered one side after
// another and row by row within a side, since a thread takes consecutive chunks.
type Grid struct {
	M, N                int
	rowUnit, rowUnits   int
	width, strips       int // a strip is Width columns
	down, across, sides int // across counts the blocks in one side
}

// Block is a rectangle of C.
type Block struct{ Row, Rows, Column, Columns int }

const (
	shortestChunk   = 3000 // nanoseconds
	chunksPerThread = 4
)

// WorthChunks is the number of chunks, up to a most, that a product is long enough to be cut into.
func (d *Descriptor) WorthChunks(m, k, n, most int) int {
	return int(min(d.Nanoseconds(m, k, n)/shortestChunk, float64(most)))
}

// Divide cuts a product that is not empty into blocks, several for each thread if it is large enough.
func (d *Descriptor) Divide(p Problem, threads int) Grid {
	if p.Width == 0 {
		p.Width = d.NR
	}
	if p.Height == 0 {
		p.Height = d.MR
	}
	tiles := ceilDiv(p.M, p.Height)
	g := Grid{M: p.M, N: p.N, rowUnit: 1, rowUnits: p.M, width: p.Width, strips: ceilDiv(p.N, p.Width), sides: 1}
	if p.WholeTiles {
		g.rowUnit, g.rowUnits = p.Height, tiles
	}
	g.across = ceilDiv(g.strips, max(p.NC/p.Width, 1))
	g.down = ceilDiv(tiles, max(p.MC/p.Height, 1))
	if threads == 1 {
		return g
	}
	wanted := d.WorthChunks(p.M, p.K, p.N, chunksPerThread*threads)
	if wanted < 2 {
		return g
	}
	threads = min(threads, wanted)
	// Sharing out rows makes every thread read all of B, but leaves each the rows that it had in the step
	// before and will have in the next. Those cost far more to move between cores than weights do.
	weights, rows := d.WeightBytes*float64(p.K)*float64(p.N), d.InputBytes*float64(p.M)*float64(p.K+p.N)
	byColumns := tiles < 4*threads || weights > 4*rows
	if byColumns && g.strips >= threads || tiles < threads {
		g.sides = min(threads, g.strips)
		g.across = min(max(ceilDiv(g.across, g.sides), wanted/(g.sides*g.down)), g.strips/g.sides)
		g.down = min(max(g.down, wanted/(g.sides*g.across)), tiles)
	} else {
		g.down = min(ceilDiv(max(g.down, wanted/g.across), threads)*threads, tiles)
	}
	return g
}

// Chunks is the number of blocks.
func (g *Grid) Chunks() int { return g.down * g.across * g.sides }

// Sides is the number of threads that meet the same rows.
func (g *Grid) Sides() int { return g.sides }

// Tallest is the number of rows in the tallest block.
func (g *Grid) Tallest() int { return min(ceilDiv(g.rowUnits, g.down)*g.rowUnit, g.M) }

// Block returns one of the blocks.
func (g *Grid) Block(chunk int) Block {
	if g.Chunks() == 1 {
		return Block{0, g.M, 0, g.N}
	}
	side, within := chunk/(g.down*g.across), chunk%(g.down*g.across)
	firstUnit, endUnit := pool.Span(g.rowUnits, g.down, within/g.across)
	row, endRow := firstUnit*g.rowUnit, min(endUnit*g.rowUnit, g.M)
	// Spreading the wider blocks evenly gives every side the same number of strips.
	index, blocks := int64(side*g.across+within%g.across), int64(g.across*g.sides)
	column := int(index*int64(g.strips)/blocks) * g.width
	endColumn := min(int((index+1)*int64(g.strips)/blocks)*g.width, g.N)
	return Block{row, endRow - row, column, endColumn - column}
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
