// Package assemble has the kernels of the operators that only copy blocks of their inputs. They serve
// every provider, since a copy can be planned on either side.
package assemble

import (
	"maps"
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
)

var kernels = map[string]func() backend.Kernel{
	"Concat":        func() backend.Kernel { return new(concat) },
	"Tile":          func() backend.Kernel { return new(tile) },
	"Pad":           func() backend.Kernel { return new(pad) },
	"CenterCropPad": func() backend.Kernel { return new(pad) },
	"DepthToSpace":  func() backend.Kernel { return new(spaceAndDepth) },
	"SpaceToDepth":  func() backend.Kernel { return new(spaceAndDepth) },
}

// Operators lists those that Prepare takes.
func Operators() []string { return slices.Sorted(maps.Keys(kernels)) }

// Prepare binds a node.
func Prepare(n *ir.Node) (backend.Binding, error) {
	return backend.Binding{New: kernels[n.Op], Strided: true}, nil
}

// layout lets an output that has to be copied anyway take the order that suits its neighbours.
type layout struct{ order []int }

// arrange follows the order that its readers prefer, or else keeps the channels innermost if the input has them so.
// It returns the order.
func (l *layout) arrange(c *backend.Call, in *ir.Operand) []int {
	if preferred := c.PreferredOrder(0); preferred != nil {
		l.order = append(l.order[:0], preferred...)
	} else if in.Rank() > 2 && in.Dims[1] > 1 && in.Strides[1] == 1 && spreadsOut(in.Dims[2:], in.Strides[2:]) {
		l.order = dims.ChannelsLast(l.order, in.Rank())
	} else {
		return nil
	}
	c.Arrange(0, l.order)
	return l.order
}

func spreadsOut(sizes, strides []int) bool {
	for axis, size := range sizes {
		if size > 1 && strides[axis] != 0 {
			return true
		}
	}
	return false
}

// piece is a planned copy into part of the output.
type piece struct {
	backend.Copier
	input    int // or one of the constants below
	to, from int // offsets in elements
}

const (
	fromOutput = -1 - iota
	fromZero
)

// zeroElement is the zero of every type.
var zeroElement [2]uint64

// pieces are the copies that make up an output, in order.
type pieces []piece

// add plans a copy of a block. Replanning reuses what an earlier piece in its place had allocated.
func (p *pieces) add(c *backend.Call, sizes []int, to int, dstStrides []int, input, from int, srcStrides []int) {
	if len(*p) == cap(*p) {
		*p = append(*p, piece{})
	} else {
		*p = (*p)[:len(*p)+1]
	}
	last := &(*p)[len(*p)-1]
	last.input, last.to, last.from = input, to, from
	var queue backend.Queue
	if c.OnDevice {
		queue = c.Queue
	}
	last.Plan(c.Team, queue, c.Out[0].CopySize(), sizes, dstStrides, srcStrides)
}

func (p pieces) Run(c *backend.Call) error {
	out := c.Out[0]
	size := out.DType.Size()
	// A device cannot read zeroElement.
	if c.OnDevice && slices.ContainsFunc(p, func(part piece) bool { return part.input == fromZero }) {
		if err := c.Queue.Fill(out.Ptr(), 0, out.Count()*size); err != nil {
			return err
		}
	}
	for i := range p {
		src := out.Ptr()
		switch input := p[i].input; {
		case input >= 0:
			src = c.In[input].Ptr()
		case input == fromZero && c.OnDevice:
			continue
		case input == fromZero:
			src = unsafe.Pointer(&zeroElement)
		}
		if err := p[i].Run(c.Team, unsafe.Add(out.Ptr(), p[i].to*size), unsafe.Add(src, p[i].from*size)); err != nil {
			return err
		}
	}
	return nil
}
