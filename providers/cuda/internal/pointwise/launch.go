package pointwise

import (
	"math/bits"
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/strided"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cuda/internal/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/param"
)

// machine is one build of the interpreter.
type machine struct {
	kernel               *gpu.Kernel
	wordBytes, perThread int
}

var (
	narrowMachine = machine{narrowKernel, 4, narrowRuns * runLength}
	wideMachine   = machine{wideKernel, 8, wideRuns * runLength}
)

const (
	warp = 32
	// sharedBudget lets three blocks share a multiprocessor on any GPU, unless they are a single warp.
	sharedBudget = 20 << 10
	tallestTile  = 64
	// An input with so few bytes between neighbours in the output, such as a pixel's, is read where
	// it lies: the tile's other rows find the rest of each line in the cache.
	pixelBytes = 12
	// A matrix this small is read through the cache in any order.
	cachedElements = 1024
)

// launch is a pass, planned for some shapes.
type launch struct {
	gpu.Launch[chainParams]
	// walks has each operand's axes, merged as far as they can be with the output's.
	walks [mostOperands]strided.Iter
	// alignments has the multiple of bytes at which each operand's runs are packed, or 0 if they never are.
	alignments [mostOperands]int
	// spread lists the operands with too many axes, which copies first lay out as the output.
	spread []int
	copies []backend.Copy
}

// The operands of a walk.
const (
	inOutput = iota
	inOperand
)

func (l *launch) plan(q *gpu.Queue, m machine, p *pass, out *ir.Operand, strides [][]int) {
	l.Kernel, l.spread = m.kernel, l.spread[:0]
	l.Params.Length, l.Params.Slots = int32(copy(l.Params.Code[:], p.code)), int32(p.slots)
	transposed, mostBytes := -1, 0
	spare := mostAxes - len(p.ports)
	for i, at := range p.ports {
		walk, own := &l.walks[i], out.Strides
		if at.role == inputPort {
			own = strides[at.index]
		}
		walk.Plan(out.Dims, out.Strides, own)
		if walk.Rank()-1 > spare {
			l.planSpread(q, i, at.dtype.Size(), out, own)
		}
		spare -= max(walk.Rank()-1, 0)
		if bytes := dims.Distinct(out.Dims, own) * at.dtype.Size(); bytes > mostBytes && wantsTiles(walk) {
			transposed, mostBytes = i, bytes
		}
	}
	shape := tileShape{rows: 1, columns: out.Count()}
	if transposed >= 0 {
		walk := &l.walks[transposed]
		axis := walk.Finest(inOperand)
		shape.rows, shape.columns = walk.Dim(axis), walk.Stride(axis, inOutput)
		step := walk.Stride(0, inOperand) * p.ports[transposed].dtype.Size()
		shape.turns = max(step, -step) > pixelBytes || shape.rows > 2*runLength
	}
	l.planTiles(q.Multiprocessors, m, shape, out.Count())
	axes := 0
	for i, at := range p.ports {
		axes = l.planOperand(i, at, shape, axes)
	}
}

func (l *launch) planSpread(q *gpu.Queue, operand, size int, out *ir.Operand, strides []int) {
	if len(l.copies) == len(l.spread) {
		l.copies = append(l.copies, q.NewCopy())
	}
	l.copies[len(l.spread)].Plan(size, out.Dims, out.Strides, strides)
	l.spread = append(l.spread, operand)
	l.walks[operand].Plan(out.Dims, out.Strides, out.Strides)
}

// wantsTiles reports whether reading an operand in the output's order would waste most of each line.
// With fewer columns than a warp has threads, a warp's runs cover several rows as it is.
func wantsTiles(walk *strided.Iter) bool {
	axis := walk.Finest(inOperand)
	columns := walk.Stride(axis, inOutput)
	return axis > 0 && walk.Stride(0, inOperand) != 0 && columns >= warp && columns*walk.Dim(axis) > cachedElements
}

// tileShape sees the output as matrices, down whose columns a transposed input has its finest axis.
// Without such an input, the output is one row.
type tileShape struct {
	rows, columns int
	// turns says that such inputs go through shared memory.
	turns bool
}

func log2(n int) int { return bits.Len(uint(n - 1)) }

func powerOfTwo(atLeast int) int { return 1 << log2(atLeast) }

func (l *launch) planTiles(multiprocessors int, m machine, s tileShape, count int) {
	buffers, height := int(l.Params.Slots), powerOfTwo(s.rows)
	if s.turns {
		buffers, height = buffers+1, max(height, runLength)
	}
	// Smaller blocks leave room in shared memory, spread a small tensor over the GPU, and fit a small matrix.
	size := mostThreads * m.perThread
	for size > warp*m.perThread &&
		(buffers*size*m.wordBytes > sharedBudget || count/size < 2*multiprocessors || size/2/height >= s.columns) {
		size /= 2
	}
	width := size / height
	if s.turns {
		width = min(max(width, size/tallestTile, warp), powerOfTwo(s.columns))
		height = size / width
	} else {
		height = s.rows
	}
	across, down := gpu.Blocks(s.columns, width), gpu.Blocks(s.rows, height)
	l.Params.Tiling = tiling{
		Rows: int64(s.rows), Columns: int64(s.columns), TilesDown: param.NewDivider(down), TilesAcross: param.NewDivider(across),
		Height: int32(height), RowShift: int32(log2(width / runLength)), Gap: 1,
	}
	if s.rows > 1 && s.columns%runLength != 0 {
		l.Params.Tiling.Gap = int32(width / runLength)
	}
	l.Grid[0], l.Block[0] = count/(s.rows*s.columns)*down*across, height*width/m.perThread
	l.Shared = buffers * height * width * m.wordBytes
	if s.turns {
		l.Params.Tiling.ColumnShift = int32(log2(height / runLength))
		l.Shared += height * m.wordBytes
	}
}

// planOperand puts an operand's axes from the given one on, and returns where they end.
func (l *launch) planOperand(i int, at port, s tileShape, firstAxis int) int {
	walk, o, gap := &l.walks[i], &l.Params.Operands[i], int(l.Params.Tiling.Gap)
	rank, along := max(walk.Rank(), 1), walk.Finest(inOperand)
	*o = operand{Type: param.Type(at.dtype), FirstAxis: uint8(firstAxis), LastAxis: uint8(firstAxis + rank - 1), Reach: steppedRuns}
	o.Across = s.turns && walk.Stride(0, inOperand) != 0 && walk.Stride(along, inOutput) == s.columns && walk.Dim(along) == s.rows
	if o.Across {
		gap = 1
	} else {
		along = 0
	}
	// A run keeps within a row of the tile, and starts at a multiple of its length unless it has gaps.
	if o.Across || rank == 1 || walk.Dim(0)%s.columns == 0 || gap == 1 && walk.Dim(0)%runLength == 0 {
		o.Step = int64(walk.Stride(along, inOperand) * gap)
	} else {
		o.Reach = scatteredRuns
	}
	packed := o.Step == 1 && gap == 1
	for axis := range rank {
		stride := walk.Stride(axis, inOperand)
		l.Params.Axes[firstAxis+axis] = operandAxis{param.NewDivider(walk.Dim(axis)), int64(stride)}
		packed = packed && (axis == along || stride%runLength == 0)
	}
	l.alignments[i] = 0
	if packed {
		l.alignments[i] = min(runLength*at.dtype.Size(), 16)
	}
	return firstAxis + rank
}

// point gives an operand its address, which decides whether its runs can move in one access.
func (l *launch) point(i int, data unsafe.Pointer) {
	o, address := &l.Params.Operands[i], param.Pointer(uintptr(data))
	o.Data = address
	if alignment := param.Pointer(l.alignments[i]); alignment != 0 && address%alignment == 0 {
		o.Reach = packedRuns
	} else if alignment != 0 {
		o.Reach = steppedRuns
	}
}
