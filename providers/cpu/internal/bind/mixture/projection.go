package mixture

import (
	"math/bits"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/gemm"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/nbits"
)

// layout describes one expert's matrix. Bits is 0 for floats.
type layout struct {
	nbits.Shape
	// perColumn says that the model has one scale for each column, which packing repeats for each block.
	perColumn, hasZeros bool
}

func layoutOf(n *ir.Node, projection int, in []*ir.Operand) layout {
	const smallestBlock, largestBlock = 16, 256
	given := in[weightsInput].Dims
	l := layout{Shape: nbits.Shape{Depth: given[2], Columns: given[1]}, hasZeros: in[zerosInput] != nil}
	if n.Has("bits") {
		l.Bits, l.Block, l.perColumn = n.Ints("bits")[projection], n.Int("block_size"), !n.Flag("block_size") || in[scalesInput].Rank() == 2
		l.Depth *= 8 / l.Bits
	}
	if l.perColumn {
		l.Block = min(max(1<<bits.TrailingZeros(uint(l.Depth)), smallestBlock), largestBlock)
	}
	return l
}

// packedBytes is a little above the size of a packed matrix.
func (l layout) packedBytes() int64 {
	const header = 256
	if l.Bits == 0 {
		return header + limit.Product(l.Depth, l.Columns+gemm.PanelWidth(), 4)
	}
	return header + limit.Product(l.Columns+gemm.StripWidth, l.Blocks(), l.Block*l.Bits/8+8)
}

// matrix is one expert's packed weights, of either kind.
type matrix struct {
	floats gemm.Packed
	blocks nbits.Weights
}

type packer struct {
	layout
	// repeated is what a source with a scale for each column becomes.
	repeated nbits.Source
}

func (p *packer) reserve(team *pool.Team, m *matrix) {
	if p.Bits == 0 {
		if m.floats.K() != p.Depth || m.floats.N() != p.Columns {
			m.floats = gemm.NewPacked(p.Depth, p.Columns)
		}
		return
	}
	m.blocks.Reserve(team, p.Shape, p.hasZeros)
	if blocks, bytes := p.Columns*p.Blocks(), p.Block*p.Bits/8; p.perColumn && (len(p.repeated.Scales) != blocks || len(p.repeated.Data) != blocks*bytes) {
		p.repeated = nbits.Source{Data: make([]byte, blocks*bytes), Scales: make([]float32, blocks), Zeros: make([]float32, blocks)}
	}
}

// partOf is what one expert has of an operand, or nil for an omitted one.
func partOf[T any](o *ir.Operand, expert int) []T {
	if o == nil {
		return nil
	}
	size := o.Count() / o.Dims[0]
	return unsafe.Slice((*T)(unsafe.Add(o.Ptr(), expert*size*o.DType.Size())), size*o.DType.Size()/int(unsafe.Sizeof(*new(T))))
}

func (p *packer) pack(team *pool.Team, m *matrix, in []*ir.Operand, expert int) {
	if p.Bits == 0 {
		source := partOf[float32](in[weightsInput], expert)
		for first := 0; first < p.Columns; first += gemm.PanelWidth() {
			team.Poll()
			m.floats.PackColumns(first, min(first+gemm.PanelWidth(), p.Columns), source[first*p.Depth:], 1, p.Depth, 1)
		}
		return
	}
	source := nbits.Source{Data: partOf[byte](in[weightsInput], expert), Scales: partOf[float32](in[scalesInput], expert), PackedZeros: partOf[byte](in[zerosInput], expert)}
	if p.perColumn {
		source = p.repeat(source)
	}
	m.blocks.Pack(team, source)
}

// repeat gives each block its column's scale and zero point, and pads the columns to whole blocks.
func (p *packer) repeat(s nbits.Source) nbits.Source {
	out, blocks, given := p.repeated, p.Blocks(), len(s.Data)/p.Columns
	// Zero points have a byte each if they come as one block of each column.
	step := 1
	if len(s.PackedZeros) == p.Columns {
		step = 8 / p.Bits
	}
	for column, scale := range s.Scales {
		copy(out.Data[len(out.Data)/p.Columns*column:], s.Data[column*given:][:given])
		for block := column * blocks; block < (column+1)*blocks; block++ {
			out.Scales[block] = scale
			if p.hasZeros {
				out.Zeros[block] = float32(nbits.Field(s.PackedZeros, column*step, p.Bits))
			}
		}
	}
	if !p.hasZeros {
		out.Zeros = nil
	}
	return out
}

// projection is an experts.Projection.
type projection struct {
	packer
	in []*ir.Operand
	// packed is nil for weights that are not constant. An expert's are then packed into spare when it is chosen.
	packed []matrix
	spare  matrix

	team   *pool.Team
	floats gemm.Layer
	blocks nbits.Plan
}

func (p *projection) Prepare(team *pool.Team, expert, rows int) int {
	m := &p.spare
	if p.packed != nil {
		m = &p.packed[expert]
	}
	p.team, p.floats.B, p.blocks.Weights = team, m.floats, &m.blocks
	if p.Bits > 0 {
		return p.blocks.Prepare(team, rows)
	}
	p.floats.M, p.floats.StrideA, p.floats.StrideC = rows, p.Depth, p.Columns
	p.floats.Prepare(team)
	return 0
}

func (p *projection) Multiply(expert int, out, in, workspace []float32) {
	if p.packed == nil {
		p.pack(p.team, &p.spare, p.in, expert)
	}
	bias := partOf[float32](p.in[biasInput], expert)
	if p.Bits > 0 {
		p.blocks.In, p.blocks.Out, p.blocks.Bias, p.blocks.Workspace = in, out, bias, workspace
		p.blocks.Run()
		return
	}
	p.floats.A, p.floats.C, p.floats.Bias = in, out, bias
	p.floats.Run(p.team)
}
