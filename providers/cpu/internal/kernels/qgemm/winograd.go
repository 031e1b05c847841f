package qgemm

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/opspec/window"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/kernelarg"
)

// Winograd's F(4×4, 3×3) takes a quarter of the multiplications, and is exact in integers. Transformed
// bytes and weights fit an int16. Their sums wrap around, but end as 576 times the true ones modulo 2^32,
// from which any sum below 2^25 in size can be recovered.
const (
	tileIn  = 6
	tileOut = 4
	points  = tileIn * tileIn

	weightsPerTile = 8 << 10 // each so many pairs of channels call for another tile, to be worth their memory
	mostTiles      = 9 * tileRows
	productBytes   = points * stepBytes // of one tile and panel
)

// With fewer tiles, reading weights that are 8 times as large costs more than is saved. Tests lower it.
var fewestTiles = 12

// winogradJob is the argument of the kernels that transform tiles and multiply them. Strides are in bytes.
type winogradJob struct {
	data     *byte  // a tile's first pixel
	inputs   *int16 // by tile, point and channel
	weights  *int16 // by pair of channels and column
	products *int32 // by panel, tile, point and column
	sums     *int32 // by line, pixel and column, with NR columns in a pixel
	channels int
	count    int // of tiles, or for a product, of as many as its kernel has rows

	dataStride, inputStride, productStride, sumStride int

	ahead     uintptr
	aheadStep int
}

// winograd runs a Plan by Winograd's method. Its rows are tiles of the output.
type winograd struct {
	*Plan
	weights       []int16
	height, width int // of the output
	axes          [2]window.Axis
	blockTiles    int
	inputStride   int
	pixels        []int // where each of a line's pixels has its sums
	held          []int // for each thread, the first tile of the block whose transform it holds
}

// tileAxes returns the window that steps from tile to tile, and whether that is faster.
func tileAxes(s Shape, batch int, axes []window.Axis) (tiled [2]window.Axis, faster bool) {
	if len(axes) != len(tiled) || s.Groups != 1 || s.Depth%groupDepth != 0 || s.Depth < 2*groupDepth || s.Depth > 1024 {
		return tiled, false
	}
	for i, a := range axes {
		if a.Kernel != 3 || a.Stride != 1 || a.Dilation != 1 {
			return tiled, false
		}
		tiled[i] = a
		tiled[i].Kernel, tiled[i].Stride, tiled[i].Out = tileIn, tileOut, ceilDiv(a.Out, tileOut)
	}
	count := tiled[0].Out * tiled[1].Out
	return tiled, batch*count >= max(fewestTiles, s.Depth*s.Columns/weightsPerTile) && axes[0].Out*axes[1].Out > count*tileOut*tileOut/2
}

// prepare reports whether the method applies.
func (q *winograd) prepare(p *Plan, s Shape, batch int, axes []window.Axis) bool {
	var faster bool
	q.axes, faster = tileAxes(s, batch, axes)
	if !faster || !p.Weights.Constant || best.transformInput == nil {
		return false
	}
	q.weights = p.Weights.transformed(p.team)
	if q.weights == nil {
		return false
	}
	q.Plan, q.height, q.width, q.held = p, axes[0].Out, axes[1].Out, sized(q.held, p.team.Size())
	// A small block stays in the second-level cache beside weights that fit there. A large one spares passes over others.
	q.blockTiles = mostTiles / 3
	if 2*len(q.weights) > 2*blockBytes && s.Depth <= 512 {
		q.blockTiles = mostTiles
	}
	q.inputStride = 2*points*s.Depth + stepBytes // the extra line spreads tiles over the cache's sets
	q.pixels = sized(q.pixels, q.blockTiles*tileOut)
	for i := range q.pixels {
		q.pixels[i] = 4 * i * p.strip
	}
	p.team.Reserve(min(q.blockTiles, batch*q.axes[0].Out*q.axes[1].Out) * (q.inputStride + 4*(points+tileOut*tileOut)*p.strip))
	return true
}

// Do computes one block.
func (q *winograd) Do(chunk, thread int) {
	block, kernels := q.grid.Block(chunk), q.Weights.kernels
	inputs := q.team.Local(thread)
	products := unsafe.Add(inputs, block.Rows*q.inputStride)
	sums := unsafe.Add(products, block.Rows*4*points*q.strip)
	job := winogradJob{
		channels: q.Weights.Depth, dataStride: q.input.axes[1].pitch, inputStride: q.inputStride,
		productStride: block.Rows * productBytes, sumStride: block.Rows * tileOut * 4 * q.strip,
	}
	if q.held[thread] != block.Row {
		var starts [mostTiles]int
		q.input.locate(starts[:block.Rows], block.Row)
		for i, start := range starts[:block.Rows] {
			job.data, job.inputs = &q.source[start], (*int16)(unsafe.Add(inputs, i*q.inputStride))
			kernels.transformInput(kernelarg.OnStack(&job))
		}
		q.held[thread] = block.Row
	}
	for column := block.Column; column < block.Column+block.Columns; column += q.strip {
		panels, _ := q.Weights.stripPanels(column / width)
		q.multiply(&job, inputs, products, block.Rows, column, panels)
		for panel := range panels {
			job.products, job.sums = (*int32)(unsafe.Add(products, panel*job.productStride)), (*int32)(unsafe.Add(sums, panel*stepBytes))
			job.count = block.Rows
			kernels.transformOutput(kernelarg.OnStack(&job))
		}
		q.finish(sums, job.sumStride, block.Row, block.Row+block.Rows, column)
	}
}

func (q *winograd) multiply(job *winogradJob, inputs, products unsafe.Pointer, tiles, column, panels int) {
	size, kernels := job.channels*width*panels, &q.Weights.kernels.wordTiles[panels-1]
	tallest, tall := evenTiles(tiles)
	prefetches := ceilDiv(panels, 2) * ceilDiv(tiles, tileRows) // for each pair of channels
	job.aheadStep = min(ceilDiv(panels*stepBytes, prefetches), stepBytes)
	for point := range points {
		job.weights = &q.weights[column*points*job.channels+point*size]
		job.ahead = uintptr(unsafe.Pointer(job.weights)) + uintptr(2*size)
		job.count = tall
		for done, height := 0, tallest; done < tiles; height-- {
			job.inputs = (*int16)(unsafe.Add(inputs, done*q.inputStride+2*point*job.channels))
			job.products = (*int32)(unsafe.Add(products, done*productBytes+point*stepBytes))
			kernels[height-1](kernelarg.OnStack(job))
			done, job.count = done+job.count*height, ceilDiv(tiles, tileRows)-tall
		}
	}
}

// finish runs the epilogue on each line of each run of neighbouring tiles.
func (q *winograd) finish(sums unsafe.Pointer, stride, first, end, column int) {
	job := q.job
	job.summed = 1
	down, across := q.axes[0].Out, q.axes[1].Out
	for tile := first; tile < end; {
		image, y, x := tile/across/down, tile/across%down*tileOut, tile%across*tileOut
		run := min(across-tile%across, end-tile)
		pixels := min(run*tileOut, q.width-x)
		for line := range min(tileOut, q.height-y) {
			job.data = (*byte)(unsafe.Add(sums, line*stride+q.pixels[(tile-first)*tileOut]))
			row := (image*q.height+y+line)*q.width + x
			q.runStrip(&job, q.pixels[:pixels], row, column, 0)
			q.activate(row, pixels, column, job.columns)
		}
		tile += run
	}
}
