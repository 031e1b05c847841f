package qgemm

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/opspec/window"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/kernelarg"
)

// Winograd's F(4×4, 3×3) takes a quarter of the multiplications, and is exact in integers. Transformed
// bytes and weights fit an int16. Their sums wrap around, but end as 576 times the true ones modulo 2^32,
// from which any sum below 2^25 in size can be recovered.
const (
	squareIn  = 6
	squareOut = 4
	points    = squareIn * squareIn

	fewestSquares = 12      // with fewer, reading weights that are 8 times as large costs more than is saved
	squareWeights = 4 << 10 // each so many pairs of channels call for another square, to be worth their memory
	blockSquares  = 3 * tileRows
	sumBytes      = 4 * width
)

// squareJob is the argument of the kernels that transform squares and multiply them. Strides are in bytes.
type squareJob struct {
	data            *byte  // a square's first pixel
	spread          *int16 // by square, point and channel
	products        *int32 // by square, point and column
	sums            *int32 // by line, pixel and column
	weights         *int16 // by pair of channels and column
	channels, count int    // count is of squares, or of tiles of them

	dataStride, spreadStride, sumStride int

	ahead     uintptr
	aheadStep int
}

// squares runs a Plan by Winograd's method. Its rows are squares of the output.
type squares struct {
	*Plan
	weights       []int16
	height, width int // of the output
	axes          [2]window.Axis
	spreadStride  int
	held          []int // for each thread, the block whose transform it holds
}

// squareAxes returns the window that steps from square to square, and whether that is faster.
func squareAxes(s Shape, batch int, axes []window.Axis) (squared [2]window.Axis, faster bool) {
	if len(axes) != len(squared) || s.Groups != 1 || s.Depth%groupDepth != 0 || s.Depth < 2*groupDepth || s.Depth > 1024 {
		return squared, false
	}
	for i, a := range axes {
		if a.Kernel != 3 || a.Stride != 1 || a.Dilation != 1 {
			return squared, false
		}
		squared[i] = a
		squared[i].Kernel, squared[i].Stride, squared[i].Out = squareIn, squareOut, (a.Out+squareOut-1)/squareOut
	}
	count := squared[0].Out * squared[1].Out
	return squared, batch*count >= max(fewestSquares, s.Depth*s.Columns/squareWeights) && axes[0].Out*axes[1].Out > count*squareOut*squareOut/2
}

// prepare reports whether the method applies.
func (q *squares) prepare(p *Plan, team *pool.Team, s Shape, batch int, axes []window.Axis) bool {
	var faster bool
	q.axes, faster = squareAxes(s, batch, axes)
	if !faster || !p.Weights.Constant || best.spread == nil {
		return false
	}
	q.weights = p.Weights.transformed(team)
	if q.weights == nil {
		return false
	}
	q.Plan, q.height, q.width, q.held = p, axes[0].Out, axes[1].Out, sized(q.held, team.Size())
	q.spreadStride = 2*points*s.Depth + stepBytes // the extra line spreads squares over the cache's sets
	team.Reserve(blockSquares * (q.spreadStride + (points+squareOut*squareOut)*sumBytes))
	return true
}

// Do computes one block of squares, for a range of panels.
func (q *squares) Do(chunk, thread int) {
	first, end, firstPanel, endPanel := q.span(chunk)
	w, kernels := q.Weights, q.Weights.kernels
	spread := q.team.Local(thread)
	products := unsafe.Add(spread, blockSquares*q.spreadStride)
	job := squareJob{channels: w.Depth, dataStride: q.input.axes[1].pitch, spreadStride: q.spreadStride, sumStride: blockSquares * squareOut * sumBytes}
	if q.held[thread] != first {
		var starts [blockSquares]int
		q.input.locate(starts[:end-first], first)
		for i, start := range starts[:end-first] {
			job.data, job.spread = &q.source[start], (*int16)(unsafe.Add(spread, i*q.spreadStride))
			kernels.spread(kernelarg.OnStack(&job))
		}
		q.held[thread] = first
	}
	for panel := firstPanel; panel < endPanel; panel++ {
		q.multiply(&job, spread, products, end-first, panel)
		job.products, job.sums, job.count = (*int32)(products), (*int32)(unsafe.Add(products, blockSquares*points*sumBytes)), end-first
		kernels.collect(kernelarg.OnStack(&job))
		q.finish(&job, first, end, panel)
	}
}

func (q *squares) multiply(job *squareJob, spread, products unsafe.Pointer, count, panel int) {
	size := job.channels * width
	job.aheadStep = stepBytes/((count+tileRows-1)/tileRows) + 1
	for point := range points {
		job.weights = &q.weights[(panel*points+point)*size]
		job.ahead = uintptr(unsafe.Pointer(job.weights)) + uintptr(2*size)
		for done := 0; done < count; {
			height := min(count-done, tileRows)
			job.count = (count - done) / height
			job.spread = (*int16)(unsafe.Add(spread, done*q.spreadStride+2*point*job.channels))
			job.products = (*int32)(unsafe.Add(products, (done*points+point)*sumBytes))
			q.Weights.kernels.wordTiles[height-1](kernelarg.OnStack(job))
			done += job.count * height
		}
	}
}

// summedRows says where each of a line's pixels has its sums.
var summedRows = func() (starts [blockSquares * squareOut]int) {
	for i := range starts {
		starts[i] = i * sumBytes
	}
	return starts
}()

// finish runs the epilogue on each line of each run of neighbouring squares.
func (q *squares) finish(from *squareJob, first, end, index int) {
	job, empty := q.newJob(), panel{sums: q.Weights.panels[index].sums}
	job.panel, job.summed = kernelarg.OnStack(&empty), 1
	down, across := q.axes[0].Out, q.axes[1].Out
	for square := first; square < end; {
		image, y, x := square/across/down, square/across%down*squareOut, square%across*squareOut
		run := min(across-square%across, end-square)
		pixels := min(run*squareOut, q.width-x)
		for line := range min(squareOut, q.height-y) {
			job.data = (*byte)(unsafe.Add(unsafe.Pointer(from.sums), line*from.sumStride+(square-first)*squareOut*sumBytes))
			row := (image*q.height+y+line)*q.width + x
			q.runPanel(&job, summedRows[:pixels], row, index)
			q.activate(row, pixels, index, index+1)
		}
		square += run
	}
}
