package nbits

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/polled"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/kernelarg"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

// Dot kernels mask a weight out of its half of a word without shifting it down. The inputs are scaled to make up for that.
const halfBits = wordBits / 2

func (p *Plan) prescaled(row int) (scaled, sums []float32) {
	size := p.padded + p.Weights.Blocks()
	memory := p.Workspace[row*size:][:size]
	return memory[:p.padded], memory[p.padded:]
}

// prescale pads a row to whole blocks, adds each up, and divides each value by its weight's place in a half word.
func (p *Plan) prescale(row int) {
	w := p.Weights
	scaled, sums := p.prescaled(row)
	clear(scaled[polled.Copy(p.team, scaled, p.In[row*w.Depth:][:w.Depth]):])
	var factors [16]float32
	for i := range factors {
		factors[i] = 1 / float32(int(1)<<(i*w.Bits%halfBits))
	}
	for block := range sums {
		p.team.PollAt(block)
		sums[block] = vmath.Sum(scaled[block*w.Block:][:w.Block])
	}
	for ; len(scaled) > 0; scaled = scaled[len(factors):] {
		p.team.PollAt(len(scaled) / len(factors))
		for i, factor := range &factors {
			scaled[i] *= factor
		}
	}
}

// floatProduct multiplies a few rows in float32, straight from the narrow weights.
type floatProduct Plan

func (f *floatProduct) Do(chunk, thread int) {
	p, w, block := (*Plan)(f), f.Weights, f.grid.Block(chunk)
	for column := block.Column; column < block.Column+block.Columns; column += w.kernels.NR {
		bias, totals := p.local(thread, column)
		job := w.job(column, 0, w.Blocks())
		passBytes := w.prefetchAhead(&job, block.Rows)
		for row := block.Row; row < block.Row+block.Rows; row++ {
			copy(totals, bias)
			scaled, sums := p.prescaled(row)
			job.row, job.rowSums, job.out = &scaled[0], &sums[0], &totals[0]
			w.kernels.dot[w.Bits/4](kernelarg.OnStack(&job))
			p.store(totals, row, column)
			job.ahead += uintptr(passBytes)
		}
	}
}

// expander is the weights as a gemm.Narrow, whose strips are panels here.
type expander Weights

func (e *expander) Size() (k, n, grain int) { return e.Depth, e.Columns, e.Block }

// Stored gives each of a strip's panels a share of its memory.
func (e *expander) Stored(panel, first, end int) []byte {
	w, panels := (*Weights)(e), e.kernels.NR/width
	share := ceilDiv(end-first, e.Block) * w.blockBytes() / panels
	return e.packed[panel/panels*w.stripBytes()+first/e.Block*w.blockBytes()+panel%panels*share:][:share]
}

func (e *expander) Expand(target []float32, panel, first, end int) {
	job := (*Weights)(e).job(panel*width, first/e.Block, ceilDiv(end-first, e.Block))
	job.out = &target[:job.blocks*e.Block*width][0]
	if next := panel + e.kernels.NR/width; next*width < e.Columns {
		stored := e.Stored(next, first, end)
		job.ahead, job.aheadStep = uintptr(unsafe.Pointer(&stored[0])), ceilDiv(len(stored), job.blocks*(job.wordCount+2))
	}
	e.kernels.expand[e.Bits/4](kernelarg.OnStack(&job))
}
