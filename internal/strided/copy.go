package strided

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/pool"
)

// Copy is a planned copy between two layouts of one shape. The zero value is usable, and neither
// planning nor running allocates once warm. One goroutine at a time may use it.
type Copy struct {
	outer      Iter
	tile       Tile
	size       int
	rows, cols int
}

// Plan prepares a copy of elements of 1, 2, 4, 8 or 16 bytes, or of String. Strides are in elements, and
// the source's may be zero or negative. A nil team keeps the work on the caller.
func (c *Copy) Plan(team *pool.Team, size int, dims, dstStrides, srcStrides []int) {
	it := &c.outer
	it.Plan(dims, dstStrides, srcStrides)
	c.size, c.rows, c.cols = Bytes(size), it.Dim(1), it.Dim(0)
	c.tile.Plan(size, c.rows, c.cols, Steps{it.Stride(1, 0), it.Stride(0, 0)}, Steps{it.Stride(1, 1), it.Stride(0, 1)})
	it.Remove(1)
	it.Remove(0)
}

// Run copies, with the team that it was planned for. Both pointers are to the element whose
// indices are all 0, and the two sides must not overlap.
func (c *Copy) Run(team *pool.Team, dst, src unsafe.Pointer) {
	var at [2]int
	cursor := c.outer.Seek(0, at[:])
	for range c.outer.Count() {
		c.tile.Move(unsafe.Add(dst, at[0]*c.size), unsafe.Add(src, at[1]*c.size), c.rows, c.cols)
		cursor.Next(at[:])
	}
}
