package pointwise

import (
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/internal/base/strided"
)

// transfer moves tiles between an operand and a register, where they are dense.
type transfer struct {
	operand  int
	size     int
	register int
	movers   [2]strided.Tile // for whole tiles, and for the narrower ones at the end of the width

	// A transposed operand whose columns alias in the cache is read through a window: a copy of many
	// tiles, fetched in long runs, whose columns lie an odd number of lines apart.
	windowRows int // 0 without one
	window     int // where it lies in the thread's memory
	fetch      strided.Tile
}

// area is a part of an operand.
type area struct{ offset, rows, cols int }

// loadedTile is what a thread last loaded into a register, and into its window.
type loadedTile struct{ tile, window area }

// windowRun is the length in bytes of a window's columns.
const windowRun = 4096

// aliased reports whether an operand is large and transposed, with columns that share a few sets of the cache.
func (k *Kernel) aliased(operand int) bool {
	const period = 1024
	col := k.tiles.Stride(0, operand) * k.operands[operand].size
	return k.large && k.tiles.Stride(1, operand) == 1 && col != 0 && col%period == 0 && min(k.height, k.width) >= transposedSide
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
	load.operand, load.size, load.register = operand, k.operands[operand].size, k.registersEnd
	k.registersEnd += load.size * k.capacity
	return load.register
}

// widths are the numbers of columns that the two movers of a transfer are for. The second may be 0.
func (k *Kernel) widths() [2]int { return [2]int{k.cols, k.width % k.cols} }

func (k *Kernel) stepsOf(operand int) strided.Steps {
	return strided.Steps{Row: k.tiles.Stride(1, operand), Col: k.tiles.Stride(0, operand)}
}

func (k *Kernel) planStore() {
	for i, cols := range k.widths() {
		if cols > 0 {
			k.store.movers[i].Plan(k.operands[0].size, k.rows, cols, k.stepsOf(0), strided.Steps{Row: cols, Col: 1})
		}
	}
}

func (k *Kernel) planLoad(t *transfer) {
	src := k.stepsOf(t.operand)
	t.windowRows = 0
	if k.aliased(t.operand) {
		t.windowRows, t.window = min(windowRun/t.size, k.height), k.registersEnd
		pitch := (aligned.Up(t.windowRows*t.size) | aligned.Line) / t.size
		t.fetch.Plan(t.size, k.cols, t.windowRows, strided.Steps{Row: pitch, Col: 1}, strided.Steps{Row: src.Col, Col: 1})
		src.Col = pitch
		k.registersEnd += k.cols * pitch * t.size
	}
	for i, cols := range k.widths() {
		if cols > 0 {
			t.movers[i].Plan(t.size, k.rows, cols, strided.Steps{Row: cols, Col: 1}, src)
		}
	}
}

// throughWindow returns where the window has the tile that h holds. If it does not, it is first
// moved to start there, with at most the given number of rows.
func (t *transfer) throughWindow(registers, tile unsafe.Pointer, h *loadedTile, rows int) unsafe.Pointer {
	window, down := unsafe.Add(registers, t.window), h.tile.offset-h.window.offset
	if down < 0 || down+h.tile.rows > h.window.rows || h.tile.cols > h.window.cols {
		h.window, down = area{h.tile.offset, min(rows, t.windowRows), h.tile.cols}, 0
		t.fetch.Move(window, tile, h.window.cols, h.window.rows)
	}
	return unsafe.Add(window, down*t.size)
}
