package tensor

import (
	"fmt"
	"slices"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/header"
)

// Shape is an immutable list of dimensions. Up to rank 8 it is stored inline, so making one and
// handing it over do not allocate. The zero Shape is that of a scalar.
type Shape struct {
	_    [0]func() // == would compare how the dimensions are stored; use Equal
	list header.Shape
}

// NewShape returns a shape. It refuses negative dimensions and products that overflow.
func NewShape(dimensions ...int) (Shape, error) {
	var s Shape
	if _, err := dims.Check(dimensions); err != nil {
		return s, fmt.Errorf("tensor: %w", err)
	}
	s.list.Set(dimensions)
	return s, nil
}

// Rank is the number of dimensions.
func (s Shape) Rank() int { return len(s.list.Dims()) }

// Dim is the size of an axis. Like indexing a slice, it panics if there is no such axis.
func (s Shape) Dim(axis int) int { return s.list.Dims()[axis] }

// Dims returns a copy of the dimensions.
func (s Shape) Dims() []int { return append([]int{}, s.list.Dims()...) }

// Len is the number of elements.
func (s Shape) Len() int { return dims.Count(s.list.Dims()) }

// Equal reports whether two shapes have the same dimensions.
func (s Shape) Equal(other Shape) bool { return slices.Equal(s.list.Dims(), other.list.Dims()) }

// String formats the shape as in "[1 3 224 224]".
func (s Shape) String() string { return fmt.Sprint(s.Dims()) }
