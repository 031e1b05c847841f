// Package matmul multiplies batches of strided matrices, and computes attention, on package gemm.
package matmul

import "unsafe"

// Stack is a batch of matrices. Strides count elements, and are zero where it is broadcast.
type Stack struct {
	Data unsafe.Pointer
	// Strides has an entry for each batch axis, then one for rows and one for columns.
	Strides []int
}

// matrix is one member of a Stack.
type matrix[T any] struct {
	first       *T
	row, column int
}

// Batch is the sizes of the batch axes, and the order in which to walk them.
type Batch struct {
	sizes []int
	walk  []int // axes, innermost first
	count int
}

// Set walks the axes along which shared does not change innermost, so that its packed form is reused.
func (b *Batch) Set(sizes []int, shared *Stack) {
	b.sizes, b.walk, b.count = append(b.sizes[:0], sizes...), b.walk[:0], 1
	for _, inner := range [2]bool{true, false} {
		for axis := len(sizes) - 1; axis >= 0; axis-- {
			if sizes[axis] != 1 && (shared.Strides[axis] == 0) == inner {
				b.walk, b.count = append(b.walk, axis), b.count*sizes[axis]
			}
		}
	}
}

// member returns the zero matrix for a stack with no data.
func member[T any](b *Batch, s *Stack, item int) matrix[T] {
	if s.Data == nil {
		return matrix[T]{}
	}
	offset := 0
	for _, axis := range b.walk {
		offset += item % b.sizes[axis] * s.Strides[axis]
		item /= b.sizes[axis]
	}
	whole := matrix[T]{(*T)(s.Data), s.Strides[len(b.sizes)], s.Strides[len(b.sizes)+1]}
	whole.first = whole.step(offset)
	return whole
}

func (m matrix[T]) step(offset int) *T {
	return (*T)(unsafe.Add(unsafe.Pointer(m.first), offset*int(unsafe.Sizeof(*m.first))))
}

func (m matrix[T]) at(row, column int) *T { return m.step(row*m.row + column*m.column) }

// span is the memory of some rows, for strides that are not negative.
func (m matrix[T]) span(row, rows, columns int) []T {
	if rows == 0 || columns == 0 {
		return nil
	}
	return unsafe.Slice(m.at(row, 0), (rows-1)*m.row+(columns-1)*m.column+1)
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
