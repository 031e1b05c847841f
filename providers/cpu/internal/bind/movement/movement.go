// Package movement binds the operators that select, place and repeat elements. They go by the
// size of an element, not by its type.
package movement

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/backend/assemble"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/base/strided"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
)

func init() {
	for op, prepare := range map[string]bind.Prepare{
		"Slice":           bind.Strided[slice],
		"Split":           bind.Strided[split],
		"Gather":          prepareGather,
		"GatherElements":  bind.Strided[gatherElements],
		"GatherND":        bind.Dense[gatherND],
		"ReverseSequence": bind.Dense[reverseSequence],
		"ScatterElements": bind.Strided[scatterElements],
		"ScatterND":       bind.Strided[scatterND],
		"TensorScatter":   bind.Strided[tensorScatter],
		"Compress":        bind.Dense[compress],
		"NonZero":         prepareNonZero,
		"Trilu":           bind.Dense[trilu],
		"EyeLike":         prepareEyeLike,
		"OneHot":          bind.Dense[oneHot],
	} {
		bind.Register(op, bind.Exact, prepare)
	}
	for _, op := range assemble.Operators() {
		bind.Register(op, bind.Exact, assemble.Prepare)
	}
	bind.Register("Range", bind.HalvesAsFloat32, bind.Simple(writeRange))
	bind.Register("Unique", bind.HalvesAsFloat32, bind.Dense[unique])
}

// nanosecondsPerByte estimates the time to move memory.
const nanosecondsPerByte = 0.04

// chunk is how many elements of a long run are taken between two checks for cancellation.
const chunk = 1 << 16

// axisOf returns the attribute "axis", which the shape rule has checked.
func axisOf(c *backend.Call, rank int) int { return dims.ClampAxis(c.Int("axis"), rank) }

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

// copyLong is copyIn for a run that may take long.
func (m memory) copyLong(team *pool.Team, index int, src memory, from, count int) {
	for done := 0; done < count; done += chunk {
		team.Poll()
		m.copyIn(index+done, src, from+done, min(chunk, count-done))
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
