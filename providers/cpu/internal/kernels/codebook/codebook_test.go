package codebook

import (
	"math/rand/v2"
	"testing"

	"github.com/ortgo/ortgo/internal/platform/isa"
	"github.com/ortgo/ortgo/internal/testing/guard"
)

func TestExpandGivesEachCodeItsLevelAndScale(t *testing.T) {
	defer func(k kernel) { best = k }(best)
	rng := rand.New(rand.NewPCG(1, 2))
	var levels [16]float32
	for i := range levels {
		levels[i] = float32(rng.NormFloat64())
	}
	for set, k := range kernels {
		if !isa.Best().Has(set) {
			continue
		}
		best = k
		for _, size := range [][3]int{{8, 1, 16}, {48, 21, 64}, {128, 33, 32}, {1024, 16, 512}} {
			depth, columns, block := size[0], size[1], size[2]
			codes, scales := make([]byte, depth*columns/2), make([]float32, (depth*columns+block-1)/block)
			for i := range codes {
				codes[i], scales[2*i/block] = byte(rng.Uint32()), rng.Float32()
			}
			m := Pack(codes, scales, levels, depth, columns, block)
			m.lines = append(guard.Make[line](t, len(m.lines))[:0], m.lines...)
			m.levels = (*[16]float32)(append(guard.Make[float32](t, 16)[:0], levels[:]...))
			first := depth - max(depth/m.block/2, 1)*m.block
			out := guard.Make[float32](t, (depth-first)*width)
			for column := range columns {
				m.Expand(out, column/width, first, depth)
				for row := first; row < depth; row++ {
					at := column*depth + row
					if got, want := out[(row-first)*width+column%width], levels[codes[at/2]>>(4-at%2*4)&15]*scales[at/block]; got != want {
						t.Fatalf("%v, %v: row %d of column %d is %v, want %v", set, size, row, column, got, want)
					}
				}
			}
		}
	}
}
