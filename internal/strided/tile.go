package strided

import "unsafe"

// String stands in for an element size where the elements are Go strings, which the collector must see written.
const String = -1

// Steps are the strides of a two-dimensional tile, in elements.
type Steps struct{ Row, Col int }

// Tile is a planned move of a two-dimensional tile on the calling goroutine: a transpose, a
// broadcast or a copy of rows. Several goroutines may use one Tile at once.
type Tile struct {
	size     int
	dst, src Steps
}

// Plan prepares to move tiles of at most rows by cols elements of the given size.
// Source steps may be zero or negative.
func (t *Tile) Plan(size, rows, cols int, dst, src Steps) {
	*t = Tile{size, dst, src}
}

// Move copies a tile that is no larger than planned. The two sides must not overlap.
func (t *Tile) Move(dst, src unsafe.Pointer, rows, cols int) {
	switch t.size {
	case 1:
		moveEach[uint8](t, dst, src, rows, cols)
	case 2:
		moveEach[uint16](t, dst, src, rows, cols)
	case 4:
		moveEach[uint32](t, dst, src, rows, cols)
	case 8:
		moveEach[uint64](t, dst, src, rows, cols)
	case 16:
		moveEach[[2]uint64](t, dst, src, rows, cols)
	case String:
		moveEach[string](t, dst, src, rows, cols)
	}
}

func moveEach[T any](t *Tile, dst, src unsafe.Pointer, rows, cols int) {
	size := Bytes(t.size)
	for row := range rows {
		for col := range cols {
			*(*T)(unsafe.Add(dst, (row*t.dst.Row+col*t.dst.Col)*size)) = *(*T)(unsafe.Add(src, (row*t.src.Row+col*t.src.Col)*size))
		}
	}
}

// Bytes is the width in memory of an element size, which may be String.
func Bytes(size int) int {
	if size == String {
		return int(unsafe.Sizeof(""))
	}
	return size
}

// WorthStreaming reports whether an output of this size is better written past the cache.
func WorthStreaming(bytes int) bool { return bytes >= 24<<20 }

// Stream copies rows of bytes, bypassing the cache where they cover whole lines. The row steps are in bytes.
func Stream(dst, src unsafe.Pointer, rows, bytes, dstRow, srcRow int) {
	for row := range rows {
		copy(unsafe.Slice((*byte)(unsafe.Add(dst, row*dstRow)), bytes), unsafe.Slice((*byte)(unsafe.Add(src, row*srcRow)), bytes))
	}
}
