package runtime

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/strided"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/tensor"
)

// scanKernel feeds its body views of the scanned inputs. In opset 8 every operand has a batch axis in front.
type scanKernel struct {
	bodies
	batched    bool
	states     int
	directions []int
	// inputs and outputs are the operands for one member of the batch.
	inputs, outputs []*ir.Operand
	axes            []int
	part            ir.Operand
	copier          strided.Copy
	// sized marks the outputs that have their shapes in this run.
	sized []bool
}

func newScanKernel(n *ir.Node, b bodies) backend.Kernel {
	k := &scanKernel{bodies: b, batched: n.Version < 9, directions: n.Ints("scan_input_directions"), sized: make([]bool, len(n.Out))}
	count := len(n.Args())
	if k.batched {
		count, k.directions = count-1, n.Ints("directions")
	}
	k.states = count - n.Int("num_scan_inputs")
	for range count {
		k.inputs = append(k.inputs, &ir.Operand{})
	}
	for range n.Out {
		k.outputs = append(k.outputs, &ir.Operand{})
	}
	return k
}

// take makes dst the part of from at one index of an axis, or all of it if the axis is negative.
func take(dst, from *ir.Operand, axis, index int) *ir.Operand {
	dst.DType, dst.Buffer, dst.Offset = from.DType, from.Buffer, from.Offset
	dst.Dims, dst.Strides = append(dst.Dims[:0], from.Dims...), append(dst.Strides[:0], from.Strides...)
	if axis >= 0 {
		if from.Count() > 0 {
			dst.Offset += index * from.Strides[axis] * from.DType.Size()
		}
		dst.Dims, dst.Strides = slices.Delete(dst.Dims, axis, axis+1), slices.Delete(dst.Strides, axis, axis+1)
	}
	return dst
}

func entry(list []int, i int) int {
	if list == nil {
		return 0
	}
	return list[i]
}

func (k *scanKernel) batchAxis() int {
	if k.batched {
		return 0
	}
	return -1
}

func (k *scanKernel) Run(c *backend.Call) error {
	body, err := k.enter(c, 0)
	if err != nil {
		return err
	}
	args := c.In[:len(c.In)-c.Captures]
	args = args[len(args)-len(k.inputs):]
	batch, length, err := k.measure(c, args)
	if err != nil {
		return err
	}
	clear(k.sized)
	for i, state := range args[:k.states] {
		if err := passThrough(c, i, state, &k.copier); err != nil {
			return err
		}
	}
	for member := range batch {
		c.Team.PollAt(member)
		steps := length
		if k.batched && c.In[0] != nil {
			steps = c.In[0].Int(member)
			if steps < 0 || steps > length {
				return fmt.Errorf("sequence %d has length %d, but must be between 0 and %d", member, steps, length)
			}
		}
		for i, in := range args {
			take(k.inputs[i], in, k.batchAxis(), member)
		}
		if err := k.scan(c, body, member, batch, steps, length); err != nil {
			return err
		}
	}
	for i := k.states; i < len(c.Out); i++ {
		if !k.sized[i] {
			c.Temp[1] = declaredDims(c.Temp[1][:0], c.Body("body"), i)
			if _, err := k.size(c, i, c.Temp[1], batch, length); err != nil {
				return err
			}
		}
	}
	return nil
}

// measure finds the scanned axes, and checks that the inputs agree on their length.
func (k *scanKernel) measure(c *backend.Call, args []*ir.Operand) (batch, length int, err error) {
	batch, k.axes = 1, k.axes[:0]
	lead := k.batchAxis() + 1
	for i, in := range args {
		if k.batched {
			if in.Rank() == 0 || in.Dims[0] != args[0].Dims[0] || c.In[0] != nil && c.In[0].Count() != in.Dims[0] {
				return 0, 0, fmt.Errorf("input %d disagrees with the others about the size of the batch", i+1)
			}
			batch = in.Dims[0]
		}
		if i < k.states {
			continue
		}
		axis, err := dims.Axis(entry(c.Ints("scan_input_axes"), i-k.states), in.Rank()-lead)
		if err != nil {
			return 0, 0, err
		}
		if i > k.states && in.Dims[lead+axis] != length {
			return 0, 0, fmt.Errorf("the scanned inputs have the lengths %d and %d", length, in.Dims[lead+axis])
		}
		length, k.axes = in.Dims[lead+axis], append(k.axes, axis)
	}
	return batch, length, nil
}

func directed(step, steps, reversed int) int {
	if reversed != 0 {
		return steps - 1 - step
	}
	return step
}

func (k *scanKernel) scan(c *backend.Call, body *graphState, member, batch, steps, length int) error {
	for step := range steps {
		for i, in := range k.inputs {
			if scanned := i - k.states; scanned >= 0 {
				in = take(&k.part, in, k.axes[scanned], directed(step, steps, entry(k.directions, scanned)))
			} else if step > 0 {
				in = body.result(i)
			}
			if err := body.feed(i, in); err != nil {
				return err
			}
		}
		if err := iterate(c, body, step); err != nil {
			return err
		}
		for i := k.states; i < len(c.Out); i++ {
			axis, err := k.size(c, i, body.result(i).Dims, batch, length)
			if err != nil {
				return err
			}
			at := directed(step, steps, entry(c.Ints("scan_output_directions"), i-k.states))
			whole := take(k.outputs[i], c.Out[i], k.batchAxis(), member)
			if err := k.copyResult(c, take(&k.part, whole, axis, at), body.result(i)); err != nil {
				return err
			}
		}
	}
	for i := 0; i < k.states && steps > 0; i++ {
		if err := k.copyResult(c, take(&k.part, c.Out[i], k.batchAxis(), member), body.result(i)); err != nil {
			return err
		}
	}
	return nil
}

// size shapes a collected output the first time that it is met, and returns the axis that it is collected along.
func (k *scanKernel) size(c *backend.Call, output int, element []int, batch, length int) (int, error) {
	axis, err := dims.Axis(entry(c.Ints("scan_output_axes"), output-k.states), len(element)+1)
	if err != nil || k.sized[output] {
		return axis, err
	}
	k.sized[output], c.Temp[0] = true, slices.Insert(append(c.Temp[0][:0], element...), axis, length)
	if k.batched {
		c.Temp[0] = slices.Insert(c.Temp[0], 0, batch)
	}
	if err := c.Resize(output, c.Temp[0]...); err != nil {
		return 0, err
	}
	// Members that end early are padded.
	if out := c.Out[output]; k.batched && out.DType == tensor.String {
		clear(ir.Data[string](out))
	} else if k.batched {
		clear(unsafe.Slice((*byte)(out.Ptr()), out.Count()*out.DType.Size()))
	}
	return axis, nil
}

func (k *scanKernel) copyResult(c *backend.Call, to, from *ir.Operand) error {
	if !slices.Equal(to.Dims, from.Dims) {
		return fmt.Errorf("the body makes %v where the shape must stay %v", from, to.Dims)
	}
	copyInto(c, &k.copier, to.Ptr(), to.Strides, from)
	return nil
}
