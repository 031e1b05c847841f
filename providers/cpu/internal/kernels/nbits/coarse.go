package nbits

import (
	"math"
	"unsafe"

	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/kernelarg"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/quant"
)

// A coarse product rounds each block of the input to signed bytes, and multiplies 4-bit weights by those.
const (
	coarseBits     = 4
	coarseTileRows = 4
	wordWeights    = wordBits / coarseBits
	// runWords is the most words whose products can be added up in 16 bits.
	runWords = 4
)

// run is part of a block of the input. For each word of weights it has the bytes for the low halves of the
// word's bytes, and then those for the high halves.
type run struct {
	bytes      [runWords][2][wordWeights / 2]int8
	scale, sum float32
}

func (w *Weights) runWords() int { return min(w.blockWords(), runWords) }

func (p *Plan) coarse() bool { return p.Coarse && p.Weights.Bits == coarseBits }

func (p *Plan) rowRuns() int { return p.padded / wordWeights / p.Weights.runWords() }

func (p *Plan) runs(row int) []run {
	return unsafe.Slice((*run)(unsafe.Pointer(&p.Workspace[0])), p.rows*p.rowRuns())[row*p.rowRuns():][:p.rowRuns()]
}

type rounding Plan

func (r *rounding) DoRange(first, end, _ int) {
	p, w := (*Plan)(r), r.Weights
	length := w.runWords() * wordWeights
	var bytes [runWords * wordWeights]byte
	for row := first; row < end; row++ {
		in, runs := p.In[row*w.Depth:][:w.Depth], p.runs(row)
		var scale float32
		for i := range runs {
			if p.team.PollAt(i); i*length%w.Block == 0 {
				low, high := quant.Span(in[:min(w.Block, len(in))])
				scale = max(-low, high) / math.MaxInt8
			}
			count := min(length, len(in))
			if clear(bytes[:]); scale > 0 {
				quant.Code{Scale: scale, Zero: quant.SignBit, Flip: quant.SignBit}.Quantize(kernelarg.OnStack(&bytes)[:], in[:count])
			}
			sum := 0
			for word := range runWords {
				b := (*[wordWeights]int8)(unsafe.Pointer(&bytes[word*wordWeights]))
				runs[i].bytes[word] = [2][4]int8{{b[0], b[2], b[4], b[6]}, {b[1], b[3], b[5], b[7]}}
				sum += int(b[0]) + int(b[1]) + int(b[2]) + int(b[3]) + int(b[4]) + int(b[5]) + int(b[6]) + int(b[7])
			}
			runs[i].scale, runs[i].sum, in = scale, scale*float32(sum), in[count:]
		}
	}
}

type coarsely Plan

func (c *coarsely) DoRange(first, end, _ int) {
	const bandRows = 16 * coarseTileRows // whose bytes stay in the cache
	p, w := (*Plan)(c), c.Weights
	meter := p.team.Meter()
	for band := 0; band < p.rows; band += bandRows {
		for panel := first; panel < end; panel++ {
			job := w.job(panel, 0, w.Blocks())
			job.words, job.blockRuns, job.runStride = w.runWords(), w.blockWords()/w.runWords(), p.rowRuns()*int(unsafe.Sizeof(run{}))
			for row := band; row < min(band+bandRows, p.rows); row += coarseTileRows {
				meter.Advance(20 + w.Depth)
				var out [coarseTileRows][width]float32
				rows := out[:min(coarseTileRows, p.rows-row)]
				for i := range rows {
					p.start(&rows[i], panel)
				}
				job.runs, job.out = &p.runs(row)[0], kernelarg.OnStack(&out[0][0])
				best.coarse[len(rows)-1](kernelarg.OnStack(&job))
				for i := range rows {
					p.store(&rows[i], row+i, panel)
				}
			}
		}
	}
}

func (job *panelJob) multiplyCoarsely(rows int) {
	whole := *job
	whole.words *= job.blockRuns
	for row := range rows {
		runs := unsafe.Slice((*run)(unsafe.Add(unsafe.Pointer(job.runs), row*job.runStride)), job.blocks*job.blockRuns)
		out := unsafe.Slice(job.out, rows*width)[row*width:]
		for i := range runs {
			scales, zeros, words := whole.block(i / job.blockRuns)
			var sums [width]int32
			for word := range job.words {
				for k := range wordWeights {
					x := int32(runs[i].bytes[word][k%2][k/2])
					for lane, weights := range &words[i%job.blockRuns*job.words+word] {
						sums[lane] += x * int32(weights>>(k*coarseBits)&(1<<coarseBits-1))
					}
				}
			}
			for lane, sum := range sums {
				out[lane] += (float32(sum)*runs[i].scale - zeros[lane]*runs[i].sum) * scales[lane]
			}
		}
	}
}
