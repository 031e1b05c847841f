// Package rnn binds RNN, GRU and LSTM.
package rnn

import (
	"fmt"
	"slices"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cuda/internal/bind"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/recurrent"
	"github.com/ortgo/ortgo/tensor"
)

var cells = map[string]struct {
	cell      recurrent.Cell
	functions []string
}{
	"RNN":  {recurrent.RNN, []string{"Tanh"}},
	"GRU":  {recurrent.GRU, []string{"Sigmoid", "Tanh"}},
	"LSTM": {recurrent.LSTM, []string{"Sigmoid", "Tanh", "Tanh"}},
}

// plainFunctions take no parameters. A layer with any other runs on the CPU.
var plainFunctions = []string{"Sigmoid", "Tanh", "Relu", "Softplus"}

func init() {
	bind.Register(bind.Operator{Supports: supports, Worthwhile: true, Prepare: prepare}, "RNN", "GRU", "LSTM")
}

func supports(n *ir.Node) bool {
	_, known := layerOf(n)
	return known && n.In[0].DType() == tensor.Float32
}

func layerOf(n *ir.Node) (l recurrent.Layer, known bool) {
	l = recurrent.Layer{
		Cell: cells[n.Op].cell, Directions: 1, Reverse: [2]bool{n.Text("direction") == "reverse", true}, Clip: n.Float("clip"),
		BatchFirst: n.Flag("layout"), CoupledGates: n.Flag("input_forget"), LinearBeforeReset: n.Flag("linear_before_reset"),
	}
	if n.Text("direction") == "bidirectional" {
		l.Directions = 2
	}
	names, usual := n.Texts("activations"), cells[n.Op].functions
	if len(names) == 0 {
		names = slices.Repeat(usual, int(l.Directions))
	}
	if len(names) != len(usual)*int(l.Directions) {
		return l, false
	}
	for i, name := range names {
		if !slices.Contains(plainFunctions, name) {
			return l, false
		}
		l.Functions[i/len(usual)][i%len(usual)], _ = bind.Function(ir.Activation{Op: name})
	}
	return l, true
}

type layer struct {
	kernel recurrent.Kernel
	steps  int
}

func prepare(_ *gpu.Session, n *ir.Node) (backend.Binding, error) {
	l, _ := layerOf(n)
	return backend.Binding{New: func() backend.Kernel { return &layer{kernel: recurrent.Kernel{Layer: l}} }}, nil
}

func (k *layer) Plan(c *backend.Call) error {
	x := c.In[0].Dims
	sizes := recurrent.Sizes{Steps: x[0], Batch: x[1], Inputs: x[2], Hidden: c.In[2].Dims[2]}
	if k.kernel.Layer.BatchFirst {
		sizes.Steps, sizes.Batch = x[1], x[0]
	}
	k.steps = sizes.Steps
	if k.kernel.Fault.Site == 0 {
		k.kernel.Fault = bind.Queue(c).Fault(c, k.explain)
	}
	scratch, err := k.kernel.Plan(bind.Queue(c), sizes)
	c.ReserveScratch(scratch)
	return err
}

func (k *layer) explain(length int64) error {
	return fmt.Errorf("a sequence has length %d, but there are %d steps", length, k.steps)
}

func (k *layer) Run(c *backend.Call) error {
	var in [8]param.Pointer
	var out [3]param.Pointer
	for i, o := range c.In {
		in[i] = bind.Address(o)
	}
	for i, o := range c.Out {
		out[i] = bind.Address(o)
	}
	return k.kernel.Run(bind.Queue(c), recurrent.Operands{
		X: in[0], W: in[1], R: in[2], Bias: in[3], Lengths: in[4], InitialH: in[5], InitialC: in[6], Peepholes: in[7],
		Y: out[0], FinalH: out[1], FinalC: out[2],
	}, bind.Scratch(c))
}
