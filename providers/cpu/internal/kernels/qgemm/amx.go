package qgemm

import (
	"unsafe"

	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/kernelarg"
)

// AMX reads rows that are evenly spaced, so a block's windows are gathered first. Its weights are the strips as
// VNNI has them, and VNNI's kernels run the epilogue, and every strip that is narrow or has patches.
const (
	amxRows, amxDepth = 32, 64 // that the kernel takes at once
	amxDeepest        = 16 << 10
	amxStateBytes     = 8 << 10
)

// amxJob is the argument of the kernel that sums one whole strip for some rows.
type amxJob struct {
	data          *byte
	weights       *step
	sums          *int32 // NR in a row
	stride        int    // of the data
	blocks, depth int    // in units of amxRows and amxDepth
	twinTiles     *byte  // where the kernel's twin keeps the tile registers
}

// amx runs a Plan with that kernel.
type amx struct {
	*Plan
	depth, stride int   // of a gathered row; depth is 0 if the kernel does not apply
	sumRows       []int // where each row has its sums
}

func (a *amx) prepare(p *Plan, s Shape) {
	a.Plan, a.depth = p, s.windows(0)*groupDepth
	if best.amx == nil || s.Groups > 1 || s.Columns < best.NR || a.depth%amxDepth != 0 || a.depth > amxDeepest || p.grid.M < amxRows/2 {
		a.depth = 0
		return
	}
	a.stride, a.sumRows = a.depth|amxDepth, sized(a.sumRows, blockRows) // an odd number of lines spreads rows over the cache's sets
	for row := range a.sumRows {
		a.sumRows[row] = 4 * row * best.NR
	}
	p.team.Reserve(amxStateBytes + ceilDiv(p.grid.Tallest(), amxRows)*amxRows*(a.stride+4*best.NR))
}

// Do computes one block. The rows that fill up the last tiles hold anything, and their sums are not read.
func (a *amx) Do(chunk, thread int) {
	block, w := a.grid.Block(chunk), a.Weights
	var starts [blockRows]int
	rows, blocks := starts[:block.Rows], ceilDiv(block.Rows, amxRows)
	a.input.locate(rows, block.Row)
	state := a.team.Local(thread)
	gathered := unsafe.Slice((*byte)(unsafe.Add(state, amxStateBytes)), blocks*amxRows*a.stride)
	a.gather(gathered, rows)
	sums := unsafe.Add(state, amxStateBytes+len(gathered))
	product := amxJob{data: &gathered[0], sums: (*int32)(sums), stride: a.stride, blocks: blocks, depth: a.depth / amxDepth, twinTiles: (*byte)(state)}
	for column := block.Column; column < block.Column+block.Columns; column += a.strip {
		job := a.job
		if w.onlyGroups(column) {
			product.weights = &w.packed[w.start(column/width)]
			w.kernels.amx(kernelarg.OnStack(&product))
			job.data, job.summed = (*byte)(sums), 1
			a.runStrip(&job, a.sumRows[:len(rows)], block.Row, column, 0)
		} else {
			a.runStrip(&job, rows, block.Row, column, 0)
		}
		a.activate(block.Row, len(rows), column, job.columns)
	}
}

func (a *amx) gather(to []byte, rows []int) {
	w := a.Weights
	run := a.depth / (w.Taps / w.Adjacent) // whole windows
	for row, start := range rows {
		for tap, at := 0, row*a.stride; tap < w.Taps; tap, at = tap+w.Adjacent, at+run {
			copy(to[at:], a.source[start+a.input.taps[tap]:][:run])
		}
	}
}

// onlyGroups reports whether the strip at a column has all its panels, and no patches.
func (w *Weights) onlyGroups(column int) bool {
	panels, _ := w.stripPanels(column / width)
	for i := range panels {
		if w.panels()[column/width+i].patches > 0 {
			return false
		}
	}
	return panels*width == w.kernels.NR
}
