// Package header is the inside of a tensor.Tensor, which the runtime reads and rewrites in place
// without the public type having to allow it.
package header

import (
	"slices"
	"unsafe"
)

// InlineRank is the highest rank that a Shape holds without allocating.
const InlineRank = 8

// Shape is a list of dimensions.
type Shape struct {
	rank   int
	inline [InlineRank]int
	spill  *[]int // never written once set, so copies may share it
}

// Set replaces the dimensions.
func (s *Shape) Set(dims []int) {
	s.rank = len(dims)
	if len(dims) <= InlineRank {
		copy(s.inline[:], dims)
		return
	}
	if s.spill != nil && slices.Equal(*s.spill, dims) {
		return
	}
	spill := append([]int(nil), dims...)
	s.spill = &spill
}

// Dims returns the dimensions, which the caller must not change.
func (s *Shape) Dims() []int {
	if s.rank > InlineRank {
		return *s.spill
	}
	return s.inline[:s.rank:s.rank]
}

// Tensor says where a tensor's elements are.
type Tensor struct {
	Data    unsafe.Pointer // the element whose indices are all zero
	Strides []int          // in elements; nil when the tensor is dense
	Block   *Block         // nil unless the memory is on a device or pinned
	Shape   Shape
	DType   int32 // zero once moved
}
