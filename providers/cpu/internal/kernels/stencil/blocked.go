package stencil

import (
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/opspec/window"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/kernelarg"
)

// blocking is the method for large depthwise windows. Read in place, a small image is nearly all
// border, and pixels that lie far apart compete for a few sets of the cache. So a block of channels
// at a time is copied, with its padding, to where it is compact and all of it is one region.
type blocking struct {
	width       int // channels in a block; 0 if the method is not in use
	columns     int // of the padded copy
	rows, bands int // output rows in a band, at most, and bands in an image
	phases      int // a tile's pixels are this far apart, so that dilated taps form runs
	taps        []tap
	job         regionJob
}

const (
	blockElements = 24 << 10 // of the padded copy
	fewestReads   = 16       // of each input value, to pay for its copy
	shortLine     = 20       // pixels; up to here a block of twice the width stays in the first-level cache
)

func (p *Plan) prepareBlocks() {
	b, down, across := &p.blocking, &p.axes[0], &p.axes[1]
	if p.Operation != Weighted || !p.kernels.runs || len(p.axes) != 2 || across.Stride > 2 || across.Stride > 1 && across.Dilation > 1 {
		return
	}
	reads := float64(down.Kernel) * float64(across.Kernel) / (float64(down.Stride) * float64(across.Stride))
	columns, width := float64(across.Out-1)*float64(across.Stride)+float64(across.Span()), max(2*p.kernels.lanes, 16)
	if columns <= shortLine {
		width = max(width, 32)
	}
	rows := int(blockElements / float64(width) / columns)
	if p.channels <= width || reads < fewestReads || min(down.In, across.In, across.Out) < 3 || rows-down.Stride < down.Span() {
		return
	}
	b.width, b.columns, b.rows = width, int(columns), min((rows-down.Span())/down.Stride+1, down.Out)
	// Threads keep to their own rows, which the steps before and after this one have in their caches.
	threads := min((p.team.Size()-1)/p.batch+1, down.Out/3+1)
	b.bands = min(((down.Out-1)/(b.rows*threads)+1)*threads, down.Out)

	pixel := 4 * width
	b.taps, b.phases = slices.Grow(b.taps[:0], p.weightRows()+1)[:p.weightRows()+1], across.Dilation
	clear(b.taps)
	for t := range down.Kernel {
		b.taps[t] = tap{t * down.Dilation * b.columns * pixel, t * across.Kernel * pixel}
	}
	lister := band{taps: b.taps, job: regionJob{runInputStep: across.Dilation * pixel, runWeightStep: pixel, strideTwo: across.Stride - 1}}
	lister.listRuns(b.taps[:down.Kernel], across.Kernel)
	b.job = lister.job
	b.job.lineIn, b.job.pixelIn = down.Stride*b.columns*pixel, b.phases*across.Stride*pixel
}

func (p *Plan) blocks() int { return (p.channels-1)/p.blocking.width + 1 }

func (p *Plan) weightRows() int { return p.axes[0].Kernel * p.axes[1].Kernel }

func reach(a *window.Axis, outputs int) int { return (outputs-1)*a.Stride + a.Span() }

// blockScratch counts the elements of a block's weights and padded input.
func (p *Plan) blockScratch() int {
	b := &p.blocking
	return (p.weightRows() + reach(&p.axes[0], b.rows)*b.columns) * b.width
}

type blockTask Plan

func (t *blockTask) DoRange(first, end, thread int) {
	p := (*Plan)(t)
	blocks, bands, height := p.blocks(), p.blocking.bands, p.axes[0].Out
	for first < end {
		band, block := first/blocks, first%blocks
		count := min(blocks-block, end-first)
		row, endRow := pool.Span(height, bands, band%bands)
		line := band/bands*height + row
		channel := block * p.blocking.width
		s := slab{p.In, p.Out[line*p.axes[1].Out*p.pitch()+channel:], p.channels, p.pitch(), -channel, channel, min(count*p.blocking.width, p.channels-channel)}
		p.runBlocks(&s, line, endRow-row, p.team.Local(thread))
		first += count
	}
}

// runBlocks is runSlab for a band.
func (p *Plan) runBlocks(s *slab, line, rows int, scratch unsafe.Pointer) {
	b, down, across := &p.blocking, &p.axes[0], &p.axes[1]
	memory := unsafe.Slice((*float32)(scratch), p.blockScratch())
	weights, padded := memory[:p.weightRows()*b.width], memory[p.weightRows()*b.width:][:reach(down, rows)*b.columns*b.width]
	clear(padded)
	top, left := down.Start(line%down.Out), across.Start(0)
	y, x := max(top, 0), max(left, 0)
	height, width := min(top+reach(down, rows), down.In)-y, min(left+b.columns, across.In)-x
	out, residual := s.out[:s.extent(rows*across.Out)], line*across.Out*s.outPixel+s.channel
	if p.Residual != nil {
		_ = p.Residual[residual+len(out)-1]
	}

	job := b.job
	rest := job.finish.Activate(p.Activation)
	job.lineOut, job.pixelOut = 4*across.Out*s.outPixel, 4*b.phases*s.outPixel
	for done := 0; done < s.count; done += b.width {
		p.team.Poll()
		channel, channels := s.channel+done, min(b.width, s.count-done)
		p.kernels.move(Rows{weights, b.width, 0}, Rows{p.Weights[channel:], p.channels, 0}, 1, p.weightRows(), channels)
		if height > 0 && width > 0 {
			to := Rows{padded[((y-top)*b.columns+x-left)*b.width:], b.width, b.columns * b.width}
			from := Rows{s.in[((line/down.Out*down.In+y)*across.In+x)*s.inPixel+done-s.lacking:], s.inPixel, across.In * s.inPixel}
			p.kernels.move(to, from, height, width, channels)
		}
		job.weights, job.lines, job.finish.Bias = &weights[0], rows, kernelarg.Element(p.Bias, channel)
		for phase := range min(b.phases, across.Out) {
			corner := phase*s.outPixel + done
			job.in, job.out, job.finish.Residual = &padded[phase*b.width], &out[corner], kernelarg.Element(p.Residual, residual+corner)
			p.kernels.cover(p.Operation, &job, (across.Out-phase-1)/b.phases+1, channels)
		}
	}
	rest.ApplyRows(&out[0], rows*across.Out, s.count, s.outPixel)
}
