package matmul

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/pool"
)

// BenchmarkAttention reads heads that are joined, as a projection leaves them.
func BenchmarkAttention(b *testing.B) {
	const heads = 6
	random, team := rand.New(rand.NewPCG(1, 2)), pool.NewTeam(1)
	for _, size := range [][3]int{{1, 1024, 64}, {128, 128, 32}, {197, 197, 64}, {512, 512, 64}, {1500, 1500, 64}} {
		queries, keys, depth := size[0], size[1], size[2]
		stack := func(tokens int, strides ...int) Stack {
			data := make([]float32, tokens*heads*depth)
			for i := range data {
				data[i] = float32(random.NormFloat64())
			}
			return Stack{unsafe.Pointer(&data[0]), append([]int{depth}, strides...)}
		}
		var a Attention[float32]
		a.Heads = Heads{Queries: queries, Keys: keys, Depth: depth, Width: depth, Scale: 0.125,
			Q: stack(queries, heads*depth, 1), K: stack(keys, 1, heads*depth), V: stack(keys, heads*depth, 1), Out: stack(queries, heads*depth, 1)}
		a.Set([]int{heads}, &a.K)
		a.Prepare(team)
		b.Run(fmt.Sprintf("%dx%dx%d", queries, keys, depth), func(b *testing.B) {
			for b.Loop() {
				a.Run()
			}
			b.ReportMetric(4*float64(heads*queries*keys*depth)*float64(b.N)/float64(b.Elapsed()), "GFLOP/s")
		})
	}
}
