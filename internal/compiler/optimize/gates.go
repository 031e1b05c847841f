package optimize

import (
	"cmp"
	"math"
	"slices"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

// GELU, Swish, HardSwish and Mish are all x times a gate of x. Exporters order and group their
// constants in many ways, so the match is algebraic: the arithmetic around the gate's function is
// reduced to coefficients, and those are compared.

// coefficientTolerance allows for constants that were rounded to the type, or written with six digits.
// A float64 graph is left alone, since it would notice.
var coefficientTolerance = map[tensor.DType]float64{tensor.Float32: 5e-6, tensor.Float16: 1e-3, tensor.BFloat16: 8e-3}

// longestArithmetic bounds how many nodes deep a match looks.
const longestArithmetic = 6

type gateMatcher struct {
	tolerance float64
	rank      int // the highest of the constants met, which a broadcast would pass on
}

func recognizeGated(b *schema.Builder, n *ir.Node) {
	if n.Op != "Mul" && n.Op != "Div" {
		return
	}
	m := gateMatcher{tolerance: coefficientTolerance[cmp.Or(n.WidenedFrom, n.Out[0].DType())]}
	outer := m.peel(n.Out[0])
	whole := outer[len(outer)-1]
	product := whole.of.From("Mul")
	if m.tolerance == 0 || product == nil || whole.shift != 0 {
		return
	}
	for side, factor := range product.In {
		gates := m.peel(product.In[1-side])
		gate := gates[len(gates)-1]
		if gate.of.Producer == nil || gate.of.SoleUse() == nil {
			continue
		}
		for _, x := range m.peel(factor) {
			scale := whole.scale * x.scale
			op, attrs := m.identify(gate.of.Producer, x.of, scale*gate.scale, scale*gate.shift)
			if op != "" && x.shift == 0 && hasRankOfAtLeast(x.of, m.rank) {
				b.Replace(n.Out[0], b.Add(op, attrs, x.of))
				return
			}
		}
	}
}

// hasRankOfAtLeast also knows that a bias passes its rank on, even to a value whose own is unknown.
func hasRankOfAtLeast(v *ir.Value, rank int) bool {
	enough := func(v *ir.Value) bool { return max(v.Rank, 0) >= rank }
	bias := v.From("Add", "Sub", "Mul", "Div")
	return enough(v) || bias != nil && slices.ContainsFunc(bias.In, enough)
}

// identify names the activation x·(scale·gate + shift), if it is one.
func (m *gateMatcher) identify(gate *ir.Node, x *ir.Value, scale, shift float64) (string, ir.Attrs) {
	if len(gate.In) == 0 {
		return "", nil
	}
	plain := m.near(scale, 1) && shift == 0
	if softplus := gate.In[0].SolelyFrom("Softplus"); gate.Op == "Tanh" && softplus != nil && softplus.In[0] == x && plain {
		return "Mish", nil
	}
	inner, ok := m.expand(gate.In[0], x, longestArithmetic)
	if !ok {
		return "", nil
	}
	// Erf and Tanh are odd, so that a sign may stand inside or outside.
	halfAbove := m.near(math.Abs(scale), 0.5) && m.near(shift, 0.5)
	sign := math.Copysign(1, scale)
	hardSigmoid := cubic{0.5, 1.0 / 6}
	switch gate.Op {
	case "Erf":
		if halfAbove && m.equal(inner.times(sign), cubic{1: 1 / math.Sqrt2}) {
			return "Gelu", nil
		}
	case "Tanh":
		if halfAbove && m.equal(inner.times(sign*math.SqrtPi/math.Sqrt2), cubic{1: 1, 3: 0.044715}) {
			return "Gelu", ir.Attrs{"approximate": "tanh"}
		}
	case "Sigmoid":
		if plain && inner == (cubic{1: inner[1]}) {
			return "Swish", ir.Attrs{"alpha": inner[1]}
		}
	case "HardSigmoid":
		if plain && m.equal(inner.times(float64(gate.Float("alpha"))).plus(cubic{float64(gate.Float("beta"))}), hardSigmoid) {
			return "HardSwish", nil
		}
	case "Clip":
		low, knownLow := gate.In[1].Scalar()
		high, _ := gate.In[2].Scalar()
		if knownLow && low == 0 && high > 0 && shift == 0 && m.near(scale*high, 1) && m.equal(inner.times(1/high), hardSigmoid) {
			return "HardSwish", nil
		}
	}
	return "", nil
}

func (m *gateMatcher) near(got, want float64) bool {
	return math.Abs(got-want) <= m.tolerance*math.Abs(want)
}

func (m *gateMatcher) equal(got, want cubic) bool {
	for i := range got {
		if !m.near(got[i], want[i]) {
			return false
		}
	}
	return true
}

// scaled stands for scale·of + shift.
type scaled struct {
	of           *ir.Value
	scale, shift float64
}

// peel lists the ways to write v as a linear function of another value, from v itself backwards.
func (m *gateMatcher) peel(v *ir.Value) []scaled {
	ways := []scaled{{v, 1, 0}}
	for range longestArithmetic {
		last := ways[len(ways)-1]
		n := last.of.From("Add", "Sub", "Mul", "Div", "Neg")
		if n == nil {
			break
		}
		source := n.In[0]
		if source.IsConst() {
			source = n.In[len(n.In)-1]
		}
		line, ok := m.expand(last.of, source, 1)
		if !ok || line[2] != 0 {
			break
		}
		ways = append(ways, scaled{source, last.scale * line[1], last.scale*line[0] + last.shift})
	}
	return ways
}

// cubic has the coefficients of a polynomial, the constant first.
type cubic [4]float64

func (p cubic) times(factor float64) cubic {
	for i := range p {
		p[i] *= factor
	}
	return p
}

func (p cubic) plus(q cubic) cubic {
	for i := range p {
		p[i] += q[i]
	}
	return p
}

func (p cubic) product(q cubic) (r cubic, fits bool) {
	for i, a := range p {
		for j, b := range q {
			if i+j < len(r) {
				r[i+j] += a * b
			} else if a*b != 0 {
				return r, false
			}
		}
	}
	return r, true
}

// expand writes v as a polynomial in x, looking at most depth nodes back.
func (m *gateMatcher) expand(v, x *ir.Value, depth int) (cubic, bool) {
	if v == x {
		return cubic{1: 1}, true
	}
	if constant, ok := v.Scalar(); ok {
		m.rank = max(m.rank, v.Rank)
		return cubic{constant}, true
	}
	n := v.From("Add", "Sub", "Mul", "Div", "Pow", "Neg")
	if n == nil || depth == 0 {
		return cubic{}, false
	}
	p, ok := m.expand(n.In[0], x, depth-1)
	if !ok || n.Op == "Neg" {
		return p.times(-1), ok
	}
	q, ok := m.expand(n.In[1], x, depth-1)
	switch {
	case !ok:
	case n.Op == "Add":
		return p.plus(q), true
	case n.Op == "Sub":
		return p.plus(q.times(-1)), true
	case n.Op == "Mul":
		return p.product(q)
	case n.Op == "Div" && q == cubic{q[0]}:
		return p.times(1 / q[0]), true
	case n.Op == "Pow" && (q == cubic{2} || q == cubic{3}):
		square, fits := p.product(p)
		if !fits || q[0] == 2 {
			return square, fits
		}
		return square.product(p)
	}
	return cubic{}, false
}
