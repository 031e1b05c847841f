package sliding

import (
	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/polled"
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/opspec/window"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/quant"
)

// maxBytes is MaxPool on bytes with no indices. It works on whole lines along the last axis: first
// it merges those under the window, and then it slides that line over itself.
type maxBytes struct {
	pooling
	lowest byte // as a mask, it also makes the bytes unsigned
	length int  // of a padded line, in bytes
}

func prepareMaxBytes[T int8 | uint8](lowest T) func(*ir.Node) (backend.Binding, error) {
	return func(n *ir.Node) (backend.Binding, error) {
		if len(n.Out) > 1 && n.Out[1] != nil {
			return prepareMax(lowest)(n)
		}
		return backend.Binding{Strided: true, New: func() backend.Kernel { return &maxBytes{lowest: byte(lowest)} }}, nil
	}
}

func (k *maxBytes) Plan(c *backend.Call) error {
	if err := k.pooling.Plan(c); err != nil {
		return err
	}
	last := k.axes[len(k.axes)-1]
	k.length = max(last.PadBefore+last.In, (last.Out-1)*last.Stride+last.Span()) * k.channels
	c.ReserveScratch(2 * k.length * c.Team.Size())
	return nil
}

func (k *maxBytes) Run(c *backend.Call) error {
	outer, last := k.axes[:len(k.axes)-1], k.axes[len(k.axes)-1]
	_, lines, taps := window.Sizes(outer)
	c.Team.Split(k, k.batch*lines, float64(k.batch*lines)*float64(taps+last.Kernel)*float64(k.length)/40)
	return nil
}

func (k *maxBytes) DoRange(first, end, thread int) {
	outer, last := k.axes[:len(k.axes)-1], k.axes[len(k.axes)-1]
	inLines, outLines, _ := window.Sizes(outer)
	x, y := ir.Data[byte](k.call.In[0]), ir.Data[byte](k.call.Out[0])
	memory := scratch[byte](k.call, 2*k.length*(thread+1))[2*k.length*thread:]
	merged, slid := memory[:k.length], memory[k.length:][:((last.Out-1)*last.Stride+1)*k.channels]
	team := k.call.Team
	meter := team.Meter()
	for line := first; line < end; line++ {
		quant.Fill(team, merged, k.lowest)
		window.Visit(outer, line%outLines, func(in, _ int) {
			k.raise(&meter, merged[last.PadBefore*k.channels:], x[(line/outLines*inLines+in)*last.In*k.channels:][:last.In*k.channels])
		})
		polled.Copy(team, slid, merged)
		for tap := 1; tap < last.Kernel; tap++ {
			k.raise(&meter, slid, merged[tap*last.Dilation*k.channels:][:len(slid)])
		}
		for pixel := range last.Out {
			team.PollAt(pixel)
			copy(y[(line*last.Out+pixel)*k.channels:][:k.channels], slid[pixel*last.Stride*k.channels:])
		}
		meter.Advance(5 * last.Out)
	}
}

func (k *maxBytes) raise(meter *pool.Meter, dst, x []byte) {
	const longestRun = 1 << 18
	for done := 0; done < len(x); done += longestRun {
		run := x[done:min(done+longestRun, len(x))]
		quant.Raise(dst[done:], run, k.lowest)
		meter.Advance(20 + len(run)/8)
	}
}
