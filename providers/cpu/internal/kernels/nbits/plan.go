package nbits

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/blocking"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/gemm"
)

const (
	// blockBytes bounds the quantised rows of a block, which stay in the second-level cache beside two strips.
	blockBytes = 384 << 10
	// In nanoseconds: cancellation waits for a chunk, and little work is not worth another thread.
	longestChunk, shortestShared = 200e3, 6e3
)

// Plan computes Out = In·Weights + Bias, on dense rows. Nothing allocates.
type Plan struct {
	Weights       *Weights
	In, Out, Bias []float32
	Workspace     []float32
	// Int8 allows each block of the input to be rounded to 8 bits.
	Int8 bool

	team         *pool.Team
	rows, padded int
	grid         blocking.Grid
	shared       bool // between threads
	layer        gemm.Layer
}

// Prepare returns the length of the workspace.
func (p *Plan) Prepare(team *pool.Team, rows int) int {
	w := p.Weights
	p.team, p.rows, p.padded = team, rows, w.Blocks()*w.Block
	switch {
	case p.quantizes():
		p.divide(w.kernels.OpsPerNano, max(blockBytes/p.quantizedBytes(), 4*w.kernels.MR))
		return rows * p.quantizedBytes() / 4
	case rows <= w.kernels.fewRows:
		p.divide(w.kernels.OpsPerNano/6, rows)
		return rows * (p.padded + w.Blocks())
	}
	p.layer.M, p.layer.StrideA, p.layer.StrideC, p.layer.Narrow = rows, w.Depth, w.Columns, (*expander)(w)
	p.layer.Prepare(team)
	return 0
}

func (p *Plan) divide(opsPerNano float64, blockRows int) {
	w, kernels := p.Weights, p.Weights.kernels.Descriptor
	kernels.OpsPerNano, kernels.WeightBytes = opsPerNano, float64(w.blockBytes())/float64(w.Block*kernels.NR)
	problem := blocking.Problem{M: p.rows, K: p.padded, N: w.Columns, MC: blockRows}
	problem.NC = int(longestChunk / kernels.Nanoseconds(min(p.rows, blockRows), p.padded, 1))
	p.grid, p.shared = blocking.Grid{}, kernels.Nanoseconds(p.rows, p.padded, w.Columns) > shortestShared
	if p.rows > 0 {
		p.grid = kernels.Divide(problem, p.team.Size())
	}
	p.team.Reserve(4 * (1 + kernels.MR) * kernels.NR)
}

// Run computes the product.
func (p *Plan) Run() {
	switch {
	case p.quantizes():
		p.team.Split((*rowQuantizer)(p), p.rows, 0.15*float64(p.rows)*float64(p.padded))
		p.run((*int8Product)(p))
	case p.rows <= p.Weights.kernels.fewRows:
		for row := range p.rows {
			p.prescale(row)
		}
		p.run((*floatProduct)(p))
	default:
		p.layer.A, p.layer.C, p.layer.Bias = p.In, p.Out, p.Bias
		p.layer.Run(p.team)
	}
}

func (p *Plan) run(task pool.Task) {
	if p.shared {
		p.team.Run(task, p.grid.Chunks())
		return
	}
	for chunk := range p.grid.Chunks() {
		task.Do(chunk, 0)
	}
}

// local returns a thread's memory for one strip: its bias, and the totals of a tile.
func (p *Plan) local(thread, column int) (bias, totals []float32) {
	kernels := p.Weights.kernels
	memory := unsafe.Slice((*float32)(p.team.Local(thread)), (1+kernels.MR)*kernels.NR)
	bias = memory[:kernels.NR]
	clear(bias[copy(bias, p.Bias[min(column, len(p.Bias)):]):])
	return bias, memory[kernels.NR:]
}

// store copies one row of a strip's totals to the columns that exist.
func (p *Plan) store(totals []float32, row, column int) {
	copy(p.Out[row*p.Weights.Columns:][column:p.Weights.Columns], totals[:p.Weights.kernels.NR])
}
