package runtime

import (
	"fmt"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/failure"
	"github.com/ortgo/ortgo/internal/base/header"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/platform/mapped"
	"github.com/ortgo/ortgo/tensor"
)

// detach parts a constant from the model once its last reader is prepared: it becomes a copy, or only
// a shape if no kernel needs its elements. Doing so weight by weight keeps the peak of memory low.
func (c *compiler) detach(v *ir.Value, needed bool) error {
	if c.kept == nil {
		return nil
	}
	original := v.Const
	var kept *tensor.Tensor
	switch {
	case !needed:
		kept = new(tensor.Tensor)
		*tensor.Header(kept) = *tensor.Header(original)
		tensor.Header(kept).Data = nil
	case c.kept[original] == nil:
		if err := c.budget.Take(sizeOf(original)); err != nil {
			return fmt.Errorf("constant %q: %w", v.Name, err)
		}
		kept = c.keep(v)
		c.kept[original], c.kept[kept] = kept, kept
	default:
		kept = c.kept[original]
	}
	release(original)
	discard(v)
	v.Const = kept
	return nil
}

// upload is detach for a constant that the device reads.
func (c *compiler) upload(v *ir.Value) error {
	original := v.Const
	if c.uploaded[original] == nil {
		data, err := original.Bytes()
		if err != nil {
			return err
		}
		base, err := c.device.Keep(data)
		if err != nil {
			return failure.External(err)
		}
		t := new(tensor.Tensor)
		h := tensor.Header(t)
		*h = *tensor.Header(original)
		h.Data, h.Block, c.uploaded[original] = base, &header.Block{Base: base, Space: c.device.Space()}, t
	}
	v.Const = c.uploaded[original]
	release(original)
	return nil
}

func copyConstant(t *tensor.Tensor) *tensor.Tensor {
	from, err := t.Bytes()
	if err != nil {
		clone, _ := t.Clone() // strings; cannot fail for a tensor that exists
		return clone
	}
	clone, _ := tensor.New(t.DType(), t.Shape().Dims()...)
	to := unsafe.Slice((*byte)(tensor.Header(clone).Data), len(from))
	const piece = 2 << 20
	for at := 0; at < len(from); at += piece {
		part := from[at:min(at+piece, len(from))]
		copy(to[at:], part)
		mapped.Release(part)
	}
	return clone
}

// release gives back the pages of a tensor that lies in a mapped file.
func release(t *tensor.Tensor) {
	if bytes, err := t.Bytes(); err == nil {
		mapped.Release(bytes)
	}
}
