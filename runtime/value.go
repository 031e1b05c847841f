package runtime

import (
	"slices"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/tensor"
)

// A valueState is one value in one frame.
type valueState struct {
	ir.Operand
	own      buffer
	producer *step
	readers  []*step
	// outputSegment is the graph's last segment, if the value is one of the graph's outputs.
	outputSegment *segment
	// was is the operand as its readers were last told of it.
	was         ir.Operand
	wasOnDevice bool
	preferred   layoutPreference
	// kernelAllocates is set if the kernel itself finds the memory, as it runs.
	kernelAllocates bool
	// inline keeps the lists of a low rank beside the value. A decoder replans with cold caches.
	inline [4][4]int
}

func newValueState(dtype tensor.DType) *valueState {
	s := &valueState{}
	s.DType, s.Buffer = dtype, s.own.shared()
	s.Dims, s.Strides, s.was.Dims, s.was.Strides = s.inline[0][:0], s.inline[1][:0], s.inline[2][:0], s.inline[3][:0]
	return s
}

// propagate calls markChanged if the shape, the layout or the side is new. A container always counts as new.
func (s *valueState) propagate() {
	if s.DType != tensor.Undefined && s.Buffer == s.was.Buffer && s.Offset == s.was.Offset && s.Buffer.OnDevice == s.wasOnDevice &&
		slices.Equal(s.Dims, s.was.Dims) && slices.Equal(s.Strides, s.was.Strides) {
		return
	}
	s.was.Buffer, s.was.Offset, s.wasOnDevice = s.Buffer, s.Offset, s.Buffer.OnDevice
	s.was.Dims, s.was.Strides = append(s.was.Dims[:0], s.Dims...), append(s.was.Strides[:0], s.Strides...)
	s.markChanged()
}

// markChanged has whatever was planned for the value planned again.
func (s *valueState) markChanged() {
	if s.outputSegment != nil {
		s.outputSegment.dirty |= dirtyOutputs
	}
	for _, st := range s.readers {
		st.invalidate()
	}
}
