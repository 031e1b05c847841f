// Package strided walks and copies tensors that are described by dimensions and strides.
package strided

import "slices"

// Iter is an order in which to visit the elements of several operands of one shape. Its axis 0 is the
// innermost. The zero value is usable, and planning does not allocate once the rank has been seen.
type Iter struct {
	operands int
	dims     []int
	strides  []int // operands entries for each axis
}

// Plan takes the dimensions, outermost first, and each operand's strides in any unit. It drops unit
// axes, orders the rest by the first operand's strides, and merges neighbours that every operand lays
// out as one. A single element leaves no axis; an empty shape leaves one axis of size 0.
func (it *Iter) Plan(dims []int, strides ...[]int) {
	it.operands, it.dims, it.strides = len(strides), it.dims[:0], it.strides[:0]
	empty := slices.Contains(dims, 0)
	for axis := len(dims) - 1; axis >= 0; axis-- {
		if dims[axis] == 1 || empty && (dims[axis] != 0 || len(it.dims) > 0) {
			continue
		}
		it.dims = append(it.dims, dims[axis])
		for _, of := range strides {
			it.strides = append(it.strides, of[axis])
		}
		for at := len(it.dims) - 1; at > 0 && it.finer(at, at-1); at-- {
			it.swap(at, at-1)
		}
	}
	for axis := len(it.dims) - 1; axis > 0; axis-- {
		if it.continues(axis, axis-1) {
			it.dims[axis-1] *= it.dims[axis]
			it.Remove(axis)
		}
	}
}

// finer reports whether axis a belongs inside axis b. An operand that is broadcast along either has no say.
func (it *Iter) finer(a, b int) bool {
	for operand := range it.operands {
		if x, y := abs(it.Stride(a, operand)), abs(it.Stride(b, operand)); x != 0 && y != 0 && x != y {
			return x < y
		}
	}
	return false
}

func (it *Iter) continues(outer, inner int) bool {
	for operand := range it.operands {
		if it.Stride(outer, operand) != it.Stride(inner, operand)*it.dims[inner] {
			return false
		}
	}
	return true
}

func (it *Iter) swap(a, b int) {
	it.dims[a], it.dims[b] = it.dims[b], it.dims[a]
	x, y := it.steps(a), it.steps(b)
	for i := range x {
		x[i], y[i] = y[i], x[i]
	}
}

func (it *Iter) steps(axis int) []int { return it.strides[axis*it.operands:][:it.operands] }

// Rank is the number of axes.
func (it *Iter) Rank() int { return len(it.dims) }

// Dim is the size of an axis. Axes beyond the rank have size 1.
func (it *Iter) Dim(axis int) int {
	if axis >= len(it.dims) {
		return 1
	}
	return it.dims[axis]
}

// Stride is an operand's step along an axis. Axes beyond the rank have stride 0.
func (it *Iter) Stride(axis, operand int) int {
	if axis >= len(it.dims) {
		return 0
	}
	return it.strides[axis*it.operands+operand]
}

// Count is the number of positions.
func (it *Iter) Count() int {
	count := 1
	for _, dim := range it.dims {
		count *= dim
	}
	return count
}

// Finest is the axis along which an operand takes its smallest step other than 0, or 0 if there is none.
func (it *Iter) Finest(operand int) int {
	finest, least := 0, 0
	for axis := range it.dims {
		if step := abs(it.Stride(axis, operand)); step != 0 && (least == 0 || step < least) {
			finest, least = axis, step
		}
	}
	return finest
}

// Remove takes out an axis that the caller walks itself. An axis beyond the rank is left alone.
func (it *Iter) Remove(axis int) {
	if axis < len(it.dims) {
		it.dims = slices.Delete(it.dims, axis, axis+1)
		it.strides = slices.Delete(it.strides, axis*it.operands, (axis+1)*it.operands)
	}
}

// Move makes axis from the axis to, and keeps the order of the others.
func (it *Iter) Move(from, to int) {
	for ; from > to; from-- {
		it.swap(from, from-1)
	}
	for ; from < to; from++ {
		it.swap(from, from+1)
	}
}

// Block makes an axis step over blocks of the given size, of which the last may be partial.
// An axis beyond the rank is left alone.
func (it *Iter) Block(axis, size int) {
	if axis < len(it.dims) {
		it.dims[axis] = (it.dims[axis] + size - 1) / size
		for i := range it.operands {
			it.strides[axis*it.operands+i] *= size
		}
	}
}

// countedAxes is how many inner axes a Cursor counts along. Past them it seeks again, which is
// rare, and so a cursor of any rank is a small value on the stack.
const countedAxes = 6

// Cursor is a position in an Iter. Many cursors may walk one Iter at once.
type Cursor struct {
	iter     *Iter
	position int
	index    [countedAxes]int
}

// Seek returns a cursor at a position below Count, and sets each operand's offset there.
func (it *Iter) Seek(position int, offsets []int) Cursor {
	c := Cursor{iter: it, position: position}
	for i := range offsets {
		offsets[i] = 0
	}
	for axis := 0; position > 0 && axis < len(it.dims); axis++ {
		index := position % it.dims[axis]
		position /= it.dims[axis]
		if axis < countedAxes {
			c.index[axis] = index
		}
		for i, step := range it.steps(axis) {
			offsets[i] += index * step
		}
	}
	return c
}

// Next steps to the following position, and updates the offsets that Seek set. The first position follows the last.
func (c *Cursor) Next(offsets []int) {
	it := c.iter
	c.position++
	for axis, dim := range it.dims {
		if axis == countedAxes {
			*c = it.Seek(c.position, offsets)
			return
		}
		c.index[axis]++
		if c.index[axis] < dim {
			for i, step := range it.steps(axis) {
				offsets[i] += step
			}
			return
		}
		c.index[axis] = 0
		for i, step := range it.steps(axis) {
			offsets[i] -= (dim - 1) * step
		}
	}
}

// Index is the cursor's place along one of the six innermost axes.
func (c *Cursor) Index(axis int) int { return c.index[axis] }

func abs(x int) int { return max(x, -x) }
