package strided

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/platform/isa"
)

//go:generate go -C ../../gen/asm run ./strided/neon ../../base/strided/move
//go:generate go -C ../../gen/asm run ./strided -out ../../base/strided/move_amd64.s -declarations ../../base/strided/move_amd64.go

// geometry is what a kernel knows of a tile, all in bytes. The generator lists the fields in this order.
type geometry struct {
	dstRow, dstCol, srcRow, srcCol int
	masks                          *shuffleMask
	// A transpose prefetches the destination at dstAhead, and the source from srcAhead on. It moves by
	// aheadStep for each line it writes, and by aheadWrap more once it has used up a line of every column.
	dstAhead, srcAhead, aheadStep, aheadWrap int
}

// A kernel moves rows by cols pieces of width bytes. None of the three is 0.
type kernel func(dst, src *byte, rows, cols, width int, g *geometry)

// transposer is a kernel for tiles of at least rows by cols whose columns are dense in the source.
type transposer struct {
	rows, cols int
	run        kernel
}

const (
	sizeClasses = 5  // elements of 1, 2, 4, 8 and 16 bytes
	maxChannels = 7  // the widest axis that is shuffled rather than transposed
	laneBytes   = 16 // the reach of a byte shuffle
	planeBytes  = 32 // the shortest plane that split and join take
)

// kernelSet holds one instruction set's kernels. Those after streamFill are shortcuts for what
// copyRuns does, and may be missing.
type kernelSet struct {
	copyRuns, streamRuns kernel
	fillRuns, streamFill [sizeClasses]kernel
	transposers          [sizeClasses][]transposer // largest first
	streamTranspose      [sizeClasses]kernel       // for whole, aligned lines of the first transposer
	split, join          [maxChannels + 1]kernel
}

var portableFills = [sizeClasses]kernel{fillRuns[[1]byte], fillRuns[[2]byte], fillRuns[[4]byte], fillRuns[[8]byte], fillRuns[[16]byte]}

var kernelSets = withAssembly(map[isa.Set]*kernelSet{
	isa.Portable: {copyRuns: copyRuns, streamRuns: copyRuns, fillRuns: portableFills, streamFill: portableFills},
})

var kernels = isa.Pick(kernelSets)

func add(p *byte, bytes int) *byte { return (*byte)(unsafe.Add(unsafe.Pointer(p), bytes)) }

func copyRuns(dst, src *byte, rows, cols, width int, g *geometry) {
	switch width {
	case 1:
		copyElements[[1]byte](dst, src, rows, cols, width, g)
	case 2:
		copyElements[[2]byte](dst, src, rows, cols, width, g)
	case 4:
		copyElements[[4]byte](dst, src, rows, cols, width, g)
	case 8:
		copyElements[[8]byte](dst, src, rows, cols, width, g)
	default:
		for row := range rows {
			for col := range cols {
				to, from := add(dst, row*g.dstRow+col*g.dstCol), add(src, row*g.srcRow+col*g.srcCol)
				copy(unsafe.Slice(to, width), unsafe.Slice(from, width))
			}
		}
	}
}

func copyElements[T any](dst, src *byte, rows, cols, _ int, g *geometry) {
	dstCol, srcCol := g.dstCol, g.srcCol
	for row := range rows {
		to, from := row*g.dstRow, row*g.srcRow
		for range cols {
			*(*T)(unsafe.Add(unsafe.Pointer(dst), to)) = *(*T)(unsafe.Add(unsafe.Pointer(src), from))
			to, from = to+dstCol, from+srcCol
		}
	}
}

// fillRuns fills each run with the one element at its source.
func fillRuns[T any](dst, src *byte, rows, cols, width int, g *geometry) {
	const bySingles = 16 // then doubling what is there is faster
	for row := range rows {
		for col := range cols {
			value := *(*T)(unsafe.Pointer(add(src, row*g.srcRow+col*g.srcCol)))
			run := unsafe.Slice((*T)(unsafe.Pointer(add(dst, row*g.dstRow+col*g.dstCol))), width/int(unsafe.Sizeof(value)))
			for i := range min(len(run), bySingles) {
				run[i] = value
			}
			for done := bySingles; done < len(run); done *= 2 {
				copy(run[done:], run[:done])
			}
		}
	}
}
