package qgemm

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/opspec/window"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/kernelarg"
)

const (
	blockRows   = 16 * tileRows
	blockBytes  = 96 << 10 // of the data and results in a block, which stay in the second-level cache
	longestCall = 8000     // tiles times windows
	// A block is activated after this many panels, while their results are still near.
	activatedPanels = 8
)

// Operands may change between runs. Rows are pixels, and their channels are adjacent.
type Operands struct {
	Weights  *Weights
	Epilogue *Epilogue
	Data     []byte
	Zero     uint8 // of the data, after flipping
	Factor   float32
	// Out is dense. Addend is nil or like it, and may be the very same.
	Out, Addend unsafe.Pointer
	Workspace   []byte
}

// Plan is a convolution, of which a matrix product is the case with no axes. Nothing allocates once warm.
type Plan struct {
	Operands
	team    *pool.Team
	input   input
	squares squares
	squared bool

	rows, tiles, panels  int
	blocks, columnChunks int
	shared               bool // between threads
	source               []byte
}

// Prepare plans for a batch of images, or of rows. Bytes are xored with flip to make them unsigned.
// It returns the size of the workspace.
func (p *Plan) Prepare(team *pool.Team, s Shape, batch int, axes []window.Axis, flip uint8) int {
	blockTiles := min(max(blockBytes/(s.Groups*s.Depth+s.Columns)/tileRows, 8), blockRows/tileRows, longestCall/(s.windows(0)+1)+1)
	rowCost := 2*float64(s.windows(0)) + 2 // nanoseconds for one panel
	p.squared = p.squares.prepare(p, team, s, batch, axes)
	if p.squared {
		axes, blockTiles, rowCost = p.squares.axes[:], blockSquares/tileRows, 7*rowCost
	}
	_, pixels, _ := window.Sizes(axes)
	p.team, p.rows, p.panels = team, batch*pixels, (s.Columns+width-1)/width
	p.tiles = (p.rows + tileRows - 1) / tileRows
	p.blocks = max((p.tiles+blockTiles-1)/blockTiles, 1)

	// A product with few rows waits for its weights.
	chunks := team.Chunks(p.tiles*p.panels, float64(max(p.rows, tileRows))*float64(p.panels)*rowCost)
	p.columnChunks = min((chunks+p.blocks-1)/p.blocks, p.panels)
	if p.blocks*p.columnChunks < chunks {
		p.blocks = min((chunks+p.panels-1)/p.panels, p.tiles)
	}
	p.shared = chunks > 1
	return p.input.prepare(s, batch, axes, flip)
}

// Run computes the result.
func (p *Plan) Run() {
	p.source = p.input.stage(p.team, p.Data, p.Workspace, p.Zero)
	var task pool.Task = (*direct)(p)
	if p.squared {
		task = &p.squares
		for thread := range p.squares.held {
			p.squares.held[thread] = -1
		}
	}
	if p.shared {
		p.team.Run(task, p.blocks*p.columnChunks)
		return
	}
	for block := range p.blocks * p.columnChunks {
		task.Do(block, 0)
	}
}

// span returns the rows and the panels of a chunk.
func (p *Plan) span(chunk int) (firstRow, endRow, firstPanel, endPanel int) {
	firstTile, endTile := pool.Span(p.tiles, p.blocks, chunk/p.columnChunks)
	firstPanel, endPanel = pool.Span(p.panels, p.columnChunks, chunk%p.columnChunks)
	return firstTile * tileRows, min(endTile*tileRows, p.rows), firstPanel, endPanel
}

func (p *Plan) newJob() tileJob {
	job := tileJob{data: unsafe.SliceData(p.source), taps: unsafe.SliceData(p.input.taps), factor: p.Factor, zero: int32(p.Zero)}
	p.Epilogue.describe(&job, p.Addend != nil)
	return job
}

// direct runs a Plan straight from the packed weights.
type direct Plan

// Do computes one block of rows, for a range of panels.
func (d *direct) Do(chunk, _ int) {
	p := (*Plan)(d)
	firstRow, endRow, firstPanel, endPanel := p.span(chunk)
	var starts [blockRows]int
	rows := starts[:endRow-firstRow]
	p.input.locate(rows, firstRow)
	job, tiles := p.newJob(), (len(rows)+tileRows-1)/tileRows
	for first := firstPanel; first < endPanel; first += activatedPanels {
		end := min(first+activatedPanels, endPanel)
		for i := first; i < end; i++ {
			own, next := &p.Weights.panels[i], &p.Weights.panels[(i+1)%p.panels]
			job.panel, job.ahead = own, uintptr(unsafe.Pointer(next.weights))
			job.aheadStep = min(next.bytes/max((own.groups+own.patches+own.diagonals)*tiles, 1)+1, stepBytes)
			p.runPanel(&job, rows, firstRow, i)
		}
		p.activate(firstRow, len(rows), first, end)
	}
}

// runPanel computes one panel's columns in consecutive rows of the output.
func (p *Plan) runPanel(job *tileJob, rows []int, firstRow, panel int) {
	w, e := p.Weights, p.Epilogue
	column, size := panel*width, e.Kind.Size()
	job.offsets, job.scale, job.bias = &e.offsets[column], &e.scale[column], &e.bias[column]
	at := (firstRow*w.Columns + column) * size
	out, addend := unsafe.Add(p.Out, at), p.Addend
	if addend != nil {
		addend = unsafe.Add(addend, at)
	}
	if column+width <= w.Columns {
		job.run(w.kernels, rows, out, addend, w.Columns*size)
	} else {
		job.runRagged(w.kernels, rows, out, addend, w.Columns*size, (w.Columns-column)*size)
	}
}

func (p *Plan) activate(firstRow, rows, firstPanel, endPanel int) {
	if columns := p.Weights.Columns; p.Epilogue.Kind == Float32 {
		start := (*float32)(unsafe.Add(p.Out, 4*(firstRow*columns+firstPanel*width)))
		p.Epilogue.Activation.ApplyRows(start, rows, min(endPanel*width, columns)-firstPanel*width, columns)
	}
}

func (job *tileJob) run(kernels *kernelSet, rows []int, out, addend unsafe.Pointer, stride int) {
	job.outStride = stride
	for done := 0; done < len(rows); {
		height := min(len(rows)-done, tileRows)
		job.rows, job.tiles = kernelarg.OnStack(&rows[done]), (len(rows)-done)/height
		job.out, job.addend = unsafe.Add(out, done*stride), nil
		if addend != nil {
			job.addend = unsafe.Add(addend, done*stride)
		}
		kernels.tiles[height-1](kernelarg.OnStack(job))
		done += job.tiles * height
	}
}

// runRagged computes the last panel aside, and keeps the bytes of each row that exist.
func (job *tileJob) runRagged(kernels *kernelSet, rows []int, out, addend unsafe.Pointer, stride, bytes int) {
	var memory [blockRows][width]int32
	aside := unsafe.Pointer(kernelarg.OnStack(&memory))
	whole := width * job.kind.Size()
	if addend != nil {
		copyRows(aside, whole, addend, stride, len(rows), bytes)
		addend = aside
	}
	job.run(kernels, rows, aside, addend, whole)
	copyRows(out, stride, aside, whole, len(rows), bytes)
}

func copyRows(dst unsafe.Pointer, dstStride int, src unsafe.Pointer, srcStride, rows, bytes int) {
	for row := range rows {
		copy(unsafe.Slice((*byte)(unsafe.Add(dst, row*dstStride)), bytes), unsafe.Slice((*byte)(unsafe.Add(src, row*srcStride)), bytes))
	}
}
