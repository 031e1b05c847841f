package strided

import (
	"math/bits"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/aligned"
)

// String stands in for an element size where the elements are Go strings, which the collector must see written.
const String = -1

// Bytes is the width in memory of an element size, which may be String.
func Bytes(size int) int {
	if size == String {
		return int(unsafe.Sizeof(""))
	}
	return size
}

// Steps are the strides of a two-dimensional tile, in elements.
type Steps struct{ Row, Col int }

// method is how a tile is moved.
type method uint8

const (
	byElements   method = iota
	byStrings           // element by element, with write barriers
	byRows              // each row is one run to copy
	byFilling           // each row is one element, repeated
	byRepeating         // every row is the same short run
	byTransposes        // blocks turn in registers
	bySplitting         // a few packed channels become rows
	byJoining           // a few runs become packed channels
)

// repeatGroup is how many short rows are written singly, before they are copied as one run.
const repeatGroup = 32

// Tile is a planned move of a two-dimensional tile on the calling goroutine: a transpose, a
// broadcast or a copy of rows. Several goroutines may use one Tile at once.
type Tile struct {
	method   method
	flipped  bool // the caller's rows are our columns, so that columns are what is dense in the destination
	together bool // one call of a split writes every row
	width    int  // bytes in an element
	channels int  // of a split or join
	strip    int  // columns that a transpose takes at a time
	run      kernel
	steps    geometry
	runs     geometry // for methods whose kernel takes a whole row as one piece
}

// Plan prepares to move tiles of at most rows by cols elements of the given size.
// Source steps may be zero or negative.
func (t *Tile) Plan(size, rows, cols int, dst, src Steps) {
	flipped := rows > 1 && (cols == 1 || abs(dst.Row) < abs(dst.Col))
	if flipped {
		rows, cols, dst, src = cols, rows, Steps{dst.Col, dst.Row}, Steps{src.Col, src.Row}
	}
	width := Bytes(size)
	t.plan(element{width: width, text: size == String}, rows, cols, Steps{dst.Row * width, dst.Col * width}, Steps{src.Row * width, src.Col * width})
	t.flipped = flipped
}

// sizeClass is the index of an element width in the kernel tables, if it has one.
func sizeClass(width int) (class int, ok bool) {
	return bits.TrailingZeros(uint(width)), width <= laneBytes && width&(width-1) == 0
}

// element is what a tile is made of, which may be a short run of the tensor's own elements.
type element struct {
	width int
	text  bool
	fill  kernel // if the source has only the first of the run, and the rest repeat it
}

// plan takes steps in bytes.
func (t *Tile) plan(e element, rows, cols int, dst, src Steps) {
	width := e.width
	*t = Tile{width: width, run: kernels.copyRuns}
	t.steps.dstRow, t.steps.dstCol, t.steps.srcRow, t.steps.srcCol = dst.Row, dst.Col, src.Row, src.Col
	t.runs.dstCol, t.runs.srcCol = dst.Row, src.Row
	class, regular := sizeClass(width)
	rowBytes := cols * width
	packed := dst.Row == rowBytes
	joinable := regular && packed && src.Row == width && cols <= maxChannels && kernels.join[cols] != nil && rows*width >= planeBytes
	switch {
	case e.text:
		t.method = byStrings
	case e.fill != nil:
		t.run = e.fill
	case dst.Col != width:
	case src.Col == width && src.Row == 0 && packed && rowBytes < planeBytes && rows >= 4*repeatGroup:
		t.method, t.runs.dstRow = byRepeating, repeatGroup*rowBytes
	case src.Col == width:
		t.method = byRows
	case !regular:
	case src.Col == 0 && (!joinable || rowBytes >= laneBytes):
		t.method, t.run = byFilling, kernels.fillRuns[class]
	case src.Col != 0 && src.Row == width && largestTransposer(class, rows, cols) != nil:
		t.planTranspose(rows, cols)
	case joinable && width < laneBytes:
		t.method, t.run, t.channels, t.steps.masks = byJoining, kernels.join[cols], cols, &masksFor(class, cols).join[0]
	case src.Col > width && src.Col%width == 0 && rowBytes > planeBytes && width < laneBytes:
		channels := src.Col >> class
		t.together = src.Row == width && rows <= channels && rows > 1
		if channels <= maxChannels && kernels.split[channels] != nil && (t.together || src.Col <= laneBytes) {
			t.method, t.run, t.channels, t.steps.masks = bySplitting, kernels.split[channels], channels, &masksFor(class, channels).split[0]
		}
	}
}

func largestTransposer(class, rows, cols int) *transposer {
	for i := range kernels.transposers[class] {
		if t := &kernels.transposers[class][i]; rows >= t.rows && cols >= t.cols {
			return t
		}
	}
	return nil
}

// crowds reports whether addresses that are stride apart stay close to multiples of period, so that
// they compete for a few sets of the cache.
func crowds(stride, period int) bool {
	return abs(stride) > period/2 && (abs(stride)+laneBytes-1)&(period-1) < 2*laneBytes-1
}

// planTranspose cuts the tile into strips of columns, each narrow enough that the source lines in use
// stay in the first-level cache, and aims the prefetches at what comes after a strip.
func (t *Tile) planTranspose(rows, cols int) {
	t.method, t.strip = byTransposes, max(aligned.Line, min(2*aligned.Line, 32*t.width))/t.width
	g := &t.steps
	if crowds(g.srcCol, 512) {
		t.strip = aligned.Line / t.width
	}
	if cols < 2*t.strip && rows > 4*cols {
		t.strip = cols
		g.dstAhead, g.srcAhead = 2*laneBytes/t.width*g.dstRow, 2*aligned.Line
		g.aheadStep, g.aheadWrap = g.srcCol, aligned.Line-cols*g.srcCol
		return
	}
	t.setStrip(t.strip, rows)
}

func (t *Tile) setStrip(strip, rows int) {
	g := &t.steps
	t.strip, g.dstAhead, g.srcAhead = strip, strip*t.width, strip*g.srcCol
	g.aheadStep, g.aheadWrap = g.srcCol, aligned.Line-strip*g.srcCol
	if g.srcCol == rows*t.width { // the next strip is one run of memory
		g.aheadStep, g.aheadWrap = aligned.Line, 0
	}
}

// Move copies a tile that is no larger than planned. The two sides must not overlap.
func (t *Tile) Move(dst, src unsafe.Pointer, rows, cols int) {
	if t.flipped {
		rows, cols = cols, rows
	}
	if rows > 0 && cols > 0 {
		t.move((*byte)(dst), (*byte)(src), rows, cols)
	}
}

func (t *Tile) move(dst, src *byte, rows, cols int) {
	rowBytes := cols * t.width
	switch t.method {
	case byStrings:
		copyElements[string](dst, src, rows, cols, t.width, &t.steps)
	case byRepeating:
		if rowBytes == t.steps.dstRow && rows >= 2*repeatGroup {
			t.repeat(dst, src, rows, rowBytes)
			return
		}
		fallthrough
	case byRows, byFilling:
		t.run(dst, src, 1, rows, rowBytes, &t.runs)
	case byTransposes:
		class, _ := sizeClass(t.width)
		if fitting := largestTransposer(class, rows, cols); fitting != nil {
			t.transpose(fitting.run, dst, src, rows, cols)
			return
		}
		kernels.copyRuns(dst, src, rows, cols, t.width, &t.steps)
	case bySplitting:
		t.split(dst, src, rows, cols)
	case byJoining:
		if cols == t.channels && rows*t.width >= planeBytes {
			t.run(dst, src, rows, cols, t.width, &t.steps)
			return
		}
		kernels.copyRuns(dst, src, rows, cols, t.width, &t.steps)
	default:
		t.run(dst, src, rows, cols, t.width, &t.steps)
	}
}

func (t *Tile) repeat(dst, src *byte, rows, rowBytes int) {
	group := repeatGroup * rowBytes
	t.run(dst, src, 1, repeatGroup, rowBytes, &t.runs)
	t.run(add(dst, group), dst, rows/repeatGroup-1, 1, group, &t.runs)
	if rest := rows % repeatGroup; rest > 0 {
		t.run(add(dst, (rows-rest)*rowBytes), dst, 1, 1, rest*rowBytes, &t.runs)
	}
}

func (t *Tile) transpose(run kernel, dst, src *byte, rows, cols int) {
	for col := 0; col < cols; {
		take := t.strip
		if cols-col < take+take/2 { // what would be left may be too narrow for the kernel
			take = cols - col
		}
		run(add(dst, col*t.width), add(src, col*t.steps.srcCol), rows, take, t.width, &t.steps)
		col += take
	}
}

func (t *Tile) split(dst, src *byte, rows, cols int) {
	g := &t.steps
	// The kernel reads every channel of a column, and those of the last may lie outside the source.
	whole := cols - 1
	if t.together && rows == t.channels {
		whole = cols
	}
	switch {
	case whole*t.width < planeBytes:
		whole = 0
	case t.together:
		t.run(dst, src, rows, whole, t.width, g)
	default:
		for row := range rows {
			t.run(add(dst, row*g.dstRow), add(src, row*g.srcRow), 1, whole, t.width, g)
		}
	}
	if whole < cols {
		kernels.copyRuns(add(dst, whole*t.width), add(src, whole*g.srcCol), rows, cols-whole, t.width, g)
	}
}
