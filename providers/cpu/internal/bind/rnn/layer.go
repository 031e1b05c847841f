package rnn

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/recurrent"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

func layerOf(n *ir.Node) (*recurrent.Layer, error) {
	layer := &recurrent.Layer{
		Cell: cells[n.Op].cell, Clip: n.Float("clip"),
		CoupledGates: n.Flag("input_forget"), LinearBeforeReset: n.Flag("linear_before_reset"),
		Directions: []recurrent.Direction{{Reverse: n.Text("direction") == "reverse"}},
	}
	if n.Text("direction") == "bidirectional" {
		layer.Directions = append(layer.Directions, recurrent.Direction{Reverse: true})
	}
	names, each := n.Texts("activations"), len(cells[n.Op].functions)
	count := each * len(layer.Directions)
	switch {
	case len(names) == 0:
		names = slices.Repeat(cells[n.Op].functions, len(layer.Directions))
	case n.Op == "RNN" && len(names) == 2: // the specification's default has two, whatever the direction
		names = names[:count]
	case len(names) != count:
		return nil, fmt.Errorf("it has %d activations, but needs %d", len(names), count)
	}
	alphas, betas := parameters(n.Floats("activation_alpha")), parameters(n.Floats("activation_beta"))
	for i, name := range names {
		f, ok := function(name, &alphas, &betas)
		if !ok {
			return nil, fmt.Errorf("activation %q is not supported", name)
		}
		layer.Directions[i/each].Functions[i%each] = f
	}
	return layer, nil
}

// parameters are used up in order, by the functions that take one.
type parameters []float32

func (p *parameters) next(fallback float32) float32 {
	if len(*p) > 0 {
		fallback, *p = (*p)[0], (*p)[1:]
	}
	return fallback
}

func function(name string, alphas, betas *parameters) (f recurrent.Function, ok bool) {
	switch strings.ToLower(name) {
	case "relu":
		f.Kind = vmath.ActRelu
	case "tanh":
		f.Kind = vmath.ActTanh
	case "sigmoid":
		f.Kind = vmath.ActSigmoid
	case "softplus":
		f.Kind = vmath.ActSoftplus
	case "leakyrelu":
		f.Kind, f.Alpha = vmath.ActLeakyRelu, alphas.next(0.01)
	case "elu":
		f.Kind, f.Alpha = vmath.ActElu, alphas.next(1)
	case "affine":
		f.Kind, f.Alpha, f.Beta = vmath.ActAffine, alphas.next(1), betas.next(0)
	case "hardsigmoid":
		f.Kind, f.Alpha, f.Beta = vmath.ActHardSigmoid, alphas.next(0.2), betas.next(0.5)
	case "softsign":
		f.Custom = func(x float64) float64 { return x / (1 + math.Abs(x)) }
	case "scaledtanh":
		alpha, beta := float64(alphas.next(1)), float64(betas.next(1))
		f.Custom = func(x float64) float64 { return alpha * math.Tanh(beta*x) }
	case "thresholdedrelu":
		threshold := float64(alphas.next(1))
		f.Custom = func(x float64) float64 {
			if x <= threshold {
				return 0
			}
			return x
		}
	default:
		return f, false
	}
	return f, true
}
