package nbits

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/pool"
	"github.com/ortgo/ortgo/providers/cpu/internal/gemm"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernelarg"
	"github.com/ortgo/ortgo/providers/cpu/internal/vmath"
)

const (
	// Up to this many rows read the narrow weights, each for itself. More share an expanded copy.
	fewRows = 3
	// The copy is of this many panels and about this depth, to stay in the second-level cache.
	expandedPanels = 4
	expandedDepth  = 512
)

// Plan computes Out = In·Weights + Bias, on dense rows. Nothing allocates.
type Plan struct {
	Weights       *Weights
	In, Out, Bias []float32
	Workspace     []float32
	// Coarse allows the input to be rounded to 8 bits.
	Coarse bool

	team         *pool.Team
	rows, padded int
	slabBlocks   int
}

// Prepare returns the length of the workspace.
func (p *Plan) Prepare(team *pool.Team, rows int) int {
	w := p.Weights
	p.team, p.rows, p.padded = team, rows, w.Blocks()*w.Block
	if p.coarse() {
		return rows * p.rowRuns() * int(unsafe.Sizeof(run{})) / 4
	}
	if rows <= fewRows {
		return rows * (p.padded + w.Blocks())
	}
	p.slabBlocks = max(expandedDepth/w.Block, 1)
	depth := p.slabBlocks * w.Block
	team.Reserve(4 * (gemm.PackedLen(depth, expandedPanels*width) + depth*width))
	return 0
}

// Run computes the product.
func (p *Plan) Run() {
	w := p.Weights
	products := float64(p.rows) * float64(w.Depth) * float64(w.Columns)
	if p.coarse() {
		p.team.Split((*rounding)(p), p.rows, 2*float64(len(p.In)))
		p.team.Split((*coarsely)(p), w.panels(), products/60)
		return
	}
	if p.rows > fewRows {
		p.team.Split((*expanding)(p), (w.panels()+expandedPanels-1)/expandedPanels, gemm.Nanoseconds(p.rows, w.Depth, w.Columns))
		return
	}
	for row := range p.rows {
		p.spread(row)
	}
	p.team.Split((*dotting)(p), w.panels(), products/20)
}

func (p *Plan) spreadRow(row int) (scaled, sums []float32) {
	size := p.padded + p.Weights.Blocks()
	memory := p.Workspace[row*size:][:size]
	return memory[:p.padded], memory[p.padded:]
}

// spread pads a row to whole blocks, adds each up, and divides each value by its weight's place in a half word.
func (p *Plan) spread(row int) {
	w := p.Weights
	scaled, sums := p.spreadRow(row)
	clear(scaled[copy(scaled, p.In[row*w.Depth:][:w.Depth]):])
	var factors [16]float32
	for i := range factors {
		factors[i] = 1 / float32(int(1)<<(i*w.Bits%halfBits))
	}
	for block := range sums {
		sums[block] = vmath.Sum(scaled[block*w.Block:][:w.Block])
	}
	for ; len(scaled) > 0; scaled = scaled[len(factors):] {
		for i, factor := range &factors {
			scaled[i] *= factor
		}
	}
}

// start sets one row of a panel's sums to the bias.
func (p *Plan) start(sums *[width]float32, panel int) {
	if p.Bias != nil {
		copy(sums[:], p.Bias[panel*width:])
	}
}

func (p *Plan) store(sums *[width]float32, row, panel int) {
	copy(p.Out[row*p.Weights.Columns:][panel*width:p.Weights.Columns], sums[:])
}

type dotting Plan

func (d *dotting) DoRange(first, end, _ int) {
	p, w := (*Plan)(d), d.Weights
	for panel := first; panel < end; panel++ {
		job := w.job(panel, 0, w.Blocks())
		for row := range p.rows {
			var out [width]float32
			p.start(&out, panel)
			scaled, sums := p.spreadRow(row)
			job.row, job.rowSums, job.out = &scaled[0], &sums[0], kernelarg.OnStack(&out[0])
			best.dot[w.Bits/4](kernelarg.OnStack(&job))
			p.store(&out, row, panel)
		}
	}
}

type expanding Plan

func (p *expanding) DoRange(first, end, seat int) {
	w := p.Weights
	for strip := first; strip < end; strip++ {
		column := strip * expandedPanels * width
		product := gemm.Product{M: p.rows, StrideA: w.Depth, C: p.Out[column:], StrideC: w.Columns}
		if p.Bias != nil {
			product.Bias = p.Bias[column:]
		}
		for block := 0; block < w.Blocks(); block += p.slabBlocks {
			product.A, product.B = p.In[block*w.Block:], p.expand(column, block, seat)
			product.Run()
			product.Bias, product.Residual, product.StrideResidual = nil, product.C, w.Columns
		}
	}
}

// expand turns one slab of the weights into floats, in a seat's memory.
func (p *expanding) expand(column, block, seat int) gemm.Packed {
	w := p.Weights
	blocks, columns := min(p.slabBlocks, w.Blocks()-block), min(expandedPanels*width, w.Columns-column)
	depth := blocks * w.Block
	size := gemm.PackedLen(depth, columns)
	memory := unsafe.Slice((*float32)(p.team.Local(seat)), size+depth*width)
	slab, aside := gemm.PackedIn(memory, depth, columns), memory[size:]
	for at := 0; at < columns; at += width {
		job, direct := w.job((column+at)/width, block, blocks), gemm.PanelWidth() == width
		if job.out = &aside[0]; direct {
			job.out = &memory[at*depth]
		}
		if best.expand[w.Bits/4](kernelarg.OnStack(&job)); !direct {
			slab.PackColumns(at, min(at+width, columns), aside, width, 1, 1)
		}
	}
	return slab.Rows(0, min(depth, w.Depth-block*w.Block))
}
