package runtime

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/strided"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/tensor"
)

// iterate runs a body once. Its results become its next inputs with no copy: it sees that an input
// lies in its last output, and writes to a second buffer.
func iterate(c *backend.Call, body *graphState, iteration int) error {
	if c.Team.Cancelled() {
		return errCancelled
	}
	if err := body.run(); err != nil {
		return fmt.Errorf("in iteration %d: %w", iteration, err)
	}
	return nil
}

// carry feeds a range of a body's inputs from its results.
func (g *graphState) carry(firstInput, firstOutput, count int) error {
	for i := range count {
		if err := g.feed(firstInput+i, g.result(firstOutput+i)); err != nil {
			return err
		}
	}
	return nil
}

type loopKernel struct {
	bodies
	iteration, going *valueState
	collectors       []collector
	copier           strided.Copy
}

func newLoopKernel(n *ir.Node, b bodies) backend.Kernel {
	k := &loopKernel{bodies: b, iteration: newValueState(tensor.Int64), going: newValueState(tensor.Bool)}
	k.iteration.own.Base, k.going.own.Base = unsafe.Pointer(new(int64)), unsafe.Pointer(new(true))
	// ONNX Runtime gives vectors of one element to a body that declares them, and models rely on it.
	for i, s := range []*valueState{k.iteration, k.going} {
		if len(n.Body("body").DeclaredInputs[i].Dims) == 1 {
			s.Dims, s.Strides = append(s.Dims, 1), append(s.Strides, 1)
		}
	}
	k.collectors = make([]collector, len(n.Out)-(len(n.Args())-2))
	return k
}

func (k *loopKernel) Run(c *backend.Call) error {
	body, err := k.enter(c, 0)
	if err != nil {
		return err
	}
	trips, going, carried := int64(math.MaxInt64), int64(1), len(c.Out)-len(k.collectors)
	if c.In[0] != nil {
		trips, err = single(c.In[0], "the trip count")
		if err != nil {
			return err
		}
	}
	if c.In[1] != nil {
		going, err = single(c.In[1], "the condition")
		if err != nil {
			return err
		}
	}
	if trips <= 0 || going == 0 {
		return k.skip(c, carried)
	}
	for i := range carried {
		if err := body.feed(2+i, c.In[2+i]); err != nil {
			return err
		}
	}
	for i := 0; int64(i) < trips && going != 0; i++ {
		if err := k.step(c, body, i, carried); err != nil {
			return err
		}
		// ONNX Runtime obeys the body's condition even when the node is given none, and exporters rely on it.
		going, err = single(body.result(0), "the body's condition")
		if err != nil {
			return err
		}
	}
	for i := range c.Out {
		from := body.result(1 + i)
		if i >= carried {
			from = &k.collectors[i-carried].Operand
		}
		if err := aliasResult(c, i, from); err != nil {
			return err
		}
	}
	return nil
}

func (k *loopKernel) step(c *backend.Call, body *graphState, i, carried int) error {
	*(*int64)(k.iteration.own.Base) = int64(i)
	if err := errors.Join(body.feed(0, &k.iteration.Operand), body.feed(1, &k.going.Operand)); err != nil {
		return err
	}
	if i > 0 {
		if err := body.carry(2, 1, carried); err != nil {
			return err
		}
	}
	if err := iterate(c, body, i); err != nil {
		return err
	}
	for j := range k.collectors {
		if err := k.collectors[j].add(c, &k.copier, i, body.result(1+carried+j)); err != nil {
			return err
		}
	}
	return nil
}

// skip gives the results of no iterations.
func (k *loopKernel) skip(c *backend.Call, carried int) error {
	for i := range c.Out {
		var err error
		if i < carried {
			err = passThrough(c, i, c.In[2+i], &k.copier)
		} else {
			c.Temp[0] = declaredDims(append(c.Temp[0][:0], 0), c.Body("body"), 1+i)
			err = c.Resize(i, c.Temp[0]...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// declaredDims appends the shape of an output of a body that never ran, with 0 for what is not fixed.
func declaredDims(dst []int, body *ir.Graph, output int) []int {
	for _, d := range body.Declared[output].Dims {
		dst = append(dst, max(d.Size, 0))
	}
	return dst
}

// A collector stacks one result of each iteration along a new first axis.
type collector struct {
	ir.Operand
	memory     ir.Buffer
	allocation allocation
}

func (k *collector) add(c *backend.Call, copier *strided.Copy, index int, from *ir.Operand) error {
	if index == 0 {
		k.DType, k.Buffer = from.DType, &k.memory
		k.Dims = append(append(k.Dims[:0], 0), from.Dims...)
	} else if !slices.Equal(k.Dims[1:], from.Dims) {
		return fmt.Errorf("iteration %d makes %v, but the earlier ones made the shape %v", index, from, k.Dims[1:])
	}
	k.Dims[0] = index + 1
	// Empty results take no memory, so nothing else bounds the product of their other sizes.
	total, err := dims.Check(k.Dims)
	if err == nil {
		err = stepOf(c).checkSize(k.Dims, total, k.DType)
	}
	if err != nil {
		return err
	}
	k.Strides = dims.Strides(k.Strides, k.Dims, nil)
	count := from.Count()
	old, bytes := k.allocation.base, count*k.DType.Size()
	base, err := k.allocation.reserve(stepOf(c).frame, k.DType, (index+1)*bytes)
	if err != nil {
		return err
	}
	k.memory.Base = base
	if base != old && index*count > 0 {
		copier.Plan(c.Team, from.CopySize(), []int{index * count}, []int{1}, []int{1})
		copier.Run(c.Team, base, old)
	}
	copyInto(c, copier, unsafe.Add(base, index*bytes), k.Strides[1:], from)
	return nil
}

func (k *loopKernel) count(c *liveCounter) {
	for i := range k.collectors {
		c.allocation(k.collectors[i].DType, &k.collectors[i].allocation)
	}
}

type sequenceMapKernel struct {
	bodies
	results []tensor.Sequence
}

func (k *sequenceMapKernel) count(c *liveCounter) {
	for _, sequence := range k.results {
		c.value(sequence)
	}
}

func (k *sequenceMapKernel) Run(c *backend.Call) error {
	body, err := k.enter(c, 0)
	if err != nil {
		return err
	}
	length := len(c.In[0].Object.(tensor.Sequence))
	results := make([]tensor.Sequence, len(c.Out))
	k.results = results
	for i := range length {
		for j, in := range c.In[:len(c.In)-c.Captures] {
			if sequence, ok := in.Object.(tensor.Sequence); ok {
				if len(sequence) != length {
					return fmt.Errorf("sequence %d has %d elements, but the first has %d", j, len(sequence), length)
				}
				in = ir.OperandOf(sequence[i].(*tensor.Tensor))
			}
			if err := body.feed(j, in); err != nil {
				return err
			}
		}
		if err := iterate(c, body, i); err != nil {
			return err
		}
		for j := range results {
			element, err := body.frame.capture(body.result(j))
			if err != nil {
				return err
			}
			results[j] = append(results[j], element)
		}
	}
	for j, sequence := range results {
		c.Out[j].Object = sequence
	}
	return nil
}
