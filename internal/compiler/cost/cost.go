// Package cost estimates the work of a node from its shapes, whatever kernel runs it.
package cost

import (
	"slices"
	"strings"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

// Work is what one or more calls do.
type Work struct {
	// Operations counts a multiplication and its addition as two. The bias and activation of a product
	// are left out, as is usual, and so is what a kernel saves by a cleverer method.
	Operations int64
	// Bytes counts each input and output once.
	Bytes int64
}

// Add adds other to w.
func (w *Work) Add(other Work) {
	w.Operations += other.Operations
	w.Bytes += other.Bytes
}

// Sub returns what w has beyond other.
func (w Work) Sub(other Work) Work {
	return Work{w.Operations - other.Operations, w.Bytes - other.Bytes}
}

// An Estimator keeps room for its working, so that it does not allocate once warm.
type Estimator struct{ given, shape []int }

// Of returns the work of a call that has passed its shape rule, and whose outputs are not views.
func (e *Estimator) Of(c *ir.Call) Work {
	// A fused form mostly has the name and the first inputs of the plain one.
	op := strings.TrimPrefix(c.Op, schema.Internal)
	work := Work{Bytes: bytesRead(op, c)}
	for _, out := range c.Out {
		work.Bytes += Bytes(out)
	}
	if work.Bytes > 0 {
		work.Operations = e.operations(op, c)
	}
	return work
}

// Bytes is the size of an operand's elements, without those that a broadcast repeats.
func Bytes(o *ir.Operand) int64 {
	if o == nil || o.DType == tensor.Undefined {
		return 0
	}
	bytes := int64(o.DType.Size())
	for axis, d := range o.Dims {
		if d == 0 || o.Strides[axis] != 0 {
			bytes *= int64(d)
		}
	}
	return bytes
}

func bytesRead(op string, c *ir.Call) (bytes int64) {
	if schema.Of(c.Node).ShapeOnly {
		return 0
	}
	switch op {
	case "Gather", "GatherElements", "GatherND":
		return Bytes(c.Out[0]) + Bytes(c.In[1])
	case "Experts":
		for _, in := range c.In[3:] {
			bytes += Bytes(in)
		}
		// As if the tokens' choices all differed.
		tokens, experts := int64(c.In[1].Dims[0]), int64(c.In[1].Dims[1])
		return bytes/experts*min(tokens*int64(c.Int("k")), experts) + Bytes(c.In[0]) + Bytes(c.In[1]) + Bytes(c.In[2])
	case "com.microsoft.GatherBlockQuantized":
		// The scales and zero points are read in the same proportion as the table.
		table := Bytes(c.In[0]) + Bytes(c.In[2]) + Bytes(c.In[3])
		weights := count(c.In[2]) * int64(c.Int("block_size"))
		return int64(float64(table)*float64(count(c.Out[0]))/float64(max(weights, 1))) + Bytes(c.In[1])
	}
	for i, in := range c.In {
		// Attention's three inputs may be one value, and a residual may be a layer's own input.
		if !repeats(c.Node.In[:i], c.Node.In[i]) {
			bytes += Bytes(in)
		}
	}
	return bytes
}

// repeats looks only at the first inputs, so that a Concat of thousands does not take quadratic time.
func repeats(earlier []*ir.Value, v *ir.Value) bool {
	return slices.Contains(earlier[:min(len(earlier), 8)], v)
}
