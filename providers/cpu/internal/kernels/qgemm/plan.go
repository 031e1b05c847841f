package qgemm

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/opspec/window"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/blocking"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/kernelarg"
)

const (
	blockRows  = 36 * tileRows
	blockBytes = 256 << 10 // of the data in a block, which stays in the second-level cache
	// In nanoseconds: a kernel cannot be preempted, and cancellation waits for a chunk.
	longestCall, longestChunk = 100e3, 200e3
	// Less work than this is not worth another thread.
	shortestShared = 6e3
	// A block is activated after this many columns, while their results are still near.
	activatedColumns = 64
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
	team        *pool.Team
	input       input
	amx         amx
	depthwise   depthwise
	winograd    winograd
	transformed bool // by Winograd's method

	grid   blocking.Grid
	strip  int  // columns that a kernel takes at once
	shared bool // between threads
	source []byte
	job    tileJob // what all of a run's have in common
}

// Prepare plans for a batch of images, or of rows. Bytes are xored with flip to make them unsigned.
// It returns the size of the workspace.
func (p *Plan) Prepare(team *pool.Team, s Shape, batch int, axes []window.Axis, flip uint8) int {
	p.team, p.strip = team, s.stripWidth(best)
	kernels := best.Descriptor
	problem := blocking.Problem{K: s.windows(0) * groupDepth, N: s.Columns, Width: p.strip}
	problem.MC = min(max(blockBytes/max(s.Groups*s.Depth, 1), 8*tileRows), blockRows)
	p.transformed = p.winograd.prepare(p, s, batch, axes)
	if p.transformed {
		axes, problem.K, problem.MC = p.winograd.axes[:], points*s.Depth, p.winograd.blockTiles
		if ceilDiv(s.Columns, p.strip) >= team.Size() { // weights this large should be read as seldom as can be
			problem.Height = problem.MC
		}
		kernels.WeightBytes, kernels.OpsPerNano = 2, kernels.OpsPerNano/2
	} else {
		problem.MC = min(problem.MC, int(longestCall/kernels.Nanoseconds(blockRows, problem.K, p.strip)*blockRows))
	}
	_, pixels, _ := window.Sizes(axes)
	problem.M, p.grid = batch*pixels, blocking.Grid{}
	if problem.M > 0 {
		problem.NC = int(longestChunk / kernels.Nanoseconds(min(problem.M, problem.MC), problem.K, 1))
		p.grid = kernels.Divide(problem, team.Size())
	}
	p.shared = kernels.Nanoseconds(problem.M, problem.K, problem.N) > shortestShared
	workspace := p.input.prepare(team, s, batch, axes, flip)
	p.amx.prepare(p, s)
	p.depthwise.prepare(p, s, batch, axes)
	return workspace
}

// Run computes the result.
func (p *Plan) Run() {
	p.input.data, p.input.zero = p.Data, p.Zero
	p.job = tileJob{taps: unsafe.SliceData(p.input.taps), runBytes: p.Weights.runBytes(), factor: p.Factor, zero: int32(p.Zero)}
	p.Epilogue.describe(&p.job, p.Addend != nil)
	if p.depthwise.ready() {
		p.run(&p.depthwise, &p.depthwise.grid)
		return
	}
	p.source = p.input.stage(p.Workspace)
	p.job.data = unsafe.SliceData(p.source)
	if p.amx.depth > 0 {
		p.run(&p.amx, &p.grid)
		return
	}
	if !p.transformed {
		p.run((*direct)(p), &p.grid)
		return
	}
	for thread := range p.winograd.held {
		p.winograd.held[thread] = -1
	}
	p.run(&p.winograd, &p.grid)
}

func (p *Plan) run(task pool.Task, grid *blocking.Grid) {
	if p.shared {
		p.team.Run(task, grid.Chunks())
		return
	}
	for chunk := range grid.Chunks() {
		task.Do(chunk, 0)
	}
}

// direct runs a Plan straight from the packed weights.
type direct Plan

// Do computes one block.
func (d *direct) Do(chunk, _ int) {
	p, block := (*Plan)(d), d.grid.Block(chunk)
	job, end, rows := p.job, block.Column+block.Columns, p.input.evenRows
	if len(rows) > 0 {
		job.data, rows = (*byte)(unsafe.Add(unsafe.Pointer(job.data), block.Row*p.input.channels)), rows[:block.Rows]
	} else {
		var starts [blockRows]int
		rows = starts[:block.Rows]
		p.input.locate(rows, block.Row)
	}
	for first := block.Column; first < end; first += activatedColumns {
		columns := min(activatedColumns, end-first)
		for column := first; column < first+columns; column += p.strip {
			p.runStrip(&job, rows, block.Row, column, p.prefetchNext(&job, column, len(rows)))
		}
		p.activate(block.Row, len(rows), first, columns)
	}
}

// prefetchNext spreads the reading of the next strip over the tiles of this one. It returns how far a tile gets.
func (p *Plan) prefetchNext(job *tileJob, column, rows int) (tileBytes int) {
	w, index, panels := p.Weights, column/width, p.strip/width
	own, next := &w.panels()[index], index+panels
	if next >= w.panelCount() {
		next = 0
	}
	start := w.start(next)
	prefetches := max(int(own.groups+own.patches+own.diagonals)*min(panels, w.panelCount()-index)*w.kernels.prefetches, 1)
	job.ahead = uintptr(unsafe.Pointer(&w.packed[start]))
	job.aheadStep = min(ceilDiv((w.start(next+panels)-start)*stepBytes, prefetches*ceilDiv(rows, tileRows)), stepBytes)
	return prefetches * job.aheadStep
}

// runStrip computes one strip's columns in consecutive rows of the output.
func (p *Plan) runStrip(job *tileJob, rows []int, firstRow, column, tileBytes int) {
	w, e := p.Weights, p.Epilogue
	size := e.Kind.Size()
	job.panel, job.columns = &w.panels()[column/width], min(p.strip, w.Columns-column)
	job.offsets, job.scale, job.bias = &e.offsets[column], &e.scale[column], &e.bias[column]
	at := (firstRow*w.Columns + column) * size
	out, addend := unsafe.Add(p.Out, at), p.Addend
	if addend != nil {
		addend = unsafe.Add(addend, at)
	}
	if job.columns == p.strip || w.kernels.masked {
		job.run(w.kernels, rows, out, addend, w.Columns*size, tileBytes)
	} else {
		job.runRagged(w.kernels, rows, out, addend, w.Columns*size)
	}
}

func (p *Plan) activate(firstRow, rows, firstColumn, columns int) {
	if p.Epilogue.Kind == Float32 {
		start := (*float32)(unsafe.Add(p.Out, 4*(firstRow*p.Weights.Columns+firstColumn)))
		p.Epilogue.Activation.ApplyRows(start, rows, columns, p.Weights.Columns)
	}
}

// evenTiles returns the height and number of the tiles that come first among some rows. The rest are one row shorter,
// since a very short tile would wait for its weights.
func evenTiles(rows int) (height, count int) {
	tiles := ceilDiv(rows, tileRows)
	height = ceilDiv(rows, tiles)
	return height, rows - tiles*(height-1)
}

func (job *tileJob) run(kernels *kernelSet, rows []int, out, addend unsafe.Pointer, stride, tileBytes int) {
	job.outStride = stride
	height, count := evenTiles(len(rows))
	for done := 0; done < len(rows); height-- {
		job.rows, job.tiles = kernelarg.OnStack(&rows[done]), min(count, (len(rows)-done)/height)
		job.out, job.addend = unsafe.Add(out, done*stride), nil
		if addend != nil {
			job.addend = unsafe.Add(addend, done*stride)
		}
		kernels.tiles[(job.columns-1)/width][height-1](kernelarg.OnStack(job))
		done, count, job.ahead = done+job.tiles*height, len(rows), job.ahead+uintptr(job.tiles*tileBytes)
	}
}

// runRagged computes the last panel aside, and keeps the bytes of each row that exist.
func (job *tileJob) runRagged(kernels *kernelSet, rows []int, out, addend unsafe.Pointer, stride int) {
	var memory [8 * tileRows][width]int32
	aside := unsafe.Pointer(kernelarg.OnStack(&memory))
	whole, bytes := width*job.kind.Size(), job.columns*job.kind.Size()
	for done := 0; done < len(rows); done += len(memory) {
		count, added := min(len(rows)-done, len(memory)), unsafe.Pointer(nil)
		if addend != nil {
			copyRows(aside, whole, unsafe.Add(addend, done*stride), stride, count, bytes)
			added = aside
		}
		job.run(kernels, rows[done:][:count], aside, added, whole, 0)
		copyRows(unsafe.Add(out, done*stride), stride, aside, whole, count, bytes)
	}
}

func copyRows(dst unsafe.Pointer, dstStride int, src unsafe.Pointer, srcStride, rows, bytes int) {
	for row := range rows {
		copy(unsafe.Slice((*byte)(unsafe.Add(dst, row*dstStride)), bytes), unsafe.Slice((*byte)(unsafe.Add(src, row*srcStride)), bytes))
	}
}
