package generate

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func normalLogits(count int, deviation, shift float64) []float32 {
	rng, logits := rand.New(rand.NewPCG(1, 2)), make([]float32, count)
	for i := range logits {
		logits[i] = float32(deviation*rng.NormFloat64() + shift)
	}
	return logits
}

// probabilities takes the steps one after another, on the whole vocabulary sorted.
func probabilities(logits []float32, how sampling) []float64 {
	order, p := make([]int, len(logits)), make([]float64, len(logits))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(logits[b], logits[a]) })
	order = order[:min(cmp.Or(how.topK, len(order)), len(order))]
	var total, before, kept float64
	for _, token := range order {
		p[token] = math.Exp(float64(logits[token]-logits[order[0]]) / how.temperature)
		total += p[token]
	}
	for _, token := range order {
		weight := p[token]
		if before >= how.topP*total || weight < how.minP {
			p[token] = 0
		}
		before, kept = before+weight, kept+p[token]
	}
	for i := range p {
		p[i] /= kept
	}
	return p
}

func TestSamplerDrawsFromTheRightDistribution(t *testing.T) {
	const draws = 6000
	for _, how := range []sampling{
		{temperature: 1, topP: 1}, {temperature: 0.3, topP: 1}, {temperature: 2, topP: 0.4}, {temperature: 1, topP: 0.9, minP: 0.05},
		{temperature: 1, topP: 1, topK: 3}, {temperature: 3, topP: 0.7, topK: 40}, {temperature: 1, topP: 1, topK: 40, minP: 0.2},
	} {
		for _, shift := range []float64{0, -50} {
			how.penalty, how.seed = 1, new(uint64(7))
			logits, s := normalLogits(301, 2, shift), newSampler(how, nil)
			counts := make([]float64, len(logits))
			for range draws {
				token, err := s.next(logits)
				if err != nil {
					t.Fatal(err)
				}
				counts[token]++
			}
			for token, p := range probabilities(logits, how) {
				if p == 0 && counts[token] > 0 || math.Abs(counts[token]-p*draws) > 5*math.Sqrt(p*draws)+2 {
					t.Errorf("%+v: token %d was drawn %v times, but %.1f were expected", how, token, counts[token], p*draws)
				}
			}
		}
	}
}

func TestSamplerPenalizesAndRefuses(t *testing.T) {
	s := newSampler(sampling{penalty: 2, suppressed: []int32{3}}, []int32{0})
	for _, want := range []int32{1, 2, 0} {
		if got, err := s.next([]float32{4, 3.5, 3, 9}); got != want || err != nil {
			t.Errorf("got %d, %v; want %d", got, err, want)
		}
	}
	nan := float32(math.NaN())
	for _, logits := range [][]float32{{1, nan}, {-nan, -nan}, {float32(math.Inf(-1))}} {
		if _, err := s.next(logits); err == nil {
			t.Errorf("a token was chosen from %v", logits)
		}
	}
}

func BenchmarkSampler(b *testing.B) {
	logits := normalLogits(150_000, 2, 0)
	for i := range 12 { // a trained model has a few likely tokens, far above the rest
		logits[i*9973] = 20 - float32(i)/2
	}
	for name, how := range map[string]sampling{
		"greedy": {topP: 1}, "temperature": {temperature: 1, topP: 1}, "top-p": {temperature: 1, topP: 0.9}, "top-k": {temperature: 1, topP: 0.9, topK: 50},
	} {
		b.Run(name, func(b *testing.B) {
			how.penalty = 1
			s := newSampler(how, nil)
			for b.Loop() {
				if _, err := s.next(logits); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
