package matmul

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/aligned"
	"github.com/ortgo/ortgo/internal/pool"
	"github.com/ortgo/ortgo/providers/cpu/internal/convert"
	"github.com/ortgo/ortgo/providers/cpu/internal/gemm"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernelarg"
	"github.com/ortgo/ortgo/providers/cpu/internal/vmath"
	"github.com/ortgo/ortgo/tensor"
)

const (
	stripWidth = 16
	groupWidth = 4 * stripWidth
	// Up to this many rows, converting the weights for each is quicker than storing them converted.
	narrowRows = 3
)

var widen, _ = convert.Between(tensor.Float16, tensor.Float32, convert.Rules{}) // this pair always exists

// Halves is a K×N matrix of float16, in strips of 16 columns with each strip's rows adjacent.
// A product with few rows waits for memory, so it takes half the time that float32 would.
type Halves struct {
	K, N int
	data []tensor.F16
}

// NewHalves allocates a matrix of zeros.
func NewHalves(k, n int) Halves {
	return Halves{k, n, aligned.Make[tensor.F16](k * ceilDiv(n, groupWidth) * groupWidth)}
}

// Fill copies in some rows of a dense matrix, or of its transpose. source starts at row first.
func (h Halves) Fill(source []tensor.F16, first, end int, transposed bool) {
	for i := first; i < end && transposed; i++ {
		target := h.data[i/stripWidth*stripWidth*h.K+i%stripWidth:]
		for k, value := range source[(i-first)*h.K:][:h.K] {
			target[k*stripWidth] = value
		}
	}
	const band = 16
	for top := first; top < end && !transposed; top += band {
		for column := 0; column < h.N; column += stripWidth {
			for k := top; k < min(top+band, end); k++ {
				copy(h.data[column*h.K+k*stripWidth:], source[(k-first)*h.N+column:][:min(stripWidth, h.N-column)])
			}
		}
	}
}

// HalfProduct is a gemm.Product whose B is Alpha times Weights.
type HalfProduct struct {
	*gemm.Product
	Weights Halves
	Alpha   float32

	team    *pool.Team
	columns int // in a block
	down    int // blocks of rows
}

// Prepare plans for M.
func (p *HalfProduct) Prepare(team *pool.Team) {
	const elementsPerBlock, tallest = 32 << 10, 512
	k, width := p.Weights.K, max(gemm.PanelWidth(), stripWidth)
	if p.team, p.columns, p.down = team, groupWidth, 1; !p.narrow() {
		p.columns, p.down = max(elementsPerBlock/(k*width), 1)*width, ceilDiv(p.M, tallest)
		team.Reserve(4 * k * (p.columns + stripWidth))
	}
}

func (p *HalfProduct) narrow() bool { return p.M <= narrowRows && best.halves != nil }

// Run computes the product.
func (p *HalfProduct) Run() {
	p.team.Split(p, p.down*ceilDiv(p.Weights.N, p.columns), gemm.Nanoseconds(p.M, p.Weights.K, p.Weights.N))
}

// DoRange computes blocks.
func (p *HalfProduct) DoRange(first, end, seat int) {
	across := ceilDiv(p.Weights.N, p.columns)
	for i := first; i < end; i++ {
		column := i % across * p.columns
		columns := min(p.columns, p.Weights.N-column)
		row, endRow := pool.Span(p.M, p.down, i/across)
		part := *p.Product
		part.M, part.A, part.C = endRow-row, p.A[row*p.StrideA:], p.C[row*p.StrideC+column:]
		if p.Bias != nil {
			part.Bias = p.Bias[column:]
		}
		if p.Residual != nil {
			part.Residual = p.Residual[row*p.StrideResidual+column:]
		}
		if p.narrow() {
			p.multiplyNarrow(&part, column, columns)
			continue
		}
		part.B = p.widened(p.team.Local(seat), column, columns)
		if next := p.Weights.data[min((column+p.columns)*p.Weights.K, len(p.Weights.data)):]; len(next) > 0 {
			part.Upcoming = unsafe.Slice((*float32)(unsafe.Pointer(&next[0])), min(len(next), p.columns*p.Weights.K)/2)
		}
		part.Run()
	}
}

func (p *HalfProduct) widened(memory unsafe.Pointer, column, columns int) gemm.Packed {
	k := p.Weights.K
	packed, direct := packedAt(memory, k, columns), gemm.PanelWidth() == stripWidth && p.Alpha == 1
	for first := 0; first < columns; first += stripWidth {
		strip := unsafe.Slice((*float32)(memory), k*(p.columns+stripWidth))[k*p.columns:]
		if direct {
			strip = packed.Data()[k*first:]
		}
		widen(unsafe.Pointer(&strip[0]), unsafe.Pointer(&p.Weights.data[(column+first)*k]), k*stripWidth)
		if !direct {
			packed.PackColumns(first, min(first+stripWidth, columns), strip, stripWidth, 1, p.Alpha)
		}
	}
	return packed
}

func (p *HalfProduct) multiplyNarrow(part *gemm.Product, column, columns int) {
	k := p.Weights.K
	for row := range part.M {
		var sums [groupWidth]float32
		if part.Bias != nil {
			copy(sums[:], part.Bias[:columns])
		}
		job := rowJob{x: &part.A[row*p.StrideA], out: &sums[0], matrix: unsafe.Pointer(&p.Weights.data[column*k]), stride: 2 * k * stripWidth, depth: k, alpha: p.Alpha}
		best.halves(kernelarg.OnStack(&job))
		out := part.C[row*p.StrideC:][:columns]
		for i := 0; i < columns && part.Residual != nil; i++ {
			sums[i] += part.Residual[row*p.StrideResidual+i]
		}
		if copy(out, sums[:]); p.Clamp {
			vmath.Activate(vmath.Activation{Kind: vmath.ActClip, Alpha: p.Min, Beta: p.Max}, out, out)
		}
		if p.Finisher != nil {
			p.Finisher.Finish(gemm.Tile{Data: out, Stride: columns, Rows: 1, Columns: columns, Row: row, Column: column})
		}
	}
}
