// Package cudnn convolves with the graph API of cuDNN 9, if that is installed and willing.
package cudnn

import (
	"errors"

	"github.com/ortgo/ortgo/internal/opspec/window"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
	"github.com/ortgo/ortgo/providers/cuda/internal/libraries"
)

// Problem is Y = Epilogue(conv(A, B)). A, Y and the residual are NHWC, B is KRSC, and none has gaps.
type Problem struct {
	Half           bool
	Images, Groups int
	// In and Out count the channels of one group.
	In, Out       int
	Height, Width window.Axis
	Epilogue      libraries.Epilogue
}

// Convolution is one kernel's use of the library. It implements libraries.Call.
type Convolution struct {
	handle       *handle
	entry        *libraries.Entry[*plan]
	shape        shape
	epiloguePass libraries.EpiloguePass
}

// Plan reports whether the library takes the problem.
func (c *Convolution) Plan(q *gpu.Queue, p *Problem) bool {
	mode := libraries.ModeOf(q.Session, p.Half)
	fuses, usable := Library.Usable(q, mode)
	return usable && c.plan(q, mode, fuses, p) == nil
}

var errUnsuited = errors.New("the convolution does not suit cuDNN")

// plan asks for one kernel, and failing that for the convolution alone.
func (c *Convolution) plan(q *gpu.Queue, mode libraries.Mode, fuses libraries.Fusion, p *Problem) (err error) {
	c.Release()
	depth, channels := p.Height.Kernel*p.Width.Kernel*p.In, p.Groups*p.Out
	count := p.Images * p.Height.Out * p.Width.Out * channels
	counts := [...]int{p.Images * p.Height.In * p.Width.In * p.Groups * p.In, channels * depth, count}
	if min(counts[0], counts[1], count) < 1 || max(counts[0], counts[1], count) > libraries.MaxElements || !symmetric(p.Height) || !symmetric(p.Width) {
		return errUnsuited
	}
	c.handle, err = handleOf(q)
	if err != nil {
		return err
	}
	take := func(fusion libraries.Fusion, rest libraries.Epilogue) error {
		c.Release()
		c.shape = shape{mode, p.Images, p.Groups, p.In, p.Out, p.Height, p.Width, fusion, fusion != 0 && p.Epilogue.Residual}
		c.entry = c.handle.plans.Acquire(c.shape)
		c.epiloguePass.Plan(mode, rest, count, channels)
		return c.entry.Err
	}
	if fusion := p.Epilogue.Fusion() & fuses; fusion != 0 && p.Epilogue.Bias && take(fusion, libraries.Epilogue{}) == nil {
		return nil
	}
	if depth < libraries.MinUnfusedDepth && p.Epilogue != (libraries.Epilogue{}) {
		return errUnsuited
	}
	return take(0, p.Epilogue)
}

// symmetric reports whether the padding before an axis would serve after it too, and leaves no window empty.
func symmetric(a window.Axis) bool {
	room := a.In + 2*a.PadBefore - a.Span()
	return a.PadBefore >= 0 && a.PadBefore < a.Span() && room >= 0 && room/a.Stride+1 == a.Out
}

func (c *Convolution) Scratch() int { return libraries.ScratchFor(c.entry.Plan.workspace) }

func (c *Convolution) OnePass() bool { return !c.epiloguePass.Needed() }

func (c *Convolution) Release() {
	c.entry.Release()
	c.entry = nil
}

// Run may fail for these operands alone, and then leaves rubbish in Y.
func (c *Convolution) Run(q *gpu.Queue, o libraries.Operands, scratch param.Pointer) error {
	if !o.Aligned(alignment) {
		return errUnsuited
	}
	h, p, residual := c.handle, c.entry.Plan, o.Y
	if c.shape.residual {
		residual = o.Residual
	}
	h.addresses = [...]uintptr{uintptr(o.A), uintptr(o.B), uintptr(o.Y), uintptr(o.Bias), uintptr(residual)}
	h.workspace[0] = libraries.Workspace(scratch, p.workspace)
	tensors := len(h.ids)
	if c.shape.fusion == 0 {
		tensors = 3
	}
	c.entry.Running(q)
	pack := h.create(packKind)
	packAddresses.set(h, pack, h.addresses[:tensors]...)
	packIDs.set(h, pack, h.ids[:tensors]...)
	packWorkspace.set(h, pack, h.workspace[:]...)
	h.Do(finalize, pack)
	h.Do(execute, h.handle, p.executable, pack)
	if err := errors.Join(h.Failure(), h.Destroy(destroyDescriptor, pack)); err != nil {
		return err
	}
	return c.epiloguePass.Run(q, o)
}

const testImages, testHeight, testWidth, testIn, testOut, testKernel = 2, 6, 8, 32, 64, 3

// Library is cuDNN.
var Library = &libraries.Library{Name: "cuDNN", Load: load, SelfTest: libraries.SelfTest{
	A: testImages * testHeight * testWidth * testIn, B: testOut * testKernel * testKernel * testIn,
	Rows: testImages * testHeight * testWidth, Columns: testOut,
	Sum: func(a, b []float64, pixel, channel int) (sum float64) {
		for tap := range testKernel * testKernel {
			down, across := tap/testKernel-1, tap%testKernel-1
			if y, x := pixel/testWidth%testHeight+down, pixel%testWidth+across; y < 0 || y >= testHeight || x < 0 || x >= testWidth {
				continue
			}
			for k := range testIn {
				sum += a[(pixel+down*testWidth+across)*testIn+k] * b[(channel*testKernel*testKernel+tap)*testIn+k]
			}
		}
		return sum
	},
	Plan: func(q *gpu.Queue, mode libraries.Mode, e libraries.Epilogue) (libraries.Call, error) {
		axis := func(size int) window.Axis {
			return window.Axis{In: size, Out: size, Kernel: testKernel, Stride: 1, Dilation: 1, PadBefore: 1, PadAfter: 1}
		}
		c := new(Convolution)
		return c, c.plan(q, mode, libraries.Identity|libraries.Relu, &Problem{
			Images: testImages, Groups: 1, In: testIn, Out: testOut, Height: axis(testHeight), Width: axis(testWidth), Epilogue: e,
		})
	},
}}
