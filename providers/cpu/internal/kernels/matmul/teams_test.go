package matmul

import (
	"testing"

	"github.com/ortgo/ortgo/internal/base/pool"
)

func TestFewHeadsOccupyALargeTeam(t *testing.T) {
	for _, threads := range []int{16, 64} {
		for _, size := range [][2]int{{1, 1024}, {4, 512}, {6, 197}, {12, 128}, {20, 128}} {
			heads, queries := size[0], size[1]
			a := Attention[float32]{Heads: Heads{Batch: Batch{count: heads}, Queries: queries, Keys: queries, Depth: 64, Width: 64}}
			a.Prepare(pool.NewTeam(threads))
			// The busiest thread's queries, against an even share.
			if most := ceilDiv(heads*a.blocks, threads) * a.rows; 2*most*threads > 3*heads*queries {
				t.Errorf("%d heads of %d queries on %d threads: one has %d queries", heads, queries, threads, most)
			}
		}
	}
}
