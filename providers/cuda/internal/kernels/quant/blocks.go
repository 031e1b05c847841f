package quant

import (
	"fmt"
	"math/bits"

	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
)

var (
	blocksModule = gpu.NewModule(ptx, "blocks")
	expandKernel = blocksModule.Kernel("expand_blocks")
	// blockKernels has, by the bits of a weight, the kernels for one row and for several.
	blockKernels = map[int32][2]*gpu.Kernel{2: blockKernelsOf(2), 4: blockKernelsOf(4), 8: blockKernelsOf(8)}
)

func blockKernelsOf(width int) [2]*gpu.Kernel {
	name := fmt.Sprintf("blocks_%d_row", width)
	return [2]*gpu.Kernel{blocksModule.Kernel(name), blocksModule.Kernel(name + "s")}
}

// FewRows is the most that Multiply takes. It reads the weights again for each four.
const FewRows = 4 * blockRows

// BlockShape describes weights in which each column is cut into blocks. Block is a power of two, and at least 16.
type BlockShape struct{ Depth, Columns, Bits, Block int }

// BlockCount is that of one column.
func (s BlockShape) BlockCount() int { return gpu.CeilDiv(s.Depth, s.Block) }

// WordCount is the 32-bit words that the blocks of one column fill.
func (s BlockShape) WordCount() int { return s.BlockCount() * s.Block * s.Bits / 32 }

// Interleave lays out as the kernels want it anything that has the same number of 4-byte items for each column.
func (s BlockShape) Interleave(items []byte) []byte {
	const size = 4
	each := len(items) / size / s.Columns
	packed := make([]byte, gpu.CeilDiv(s.Columns, panelColumns)*panelColumns*each*size)
	for column := range s.Columns {
		from, to := items[column*each*size:], packed[(column/panelColumns*panelColumns*each+column%panelColumns)*size:]
		for i := range each {
			*(*[size]byte)(to[i*panelColumns*size:]) = [size]byte(from[i*size:])
		}
	}
	return packed
}

// Blocks works with interleaved weights.
type Blocks struct{ launch gpu.Launch[blockParams] }

// NewBlocks takes the words, and a float32 scale and zero point for each block. Without zeros, they are the middle of the range.
// Half is the type of the other operands.
func NewBlocks(s BlockShape, half bool, words, scales, zeros param.Pointer) Blocks {
	return Blocks{gpu.Launch[blockParams]{Params: blockParams{
		Words: words, Scales: scales, Zeros: zeros, Zero: float32(int(1) << (s.Bits - 1)), Half: half,
		Columns: int64(s.Columns), Depth: int64(s.Depth), WordCount: int64(s.WordCount()), BlockCount: int64(s.BlockCount()),
		Bits: int32(s.Bits), BlockShift: int32(bits.TrailingZeros(uint(s.Block * s.Bits / 32))),
	}}}
}

// Multiply takes up to FewRows dense rows. The bias may be 0.
func (k *Blocks) Multiply(q *gpu.Queue, rows int, x, y, bias param.Pointer) error {
	l, p := &k.launch, &k.launch.Params
	p.X, p.Y, p.Bias, p.Rows = x, y, bias, int64(rows)
	p.Aligned = x%16 == 0 && p.Depth*int64(p.Bits) == 32*p.WordCount
	l.Kernel, l.Block[0] = blockKernels[p.Bits][min(rows-1, 1)], blockThreads
	l.Grid = [3]int{gpu.CeilDiv(int(p.Columns), panelColumns*blockThreads/32), gpu.CeilDiv(rows, blockRows)}
	return l.Run(q)
}

// Expand writes the weights of some columns as floats, with the depth innermost.
func (k *Blocks) Expand(q *gpu.Queue, first, count int, to param.Pointer) error {
	k.launch.Params.First, k.launch.Params.Y = int64(first), to
	return k.launch.RunEach(q, expandKernel, count*threads, threads)
}
