package qgemm

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/pool"
	"github.com/ortgo/ortgo/internal/window"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernelarg"
)

const (
	blockRows  = 16 * tileRows
	blockBytes = 96 << 10 // of the data and results in a block, which stay in the second-level cache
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
	team  *pool.Team
	input input

	rows, tiles, panels  int
	blocks, columnChunks int
	source               []byte
}

// Prepare plans for a batch of images, or of rows. Bytes are xored with flip to make them unsigned.
// It returns the size of the workspace.
func (p *Plan) Prepare(team *pool.Team, s Shape, batch int, axes []window.Axis, flip uint8) int {
	workspace := p.input.prepare(s, batch, axes, flip)
	_, pixels, _ := window.Sizes(axes)
	p.team, p.rows, p.panels = team, batch*pixels, (s.Columns+width-1)/width
	p.tiles = (p.rows + tileRows - 1) / tileRows
	blockTiles := min(max(blockBytes/(s.Groups*s.Depth+s.Columns)/tileRows, 8), blockRows/tileRows)
	p.blocks = (p.tiles + blockTiles - 1) / blockTiles

	// A product with few rows waits for its weights.
	nanoseconds := float64(max(p.rows, tileRows)) * float64(p.panels) * (2*float64(s.windows(0)) + 2)
	chunks := team.Chunks(p.tiles*p.panels, nanoseconds)
	if p.columnChunks = min((chunks+p.blocks-1)/p.blocks, p.panels); p.blocks*p.columnChunks < chunks {
		p.blocks = min((chunks+p.panels-1)/p.panels, p.tiles)
	}
	if chunks == 1 {
		p.team = nil
	}
	return workspace
}

// Run computes the result.
func (p *Plan) Run(team *pool.Team) {
	p.source = p.input.stage(team, p.Data, p.Workspace, p.Zero)
	if p.team != nil {
		team.Run(p, p.blocks*p.columnChunks)
		return
	}
	for block := 0; block < p.blocks && !team.Cancelled(); block++ {
		p.Do(block, 0)
	}
}

// Do computes one block of rows, for a range of panels.
func (p *Plan) Do(chunk, _ int) {
	firstTile, endTile := pool.Span(p.tiles, p.blocks, chunk/p.columnChunks)
	firstPanel, endPanel := pool.Span(p.panels, p.columnChunks, chunk%p.columnChunks)
	firstRow := firstTile * tileRows
	var starts [blockRows]int
	rows := starts[:min(endTile*tileRows, p.rows)-firstRow]
	p.input.locate(rows, firstRow)

	w, e := p.Weights, p.Epilogue
	size := e.Kind.Size()
	job := tileJob{data: unsafe.SliceData(p.source), taps: unsafe.SliceData(p.input.taps), factor: p.Factor, zero: int32(p.Zero)}
	e.describe(&job, p.Addend != nil)
	activated := firstPanel * width
	for i := firstPanel; i < endPanel; i++ {
		column, next := i*width, &w.panels[(i+1)%p.panels]
		job.panel, job.offsets, job.scale, job.bias = &w.panels[i], &e.offsets[column], &e.scale[column], &e.bias[column]
		job.ahead = uintptr(unsafe.Pointer(next.weights))
		job.aheadStep = min(next.bytes/max((job.panel.groups+job.panel.patches)*(endTile-firstTile), 1)+1, stepBytes)
		at := (firstRow*w.Columns + column) * size
		out, addend := unsafe.Add(p.Out, at), p.Addend
		if addend != nil {
			addend = unsafe.Add(addend, at)
		}
		end := min(column+width, w.Columns)
		if end-column == width {
			job.run(w.kernels, rows, out, addend, w.Columns*size)
		} else {
			job.runRagged(w.kernels, rows, out, addend, w.Columns*size, (end-column)*size)
		}
		if e.Kind == Float32 && (i+1 == endPanel || end-activated == activatedPanels*width) {
			e.Activation.ApplyRows((*float32)(unsafe.Add(out, (activated-column)*size)), len(rows), end-activated, w.Columns)
			activated = end
		}
	}
}

func (job *tileJob) run(kernels *kernelSet, rows []int, out, addend unsafe.Pointer, stride int) {
	job.outStride = stride
	for done := 0; done < len(rows); {
		height := min(len(rows)-done, tileRows)
		job.rows, job.tiles = kernelarg.OnStack(&rows[done]), (len(rows)-done)/height
		if job.out, job.addend = unsafe.Add(out, done*stride), nil; addend != nil {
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
