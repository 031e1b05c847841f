package movement

import (
	"fmt"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/strided"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/tensor"
)

// locator says where the items that an operator gathers or scatters lie in its data.
type locator interface {
	// locate writes the offsets, in elements, of the items from first on.
	locate(first int, offsets []int)
}

// indices are the elements of a dense operand of either index type.
type indices struct {
	narrow []int32
	wide   []int64
}

// load takes an operand of tuples, and checks them against the sizes of the axes that they index.
func (x *indices) load(c *backend.Call, sizes []int) error {
	o := c.In[1]
	if o.DType == tensor.Int32 {
		x.narrow = ir.Data[int32](o)
		return checkIndices(c, x.narrow, sizes)
	}
	x.wide = ir.Data[int64](o)
	return checkIndices(c, x.wide, sizes)
}

func checkIndices[T int32 | int64](c *backend.Call, values []T, sizes []int) error {
	for place, size := range sizes {
		for i := place; i < len(values); i += len(sizes) {
			c.Team.PollAt(i)
			if uint64(int64(values[i])+int64(size)) >= 2*uint64(size) {
				return fmt.Errorf("index %d, at position %d of the indices, is out of range for an axis of size %d", values[i], i, size)
			}
		}
	}
	return nil
}

// at returns a checked index, counted from the start of its axis.
func (x *indices) at(i, size int) int {
	var index int
	if x.narrow != nil {
		index = int(x.narrow[i])
	} else {
		index = int(x.wide[i])
	}
	if index < 0 {
		index += size
	}
	return index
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
	base, at := first/l.count*l.size, first%l.count
	for i := range offsets {
		offsets[i] = (base + l.at(at, l.size)) * l.inner
		at++
		if at == l.count {
			base, at = base+l.size, 0
		}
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

func (l *perElement) locate(first int, offsets []int) {
	var row [2]int
	cursor, col := l.rows.Seek(first/l.length, row[:]), first%l.length
	for i := range offsets {
		offsets[i] = row[1] + col*l.step + l.at(first+i, l.size)*l.stride
		col++
		if col == l.length {
			col = 0
			cursor.Next(row[:])
		}
	}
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
