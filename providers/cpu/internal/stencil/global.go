package stencil

import (
	"math"
	"unsafe"
)

// A window that covers a whole image is reduced in blocks of pixels, and then over the blocks,
// which keeps the rounding error of a long sum small.
const (
	globalBlock    = 128 // pixels
	globalChannels = 96  // in one item of work
)

func (p *Plan) channelGroups() int { return (p.channels-1)/globalChannels + 1 }

func (p *Plan) globalBlocks() int { return (p.mostTaps-1)/globalBlock + 1 }

func (p *Plan) globalScratch() int {
	return 4*p.globalBlocks()*globalChannels + (max(globalBlock, p.globalBlocks())+1)*int(unsafe.Sizeof(tap{}))
}

type globalTask Plan

func (t *globalTask) DoRange(first, end, seat int) {
	p := (*Plan)(t)
	pixels, blocks, groups := p.mostTaps, p.globalBlocks(), p.channelGroups()
	scratch := p.team.Local(seat)
	partial := unsafe.Slice((*float32)(scratch), blocks*globalChannels)
	taps := unsafe.Slice((*tap)(unsafe.Add(scratch, 4*len(partial))), max(globalBlock, blocks)+1)
	scale := float32(1)
	if p.Divisor != One {
		scale = float32(1 / float64(pixels))
	}
	for item := first; item < end; item++ {
		image, channel := item/groups, item%groups*globalChannels
		channels := min(globalChannels, p.channels-channel)
		in, out := p.In[image*pixels*p.channels+channel:], p.Out[image*p.channels+channel:][:channels]
		if blocks == 1 {
			p.reduceRows(out, in, taps[:pixels], p.channels, scale)
			continue
		}
		for block := range blocks {
			rows := min(globalBlock, pixels-block*globalBlock)
			p.reduceRows(partial[block*globalChannels:][:channels], in[block*globalBlock*p.channels:], taps[:rows], p.channels, 1)
		}
		p.reduceRows(out, partial, taps[:blocks], globalChannels, scale)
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
