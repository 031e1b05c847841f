package pipeline

import (
	"cmp"
	"math"
	"slices"
	"strconv"
)

// Class is one of a classifier's answers. Label is from id2label in the model's config.json.
type Class struct {
	Index int
	Label string
	Score float32
}

func (c modelConfig) class(index int, score float32) Class {
	label, named := c.Labels[index]
	if !named {
		label = "LABEL_" + strconv.Itoa(index)
	}
	return Class{index, label, score}
}

// classes turns logits, which it changes, into scores as the model's problem_type says. The best come first.
func (c modelConfig) classes(logits []float32, s settings) []Class {
	switch {
	case s.raw || c.Problem == "regression":
	case c.Problem == "multi_label_classification" || len(logits) == 1:
		logits = convert(logits, sigmoid)
	default:
		softmax(logits)
	}
	return convert(best(logits, s.top), func(i int) Class { return c.class(i, logits[i]) })
}

// best returns the indices of the highest scores, or of all if count is 0. Equal ones keep their order.
func best(scores []float32, count int) []int {
	order := indices(len(scores))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	return order[:min(cmp.Or(count, len(order)), len(order))]
}

func argmax(scores []float32) (at int) {
	for i, score := range scores {
		if score > scores[at] {
			at = i
		}
	}
	return at
}

func sigmoid(x float32) float32 { return float32(1 / (1 + math.Exp(-float64(x)))) }

func softmax(logits []float32) {
	highest, sum := slices.Max(logits), 0.0
	for i, x := range logits {
		logits[i] = float32(math.Exp(float64(x - highest)))
		sum += float64(logits[i])
	}
	for i := range logits {
		logits[i] /= float32(sum)
	}
}
