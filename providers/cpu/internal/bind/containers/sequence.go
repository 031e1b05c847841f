package containers

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/backend/assemble"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/tensor"
)

func sequenceOf(c *backend.Call) tensor.Sequence {
	sequence, _ := contentOf(c.In[0]).(tensor.Sequence) // types are checked at load
	return sequence
}

// position reads an index that may count from the end and be at most last, which is also its default.
func position(o *ir.Operand, length, last int) (int, error) {
	at := last
	if o != nil {
		if o.Count() != 1 {
			return 0, errors.New("the position must be a single number")
		}
		at = o.Int(0)
	}
	if at < -length || at > last {
		return 0, fmt.Errorf("position %d is out of range for a sequence of length %d", at, length)
	}
	if at < 0 {
		at += length
	}
	return at, nil
}

type construct struct{ unplanned }

func (construct) Run(c *backend.Call) (err error) {
	sequence := make(tensor.Sequence, len(c.In))
	for i, in := range c.In {
		sequence[i], err = toElement(c, in)
		if err != nil {
			return err
		}
	}
	c.Out[0].Object = sequence
	return nil
}

type insert struct {
	unplanned
	// last is the previous result with its spare capacity, which nothing else can reach. Appending
	// there keeps a loop that collects its results from taking quadratic time.
	last tensor.Sequence
}

func (k *insert) Run(c *backend.Call) error {
	sequence := sequenceOf(c)
	at, err := position(c.In[2], len(sequence), len(sequence))
	if err != nil {
		return err
	}
	element, err := toElement(c, c.In[1])
	if err != nil {
		return err
	}
	if at == 0 || at != len(sequence) || at != len(k.last) || &sequence[0] != &k.last[0] {
		k.last = slices.Clip(sequence)
	}
	if len(k.last) == cap(k.last) {
		if err := c.ReserveHeap(listBytes(2 * len(k.last))); err != nil {
			return err
		}
	}
	k.last = slices.Insert(k.last, at, element)
	c.Out[0].Object = slices.Clip(k.last)
	return nil
}

func erase(c *backend.Call) error {
	sequence := sequenceOf(c)
	at, err := position(c.In[1], len(sequence), len(sequence)-1)
	if err != nil {
		return err
	}
	if err := c.ReserveHeap(listBytes(len(sequence))); err != nil {
		return err
	}
	c.Out[0].Object = append(sequence[:at:at], sequence[at+1:]...)
	return nil
}

func at(c *backend.Call) error {
	sequence := sequenceOf(c)
	index, err := position(c.In[1], len(sequence), len(sequence)-1)
	if err != nil {
		return err
	}
	return toOutput(c, sequence[index])
}

func length(c *backend.Call) error {
	ir.Data[int64](c.Out[0])[0] = int64(len(sequenceOf(c)))
	return nil
}

type split struct {
	unplanned
	sizes []int
	part  ir.Operand
}

func (k *split) Run(c *backend.Call) error {
	in := c.In[0]
	axis, err := dims.Axis(c.Int("axis"), in.Rank())
	if err != nil {
		return err
	}
	if err := k.measure(c, c.In[1], in.Dims[axis]); err != nil {
		return err
	}
	part := &k.part
	part.Buffer, part.Offset, part.DType = in.Buffer, in.Offset, in.DType
	sequence, start := make(tensor.Sequence, len(k.sizes)), 0
	for i, size := range k.sizes {
		part.SetDims(in.Dims...)
		part.Dims[axis], part.Strides = size, append(part.Strides[:0], in.Strides...)
		if part.Count() > 0 {
			part.Offset = in.Offset + start*in.Strides[axis]*in.DType.Size()
		}
		if c.In[1] == nil && !c.Flag("keepdims") {
			part.Dims, part.Strides = slices.Delete(part.Dims, axis, axis+1), slices.Delete(part.Strides, axis, axis+1)
		}
		sequence[i], err = assemble.Clone(c.Team, part)
		if err != nil {
			return err
		}
		start += size
	}
	c.Out[0].Object = sequence
	return nil
}

func listBytes(length int) int64 { return limit.Product(length, 16) }

// reserveParts asks for a copy of the input in so many tensors. Even an empty one can have a long axis.
func reserveParts(c *backend.Call, parts int) error {
	in := c.In[0]
	each := limit.TensorBytes(0, in.DType) + listBytes(2)
	return c.ReserveHeap(limit.Product(parts, int(each)) + limit.TensorBytes(in.Count(), in.DType))
}

// measure finds the sizes of the parts: a scalar gives that of each, and a vector lists them.
func (k *split) measure(c *backend.Call, given *ir.Operand, whole int) error {
	if given != nil && given.Rank() > 0 {
		if err := reserveParts(c, given.Count()); err != nil {
			return err
		}
		k.sizes = given.Ints(k.sizes)
		left := whole
		for _, size := range k.sizes {
			if size < 0 || size > left {
				left = -1
				break
			}
			left -= size
		}
		if left != 0 || given.Rank() > 1 {
			return fmt.Errorf("sizes %v do not split an axis of size %d", k.sizes, whole)
		}
		return nil
	}
	each := 1
	if given != nil {
		each = given.Int(0)
	}
	if each < 1 {
		return fmt.Errorf("an axis of size %d cannot be split into parts of size %d", whole, each)
	}
	if err := reserveParts(c, whole/each+1); err != nil {
		return err
	}
	k.sizes = k.sizes[:0]
	for left := whole; left > 0; left -= each {
		c.Team.PollAt(len(k.sizes))
		k.sizes = append(k.sizes, min(each, left))
	}
	return nil
}

type concat struct {
	unplanned
	shape []int
}

func (k *concat) Run(c *backend.Call) error {
	sequence := sequenceOf(c)
	axis, err := k.join(c, sequence, c.Int("axis"), c.Int("new_axis"))
	if err != nil {
		return err
	}
	out := c.Out[0]
	if err := c.Resize(0, k.shape...); err != nil || out.Count() == 0 {
		return err
	}
	rows, rowLength, start := dims.Count(k.shape[:axis]), dims.Count(k.shape[axis:]), 0
	meter := c.Team.Meter()
	for _, element := range sequence {
		t := element.(*tensor.Tensor)
		run := dims.Count(sizesOf(t)[axis:])
		for row := range rows {
			meter.Advance(10 + run)
			copyRun(c, row*rowLength+start, t, row*run, run)
		}
		start += run
	}
	return nil
}

// join finds the result's shape, and returns the axis counted from the start.
func (k *concat) join(c *backend.Call, sequence tensor.Sequence, axis, newAxes int) (int, error) {
	if len(sequence) == 0 {
		return 0, errors.New("the sequence is empty")
	}
	first := sizesOf(sequence[0].(*tensor.Tensor))
	axis, err := dims.Axis(axis, len(first)+newAxes)
	if err != nil {
		return 0, err
	}
	after, total := axis+1-newAxes, 0
	for i, element := range sequence {
		c.Team.PollAt(i)
		sizes := sizesOf(element.(*tensor.Tensor))
		if len(sizes) != len(first) || !slices.Equal(sizes[:axis], first[:axis]) || !slices.Equal(sizes[after:], first[after:]) {
			return 0, fmt.Errorf("element %d has shape %v, which does not join %v along axis %d", i, sizes, first, axis)
		}
		total += dims.Count(sizes[axis:after])
		if total > math.MaxInt/2 {
			return 0, errors.New("the result has too many elements")
		}
	}
	k.shape = append(append(append(k.shape[:0], first[:axis]...), total), first[after:]...)
	return axis, nil
}
