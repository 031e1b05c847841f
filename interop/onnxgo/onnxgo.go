// Package onnxgo is a backend for github.com/owulveryck/onnx-go. A program calls its NewGraph in
// place of gorgonnx.NewGraph, and changes nothing else.
//
// onnx-go does not tell a backend the model's opset. This one assumes 9, unless the model's operators
// do not fit that; see WithOpset.
package onnxgo

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"

	"gonum.org/v1/gonum/graph/simple"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// Graph is a backend.ComputationBackend that holds one model. It is for one goroutine at a time.
type Graph struct {
	topology
	opset   int // or 0 to find one
	options []session.Option

	nodes      int64
	values     []*value
	byName     map[string]*value
	operations []operation
	declared   bool // the decoder has got past the inputs, outputs and initializers

	loaded *loaded
	closed bool
}

// loaded is a session, with the values that it reads and writes at each run.
type loaded struct {
	session *session.Session
	cleanup runtime.Cleanup
	outputs []*value
}

// Option adjusts NewGraph.
type Option struct{ apply func(*Graph) }

// WithOpset gives the version of ai.onnx that the model was written for, as `ortgo inspect` shows it.
//
// Without it the opset is 9, or if the model is not valid in that, the first in which it is of 10 and
// later, then 8 and earlier. That is wrong where only an operator's meaning differs: from opset 13,
// Softmax, LogSoftmax and Hardmax work along one axis, and before it over all axes from that one on.
func WithOpset(version int) Option {
	return Option{func(g *Graph) { g.opset = version }}
}

// WithSessionOptions passes options such as session.WithThreads on to the session that runs the model.
func WithSessionOptions(options ...session.Option) Option {
	return Option{func(g *Graph) { g.options = append(g.options, options...) }}
}

// NewGraph returns an empty backend, for onnx.NewModel.
func NewGraph(options ...Option) *Graph {
	g := &Graph{topology: simple.NewWeightedDirectedGraph(0, math.Inf(1)), byName: map[string]*value{}}
	for _, option := range options {
		if option.apply != nil {
			option.apply(g)
		}
	}
	return g
}

// Run computes the outputs from the inputs as they are now. It does not change the inputs, and makes
// new output tensors, which belong to the caller. After an error the outputs are nil.
//
// The first Run optimises the model and packs its weights. An operator that is not supported gives
// an *onnx.ErrNotImplemented.
func (g *Graph) Run() error {
	if g.closed {
		return fmt.Errorf("onnxgo: %w", session.ErrClosed)
	}
	if len(g.operations) == 0 {
		return errors.New("onnxgo: there is no model: call UnmarshalBinary before Run")
	}
	for _, v := range g.values {
		if v.computed {
			v.tensor = nil
		}
	}
	inputs := session.Values{}
	for _, v := range g.values {
		if v.read && !v.computed && v.variable() {
			t, err := asDeclared(v.tensor, v.dtype)
			if err != nil {
				return fmt.Errorf("onnxgo: input %q: %w", v.name, err)
			}
			inputs[v.name] = t
			if kind := (kind{t.DType(), t.Shape().Rank()}); kind != v.kind {
				v.kind = kind
				g.unload()
			}
		}
	}
	if g.loaded == nil {
		if err := g.load(); err != nil {
			return err
		}
	}
	outputs, err := g.loaded.session.Run(context.Background(), inputs)
	if err != nil {
		return fmt.Errorf("onnxgo: %w", err)
	}
	for _, v := range g.loaded.outputs {
		v.tensor, err = toGorgonia(outputs[v.name])
		if err != nil {
			return fmt.Errorf("onnxgo: output %q: %w", v.name, err)
		}
	}
	return nil
}

// Close lets go of the packed weights and the working memory, which otherwise last until the Graph is
// collected. Outputs stay valid.
func (g *Graph) Close() error {
	g.closed = true
	g.unload()
	return nil
}

func (g *Graph) load() error {
	model, err := g.model()
	if err != nil {
		return fmt.Errorf("onnxgo: %w", err)
	}
	s, err := g.open(model)
	if err != nil {
		return err
	}
	g.loaded = &loaded{session: s, cleanup: runtime.AddCleanup(g, func(s *session.Session) { s.Close() }, s)}
	for _, output := range model.Graph.Outputs {
		g.loaded.outputs = append(g.loaded.outputs, g.byName[output.Name])
	}
	return nil
}

func (g *Graph) unload() {
	if g.loaded != nil {
		g.loaded.cleanup.Stop()
		g.loaded.session.Close()
		g.loaded = nil
	}
}

// model puts together what the decoder has said, but for the opset.
func (g *Graph) model() (*graph.Model, error) {
	built := &graph.Graph{Initializers: map[string]*tensor.Tensor{}}
	for _, v := range g.values {
		switch {
		case v.computed && v.listed:
			built.Outputs = append(built.Outputs, graph.ValueInfo{Name: v.name})
		case v.computed || !v.read:
		case v.variable():
			built.Inputs = append(built.Inputs, graph.ValueInfo{Name: v.name, Type: v.kind.open()})
		case v.tensor != nil:
			t, err := fromGorgonia(v.tensor)
			if err != nil {
				return nil, fmt.Errorf("initializer %q: %w", v.name, err)
			}
			built.Initializers[v.name] = t
		}
	}
	for _, op := range g.operations {
		if err := addNode(built, op); err != nil {
			return nil, err
		}
	}
	return &graph.Model{Graph: built}, nil
}
