// Package resample resizes images with Pillow's arithmetic. Rows stream through its two passes, so
// it holds only as many as one window of the filter covers.
package resample

import "github.com/ortgo/ortgo/internal/base/raster"

// A stage writes n of its rows, from y on, to dst. They are asked for in order, and at most a group
// at a time. There is room for a whole group, and then for a vector.
type stage[T raster.Sample] func(dst []T, y, n int)

// Resize reads an image, whose first pixel is at (0, 0), and hands each row of the result to write, from the top.
// The fourth sample of a pixel is undefined.
func Resize[T raster.Sample](filter Filter, width, height Extent, read raster.RowReader[T], write func(row []T, y int)) {
	k, vectorized := any(best).(kernelSet[T])
	if !vectorized {
		k = kernelSet[T]{across: across[T], down: down[T]}
	}
	k.resize(filter, width, height, read, write)
}

func (k kernelSet[T]) resize(filter Filter, width, height Extent, read raster.RowReader[T], write func(row []T, y int)) {
	columns, rows := newAxis(filter, width), newAxis(filter, height)
	in, out := 4*columns.inputs(), 4*width.Kept
	var last stage[T] = func(dst []T, y, n int) {
		for i := range n {
			read(dst[i*in:][:in], columns.first, rows.first+y+i)
		}
	}
	if goesDownFirst(width, height) {
		last = k.acrossStage(k.downStage(last, rows, in), columns)
	} else {
		last = k.downStage(k.acrossStage(last, columns), rows, out)
	}
	result := make([]T, group*out+vector)
	for y := 0; y < height.Kept; y += group {
		n := min(group, height.Kept-y)
		last(result, y, n)
		for i := range n {
			write(result[i*out:][:out], y+i)
		}
	}
}

// goesDownFirst is Pillow 13's order, on which rounding depends. It also keeps a tall sliver from growing wide first.
func goesDownFirst(width, height Extent) bool {
	lost := float64(height.Size) - height.Scaled
	return lost > 0 && lost > 2*(float64(width.Size)-width.Scaled)
}

func (k kernelSet[T]) acrossStage(source stage[T], a *axis) stage[T] {
	if a.weights == nil {
		return source
	}
	k.pack(a.weights)
	in, out := 4*a.inputs(), 4*len(a.starts)
	rows := make([]T, group*in+max(4*a.taps, vector)) // the last window is padded like the others
	return func(dst []T, y, n int) {
		source(rows, y, n)
		k.across(&dst[:group*out][0], &rows[0], &a.starts[0], &a.weights[0], len(a.starts), a.taps, in)
	}
}

// downStage takes rows of so many samples.
func (k kernelSet[T]) downStage(source stage[T], a *axis, length int) stage[T] {
	if a.weights == nil {
		return source
	}
	k.pack(a.weights)
	// The ring holds a window, and the rest of the group that ends it. It goes twice around in
	// offsets, so that every window is one run of those.
	slots := roundUp(min(a.taps+group-1, a.inputs()), group)
	ring, offsets, filled := make([]T, slots*length+vector), make([]int, 2*slots), 0
	for i := range offsets {
		offsets[i] = i % slots * length
	}
	return func(dst []T, y, n int) {
		for i := range n {
			start, count := int(a.starts[y+i]), int(a.counts[y+i])
			for ; filled < start+count; filled += group {
				source(ring[offsets[filled%slots]:], filled, min(group, a.inputs()-filled))
			}
			k.down(&dst[i*length:][:roundUp(length, vector)][0], &ring[0], &offsets[start%slots], &a.weights[(y+i)*a.taps], roundUp(count, tapStep), length)
		}
	}
}
