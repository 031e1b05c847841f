package conv

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/gemm"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/stencil"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

// fewOutputsPlan is for so few output channels that a product would leave most lanes idle, as where a model
// ends in a mask or an image. Each output channel is a depthwise convolution, summed over the channels.
type fewOutputsPlan struct {
	*Plan
	stencils []stencil.Plan // by output channel
	step     int            // lines that are filtered at a time
	filtered int            // elements in those
}

const (
	mostFewOutputs      = 4
	filteredElements    = 6 << 10
	longestFilteredLine = 1 << 20
)

// prepare reports whether the method is the best for the plan.
func (t *fewOutputsPlan) prepare(p *Plan) bool {
	s, line := p.filter.shape, float64(p.axes[len(p.axes)-1].Out)*float64(p.filter.shape.In)
	taps, in := float64(s.Taps), float64(s.In)
	// In cycles for each pixel.
	product, fewOutputs := 0.67*taps*in+18, float64(s.Out)*(in*(0.1*taps+0.4)+10)
	if !p.filter.Constant || p.Prologue != nil || p.Pitch != 0 || s.Groups != 1 || s.In < 8 || s.Out > mostFewOutputs || s.Taps == 0 || line > longestFilteredLine || fewOutputs > 0.8*product {
		return false
	}
	t.Plan = p
	if len(t.stencils) != s.Out {
		t.stencils = make([]stencil.Plan, s.Out)
	}
	for out := range t.stencils {
		t.stencils[out].Weights = p.filter.byOutput()[out*s.Taps*s.In:]
		t.stencils[out].Prepare(p.team, p.batch, s.In, p.axes)
	}
	t.step = max(filteredElements/int(line), 1)
	t.filtered = t.step * int(line)
	p.team.Reserve(t.scratchAt() + t.stencils[0].Scratch())
	return true
}

func (t *fewOutputsPlan) scratchAt() int {
	return aligned.Up(4 * (t.filtered + t.filtered/t.filter.shape.In))
}

// byOutput returns the weights ordered by output channel, tap and input channel. They must fit one panel.
func (f *Filter) byOutput() []float32 {
	f.reordering.Do(func() {
		depth := f.shape.Taps * f.shape.In
		f.reordered = aligned.Make[float32](depth * f.shape.Out)
		for i := range f.reordered {
			f.reordered[i] = f.data[i%depth*gemm.PanelWidth()+i/depth]
		}
	})
	return f.reordered
}

func (t *fewOutputsPlan) run() {
	lines, _ := t.stencils[0].Lines()
	t.team.Split(t, lines, t.stencils[0].Nanoseconds()*float64(len(t.stencils)))
}

// DoRange computes some lines of the output.
func (t *fewOutputsPlan) DoRange(first, end, thread int) {
	s, local := t.filter.shape, t.team.Local(thread)
	_, width := t.stencils[0].Lines()
	memory := unsafe.Slice((*float32)(local), t.scratchAt()/4)
	for line := first; line < end; line += t.step {
		t.team.Poll()
		pixels, at := min(t.step, end-line)*width, line*width*s.Out
		out, residual, sums := t.Out[at:][:pixels*s.Out], from(t.Residual, at), memory[t.filtered:][:pixels]
		for channel := range t.stencils {
			t.stencils[channel].RunLines(memory, t.In, 0, line, line+pixels/width, unsafe.Add(local, t.scratchAt()))
			vmath.SumRows(sums, &memory[0], s.In, s.In)
			if t.Bias != nil {
				vmath.ScaleShift(sums, sums, 1, t.Bias[channel])
			}
			for pixel, sum := range sums {
				if residual != nil {
					sum += residual[pixel*s.Out+channel]
				}
				out[pixel*s.Out+channel] = sum
			}
		}
		t.Activation.Apply(&out[0], &out[0], len(out))
	}
}
