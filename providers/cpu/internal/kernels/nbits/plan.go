package nbits

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/polled"
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/gemm"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/kernelarg"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

// Up to this many rows read the narrow weights, each for itself. More share an expanded copy.
const fewRows = 3

// Plan computes Out = In·Weights + Bias, on dense rows. Nothing allocates.
type Plan struct {
	Weights       *Weights
	In, Out, Bias []float32
	Workspace     []float32
	// Coarse allows the input to be rounded to 8 bits.
	Coarse bool

	team         *pool.Team
	rows, padded int
	layer        gemm.Layer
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
	p.layer.M, p.layer.StrideA, p.layer.StrideC, p.layer.Narrow = rows, w.Depth, w.Columns, (*expanding)(w)
	p.layer.Prepare(team)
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
		p.layer.A, p.layer.C, p.layer.Bias = p.In, p.Out, p.Bias
		p.layer.Run(p.team)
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

// expanding is the weights as a gemm.Narrow.
type expanding Weights

func (e *expanding) Size() (k, n, grain int) { return e.Depth, e.Columns, e.Block }

func (e *expanding) job(strip, first, end int) panelJob {
	return (*Weights)(e).job(strip, first/e.Block, (end-first+e.Block-1)/e.Block)
}

func (e *expanding) Stored(strip, first, end int) []byte {
	job := e.job(strip, first, end)
	return unsafe.Slice((*byte)(unsafe.Pointer(job.lines)), job.blocks*(*Weights)(e).blockLines()*4*width)
}

func (e *expanding) Expand(target []float32, strip, first, end int) {
	job := e.job(strip, first, end)
	job.out = &target[:job.blocks*e.Block*width][0]
	best.expand[e.Bits/4](kernelarg.OnStack(&job))
}
