package matmul

import (
	"unsafe"

	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/gemm"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

// operand is the right-hand side of a product, which is packed unless it is read only once or twice.
// Only float32 is ever packed.
type operand[F vmath.Float] struct {
	source matrix[F]
	k, n   int
	direct bool
	packed gemm.Packed
	// rounded, unless nil, is memory for the packed matrix in int16, and evenRows is as for gemm.Packed.RoundIn.
	rounded  []float32
	evenRows bool
	product  gemm.Product
}

// part is a rectangle of an operand. It starts at the first column of a panel.
type part struct{ row, endRow, column, endColumn int }

func asFloat32[F vmath.Float](s []F) []float32 {
	return unsafe.Slice(address(s), len(s))
}

func (o *operand[F]) set(source matrix[F], k, n int, memory unsafe.Pointer, direct bool) {
	if source == o.source && k == o.k && n == o.n && k*n > 0 {
		return
	}
	o.source, o.k, o.n, o.direct = source, k, n, direct
	if !direct {
		o.packed = packedAt(memory, k, n)
		o.pack()
	}
	if o.rounded != nil && k*n > 0 {
		if rounded, ok := o.packed.RoundIn(o.rounded, o.evenRows); ok {
			o.packed = rounded
		}
	}
}

// The most rows and columns of an operand that are read between two looks for cancellation.
const stripRows, stripColumns = 2048, 2048

func (o *operand[F]) pack() {
	for row := 0; row < o.k; row += stripRows {
		rows := min(stripRows, o.k-row)
		for column := 0; column < o.n; column += stripColumns {
			o.product.Team.Poll()
			columns, strip := min(stripColumns, o.n-column), o.from(row, column)
			o.packed.Rows(row, row+rows).PackColumns(column, column+columns, asFloat32(strip.span(0, rows, columns)), strip.row, strip.column, 1)
		}
	}
}

// from is the operand from an element on.
func (o *operand[F]) from(row, column int) matrix[F] {
	return matrix[F]{o.source.at(row, column), o.source.row, o.source.column}
}

func (o *operand[F]) multiply(rows int, a []F, strideA int, c []F, strideC int, of part) {
	k, n := of.endRow-of.row, of.endColumn-of.column
	if n == 0 {
		return
	}
	if p := &o.product; !o.direct && k > 0 {
		p.B = o.packed.Columns(of.column, of.endColumn).Rows(of.row, of.endRow)
		p.M, p.A, p.StrideA, p.C, p.StrideC = rows, asFloat32(a), strideA, asFloat32(c), strideC
		p.Run()
		return
	}
	o.multiplyUnpacked(rows, a, strideA, c, strideC, of)
}

func (o *operand[F]) multiplyUnpacked(rows int, a []F, strideA int, c []F, strideC int, of part) {
	k, n := of.endRow-of.row, of.endColumn-of.column
	// Cutting the depth changes the order of the sums, so it is left whole unless it takes milliseconds.
	depth := k
	if int64(k)*int64(min(n, stripColumns)) > 1<<22 {
		depth = stripRows
	}
	for r := range rows {
		for column := 0; column < n; column += stripColumns {
			out := c[r*strideC+column:][:min(stripColumns, n-column)]
			clear(out)
			for row := 0; row < k; row += depth {
				o.product.Team.Poll()
				addRowProduct(out, a[r*strideA+row:][:min(depth, k-row)], o.from(of.row+row, of.column+column), 1)
			}
		}
	}
}
