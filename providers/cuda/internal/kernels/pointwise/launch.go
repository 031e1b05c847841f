package pointwise

import (
	"math/bits"
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/strided"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
)

// variant is one build of the interpreter.
type variant struct {
	kernel               *gpu.Kernel
	wordBytes, perThread int
}

var (
	variant32 = variant{kernel32, 4, vectors32 * vectorLength}
	variant64 = variant{kernel64, 8, vectors64 * vectorLength}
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
	// iters has each operand's axes, merged as far as they can be with the output's.
	iters [maxOperands]strided.Iter
	// alignments has the multiple of bytes at which each operand's vectors are packed, or 0 if they never are.
	alignments [maxOperands]int
	// materialized lists the operands with too many axes, which copies first lay out as the output.
	materialized []int
	copies       []backend.Copy
}

// The operands of an iterator.
const (
	inOutput = iota
	inOperand
)

func (l *launch) plan(q *gpu.Queue, m variant, p *pass, out output, strides [][]int) {
	l.Kernel, l.materialized = m.kernel, l.materialized[:0]
	l.Params.Length, l.Params.Slots = int32(copy(l.Params.Code[:], p.code)), int32(p.slots)
	transposed, maxBytes := -1, 0
	spare := maxAxes - len(p.buffers)
	for i, at := range p.buffers {
		iter, own := &l.iters[i], out.Strides
		if at.role == inputBuffer {
			own = strides[at.index]
		}
		iter.Plan(out.Dims, out.Strides, own)
		if iter.Rank()-1 > spare {
			l.planMaterialized(q, i, at.dtype.Size(), out, own)
		}
		spare -= max(iter.Rank()-1, 0)
		if bytes := dims.Distinct(out.Dims, own) * at.dtype.Size(); bytes > maxBytes && wantsTiles(iter) {
			transposed, maxBytes = i, bytes
		}
	}
	shape := tileShape{rows: 1, columns: out.Count()}
	if transposed >= 0 {
		iter := &l.iters[transposed]
		axis := iter.Finest(inOperand)
		shape.rows, shape.columns = iter.Dim(axis), iter.Stride(axis, inOutput)
		step := iter.Stride(0, inOperand) * p.buffers[transposed].dtype.Size()
		shape.transposes = max(step, -step) > pixelBytes || shape.rows > 2*vectorLength
	}
	l.planTiles(q.Multiprocessors, m, shape, out.Count())
	axes := 0
	for i, at := range p.buffers {
		axes = l.planOperand(i, at, shape, axes)
	}
}

func (l *launch) planMaterialized(q *gpu.Queue, operand, size int, out output, strides []int) {
	if len(l.copies) == len(l.materialized) {
		l.copies = append(l.copies, q.NewCopy())
	}
	l.copies[len(l.materialized)].Plan(size, out.Dims, out.Strides, strides)
	l.materialized = append(l.materialized, operand)
	l.iters[operand].Plan(out.Dims, out.Strides, out.Strides)
}

// wantsTiles reports whether reading an operand in the output's order would waste most of each line.
// With fewer columns than a warp has threads, a warp's vectors cover several rows as it is.
func wantsTiles(iter *strided.Iter) bool {
	axis := iter.Finest(inOperand)
	columns := iter.Stride(axis, inOutput)
	return axis > 0 && iter.Stride(0, inOperand) != 0 && columns >= warp && columns*iter.Dim(axis) > cachedElements
}

// tileShape sees the output as matrices, down whose columns a transposed input has its finest axis.
// Without such an input, the output is one row.
type tileShape struct {
	rows, columns int
	// transposes says that such inputs go through shared memory.
	transposes bool
}

func log2(n int) int { return bits.Len(uint(n - 1)) }

func powerOfTwo(atLeast int) int { return 1 << log2(atLeast) }

func (l *launch) planTiles(multiprocessors int, m variant, s tileShape, count int) {
	tiles, height := int(l.Params.Slots), powerOfTwo(s.rows)
	if s.transposes {
		tiles, height = tiles+1, max(height, vectorLength)
	}
	// Smaller blocks leave room in shared memory, spread a small tensor over the GPU, and fit a small matrix.
	size := maxThreads * m.perThread
	for size > warp*m.perThread &&
		(tiles*size*m.wordBytes > sharedBudget || count/size < 2*multiprocessors || size/2/height >= s.columns) {
		size /= 2
	}
	width := size / height
	if s.transposes {
		width = min(max(width, size/tallestTile, warp), powerOfTwo(s.columns))
		height = size / width
	} else {
		height = s.rows
	}
	across, down := gpu.CeilDiv(s.columns, width), gpu.CeilDiv(s.rows, height)
	l.Params.Tiling = tiling{
		Rows: int64(s.rows), Columns: int64(s.columns), TilesDown: param.NewFastDivmod(down), TilesAcross: param.NewFastDivmod(across),
		Height: int32(height), RowShift: int32(log2(width / vectorLength)), Gap: 1,
	}
	if s.rows > 1 && s.columns%vectorLength != 0 {
		l.Params.Tiling.Gap = int32(width / vectorLength)
	}
	l.Grid[0], l.Block[0] = count/(s.rows*s.columns)*down*across, height*width/m.perThread
	l.Shared = tiles * height * width * m.wordBytes
	if s.transposes {
		l.Params.Tiling.ColumnShift = int32(log2(height / vectorLength))
		l.Shared += height * m.wordBytes
	}
}

// planOperand puts an operand's axes from the given one on, and returns where they end.
func (l *launch) planOperand(i int, at buffer, s tileShape, firstAxis int) int {
	iter, o, gap := &l.iters[i], &l.Params.Operands[i], int(l.Params.Tiling.Gap)
	rank, along := max(iter.Rank(), 1), iter.Finest(inOperand)
	*o = operand{Type: param.Type(at.dtype), FirstAxis: uint8(firstAxis), LastAxis: uint8(firstAxis + rank - 1), Access: stridedAccess}
	o.Transposed = s.transposes && iter.Stride(0, inOperand) != 0 && iter.Stride(along, inOutput) == s.columns && iter.Dim(along) == s.rows
	if o.Transposed {
		gap = 1
	} else {
		along = 0
	}
	// A vector keeps within a row of the tile, and starts at a multiple of its length unless it has gaps.
	if o.Transposed || rank == 1 || iter.Dim(0)%s.columns == 0 || gap == 1 && iter.Dim(0)%vectorLength == 0 {
		o.Step = int64(iter.Stride(along, inOperand) * gap)
	} else {
		o.Access = scatteredAccess
	}
	packed := o.Step == 1 && gap == 1
	for axis := range rank {
		stride := iter.Stride(axis, inOperand)
		l.Params.Axes[firstAxis+axis] = operandAxis{param.NewFastDivmod(iter.Dim(axis)), int64(stride)}
		packed = packed && (axis == along || stride%vectorLength == 0)
	}
	l.alignments[i] = 0
	if packed {
		l.alignments[i] = min(vectorLength*at.dtype.Size(), 16)
	}
	return firstAxis + rank
}

// setAddress gives an operand its address, which decides whether its vectors can move in one access.
func (l *launch) setAddress(i int, data unsafe.Pointer) {
	o, address := &l.Params.Operands[i], param.Pointer(uintptr(data))
	o.Data = address
	if alignment := param.Pointer(l.alignments[i]); alignment != 0 && address%alignment == 0 {
		o.Access = contiguousAccess
	} else if alignment != 0 {
		o.Access = stridedAccess
	}
}
