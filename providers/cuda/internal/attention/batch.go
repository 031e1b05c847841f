package attention

import (
	"fmt"
	"slices"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/opspec/heads"
	"github.com/ortgo/ortgo/providers/cuda/internal/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/param"
	"github.com/ortgo/ortgo/tensor"
)

// longestAxis leaves the kernels' 32-bit indices room to step past an end.
const longestAxis = 1 << 30

// batch is the heads of one node. A launch covers its last axes, and is repeated along any others.
type batch struct {
	launch  gpu.Launch[attentionParams]
	sizes   []int
	members []member
	// looped counts the axes that no launch covers, and heads those of one launch.
	looped, heads int
}

// member is an operand, with a stride for each batch axis and then for its rows and columns.
type member struct {
	stack   *stack
	operand *ir.Operand
	strides []int
}

func (b *batch) begin(sizes ...int) {
	b.sizes, b.members = append(b.sizes[:0], sizes...), b.members[:0]
}

func (b *batch) add(s *stack, o *ir.Operand, strides ...int) {
	b.members = slices.Grow(b.members, 1)[:len(b.members)+1]
	m := &b.members[len(b.members)-1]
	m.stack, m.operand, m.strides = s, o, append(m.strides[:0], strides...)
}

// group splits the last batch axis into groups, for the members that there are so far.
func (b *batch) group(size int) {
	b.sizes = heads.GroupSizes(b.sizes, size)
	for i := range b.members {
		m := &b.members[i]
		m.strides = heads.GroupStrides(m.strides, size)
	}
}

func (b *batch) dropUnitAxes() {
	for axis := len(b.sizes) - 1; axis >= 0; axis-- {
		if b.sizes[axis] == 1 {
			b.sizes = slices.Delete(b.sizes, axis, axis+1)
			for i := range b.members {
				b.members[i].strides = slices.Delete(b.members[i].strides, axis, axis+1)
			}
		}
	}
}

func (b *batch) plan(c *backend.Call, queries, keys, maskWidth, depth, width int) error {
	if longest := max(queries, keys, depth, width); longest > longestAxis {
		return fmt.Errorf("attention on a GPU takes at most %d tokens, or elements of a head, not %d", longestAxis, longest)
	}
	p := &b.launch.Params
	p.Queries, p.Keys, p.MaskWidth, p.Depth, p.Width = int32(queries), int32(keys), int32(maskWidth), int32(depth), int32(width)
	p.Half = c.Out[0].DType == tensor.Float16
	b.dropUnitAxes()
	b.looped = max(len(b.sizes)-batchAxes, 0)
	for b.looped < len(b.sizes) && dims.Count(b.sizes[b.looped:]) > param.NarrowLimit/queries {
		b.looped++
	}
	b.heads = dims.Count(b.sizes[b.looped:])
	for i := range p.Sizes {
		p.Sizes[i] = param.NewDivider(1)
	}
	for i, size := range b.sizes[b.looped:] {
		p.Sizes[i] = param.NewDivider(size)
	}
	for _, m := range b.members {
		*m.stack = stack{Row: int64(m.strides[len(b.sizes)]), Column: int64(m.strides[len(b.sizes)+1])}
		for i, stride := range m.strides[b.looped:len(b.sizes)] {
			m.stack.Batch[i] = int64(stride)
		}
	}
	c.ReserveScratch(splitKeys(gpu.QueueOf(c), p, b.heads))
	return nil
}

func (b *batch) Run(c *backend.Call) error {
	if b.launch.Params.Parts > 1 {
		b.launch.Params.Partials = gpu.Scratch(c)
	}
	for index := range dims.Count(b.sizes[:b.looped]) {
		for _, m := range b.members {
			offset, rest := 0, index
			for axis, size := range b.sizes[:b.looped] {
				offset, rest = offset+rest%size*m.strides[axis], rest/size
			}
			m.stack.Data = param.Of(m.operand)
			if m.stack.Data != 0 {
				m.stack.Data = m.stack.Data.Add(offset * m.operand.DType.Size())
			}
		}
		if err := enqueue(gpu.QueueOf(c), &b.launch, b.heads); err != nil {
			return err
		}
	}
	return nil
}
