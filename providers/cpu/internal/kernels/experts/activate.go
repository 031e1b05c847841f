package experts

import (
	"math"

	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

// Gating says where the values lie that the activated gates multiply.
type Gating int

// The kinds of gating.
const (
	Ungated     Gating = iota
	Interleaved        // each follows its gate
	Halves             // they follow all the gates
	Separate           // they come from a projection of their own
	Squared            // they are the activated gates themselves
)

// Activation is what an expert does between its projections.
type Activation struct {
	Function vmath.Activation
	Gating   Gating
	// Limit bounds the gates from above, before the function or after it, and the values on both sides. It may be infinite.
	Limit      float32
	LimitAfter bool
	// Shift is then added to the values.
	Shift float32
}

// fused reports whether the first projection makes the values too.
func (a *Activation) fused() bool { return a.Gating == Interleaved || a.Gating == Halves }

// apply takes a row of the first projection. values has the row of a separate one, or else is free.
func (a *Activation) apply(out, gates, values []float32) {
	switch a.Gating {
	case Ungated, Squared:
		vmath.Activate(a.Function, out, gates)
		if a.Gating == Squared {
			vmath.MulRuns(out, out, out)
		}
		return
	case Interleaved:
		for i := range out {
			out[i], values[i] = gates[2*i], gates[2*i+1]
		}
		gates = out
	case Halves:
		gates, values = gates[:len(out)], gates[len(out):]
	case Separate:
	}
	ceiling := vmath.Activation{Kind: vmath.ActClip, Alpha: float32(math.Inf(-1)), Beta: a.Limit}
	first, second := ceiling, a.Function
	if a.LimitAfter {
		first, second = second, first
	}
	vmath.Activate(first, out, gates)
	vmath.Activate(second, out, out)
	vmath.Activate(vmath.Activation{Kind: vmath.ActClip, Alpha: -a.Limit, Beta: a.Limit}, values, values)
	vmath.ScaleShift(values, values, 1, a.Shift)
	vmath.MulRuns(out, out, values)
}
