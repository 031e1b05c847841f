package movement

import (
	"fmt"
	"slices"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/strided"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/fold"
	"github.com/ortgo/ortgo/tensor"
)

// locator says where the items that an operator gathers or scatters lie in its data.
type locator interface {
	// locate writes the offsets, in elements, of the items from first on.
	locate(first int, offsets []int)
}

type index interface{ int32 | int64 }

// indices are the elements of a dense operand of either index type.
type indices struct {
	narrow []int32
	wide   []int64
}

func (x *indices) take(o *ir.Operand) {
	if o.DType == tensor.Int32 {
		x.narrow = ir.Data[int32](o)
	} else {
		x.wide = ir.Data[int64](o)
	}
}

// load takes an operand of tuples, and checks them against the sizes of the axes that they index.
func (x *indices) load(c *backend.Call, sizes []int) error {
	x.take(c.In[1])
	if x.narrow != nil {
		return checkIndices(c, x.narrow, sizes)
	}
	return checkIndices(c, x.wide, sizes)
}

func checkIndices[T index](c *backend.Call, values []T, sizes []int) error {
	if len(sizes) == 0 {
		return nil
	}
	// Vector kernels clear a stretch whose indices would all suit the smallest axis.
	kernels, least, stretch := fold.For[T](), int64(slices.Min(sizes)), 2048*len(sizes)
	for from := 0; from < len(values); from += stretch {
		c.Team.Poll()
		part := values[from:min(from+stretch, len(values))]
		if len(part) >= 32 && int64(kernels.Largest(part)) < least && int64(kernels.Smallest(part)) >= -least {
			continue
		}
		for place, size := range sizes {
			for i := place; i < len(part); i += len(sizes) {
				if uint64(int64(part[i])+int64(size)) >= 2*uint64(size) {
					return fmt.Errorf("index %d, at position %d of the indices, is out of range for an axis of size %d", part[i], from+i, size)
				}
			}
		}
	}
	return nil
}

// fromStart counts a checked index from the start of its axis.
func fromStart(index, size int) int {
	if index < 0 {
		index += size
	}
	return index
}

// at returns a checked index, counted from the start of its axis.
func (x *indices) at(i, size int) int {
	if x.narrow != nil {
		return fromStart(int(x.narrow[i]), size)
	}
	return fromStart(int(x.wide[i]), size)
}

// alongAxis finds the same count indices in each of the outer slices of dense data.
type alongAxis struct {
	indices
	count, size, inner int
}

// around returns the number of elements before, along and after an axis.
func around(sizes []int, axis int) (outer, size, inner int) {
	return dims.Count(sizes[:axis]), sizes[axis], dims.Count(sizes[axis+1:])
}

func (l *alongAxis) locate(first int, offsets []int) {
	outer, at := first/l.count, first%l.count
	for ; len(offsets) > 0; outer, at = outer+1, 0 {
		n := min(len(offsets), l.count-at)
		l.locateRow(offsets[:n], at, line{outer * l.size * l.inner, 0, l.size, l.inner})
		offsets = offsets[n:]
	}
}

// line is where consecutive indices point: the ith at start + i·step + index·stride, on an axis of a size.
type line struct{ start, step, size, stride int }

// locateRow writes the offsets for the indices from first on.
func (x *indices) locateRow(offsets []int, first int, along line) {
	if x.narrow != nil {
		locateRow(offsets, x.narrow[first:], along)
	} else {
		locateRow(offsets, x.wide[first:], along)
	}
}

func locateRow[I index](offsets []int, places []I, along line) {
	for i, place := range places[:len(offsets)] {
		offsets[i] = along.start + fromStart(int(place), along.size)*along.stride
		along.start += along.step
	}
}

// perElement finds, for each index, the element of data in any layout that stands at the same
// place but for one axis.
type perElement struct {
	indices
	size, stride  int
	rows          strided.Iter
	length, step  int // of a row
	dense, others []int
}

func (l *perElement) plan(axis int, data *ir.Operand, shape []int) {
	l.size, l.stride = data.Dims[axis], data.Strides[axis]
	l.dense, l.others = dims.Strides(l.dense, shape, nil), append(l.others[:0], data.Strides...)
	l.others[axis] = 0
	l.rows.Plan(shape, l.dense, l.others)
	l.length, l.step = l.rows.Dim(0), l.rows.Stride(0, 1)
	l.rows.Remove(0)
}

// eachRow cuts a range of indices where rows end. With each part it gives the offset that an index of 0 would have first.
func (l *perElement) eachRow(first, end int, do func(first, end, start int)) {
	var row [2]int
	cursor, col := l.rows.Seek(first/l.length, row[:]), first%l.length
	for first < end {
		last := min(first+l.length-col, end)
		do(first, last, row[1]+col*l.step)
		cursor.Next(row[:])
		first, col = last, 0
	}
}

func (l *perElement) locate(first int, offsets []int) {
	l.eachRow(first, first+len(offsets), func(from, end, start int) {
		l.locateRow(offsets[from-first:end-first], from, line{start, l.step, l.size, l.stride})
	})
}

// byTuples finds the slices of dense data that tuples of indices point to, within each batch.
type byTuples struct {
	indices
	sizes           []int // of the axes that a tuple indexes
	perBatch, inner int
}

func (l *byTuples) plan(batch int, data, shape []int) {
	last := len(shape) - 1
	end := batch + shape[last]
	l.sizes = append(l.sizes[:0], data[batch:end]...)
	l.perBatch, l.inner = dims.Count(shape[batch:last]), dims.Count(data[end:])
}

func (l *byTuples) locate(first int, offsets []int) {
	batch, within, at := first/l.perBatch, first%l.perBatch, first*len(l.sizes)
	for i := range offsets {
		offset := batch
		for _, size := range l.sizes {
			offset = offset*size + l.at(at, size)
			at++
		}
		offsets[i] = offset * l.inner
		within++
		if within == l.perBatch {
			batch, within = batch+1, 0
		}
	}
}
