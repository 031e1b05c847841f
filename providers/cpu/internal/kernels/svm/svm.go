// Package svm turns the kernel values of a support vector classifier into its verdict.
package svm

import (
	"math"
	"slices"

	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

// Classifier has a decision function for each pair of classes, in the layout of LIBSVM.
type Classifier struct {
	// Starts has the index of each class's first support vector, and then the number of vectors.
	Starts []int
	// Coefficients has a row for each of a vector's rival classes, in order.
	Coefficients []float32
	// These have a value for each pair. The last two calibrate its probability, and may be nil.
	Intercepts, Slopes, Offsets []float32
}

// Work is room for one goroutine's sums.
type Work struct {
	votes                     []int
	decisions                 []float32
	q, probabilities, product []float64
}

// NewWork returns room for Classify.
func (c *Classifier) NewWork() Work {
	classes := len(c.Starts) - 1
	w := Work{votes: make([]int, classes), decisions: make([]float32, len(c.Intercepts))}
	if c.Slopes != nil {
		w.q, w.probabilities, w.product = make([]float64, classes*classes), make([]float64, classes), make([]float64, classes)
	}
	return w
}

// Classify returns the first class that wins the most pairs. It writes each class's probability if the
// classifier is calibrated, and otherwise each pair's decision, which is positive if its first class wins.
func (c *Classifier) Classify(w *Work, scores, kernel []float32) int {
	support := func(class, row int) float32 {
		first, end := c.Starts[class], c.Starts[class+1]
		return vmath.Dot(c.Coefficients[row*len(kernel):][first:end], kernel[first:end])
	}
	clear(w.votes)
	pair := 0
	for i := range w.votes {
		for j := i + 1; j < len(w.votes); j, pair = j+1, pair+1 {
			w.decisions[pair] = support(i, j-1) + support(j, i) + c.Intercepts[pair]
			if w.decisions[pair] > 0 {
				w.votes[i]++
			} else {
				w.votes[j]++
			}
		}
	}
	if c.Slopes == nil {
		copy(scores, w.decisions)
	} else {
		c.weighPairs(w)
		w.couple()
		for i, p := range w.probabilities {
			scores[i] = float32(p)
		}
	}
	return slices.Index(w.votes, slices.Max(w.votes))
}

// weighPairs builds the matrix Q for which pᵀQp measures how far p is from the pairs' probabilities.
func (c *Classifier) weighPairs(w *Work) {
	const least = 1e-7
	classes, pair := len(w.votes), 0
	clear(w.q)
	for i := range classes {
		for j := i + 1; j < classes; j, pair = j+1, pair+1 {
			first := 1 / (1 + math.Exp(float64(w.decisions[pair]*c.Slopes[pair]+c.Offsets[pair])))
			first = min(max(first, least), 1-least)
			second := 1 - first
			w.q[i*classes+i] += second * second
			w.q[j*classes+j] += first * first
			w.q[i*classes+j], w.q[j*classes+i] = -first*second, -first*second
		}
	}
}

// couple minimises pᵀQp over distributions, one class at a time: the second method of Wu, Lin and Weng
// (2004). It stops where LIBSVM does, since models are validated against those very probabilities.
func (w *Work) couple() {
	p, classes := w.probabilities, len(w.probabilities)
	row := func(i int) []float64 { return w.q[i*classes:][:classes] }
	for i := range p {
		p[i] = 1 / float64(classes)
	}
	for range max(100, classes) {
		for i := range p {
			w.product[i] = vmath.Dot(row(i), p)
		}
		objective := vmath.Dot(p, w.product)
		if max(slices.Max(w.product)-objective, objective-slices.Min(w.product)) < 0.005/float64(classes) {
			return
		}
		for i := range p {
			change := (vmath.Dot(p, w.product) - w.product[i]) / row(i)[i]
			p[i] += change
			for j, q := range row(i) {
				p[j] /= 1 + change
				w.product[j] = (w.product[j] + change*q) / (1 + change)
			}
		}
	}
}
