// Package recurrent runs RNN, GRU and LSTM layers. One GEMM projects all the inputs. Each step then has a GEMM for
// the states of both directions, and a kernel for the gates.
package recurrent

//go:generate go run ../ptxgen

import (
	"embed"

	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/gemm"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
)

//go:embed ptx
var ptx embed.FS

var (
	module                     = gpu.NewModule(ptx, "cells")
	beginKernel, endKernel     = module.Kernel("begin_states"), module.Kernel("end_states")
	resetKernel, advanceKernel = module.Kernel("reset_states"), module.Kernel("advance_states")
)

const floatBytes = 4

// Sizes are those of one run.
type Sizes struct{ Steps, Batch, Inputs, Hidden int }

// product multiplies dense rows by weights whose depth is innermost.
type product struct {
	problem gemm.Problem
	kernel  gemm.Kernel
}

// plan takes the distance between the result's rows, which is also that between two directions' weights, in columns.
func (m *product) plan(q *gpu.Queue, directions, rows, depth, columns, width int) (scratch int, err error) {
	m.problem = gemm.Problem{
		Alpha: 1, Rows: gemm.Axis{Size: rows, A: depth, Y: width}, Columns: gemm.Axis{Size: columns, B: depth, Y: 1}, Depth: gemm.Axis{Size: depth, A: 1, B: 1},
		Batch: append(m.problem.Batch[:0], gemm.Axis{Size: directions, A: rows * depth, B: width * depth, Y: rows * width}),
	}
	return m.kernel.Plan(q, &m.problem)
}

// Kernel runs a Layer.
type Kernel struct {
	Layer Layer
	// Fault reports a sequence's length that is out of range.
	Fault param.Fault

	sizes                   Sizes
	launch                  gpu.Launch[cellParams]
	input, state, candidate product
	// These are the bytes of the parts of the scratch memory.
	stateBytes, projectedBytes int
}

// resetsFirst reports whether the candidate's product has to wait for the reset gate.
func (k *Kernel) resetsFirst() bool { return k.Layer.Cell == GRU && !k.Layer.LinearBeforeReset }

// Plan returns the bytes of scratch memory that Run needs.
func (k *Kernel) Plan(q *gpu.Queue, s Sizes) (scratch int, err error) {
	directions, width := int(k.Layer.Directions), int(k.Layer.Cell)*s.Hidden
	k.sizes, k.stateBytes = s, aligned.Up(directions*s.Batch*s.Hidden*floatBytes)
	k.projectedBytes = aligned.Up(s.Steps * s.Batch * directions * width * floatBytes)
	plan := func(m *product, matrices, rows, depth, columns, width int) {
		if err == nil && s.Steps > 0 {
			var own int
			own, err = m.plan(q, matrices, rows, depth, columns, width)
			scratch = max(scratch, own)
		}
	}
	plan(&k.input, 1, s.Steps*s.Batch, s.Inputs, directions*width, directions*width)
	if k.resetsFirst() {
		plan(&k.state, directions, s.Batch, s.Hidden, 2*s.Hidden, width)
		plan(&k.candidate, directions, s.Batch, s.Hidden, s.Hidden, width)
	} else {
		plan(&k.state, directions, s.Batch, s.Hidden, width, width)
	}
	return k.projectedBytes + (3+int(k.Layer.Cell))*k.stateBytes + scratch, err
}

// Run puts every step on the queue.
func (k *Kernel) Run(q *gpu.Queue, o Operands, scratch param.Pointer) error {
	s, p := k.sizes, &k.launch.Params
	take := func(bytes int) param.Pointer {
		scratch = scratch.Add(bytes)
		return scratch.Add(-bytes)
	}
	*p = cellParams{
		At: o, Layer: k.Layer, Fault: k.Fault, Steps: int64(s.Steps), Batch: int64(s.Batch), Hidden: int64(s.Hidden),
		Projected: take(k.projectedBytes), H: take(k.stateBytes), C: take(k.stateBytes), Reset: take(k.stateBytes),
		Recurrent: take(int(k.Layer.Cell) * k.stateBytes),
	}
	err := k.eachUnit(q, beginKernel)
	if err == nil && s.Steps > 0 {
		err = k.input.kernel.Run(q, gemm.Operands{A: o.X, B: o.W, Y: p.Projected}, scratch)
	}
	for ; err == nil && p.Step < p.Steps; p.Step++ {
		err = k.step(q, scratch)
	}
	if err != nil {
		return err
	}
	return k.eachUnit(q, endKernel)
}

func (k *Kernel) step(q *gpu.Queue, scratch param.Pointer) error {
	p, hidden := &k.launch.Params, k.sizes.Hidden
	if err := k.state.kernel.Run(q, gemm.Operands{A: p.H, B: p.At.R, Y: p.Recurrent}, scratch); err != nil {
		return err
	}
	if k.resetsFirst() {
		if err := k.eachUnit(q, resetKernel); err != nil {
			return err
		}
		o := gemm.Operands{A: p.Reset, B: p.At.R.Add(2 * hidden * hidden * floatBytes), Y: p.Recurrent.Add(2 * hidden * floatBytes)}
		if err := k.candidate.kernel.Run(q, o, scratch); err != nil {
			return err
		}
	}
	return k.eachUnit(q, advanceKernel)
}

func (k *Kernel) eachUnit(q *gpu.Queue, kernel *gpu.Kernel) error {
	return k.launch.RunEach(q, kernel, int(k.Layer.Directions)*k.sizes.Batch*k.sizes.Hidden, threads)
}
