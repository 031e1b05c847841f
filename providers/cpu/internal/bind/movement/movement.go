// Package movement binds the operators that select, place and repeat elements. They go by the
// size of an element, not by its type.
package movement

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/device"
	"github.com/ortgo/ortgo/internal/dims"
	"github.com/ortgo/ortgo/internal/ir"
	"github.com/ortgo/ortgo/internal/strided"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
)

func init() {
	for op, prepare := range map[string]bind.Prepare{
		"Slice":           bind.Strided[slice],
		"Split":           bind.Strided[split],
		"Concat":          bind.Strided[concat],
		"Tile":            bind.Strided[tile],
		"Pad":             bind.Strided[pad],
		"CenterCropPad":   bind.Strided[pad],
		"DepthToSpace":    bind.Strided[spaceAndDepth],
		"SpaceToDepth":    bind.Strided[spaceAndDepth],
		"Gather":          prepareGather,
		"GatherElements":  bind.Strided[gatherElements],
		"GatherND":        bind.Dense[gatherND],
		"ReverseSequence": bind.Dense[reverseSequence],
		"ScatterElements": bind.Strided[scatterElements],
		"ScatterND":       bind.Strided[scatterND],
		"TensorScatter":   bind.Strided[tensorScatter],
		"Compress":        bind.Dense[compress],
		"NonZero":         bind.Simple(nonZero),
		"Trilu":           bind.Dense[trilu],
		"EyeLike":         prepareEyeLike,
		"OneHot":          bind.Dense[oneHot],
	} {
		bind.Register(op, bind.Exact, prepare)
	}
	bind.Register("Range", bind.HalvesAsFloat32, bind.Simple(writeRange))
	bind.Register("Unique", bind.HalvesAsFloat32, bind.Dense[unique])
}

// nanosecondsPerByte estimates the time to move memory.
const nanosecondsPerByte = 0.04

// axisOf returns the attribute "axis", which the shape rule has checked.
func axisOf(c *device.Call, rank int) int { return dims.ClampAxis(c.Int("axis"), rank) }

// memory is an operand's elements during a run.
type memory struct {
	base unsafe.Pointer
	size int
	text bool
}

func memoryOf(o *ir.Operand) memory {
	return memory{o.Ptr(), o.DType.Size(), o.CopySize() == strided.String}
}

func (m memory) at(index int) unsafe.Pointer { return unsafe.Add(m.base, index*m.size) }

func run[T any](p unsafe.Pointer, count int) []T { return unsafe.Slice((*T)(p), count) }

// copyIn writes count elements from index on.
func (m memory) copyIn(index int, src memory, from, count int) {
	switch {
	case count == 0:
	case m.text:
		copy(run[string](m.at(index), count), run[string](src.at(from), count))
	default:
		copy(run[byte](m.at(index), count*m.size), run[byte](src.at(from), count*m.size))
	}
}

func (m memory) zero(index, count int) {
	switch {
	case count == 0:
	case m.text:
		clear(run[string](m.at(index), count))
	default:
		clear(run[byte](m.at(index), count*m.size))
	}
}

// layout lets an output that has to be copied anyway take the order that suits its neighbours.
type layout struct{ order []int }

// arrange follows the readers' wish, or else keeps the channels innermost if the input has them so.
// It returns the order.
func (l *layout) arrange(c *device.Call, in *ir.Operand) []int {
	if wish := c.Wish(0); wish != nil {
		l.order = append(l.order[:0], wish...)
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
	strided.Copy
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
func (p *pieces) add(c *device.Call, sizes []int, to int, dstStrides []int, input, from int, srcStrides []int) {
	if len(*p) == cap(*p) {
		*p = append(*p, piece{})
	} else {
		*p = (*p)[:len(*p)+1]
	}
	last := &(*p)[len(*p)-1]
	last.input, last.to, last.from = input, to, from
	last.Plan(c.Team, c.Out[0].CopySize(), sizes, dstStrides, srcStrides)
}

func (p pieces) Run(c *device.Call) error {
	out := memoryOf(c.Out[0])
	for i := range p {
		src := out
		switch input := p[i].input; input {
		case fromOutput:
		case fromZero:
			src.base = unsafe.Pointer(&zeroElement)
		default:
			src.base = c.In[input].Ptr()
		}
		p[i].Run(c.Team, out.at(p[i].to), src.at(p[i].from))
	}
	return nil
}
