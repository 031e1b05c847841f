package qgemm

import (
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/opspec/window"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/quant"
)

// input says where kernels find the bytes of each row. They read the data in place if they can, and
// otherwise a staged copy that is unsigned, padded with the zero point and followed by slack.
type input struct {
	axes     []axis // the batch is the first
	channels int
	taps     []int
	// evenRows has the starts of a block's rows from its first, if all rows follow one another.
	evenRows []int
	flip     uint8
	staged   int // bytes, or 0 to read in place

	team            *pool.Team
	data, workspace []byte
	zero            uint8
}

type axis struct {
	window.Axis
	padded, pitch int // the length with padding, and the bytes from one position to the next
}

func (in *input) prepare(team *pool.Team, s Shape, batch int, axes []window.Axis, flip uint8) (workspace int) {
	in.team, in.channels, in.flip, in.staged = team, s.Groups*s.Depth, flip, 0
	in.axes = append(in.axes[:0], axis{Axis: window.Axis{In: batch, Out: batch, Kernel: 1, Stride: 1, Dilation: 1}})
	if pixels, even := pointwise(axes); even {
		in.axes[0].In, in.axes[0].Out, axes = batch*pixels, batch*pixels, nil
	}
	for _, a := range axes {
		in.axes = append(in.axes, axis{Axis: a})
	}
	in.evenRows = in.evenRows[:0]
	if len(axes) == 0 {
		in.evenRows = sized(in.evenRows, blockRows)[:min(in.axes[0].In, blockRows)]
		for row := range in.evenRows {
			in.evenRows[row] = row * in.channels
		}
	}
	copies, pitch := flip != 0 || s.overreads(), in.channels
	in.taps = append(in.taps[:0], 0)
	for i := len(in.axes) - 1; i >= 0; i-- {
		a := &in.axes[i]
		a.padded, a.pitch = max(a.PadBefore+a.In, (a.Out-1)*a.Stride+a.Span()), pitch
		copies, pitch = copies || a.padded != a.In, pitch*a.padded
		inner := in.taps
		for tap := 1; tap < a.Kernel; tap++ {
			for _, offset := range inner {
				in.taps = append(in.taps, offset+tap*a.Dilation*a.pitch)
			}
		}
	}
	if copies {
		in.staged = pitch + groupDepth
	}
	return in.staged
}

// pointwise reports whether each pixel of the output reads only its own of the input.
func pointwise(axes []window.Axis) (pixels int, ok bool) {
	pixels = 1
	for _, a := range axes {
		if a.Kernel != 1 || a.Stride != 1 || a.PadBefore != 0 || a.In != a.Out {
			return 0, false
		}
		pixels *= a.In
	}
	return pixels, true
}

// locate finds where consecutive rows start.
func (in *input) locate(starts []int, row int) {
	last := &in.axes[len(in.axes)-1]
	for done := 0; done < len(starts); {
		start, rest := 0, row+done
		run := min(last.Out-rest%last.Out, len(starts)-done)
		for i := len(in.axes) - 1; i >= 0; i-- {
			a := &in.axes[i]
			start, rest = start+rest%a.Out*a.Stride*a.pitch, rest/a.Out
		}
		line, step := starts[done:][:run], last.Stride*last.pitch
		for i := range line {
			line[i], start = start, start+step
		}
		done += run
	}
}

// stage returns the bytes that kernels read.
func (in *input) stage(workspace []byte) []byte {
	if in.staged == 0 {
		return in.data
	}
	in.workspace = workspace[:in.staged]
	if bytes := in.staged - groupDepth; bytes > 0 {
		in.team.Split(in, bytes/(in.axes[len(in.axes)-1].padded*in.channels), float64(bytes)/30)
	}
	return in.workspace
}

// DoRange stages lines along the last axis.
func (in *input) DoRange(first, end, _ int) {
	padded := in.axes[len(in.axes)-1].padded * in.channels
	in.stageLines(in.workspace[first*padded:end*padded], first)
}

// stageLines fills some memory with whole lines.
func (in *input) stageLines(lines []byte, first int) {
	const longestRun = 1 << 20
	last := &in.axes[len(in.axes)-1]
	before, length, padded := last.PadBefore*in.channels, last.In*in.channels, last.padded*in.channels
	meter := in.team.Meter()
	for line := first; len(lines) > 0; line, lines = line+1, lines[padded:] {
		meter.Advance(50)
		dst := lines[:padded]
		source, inside := in.sourceLine(line)
		if !inside {
			quant.Fill(in.team, dst, in.zero)
			continue
		}
		quant.Fill(in.team, dst[:before], in.zero)
		for done := 0; done < length; done += longestRun {
			meter.Advance(min(length-done, longestRun) / 4)
			quant.Flip(dst[before+done:], in.data[source*length+done:][:min(length-done, longestRun)], in.flip)
		}
		quant.Fill(in.team, dst[before+length:], in.zero)
	}
}

func (in *input) sourceLine(line int) (source int, inside bool) {
	lines := 1
	for i := len(in.axes) - 2; i >= 0; i-- {
		a := &in.axes[i]
		at := line%a.padded - a.PadBefore
		if at < 0 || at >= a.In {
			return 0, false
		}
		source, lines, line = source+at*lines, lines*a.In, line/a.padded
	}
	return source, true
}
