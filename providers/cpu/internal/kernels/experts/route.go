package experts

import (
	"math"
	"unsafe"

	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

// Routing says how a token's logits choose its experts and their shares.
type Routing struct {
	// Chosen counts a token's experts: those with the largest logits, and of equal ones the last.
	Chosen int
	// Normalize makes their shares add up to 1.
	Normalize bool
	// Sparse takes each share from a softmax over only the logits that are left and lie close to its own, as SparseMixer does.
	Sparse bool
}

type choice struct {
	expert int32
	share  float32
}

type routingTask Mixture

// DoRange routes some tokens.
func (t *routingTask) DoRange(first, end, thread int) {
	local := unsafe.Slice((*float32)(t.team.Local(thread)), 2*t.Experts)
	left, shares := local[:t.Experts], local[t.Experts:]
	for token := first; token < end; token++ {
		logits, choices := t.Logits[token*t.Experts:][:t.Experts], t.choices[token*t.Chosen:][:t.Chosen]
		if t.Shares != nil {
			copy(shares, t.Shares[token*t.Experts:])
		} else {
			vmath.Softmax(shares, logits)
		}
		// A NaN is chosen first, so that it shows.
		for i, logit := range logits {
			left[i] = logit
			if math.IsNaN(float64(logit)) {
				left[i] = float32(math.Inf(1))
			}
		}
		var sum float32
		for i := range choices {
			t.team.Poll()
			expert := lastLargest(left)
			choices[i] = choice{int32(expert), shares[expert]}
			if t.Sparse {
				choices[i].share = sparseShare(left, left[expert])
			}
			sum += choices[i].share
			left[expert] = float32(math.NaN())
		}
		for i := 0; t.Normalize && sum != 0 && i < len(choices); i++ {
			choices[i].share /= sum
		}
	}
}

// lastLargest passes over NaN.
func lastLargest(values []float32) (index int) {
	best := float32(math.Inf(-1))
	for i, value := range values {
		if value >= best {
			index, best = i, value
		}
	}
	return index
}

func sparseShare(logits []float32, best float32) float32 {
	const jitter = 0.01
	sum := 0.0
	for _, logit := range logits {
		if !math.IsNaN(float64(logit)) && !((best-logit)/max(logit, -logit, best) > 2*jitter) {
			sum += math.Exp(float64(logit - best))
		}
	}
	return float32(1 / sum)
}

// sortChoices lists the choices expert by expert. Afterwards ends has where each expert's stop.
func (m *Mixture) sortChoices() {
	clear(m.ends)
	for _, c := range m.choices {
		m.ends[c.expert]++
	}
	start := 0
	for expert, count := range m.ends {
		m.ends[expert], start = start, start+count
	}
	for i, c := range m.choices {
		m.team.PollAt(i)
		m.sorted[m.ends[c.expert]] = i
		m.ends[c.expert]++
	}
}
