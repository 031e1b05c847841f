package nbits

import (
	"unsafe"

	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/kernelarg"
)

// A product in int8 rounds each block of a row to signed bytes, with a scale of its own. A block is stored as runs,
// each of which has its bytes, in the order in which kernels unpack the weights, and then a runTail.
const (
	pieceDepth = 16  // bytes that are reordered together
	longestRun = 256 // of any kernel; its sums are exact in float32
)

type runTail struct {
	scale float32
	sum   float32 // of the bytes; times the zero point, if that is the same for all weights
}

const tailBytes = int(unsafe.Sizeof(runTail{}))

func (p *Plan) quantizes() bool { return p.Int8 && p.Weights.kernels.tiles[0] != nil }

func (w *Weights) runDepth() int { return min(w.Block, w.kernels.longestRun) }

// quantizedBytes is the size of a row.
func (p *Plan) quantizedBytes() int {
	depth := p.Weights.runDepth()
	return p.padded / depth * (depth + tailBytes)
}

func (p *Plan) quantized(row int) []byte {
	size := p.quantizedBytes()
	return unsafe.Slice((*byte)(unsafe.Pointer(&p.Workspace[0])), p.rows*size)[row*size:][:size]
}

// orders says which of a piece's values each of its bytes holds. A kernel takes the same bits from all four bytes of a word at once.
var orders = func() (orders byBits[[pieceDepth]byte]) {
	for i := range orders {
		fields := 4 >> i
		for at := range pieceDepth {
			word, field := at/(4*fields), at/4%fields
			orders[i][at] = byte((4*word+at%4)*fields + field)
		}
	}
	return orders
}()

type rowQuantizer Plan

func (r *rowQuantizer) DoRange(first, end, _ int) {
	p, w := (*Plan)(r), r.Weights
	job := quantizeJob{blockRuns: w.Block / w.runDepth(), runDepth: w.runDepth(), sumFactor: 1, order: orders[w.Bits/4]}
	if w.zeroSize == 0 {
		job.sumFactor = float32(int(1) << (w.Bits - 1))
	}
	whole, together, size := w.Depth/w.Block, max(1<<16/w.Block, 1), job.blockRuns*(job.runDepth+tailBytes)
	for row := first; row < end; row++ {
		floats, runs := p.In[row*w.Depth:][:w.Depth], p.quantized(row)
		for block := 0; block < whole; block += together {
			p.team.Poll()
			job.floats, job.runs, job.blocks = &floats[block*w.Block], &runs[block*size], min(together, whole-block)
			w.kernels.quantize(kernelarg.OnStack(&job))
		}
		if whole < w.Blocks() {
			job.quantizeBlock(runs[whole*size:], floats[whole*w.Block:])
		}
	}
}

type int8Product Plan

func (t *int8Product) Do(chunk, thread int) {
	p, w, block := (*Plan)(t), t.Weights, t.grid.Block(chunk)
	columns, tiles, meter := w.kernels.NR, ceilDiv(block.Rows, w.kernels.MR), p.team.Meter()
	for column := block.Column; column < block.Column+block.Columns; column += columns {
		bias, totals := p.local(thread, column)
		job := w.job(column, 0, w.Blocks())
		job.bias, job.totals, job.inputStride = &bias[0], &totals[0], p.quantizedBytes()
		job.blockRuns, job.wordCount = w.Block/w.runDepth(), w.runDepth()*w.Bits/wordBits
		passBytes, ragged := w.prefetchAhead(&job, tiles), column+columns > w.Columns
		for row, left := block.Row, tiles; left > 0; left-- {
			meter.Advance(20 + p.padded)
			rows := ceilDiv(block.Row+block.Rows-row, left) // as even as can be, since a short tile unpacks as much as a tall one
			job.input, job.out, job.outStride = &p.quantized(row)[0], &p.Out[row*w.Columns+column], 4*w.Columns
			if ragged {
				job.out, job.outStride = job.totals, 4*columns
			}
			w.kernels.tiles[w.Bits/4][rows-1](kernelarg.OnStack(&job))
			for i := 0; ragged && i < rows; i++ {
				p.store(totals[i*columns:], row+i, column)
			}
			row, job.ahead = row+rows, job.ahead+uintptr(passBytes)
		}
	}
}
