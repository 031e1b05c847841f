package pointwise

import (
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/internal/aligned"
	"github.com/ortgo/ortgo/internal/strided"
)

// tiling cuts the two innermost axes of the iteration, height by width, into tiles of rows by cols.
type tiling struct {
	tiles         strided.Iter
	height, width int
	rows, cols    int
	nanoseconds   float64

	capacity     int // elements in a register
	registersEnd int // in the seat's memory, where its offsets and holdings follow
	loads        []transfer
	store        transfer // used unless the last step writes to the output
	streamable   bool
	streaming    bool // during a run, from the last step's register
	dstRow       int  // in bytes
}

// transfer moves tiles between an operand and a register, where they are dense.
type transfer struct {
	operand  int
	register int
	movers   [2]strided.Tile // for whole tiles, and for the narrower ones at the end of the width
}

// holding is the tile that a register was last loaded with.
type holding struct{ offset, rows, cols int }

const (
	tileBytes          = 16 << 10 // of all operands and registers: half of a small L1 cache
	unbufferedElements = 8192     // for one instruction that needs no register
	streamedElements   = 32768    // the same, for one that streams by itself
	crossedSide        = 64       // a transposed tile needs whole cache lines along both sides
	longRow            = 128      // from here on, it is cheaper to visit rows one by one than to gather them
	tinyTile           = 32       // below this, a longer axis makes better rows
	costPerByte        = 0.015    // nanoseconds
)

func (k *Kernel) planTiles(dims []int) {
	it := &k.tiles
	it.Plan(dims, k.strides...)
	large := strided.WorthStreaming(k.footprint())
	k.chooseTile(large)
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
	k.store.register, k.dstRow = k.program.values[k.root].lane*k.capacity, it.Stride(1, 0)*size
	k.streamable = large && it.Stride(0, 0) == 1 && !k.program.text &&
		(k.operands[0].access == contiguous || k.cols*size >= 2*aligned.Line)
	if k.operands[0].access == scattered {
		k.planTransfer(&k.store)
	}
	for i := range k.loads {
		k.planTransfer(&k.loads[i])
	}
	it.Block(0, k.cols)
	it.Block(1, k.rows)
	k.team.Reserve(k.registersEnd + len(k.operands)*int(unsafe.Sizeof(0)) + len(k.loads)*int(unsafe.Sizeof(holding{})))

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
func (k *Kernel) chooseTile(large bool) {
	it := &k.tiles
	root := &k.program.values[k.root]
	unbuffered := int(k.root) == k.program.inputs && root.cost <= costSeries && (!large || root.stream != nil)
	crossed, gathered, bytes := false, false, k.program.lanes
	for i := range k.operands {
		if finest := it.Finest(i); !crossed && finest != 0 && abs(it.Stride(0, i)) > 1 {
			it.Move(finest, 1)
			crossed = true
		}
	}
	for axis := 2; axis < it.Rank() && it.Dim(0)*it.Dim(1) < tinyTile; axis++ {
		if it.Dim(axis) > it.Dim(1) {
			it.Move(axis, 1)
		}
	}
	k.height, k.width = it.Dim(1), it.Dim(0)
	for i, operand := range k.operands {
		row := it.Stride(1, i)
		gathered = gathered || row != 0 && (row != k.width || it.Stride(0, i) != 1)
		unbuffered = unbuffered && it.Stride(0, i) == 1
		bytes += operand.size
	}
	elements := max(tileBytes/bytes, 256)
	switch {
	case k.program.text:
		k.rows, k.cols = 1, 1
	case unbuffered && k.height == 1 && large:
		k.rows, k.cols = 1, evenPart(k.width, streamedElements)
	case unbuffered && k.height == 1:
		k.rows, k.cols = 1, evenPart(k.width, unbufferedElements)
	case crossed:
		side := crossedSide
		if large {
			side *= 2 // memory gives more to longer runs than the first-level cache saves
		}
		elements = max(elements, side*side)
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

// loadedAt returns the register that an operand is loaded into.
func (k *Kernel) loadedAt(operand int) int {
	for i := range k.loads {
		if k.loads[i].operand == operand {
			return k.loads[i].register
		}
	}
	k.loads = slices.Grow(k.loads, 1)[:len(k.loads)+1]
	load := &k.loads[len(k.loads)-1]
	load.operand, load.register = operand, k.registersEnd
	k.registersEnd += k.operands[operand].size * k.capacity
	return load.register
}

func (k *Kernel) planTransfer(t *transfer) {
	for i, cols := range [...]int{k.cols, k.width % k.cols} {
		if cols == 0 {
			break
		}
		dst, src := strided.Steps{Row: cols, Col: 1}, strided.Steps{Row: k.tiles.Stride(1, t.operand), Col: k.tiles.Stride(0, t.operand)}
		if t.operand == 0 {
			dst, src = src, dst
		}
		t.movers[i].Plan(k.operands[t.operand].size, k.rows, cols, dst, src)
	}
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

func (k *tileRange) DoRange(first, end, seat int) {
	registers := k.team.Local(seat)
	offsets := unsafe.Slice((*int)(unsafe.Add(registers, k.registersEnd)), len(k.operands))
	held := unsafe.Slice((*holding)(unsafe.Add(registers, k.registersEnd+len(offsets)*int(unsafe.Sizeof(0)))), len(k.loads))
	clear(held)
	at := func(p place) unsafe.Pointer {
		if p.operand == inRegister {
			return unsafe.Add(registers, p.offset)
		}
		return unsafe.Add(k.bases[p.operand], offsets[p.operand]*p.offset)
	}
	output, size := k.operands[0].access, k.operands[0].size
	cursor := k.tiles.Seek(first, offsets)
	for range end - first {
		rows, cols, mover := min(k.rows, k.height-cursor.Index(1)*k.rows), k.cols, 0
		if rest := k.width - cursor.Index(0)*k.cols; rest < cols {
			cols, mover = rest, 1
		}
		for i := range k.loads {
			load := &k.loads[i]
			if h := &held[i]; h.offset != offsets[load.operand] || h.rows < rows || h.cols != cols {
				*h = holding{offsets[load.operand], rows, cols}
				load.movers[mover].Move(unsafe.Add(registers, load.register), at(place{load.operand, k.operands[load.operand].size}), rows, cols)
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
