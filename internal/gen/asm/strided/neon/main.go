// Command neon generates the arm64 kernels that transpose tiles, and split or join a few channels.
package main

import (
	"fmt"
	"os"
	"strings"

	. "github.com/ortgo/ortgo/internal/gen/asm/arm64"
)

type generator struct {
	File
	dst, src R
}

func main() {
	g := new(generator)
	for _, b := range []block{{1, 16, 16}, {1, 8, 8}, {2, 8, 16}, {2, 8, 8}, {4, 4, 8}, {4, 4, 4}, {8, 2, 4}, {8, 2, 2}} {
		g.transpose(b)
	}
	for channels := 2; channels <= 4; channels++ {
		g.split(channels)
		g.join(channels)
	}
	g.Write(os.Args[1], "strided")
}

func (g *generator) kernel(name, doc string) {
	g.FunctionOver(name, "func(dst, src *byte, rows, cols, width int, job *geometry)", "geometry", doc)
	g.dst, g.src = g.Integer("dst"), g.Integer("src")
}

// overlapping runs body for each step in a length of at least one step, and uses the length up. If
// a part is left, rewind takes the pointers back so that the last step ends where the length does.
func (g *generator) overlapping(name string, length R, step int, body func(), rewind func(negative R)) {
	top := g.NewLabel(name)
	g.Place(top)
	body()
	g.Go("SUB", step, length)
	g.Go("CMP", step, length)
	g.Go("BGE", top)
	g.If(length, func() {
		g.Go("SUB", step, length)
		rewind(length)
		g.Get(step, length)
		g.Go("B", top)
	})
}

func (g *generator) advance(pointer, count, stride R) { g.Go("MADD", count, pointer, stride, pointer) }

// block is what one round of a transpose holds in registers: some squares side by side. It writes at most
// 32 bytes of a row, since a strip may be that narrow.
type block struct{ size, rows, cols int }

func (g *generator) transpose(b block) {
	g.kernel(fmt.Sprintf("transpose%dTile%dx%dNEON", 8*b.size, b.rows, b.cols), "transposes a tile of at least that many rows and columns.")
	srcCol, dstRow := g.Variable("srcCol"), g.Variable("dstRow")
	to, from, cursor, cols := g.Register(), g.Register(), g.Register(), g.Register()
	g.overlapping("rows", g.Integer("rows"), b.rows, func() {
		g.Get(g.dst, to)
		g.Get(g.src, from)
		g.overlapping("cols", g.Get(g.Parameter("cols"), cols), b.cols, func() {
			g.Get(to, cursor)
			if b.rows*b.size < VectorBytes {
				g.turnHalves(from, srcCol, cursor, dstRow)
			} else {
				g.turn(b, from, srcCol, cursor, dstRow)
			}
			g.Go("ADD", b.cols*b.size, to)
		}, func(by R) {
			g.Go("ADD", by.Times(uint(b.size)), to, to)
			g.advance(from, by, srcCol)
		})
		g.Go("ADD", b.rows*b.size, g.src)
		g.Go("ADD", dstRow.Times(uint(b.rows)), g.dst, g.dst)
	}, func(by R) {
		g.Go("ADD", by.Times(uint(b.size)), g.src, g.src)
		g.advance(g.dst, by, dstRow)
	})
	g.Go("RET")
}

func (g *generator) turn(b block, from, srcCol, to, dstRow R) {
	rows := make([][]V, b.rows)
	for first := 0; first < b.cols; first += b.rows {
		square, spare := Vectors(first, first+b.rows), Vectors(16+first, 16+first+b.rows)
		for _, v := range square {
			g.Load(from.At(0), v)
			g.Go("ADD", srcCol, from)
		}
		for n := b.rows; n > 1; n /= 2 {
			g.Interleave(b.size, spare, square)
			square, spare = spare, square
		}
		for i, v := range square {
			rows[i] = append(rows[i], v)
		}
	}
	for _, row := range rows {
		g.Store(to.At(0), row...)
		g.Go("ADD", dstRow, to)
	}
}

// turnHalves transposes 8 by 8 bytes, which end up with two rows in each vector.
func (g *generator) turnHalves(from, srcCol, to, dstRow R) {
	columns, pairs := Vectors(0, 8), Vectors(8, 12)
	for _, v := range columns {
		g.Go("FMOVD", from.At(0), v)
		g.Go("ADD", srcCol, from)
	}
	for i, pair := range pairs {
		g.Do(ZIP1[1], pair, columns[i], columns[4+i])
	}
	g.Interleave(1, columns[:4], pairs)
	g.Interleave(1, pairs, columns[:4])
	for _, pair := range pairs {
		for half := range 2 {
			g.Go("VST1.P", fmt.Sprintf("V%d.D[%d]", pair, half), fmt.Sprintf("(%v)(%v)", to, dstRow))
		}
	}
}

// eachVector runs body for every vector of a plane that is count elements long, in a version for each
// element size. It is given the registers as a structure load or store names them.
func (g *generator) eachVector(count string, planar, packed R, channels int, body func(list string)) {
	width, bytes, factor := g.Integer("width"), g.Integer(count), g.Get(channels, g.Register())
	g.Go("MUL", width, bytes)
	for bit, lanes := range []string{"B16", "H8", "S4", "D2"} {
		names := make([]string, channels)
		for i := range names {
			names[i] = fmt.Sprintf("V%d.%s", i, lanes)
		}
		g.Unless(func() {
			g.overlapping("vectors", bytes, VectorBytes, func() {
				body("[" + strings.Join(names, ", ") + "]")
				g.Go("ADD", VectorBytes, planar)
				g.Go("ADD", channels*VectorBytes, packed)
			}, func(by R) {
				g.Go("ADD", by, planar)
				g.advance(packed, by, factor)
			})
		}, "TBZ", bit, width)
	}
	g.Go("RET")
}

func (g *generator) split(channels int) {
	g.kernel(fmt.Sprintf("split%dChannelsNEON", channels), "writes the first rows channels of packed columns as rows of at least a vector.")
	rows, stride, to := g.Integer("rows"), g.Variable("dstRow"), g.Register()
	g.eachVector("cols", g.dst, g.src, channels, func(list string) {
		g.Go(fmt.Sprint("VLD", channels), g.src.At(0), list)
		g.Get(g.dst, to)
		written := g.NewLabel("written")
		for i, v := range Vectors(0, channels) {
			if i > 0 {
				g.Go("CMP", i, rows)
				g.Go("BEQ", written)
				g.Go("ADD", stride, to)
			}
			g.Store(to.At(0), v)
		}
		g.Place(written)
	})
}

func (g *generator) join(channels int) {
	g.kernel(fmt.Sprintf("join%dChannelsNEON", channels), "packs that many source runs of at least a vector into short dense rows.")
	stride, from := g.Variable("srcCol"), g.Register()
	g.eachVector("rows", g.src, g.dst, channels, func(list string) {
		g.Get(g.src, from)
		for _, v := range Vectors(0, channels) {
			g.Load(from.At(0), v)
			g.Go("ADD", stride, from)
		}
		g.Go(fmt.Sprint("VST", channels), list, g.dst.At(0))
	})
}
