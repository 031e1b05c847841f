package blocking

import (
	"math/rand/v2"
	"slices"
	"testing"
)

var floats = Descriptor{Format: "f32", MR: 6, NR: 16, KR: 1, WeightBytes: 4, InputBytes: 4, OpsPerNano: 80}

func TestBlocksCoverEveryElementOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		p := Problem{
			M: 1 + random.IntN(150), K: random.IntN(5000), N: 1 + random.IntN(300), MC: random.IntN(100), NC: random.IntN(200),
			Width: 16 * random.IntN(5), WholeTiles: random.IntN(2) == 0,
		}
		g, met := floats.Divide(p, 1+random.IntN(20)), make([]int, p.M*p.N)
		for chunk := range g.Chunks() {
			b := g.Block(chunk)
			if b.Rows < 1 || b.Rows > g.Tallest() || b.Columns < 1 || b.Column%max(p.Width, floats.NR) != 0 || p.WholeTiles && b.Row%floats.MR != 0 {
				t.Fatalf("%+v has the block %+v", p, b)
			}
			for i := range b.Rows * b.Columns {
				met[(b.Row+i/b.Columns)*p.N+b.Column+i%b.Columns]++
			}
		}
		if slices.Min(met) != 1 || slices.Max(met) != 1 {
			t.Fatalf("%+v: elements are met %d to %d times", p, slices.Min(met), slices.Max(met))
		}
	}
}

func TestLargeProductsOccupyLargeTeams(t *testing.T) {
	for _, p := range []Problem{{M: 1, K: 4096, N: 4096}, {M: 128, K: 768, N: 768}, {M: 3136, K: 576, N: 64}, {M: 49, K: 2048, N: 512}} {
		p.MC, p.NC, p.Width = 216, 256, 64
		if g := floats.Divide(p, 64); g.Chunks() < 64 {
			t.Errorf("%+v is cut into %d blocks", p, g.Chunks())
		}
	}
}
