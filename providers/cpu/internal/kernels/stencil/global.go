package stencil

import (
	"math"
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/pool"
)

// A window that covers a whole image is reduced in blocks of pixels, and then over the blocks,
// which keeps the rounding error of a long sum small.
const (
	globalBlock    = 256 // pixels
	globalChannels = 96  // in one item of work
)

func (p *Plan) channelGroups() int { return (p.channels-1)/globalChannels + 1 }

func (p *Plan) globalBlocks() int { return (p.mostTaps-1)/globalBlock + 1 }

func (p *Plan) globalScratch() int {
	return (max(globalBlock, p.globalBlocks()) + 1) * int(unsafe.Sizeof(tap{}))
}

func (p *Plan) prepareGlobal() {
	p.partial = p.partial[:0]
	if p.global && p.globalBlocks() > 1 {
		length := p.batch * p.globalBlocks() * p.channels
		p.partial = slices.Grow(p.partial, length)[:length]
	}
}

// runGlobal shares out the pixels of a large image and the channels of a small one, as the layers before it do.
func (p *Plan) runGlobal() {
	nanoseconds := p.nanoseconds
	if len(p.partial) > 0 {
		p.team.Split((*partialTask)(p), p.batch*p.globalBlocks()*p.channelGroups(), nanoseconds)
		nanoseconds /= globalBlock
	}
	p.team.Split((*globalTask)(p), p.batch*p.channelGroups(), nanoseconds)
}

// group returns the channels of an item of work, and which row of results they belong to.
func (p *Plan) group(item int) (row, channel, channels int) {
	row, channel = item/p.channelGroups(), item%p.channelGroups()*globalChannels
	return row, channel, min(globalChannels, p.channels-channel)
}

type partialTask Plan

func (t *partialTask) DoRange(first, end, thread int) {
	p := (*Plan)(t)
	blocks, taps := p.globalBlocks(), unsafe.Slice((*tap)(p.team.Local(thread)), globalBlock+1)
	for item := first; item < end; item++ {
		p.team.Poll() // a few channels take as long as a vector of them, which the chunks do not allow for
		row, channel, channels := p.group(item)
		pixel, endPixel := pool.Span(p.mostTaps, blocks, row%blocks)
		in := p.In[(row/blocks*p.mostTaps+pixel)*p.channels+channel:]
		p.reduceRows(p.partial[row*p.channels+channel:][:channels], in, taps[:endPixel-pixel], p.channels, 1)
	}
}

type globalTask Plan

func (t *globalTask) DoRange(first, end, thread int) {
	p := (*Plan)(t)
	in, rows, scale := p.In, p.mostTaps, float32(1)
	if p.Divisor != One {
		scale = float32(1 / float64(rows))
	}
	if len(p.partial) > 0 {
		in, rows = p.partial, p.globalBlocks()
	}
	taps := unsafe.Slice((*tap)(p.team.Local(thread)), rows+1)[:rows]
	for item := first; item < end; item++ {
		p.team.Poll()
		image, channel, channels := p.group(item)
		p.reduceRows(p.Out[image*p.channels+channel:][:channels], in[image*rows*p.channels+channel:], taps, p.channels, scale)
	}
}

// reduceRows combines one row of in for each tap. Groups of channels stand in for a tile's pixels.
func (p *Plan) reduceRows(out, in []float32, taps []tap, stride int, scale float32) {
	_ = in[(len(taps)-1)*stride+len(out)-1]
	for i := range taps {
		taps[i].input = 4 * i * stride
	}
	const group = 16
	job := regionJob{
		in: &in[0], out: &out[0], taps: &taps[0], tapsEnd: &taps[:len(taps)+1][len(taps)],
		lines: 1, pixelIn: 4 * group, pixelOut: 4 * group, scale: scale, lowest: float32(math.Inf(-1)),
	}
	whole := len(out) / group * group
	if whole > 0 {
		p.kernels.cover(p.Operation, &job, whole/group, group)
	}
	if whole < len(out) {
		job.in, job.out = &in[whole], &out[whole]
		p.kernels.cover(p.Operation, &job, 1, len(out)-whole)
	}
}
