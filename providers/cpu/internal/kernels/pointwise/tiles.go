package pointwise

import (
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/internal/base/strided"
)

// tiling cuts the two innermost axes of the iteration, height by width, into tiles of rows by cols.
type tiling struct {
	tiles         strided.Iter
	height, width int
	rows, cols    int
	large         bool // the operands do not fit in the cache
	rowAxis       int  // of tiles: 1, or 0 if they are visited downwards
	nanoseconds   float64

	capacity     int // elements in a register
	registersEnd int // in the thread's memory, where its offsets and loaded tiles follow
	loads        []transfer
	store        transfer // used unless the last step writes to the output
	streamable   bool
	streaming    bool // during a run, from the last step's register
	dstRow       int  // in bytes
}

const (
	tileBytes          = 16 << 10 // of all operands and registers: half of a small L1 cache
	unbufferedElements = 8192     // for one instruction that needs no register
	streamedElements   = 32768    // the same, for one that streams by itself
	transposedSide     = 64       // a transposed tile needs whole cache lines along both sides
	longRow            = 128      // from here on, it is cheaper to visit rows one by one than to gather them
	slabRows, slabCols = 16, 128  // a tile that is read through a window
	wholeRow           = 1024     // up to here, a transposed tile takes the whole width
	tinyTile           = 32       // below this, a longer axis makes better rows
	costPerByte        = 0.015    // nanoseconds
)

// worthStreaming is a variable so that tests can treat small tensors as large.
var worthStreaming = strided.WorthStreaming

func (k *Kernel) planTiles(dims []int) {
	it := &k.tiles
	it.Plan(dims, k.strides...)
	k.large = worthStreaming(k.footprint())
	k.chooseTile()
	for i := range k.operands {
		row, col := it.Stride(1, i), it.Stride(0, i)
		switch {
		case (k.cols == 1 || col == 1) && (k.rows == 1 || row == k.cols && k.cols == k.width):
			k.operands[i].access = contiguous
		case i > 0 && col == 0 && (k.rows == 1 || row == 0):
			k.operands[i].access = constant
		default:
			k.operands[i].access = scattered
		}
	}
	k.capacity, k.loads = aligned.Up(k.rows*k.cols), k.loads[:0]
	k.planSteps()

	size := k.operands[0].size
	k.store.register, k.dstRow = k.program.values[k.root].offset*k.capacity, it.Stride(1, 0)*size
	k.streamable = k.large && it.Stride(0, 0) == 1 && !k.program.text && k.streamsWell(size)
	if k.operands[0].access == scattered {
		k.planStore()
	}
	for i := range k.loads {
		k.planLoad(&k.loads[i])
	}
	it.Block(0, k.cols)
	it.Block(1, k.rows)
	it.Move(1, k.rowAxis)
	k.team.Reserve(k.registersEnd + len(k.operands)*int(unsafe.Sizeof(0)) + len(k.loads)*int(unsafe.Sizeof(loadedTile{})))

	cost := 0.0
	for v, value := range k.values {
		if value.operand != 0 || Value(v) == k.root {
			cost += costPerByte * float64(k.program.values[v].size)
		}
		if value.needed && value.operand == 0 {
			cost += k.program.values[v].cost
		}
	}
	k.nanoseconds = cost * float64(k.count)
}

// streamsWell reports whether a tile's output is mostly whole cache lines. Each part of one waits for memory.
func (k *Kernel) streamsWell(size int) bool {
	if k.operands[0].access != contiguous {
		return k.cols*size >= 2*aligned.Line
	}
	bytes := k.rows * k.cols * size
	return bytes%aligned.Line == 0 || bytes >= 64*aligned.Line
}

// footprint is the number of bytes that a run reads and writes.
func (k *Kernel) footprint() (total int) {
	for i, operand := range k.operands {
		bytes := operand.size
		for axis := range k.tiles.Rank() {
			if k.tiles.Stride(axis, i) != 0 {
				bytes *= k.tiles.Dim(axis)
			}
		}
		total += bytes
	}
	return total
}

// chooseTile picks the axis of the rows, and the sides of a tile.
func (k *Kernel) chooseTile() {
	it := &k.tiles
	root := &k.program.values[k.root]
	unbuffered := int(k.root) == k.program.inputs && root.cost <= costSeries && (!k.large || root.stream != nil)
	transposed, aliased, gathered, bytes := false, false, false, k.program.registerBytes
	for i := range k.operands {
		if finest := it.Finest(i); !transposed && finest != 0 && abs(it.Stride(0, i)) > 1 {
			it.Move(finest, 1)
			transposed = true
		}
	}
	for axis := 2; axis < it.Rank() && it.Dim(0)*it.Dim(1) < tinyTile; axis++ {
		if it.Dim(axis) > it.Dim(1) {
			it.Move(axis, 1)
		}
	}
	k.height, k.width, k.rowAxis = it.Dim(1), it.Dim(0), 1
	for i, operand := range k.operands {
		row := it.Stride(1, i)
		gathered = gathered || row != 0 && (row != k.width || it.Stride(0, i) != 1)
		unbuffered = unbuffered && it.Stride(0, i) == 1
		aliased = aliased || i > 0 && k.aliased(i)
		bytes += operand.size
	}
	elements := max(tileBytes/bytes, 256)
	switch {
	case k.program.text:
		k.rows, k.cols = 1, 1
	case unbuffered && k.height == 1 && k.large:
		k.rows, k.cols = 1, evenPart(k.width, streamedElements)
	case unbuffered && k.height == 1:
		k.rows, k.cols = 1, evenPart(k.width, unbufferedElements)
	case aliased:
		k.rows, k.cols, k.rowAxis = slabRows, evenPart(k.width, slabCols), 0
	case transposed && k.width <= wholeRow: // then the output needs no register
		k.rows, k.cols = evenPart(k.height, max(slabRows, elements/k.width)), k.width
	case transposed:
		side := transposedSide
		if k.large {
			side *= 2 // memory gives more to longer runs than the first-level cache saves
		}
		k.cols = evenPart(k.width, max(side, elements/k.height))
		k.rows = evenPart(k.height, max(side, elements/k.cols))
	case k.width > elements/2 || gathered && k.width >= longRow:
		k.rows, k.cols = 1, evenPart(k.width, elements)
	default:
		k.rows, k.cols = evenPart(k.height, elements/k.width), k.width
	}
}

// evenPart is the size of about equal parts of at most about limit, in whole cache lines if possible.
func evenPart(size, limit int) int {
	if size <= limit {
		return size
	}
	parts := (size + limit - 1) / limit
	part := (size + parts - 1) / parts
	for _, unit := range [...]int{64, 16} {
		if limit >= unit {
			return min((part+unit-1)/unit*unit, size)
		}
	}
	return part
}

func (k *Kernel) runTiles() error {
	// An output that replaces an input is in the cache already.
	k.streaming = k.streamable && !slices.Contains(k.bases[1:], k.bases[0])
	last, root := &k.steps[len(k.steps)-1], &k.program.values[k.root]
	switch whole := k.operands[0].access == contiguous; {
	case whole && !k.streaming:
		last.run, last.dst = root.run, place{0, root.size}
	case whole && root.stream != nil:
		last.run, last.dst, k.streaming = root.stream, place{0, root.size}, false
	default:
		last.dst = place{inRegister, k.store.register}
	}
	k.failure = nil
	k.team.Split((*tileRange)(k), k.tiles.Count(), k.nanoseconds)
	return k.failure
}

// tileRange is a Kernel as work for a team.
type tileRange Kernel

func (k *tileRange) DoRange(first, end, thread int) {
	registers := k.team.Local(thread)
	offsets := unsafe.Slice((*int)(unsafe.Add(registers, k.registersEnd)), len(k.operands))
	held := unsafe.Slice((*loadedTile)(unsafe.Add(registers, k.registersEnd+len(offsets)*int(unsafe.Sizeof(0)))), len(k.loads))
	clear(held)
	at := func(p place) unsafe.Pointer {
		if p.operand == inRegister {
			return unsafe.Add(registers, p.offset)
		}
		return unsafe.Add(k.bases[p.operand], offsets[p.operand]*p.offset)
	}
	output, size := k.operands[0].access, k.operands[0].size
	cursor := k.tiles.Seek(first, offsets)
	for tile := first; tile < end; tile++ {
		k.team.PollAt(tile)
		rowsLeft := k.height - cursor.Index(k.rowAxis)*k.rows
		rows, cols, mover := min(k.rows, rowsLeft), k.cols, 0
		if rest := k.width - cursor.Index(1-k.rowAxis)*k.cols; rest < cols {
			cols, mover = rest, 1
		}
		for i := range k.loads {
			load, h := &k.loads[i], &held[i]
			if offset := offsets[load.operand]; h.tile.offset != offset || h.tile.rows < rows || h.tile.cols != cols {
				h.tile = area{offset, rows, cols}
				from := at(place{load.operand, load.size})
				if load.windowRows > 0 {
					from = load.throughWindow(registers, from, h, min(rowsLeft, (end-tile)*k.rows))
				}
				load.movers[mover].Move(unsafe.Add(registers, load.register), from, rows, cols)
			}
		}
		for i := range k.steps {
			s := &k.steps[i]
			if err := s.run(at(s.dst), at(s.args[0]), at(s.args[1]), at(s.args[2]), rows*cols, s.single); err != nil {
				k.fail(err)
				return
			}
		}
		switch dst, result := at(place{0, size}), unsafe.Add(registers, k.store.register); {
		case k.streaming && output == contiguous:
			strided.Stream(dst, result, 1, rows*cols*size, 0, 0)
		case k.streaming:
			strided.Stream(dst, result, rows, cols*size, k.dstRow, cols*size)
		case output != contiguous:
			k.store.movers[mover].Move(dst, result, rows, cols)
		}
		cursor.Next(offsets)
	}
}

func (k *tileRange) fail(err error) {
	k.failing.Lock()
	defer k.failing.Unlock()
	k.failure = err
}
