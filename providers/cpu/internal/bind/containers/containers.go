// Package containers binds the operators on sequences and optionals. A container owns dense copies
// of its tensors and never changes, so containers share elements freely.
package containers

import (
	"errors"
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/backend/assemble"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	for op, prepare := range map[string]bind.Prepare{
		"SequenceEmpty":      bind.Strided[construct],
		"SequenceConstruct":  bind.Strided[construct],
		"SequenceInsert":     bind.Strided[insert],
		"SequenceErase":      bind.Simple(erase),
		"SequenceAt":         bind.Simple(at),
		"SequenceLength":     bind.Simple(length),
		"SplitToSequence":    bind.Strided[split],
		"ConcatFromSequence": bind.Dense[concat],
		"Optional":           bind.Simple(optional),
		"OptionalHasElement": bind.Simple(hasElement),
		"OptionalGetElement": bind.Simple(getElement),
	} {
		bind.Register(op, bind.Exact, prepare)
	}
}

// unplanned is embedded by kernels that have nothing to do until they run.
type unplanned struct{}

func (unplanned) Plan(*backend.Call) error { return nil }

// toElement returns an operand as a value that a container can own.
func toElement(c *backend.Call, o *ir.Operand) (tensor.Value, error) {
	if o.DType == tensor.Undefined {
		return o.Object, nil
	}
	if err := c.ReserveHeap(limit.TensorBytes(o.Count(), o.DType)); err != nil {
		return nil, err
	}
	return assemble.Clone(c.Team, o)
}

// toOutput makes a container's element the node's output.
func toOutput(c *backend.Call, element tensor.Value) error {
	t, ok := element.(*tensor.Tensor)
	if !ok {
		c.Out[0].Object = element
		return nil
	}
	if err := c.Resize(0, sizesOf(t)...); err != nil {
		return err
	}
	copyRun(c, 0, t, 0, c.Out[0].Count())
	return nil
}

func sizesOf(t *tensor.Tensor) []int { return tensor.Header(t).Shape.Dims() }

// chunk is how many elements are copied between two checks for cancellation.
const chunk = 1 << 16

// copyRun copies consecutive elements to the output.
func copyRun(c *backend.Call, to int, t *tensor.Tensor, from, count int) {
	for ; count > chunk; to, from, count = to+chunk, from+chunk, count-chunk {
		copyChunk(c.Out[0], to, t, from, chunk)
		c.Team.Poll()
	}
	copyChunk(c.Out[0], to, t, from, count)
}

func copyChunk(out *ir.Operand, to int, t *tensor.Tensor, from, count int) {
	if count == 0 {
		return
	}
	size := out.DType.Size()
	dst, src := unsafe.Add(out.Ptr(), to*size), unsafe.Add(tensor.Header(t).Data, from*size)
	if out.DType == tensor.String {
		copy(unsafe.Slice((*string)(dst), count), unsafe.Slice((*string)(src), count))
	} else {
		copy(unsafe.Slice((*byte)(dst), count*size), unsafe.Slice((*byte)(src), count*size))
	}
}

func optional(c *backend.Call) (err error) {
	var result tensor.Optional
	if c.In[0] != nil {
		result.Value, err = toElement(c, c.In[0])
	}
	c.Out[0].Object = result
	return err
}

// contentOf returns what an optional holds, or nil. A loop may carry a bare value in an optional's place.
func contentOf(o *ir.Operand) tensor.Value {
	if wrapped, ok := o.Object.(tensor.Optional); ok {
		return wrapped.Value
	}
	return o.Object
}

func hasElement(c *backend.Call) error {
	ir.Data[bool](c.Out[0])[0] = contentOf(c.In[0]) != nil
	return nil
}

func getElement(c *backend.Call) error {
	content := contentOf(c.In[0])
	if content == nil {
		return errors.New("the optional is empty")
	}
	return toOutput(c, content)
}
