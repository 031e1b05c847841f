// Package planar pools float32 images whose channels lie in planes, with vectors along their rows.
//
// A window is separable. The rows under it are merged into a band of padded rows, and the band is then
// merged with shifted copies of itself. Package stencil has its vectors along the channels instead.
package planar

import (
	"math"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/base/strided"
	"github.com/ortgo/ortgo/internal/opspec/window"
	"github.com/ortgo/ortgo/internal/platform/isa"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

// Operation is what a window makes of its taps.
type Operation int

// A PaddedMean counts the taps on the declared padding as zeros.
const (
	Max Operation = iota
	Mean
	PaddedMean
)

const (
	bandElements = 2 << 10
	mostTaps     = 256     // along a row, and across rows
	mostWork     = 1 << 21 // taps for one row, which cannot be interrupted
)

// Plan is a pooling of one shape. Prepare does not allocate.
type Plan struct {
	Operation Operation
	In, Out   []float32

	team                  *pool.Team
	layers, rows, columns window.Axis
	planes                int
	pitch, band           int // elements in a padded row, and rows in a band
	merge                 merger
	padding               float32
	pick                  strided.Tile
}

// Prepare reports whether it suits the axes: up to three, with a window of moderate size that always meets the image.
func (p *Plan) Prepare(team *pool.Team, planes int, axes []window.Axis) bool {
	all := [...]window.Axis{window.Unit, window.Unit, window.Unit}
	if len(axes) > len(all) {
		return false
	}
	copy(all[len(all)-len(axes):], axes)
	for _, a := range all {
		if a.Kernel > mostTaps || a.Out == 0 || a.Dilation > a.In || a.PadBefore >= a.Span() || a.Start(a.Out-1) >= a.In {
			return false
		}
	}
	p.team, p.planes, p.layers, p.rows, p.columns = team, planes, all[0], all[1], all[2]
	c := p.columns
	p.pitch = max(c.PadBefore+c.In, (c.Out-1)*c.Stride+c.Span())
	// Every column is computed, so a long window that also takes long steps wastes most of the work.
	if p.layers.Kernel*p.rows.Kernel > mostTaps || p.pitch > mostWork/p.taps() || c.Stride > 4 && c.Kernel > 16 {
		return false
	}
	p.band = max(bandElements/p.pitch, 1)
	p.merge, p.padding = isa.Pick(table).add, 0
	if p.Operation == Max {
		p.merge, p.padding = isa.Pick(table).max, float32(math.Inf(-1))
	}
	p.pick.Plan(4, p.band, c.Out, strided.Steps{Row: c.Out, Col: 1}, strided.Steps{Row: p.pitch, Col: c.Stride})
	team.Reserve(startsBytes + 4*(2*p.band*p.pitch+(1+p.band)*c.Out))
	return true
}

// taps is how many elements are read for each of a padded row.
func (p *Plan) taps() int { return p.layers.Kernel*p.rows.Kernel + p.columns.Kernel }

// Run pools In into Out.
func (p *Plan) Run() {
	lines := p.planes * p.layers.Out * p.rows.Out
	p.team.Split((*lineTask)(p), lines, float64(lines)*(20+0.04*float64(p.pitch*(p.taps()+2))))
}

// ReleaseOperands drops the addresses of the last run.
func (p *Plan) ReleaseOperands() { p.In, p.Out = nil, nil }

// workspace is a thread's memory.
type workspace struct {
	across, along  []int     // where the runs of a merge start
	padded, slid   []float32 // bands
	widths, counts []float32 // the taps that a mean counts: along a row, and in all for a band
}

const startsBytes = 2 * mostTaps * int(unsafe.Sizeof(0))

func (p *Plan) workspace(thread, lines int) workspace {
	local, c, band := p.team.Local(thread), &p.columns, p.band*p.pitch
	starts := unsafe.Slice((*int)(local), 2*mostTaps)
	floats := unsafe.Slice((*float32)(unsafe.Add(local, startsBytes)), 2*band+(1+p.band)*c.Out)
	w := workspace{
		starts[:mostTaps], starts[mostTaps:][:c.Kernel],
		floats[:band], floats[band:][:band], floats[2*band:][:c.Out], floats[2*band+c.Out:],
	}
	for tap := range w.along {
		w.along[tap] = tap * c.Dilation
	}
	for line := range min(lines, p.band) {
		row := w.padded[line*p.pitch:][:p.pitch]
		fill(row[:c.PadBefore], p.padding)
		fill(row[c.PadBefore+c.In:], p.padding)
		w.counts[line*c.Out] = 0 // not yet counted
	}
	if p.Operation != Max {
		p.countColumns(w.widths)
	}
	return w
}

func fill(x []float32, value float32) {
	for i := range x {
		x[i] = value
	}
}

// countColumns works inwards from both ends, since only the windows there lack taps.
func (p *Plan) countColumns(widths []float32) {
	c := &p.columns
	clear(widths)
	vmath.ScaleShift(widths, widths, 0, float32(c.Kernel))
	for i := 0; i < c.Out && c.Start(i) < 0; i++ {
		widths[i] = float32(p.count(c, i))
	}
	for i := c.Out - 1; i >= 0 && c.Start(i)+c.Span() > c.In; i-- {
		widths[i] = float32(p.count(c, i))
	}
}

// count is the number of an output's taps that a mean divides by.
func (p *Plan) count(a *window.Axis, out int) int {
	if p.Operation == PaddedMean {
		return a.PaddedTaps(out)
	}
	first, end := inside(a, out)
	return end - first
}

// inside is Axis.Taps, and much quicker away from the edges.
func inside(a *window.Axis, out int) (first, end int) {
	if start := out*a.Stride - a.PadBefore; start >= 0 && start+(a.Kernel-1)*a.Dilation < a.In {
		return 0, a.Kernel
	}
	return a.Taps(out)
}

// cursor is an output row.
type cursor struct{ plane, layer, row int }

func (p *Plan) advance(at *cursor) {
	at.row++
	if at.row == p.rows.Out {
		at.row, at.layer = 0, at.layer+1
	}
	if at.layer == p.layers.Out {
		at.layer, at.plane = 0, at.plane+1
	}
}

// under lists where the input rows under an output row start.
func (p *Plan) under(starts []int, at cursor) []int {
	layers, rows, count := &p.layers, &p.rows, 0
	top, bottom := inside(rows, at.row)
	for i, end := inside(layers, at.layer); i < end; i++ {
		first := (at.plane*layers.In+at.layer*layers.Stride-layers.PadBefore+i*layers.Dilation)*rows.In + at.row*rows.Stride - rows.PadBefore
		for j := top; j < bottom; j++ {
			starts[count] = (first + j*rows.Dilation) * p.columns.In
			count++
		}
	}
	return starts[:count]
}

type lineTask Plan

func (t *lineTask) DoRange(first, end, thread int) {
	p := (*Plan)(t)
	c, w := &p.columns, p.workspace(thread, end-first)
	at := cursor{first / p.rows.Out / p.layers.Out, first / p.rows.Out % p.layers.Out, first % p.rows.Out}
	for ; first < end; first += p.band {
		p.team.Poll()
		lines := min(p.band, end-first)
		for line := range lines {
			starts := p.under(w.across, at)
			p.merge(w.padded[line*p.pitch+c.PadBefore:][:c.In], p.In, starts)
			if p.Operation != Max {
				p.recount(w.counts[line*c.Out:], w.widths, at, len(starts))
			}
			p.advance(&at)
		}
		p.merge(w.slid[:lines*p.pitch-c.Span()+1], w.padded, w.along)
		out := p.Out[first*c.Out:][:lines*c.Out]
		p.pick.Move(unsafe.Pointer(&out[0]), unsafe.Pointer(&w.slid[0]), lines, c.Out)
		if p.Operation != Max {
			vmath.DivRuns(out, out, w.counts)
		}
	}
}

// recount sets the divisors of an output row that has so many input rows under it. Most are those of the last band.
func (p *Plan) recount(counts, widths []float32, at cursor, height int) {
	if p.Operation == PaddedMean && height < p.layers.Kernel*p.rows.Kernel {
		height = p.layers.PaddedTaps(at.layer) * p.rows.PaddedTaps(at.row)
	}
	if counts[0] != widths[0]*float32(height) {
		vmath.ScaleShift(counts, widths, float32(height), 0)
	}
}
