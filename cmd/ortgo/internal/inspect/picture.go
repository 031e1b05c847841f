package inspect

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/memplan"
	"github.com/ortgo/ortgo/session"
)

const (
	pageWidth           = 1200
	plotLeft, plotRight = 96, pageWidth - 32
	margin              = 24
	lowestPlot          = 60
	tallestPlot         = 400
	mostArenas          = 16

	ink, faintInk, boundInk = "#1f2328", "#59636e", "#cf222e"
	otherFill               = "#c9cdd2"
	scratchFill, copyFill   = "url(#scratch)", "url(#copy)"
)

// palette is light enough for dark labels.
var palette = []string{"#8ab8e6", "#f5b267", "#8fd0a4", "#c9a7e4", "#f0dd72", "#7fd3d6", "#f2a7c3", "#c9b08f"}

// A picture shows each arena as offset against time.
type picture struct {
	canvas
	steps []Step
	fills map[string]string
}

// WriteSVG draws the memory plan, which the report must have.
func (r *Report) WriteSVG(w io.Writer) error {
	p := picture{steps: r.Steps, fills: map[string]string{}}
	arenas := largest(r.Memory.Arenas)
	title := "Memory plan of " + r.Model
	p.text(margin, 34, `font-size="18" font-weight="bold"`, fit(title, pageWidth-2*margin, 20))
	p.text(margin, 56, `font-size="13"`, r.Memory.summary())
	var inputs []string
	for _, v := range r.Memory.Inputs {
		inputs = append(inputs, clip(v.Name, 40)+" "+v.Type)
	}
	p.text(margin, 75, faint, fit("Inputs: "+cmp.Or(strings.Join(inputs, ", "), "none"), pageWidth-2*margin, fontSize))
	y := 90.0
	if len(arenas) > 0 {
		y = p.drawLegend(arenas, y+10)
		most := slices.MaxFunc(arenas, func(a, b session.Arena) int { return a.Bytes - b.Bytes }).Bytes
		for _, a := range arenas {
			y = p.drawArena(a, y, max(lowestPlot, math.Round(tallestPlot*math.Sqrt(float64(a.Bytes)/float64(most)))))
		}
	}
	note := "Inputs, outputs, weights and the threads' own scratch lie outside the arenas. Point at a block for its node, shape and lifetime."
	if left := len(r.Memory.Arenas) - len(arenas); left > 0 {
		note = "Not drawn: " + plural(left, "smaller arena") + ". " + note
	}
	p.text(margin, y+18, faint, note)
	return p.write(w, title, y+36)
}

// largest returns the arenas that there is room for, in their order.
func largest(arenas []session.Arena) (kept []session.Arena) {
	order := make([]int, len(arenas))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return arenas[b].Bytes - arenas[a].Bytes })
	for _, i := range slices.Sorted(slices.Values(order[:min(len(order), mostArenas)])) {
		kept = append(kept, arenas[i])
	}
	return kept
}

// drawLegend gives colours to the operators whose results cover the most, and returns where it ends.
func (p *picture) drawLegend(arenas []session.Arena, y float64) float64 {
	areas, roles := map[string]float64{}, map[session.BufferRole]bool{}
	for _, a := range arenas {
		for _, b := range a.Buffers {
			roles[b.Role] = true
			if b.Role == session.RoleValue {
				areas[p.steps[b.Step].shortOp()] += float64(b.Bytes) * float64(b.Last-b.First+1) / float64(len(a.Times))
			}
		}
	}
	x := float64(margin)
	entry := func(label string, drawKey func()) {
		width := 40 + textWidth(label, fontSize)
		if x+width > pageWidth-margin {
			x, y = margin, y+20
		}
		drawKey()
		p.text(x+22, y+11, "", label)
		x += width
	}
	swatch := func(label, fill string) { entry(label, func() { p.rect(x, y, 16, 13, block(fill), "") }) }
	ops := slices.SortedFunc(maps.Keys(areas), func(a, b string) int { return cmp.Or(cmp.Compare(areas[b], areas[a]), cmp.Compare(a, b)) })
	for i, op := range ops[:min(len(ops), len(palette))] {
		p.fills[op] = palette[i]
		swatch(clip(op, 40), palette[i])
	}
	if len(ops) > len(palette) {
		swatch("other results", otherFill)
	}
	if roles[session.RoleScratch] {
		swatch("a kernel's scratch", scratchFill)
	}
	if roles[session.RoleCopy] {
		swatch("an input, rearranged", copyFill)
	}
	entry("lower bound (the most live at once)", func() { p.line(x, y+7, x+16, y+7, boundLine) })
	entry("the peak", func() { p.peak(x+8, y+11) })
	return y + 20
}

const boundLine = `stroke="` + boundInk + `" stroke-width="1.5" stroke-dasharray="6 3"`

func block(fill string) string {
	return `fill="` + fill + `" stroke="` + ink + `" stroke-opacity="0.55" stroke-width="0.5"`
}

func (p *picture) peak(x, y float64) {
	fmt.Fprintf(p, `<path d="M%.1f %.1fl-5 -8h10z" fill="%s"/>`+"\n", x, y, boundInk)
}

// A plot maps an arena's times and offsets to the page.
type plot struct {
	session.Arena
	top, height float64
}

func (a plot) x(time float64) float64 {
	return plotLeft + (plotRight-plotLeft)*time/float64(max(len(a.Times), 1))
}

func (a plot) y(offset int) float64 { return a.top + a.height*(1-float64(offset)/float64(a.Bytes)) }

// drawArena returns where it ends.
func (p *picture) drawArena(arena session.Arena, y, height float64) float64 {
	a := plot{arena, y + 42, height}
	sizes := size(int64(a.Bytes)) + ", " + excess(int64(a.Bytes), int64(a.LowerBound))
	p.text(plotLeft, y+26, `font-size="13" font-weight="bold"`, fit(p.nameOf(arena), plotRight-plotLeft-textWidth(sizes, fontSize)-20, 14.5))
	p.text(plotRight, y+26, `text-anchor="end"`, sizes)
	p.rect(plotLeft, a.top, plotRight-plotLeft, height, `fill="#f6f8fa" stroke="#afb8c1"`, "")
	p.drawAxes(a)
	overwritten := map[[2]int]bool{}
	for _, b := range a.Buffers {
		if b.InPlace {
			overwritten[[2]int{b.Offset, b.First}] = true
		}
	}
	for _, b := range a.Buffers {
		// An input and the output that overwrites it share their step half and half.
		from, to := float64(b.First), float64(b.Last+1)
		if b.InPlace {
			from += 0.5
		}
		if overwritten[[2]int{b.Offset, b.Last}] && b.Last > b.First {
			to -= 0.5
		}
		p.drawBuffer(a, b, a.x(from), a.x(to))
	}
	p.line(plotLeft, a.y(a.LowerBound), plotRight, a.y(a.LowerBound), boundLine)
	if len(a.Buffers) > 0 {
		p.peak(a.x(float64(busiest(arena))+0.5), a.top-1)
	}
	return a.top + height + 36
}

func (p *picture) nameOf(a session.Arena) string {
	name := "Main graph"
	if a.Owner >= 0 {
		name = fmt.Sprintf("%s of step %d (%s)", a.Subgraph, a.Owner, p.steps[a.Owner].Op)
	}
	if a.Segments > 1 {
		name += fmt.Sprintf(", segment %d of %d", a.Segment+1, a.Segments)
	}
	if a.OnDevice {
		name += ", on the GPU"
	}
	return name
}

// room is what a buffer takes from its arena.
func room(b session.ArenaBuffer) int { return b.Bytes + -b.Bytes&(memplan.Alignment-1) }

// busiest returns the first time at which the most bytes are live.
func busiest(a session.Arena) int {
	live := make([]int, len(a.Times)+1)
	for _, b := range a.Buffers {
		if b.InPlace {
			b.First++
		}
		live[b.First] += room(b)
		live[b.Last+1] -= room(b)
	}
	for i := 1; i < len(live); i++ {
		live[i] += live[i-1]
	}
	return slices.Index(live, slices.Max(live))
}

func (p *picture) drawAxes(a plot) {
	const tickHeight, tickWidth = 28, 36
	stride := 1
	for float64(stride)/float64(a.Bytes)*a.height < tickHeight {
		stride *= 2
	}
	for i := range a.Bytes/stride + 1 {
		y := a.y(i * stride)
		p.line(plotLeft-4, y, plotRight, y, `stroke="#d8dee4"`)
		p.text(plotLeft-8, y+4, faint+` text-anchor="end"`, sizeTo(int64(i*stride), 4))
	}
	p.text(0, 0, fmt.Sprintf(`%s text-anchor="middle" transform="translate(%d %.1f) rotate(-90)"`, faint, margin, a.top+a.height/2), "offset")
	bottom, last := a.top+a.height, math.Inf(-1)
	for time, step := range a.Times {
		x := a.x(float64(time) + 0.5)
		if time+1 < len(a.Times) && a.Times[time+1] == step {
			x = a.x(float64(time) + 1)
		}
		if x-last >= tickWidth && (time == 0 || a.Times[time-1] != step) {
			p.line(x, bottom, x, bottom+4, `stroke="#afb8c1"`)
			p.text(x, bottom+16, faint+` text-anchor="middle"`, fmt.Sprint(step))
			last = x
		}
	}
	p.text((plotLeft+plotRight)/2, bottom+32, faint+` text-anchor="middle"`, "time, in steps that do work (numbered as by --steps)")
}

func (p *picture) drawBuffer(a plot, b session.ArenaBuffer, left, right float64) {
	step := p.steps[b.Step]
	fill, label, what := cmp.Or(p.fills[step.shortOp()], otherFill), step.shortOp(), "result of"
	switch b.Role {
	case session.RoleScratch:
		fill, label, what = scratchFill, "scratch", "scratch of"
	case session.RoleCopy:
		fill, label, what = copyFill, "copy", "input copied for"
	}
	tip := []string{
		fmt.Sprintf("%s step %d (%s)", what, b.Step, step.Op), clip(step.Node, 2*longestText), b.Type,
		fmt.Sprintf("%s at offset %s", size(int64(b.Bytes)), grouped(int64(b.Offset))),
		fmt.Sprintf("live from step %d to step %d", a.Times[b.First], a.Times[b.Last]),
	}
	if b.InPlace {
		tip = append(tip, "overwrites its input")
	}
	if len(step.Of) > 1 {
		tip = append(tip, "stands for "+tally(step.operators()))
	}
	const thinnest = 1.5 // what is smaller must still be seen and pointed at
	width, height := right-left, max(a.y(b.Offset)-a.y(b.Offset+room(b)), thinnest)
	top := a.y(b.Offset) - height
	style := block(fill)
	if width < 4 { // an outline would hide the colour
		style = `fill="` + fill + `"`
	}
	p.rect(left, top, width, height, style, tip...)
	p.label(left+width/2, top+height/2, width, height, label, size(int64(b.Bytes)), b.Type)
}

// label centres as many of the lines in a block as fit. In a narrow one the first two run upwards.
func (p *picture) label(x, y, width, height float64, lines ...string) {
	const points, spacing, style = 11, 13, `font-size="11" text-anchor="middle" pointer-events="none"`
	if textWidth(lines[0], points) > width-4 {
		for _, line := range []string{lines[0] + ", " + lines[1], lines[0]} {
			if width >= spacing && textWidth(line, points) <= height-4 {
				p.text(0, 4, fmt.Sprintf(`%s transform="translate(%.1f %.1f) rotate(-90)"`, style, x, y), line)
				break
			}
		}
		return
	}
	lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" || textWidth(line, points) > width-4 })
	lines = lines[:min(len(lines), int((height-2)/spacing))]
	for i, line := range lines {
		p.text(x, y+(float64(i)-float64(len(lines)-1)/2)*spacing+4, style, line)
	}
}
