package nbits

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/opspec/window/windowtest"
	"github.com/ortgo/ortgo/internal/platform/isa"
	"github.com/ortgo/ortgo/internal/testing/allocs"
	"github.com/ortgo/ortgo/internal/testing/guard"
)

func randomBytes(random *rand.Rand, n int) []byte {
	bytes := make([]byte, n)
	for i := range bytes {
		bytes[i] = byte(random.Int())
	}
	return bytes
}

// newPlan has only whole numbers, so that sums are exact in any order.
func newPlan(tb testing.TB, random *rand.Rand, s Shape, rows, threads, zeros int, coarse bool) (*Plan, Source) {
	blocks := s.Columns * s.Blocks()
	source := Source{Data: randomBytes(random, blocks*s.Block*s.Bits/8), Scales: windowtest.Integers(tb, random, blocks)}
	switch zeros {
	case 1:
		source.Zeros = windowtest.Integers(tb, random, blocks)
	case 2:
		source.PackedZeros = randomBytes(random, s.Columns*((s.Blocks()*s.Bits+7)/8))
	}
	p := &Plan{Weights: new(Weights), In: windowtest.Integers(tb, random, rows*s.Depth), Out: guard.Make[float32](tb, rows*s.Columns)}
	// With 127 in every block, rounding to bytes changes nothing.
	for row := 0; coarse && row < rows; row++ {
		for k := 0; k < s.Depth; k += s.Block {
			p.In[row*s.Depth+k] = 127
		}
	}
	p.Coarse = coarse
	p.Weights.Reserve(nil, s, zeros != 0)
	p.Weights.Pack(nil, source)
	p.Workspace = guard.Make[float32](tb, p.Prepare(pool.NewTeam(threads), rows))
	return p, source
}

func weight(s Shape, source Source, k, column int) float32 {
	block, zero := column*s.Blocks()+k/s.Block, float32(int(1)<<(s.Bits-1))
	if source.Zeros != nil {
		zero = source.Zeros[block]
	} else if source.PackedZeros != nil {
		zero = float32(Field(source.PackedZeros[column*len(source.PackedZeros)/s.Columns:], k/s.Block, s.Bits))
	}
	return (float32(Field(source.Data, block*s.Block+k%s.Block, s.Bits)) - zero) * source.Scales[block]
}

func TestProduct(t *testing.T) {
	defer func(set *kernelSet) { best = set }(best)
	for _, set := range isa.Usable() {
		best = kernelSets[set]
		if best == nil {
			continue
		}
		random := rand.New(rand.NewPCG(1, 2))
		for trial := range 48 {
			s := Shape{Depth: 1 + random.IntN(1200), Columns: 1 + random.IntN(90), Bits: 2 << random.IntN(3), Block: 16 << random.IntN(7)}
			p, source := newPlan(t, random, s, 1+random.IntN(8), 1+random.IntN(2), trial%3, trial%4 < 2)
			if trial%2 == 0 {
				p.Bias = windowtest.Integers(t, random, s.Columns)
			}
			guard.Move(t, p)
			p.Run()
			for i, got := range p.Out {
				row, column, want := i/s.Columns, i%s.Columns, float32(0)
				if p.Bias != nil {
					want = p.Bias[column]
				}
				for k := range s.Depth {
					want += p.In[row*s.Depth+k] * weight(s, source, k, column)
				}
				if got != want {
					t.Fatalf("%v, %+v: row %d, column %d is %v, want %v", set, s, row, column, got, want)
				}
			}
			if n := allocs.Count(p.Run); n != 0 {
				t.Fatalf("%v, %+v: a run allocates %v times", set, s, n)
			}
		}
	}
}

func TestCoarseSumsDoNotSaturate(t *testing.T) {
	s := Shape{Depth: 128, Columns: 1, Bits: 4, Block: 128}
	p, source := newPlan(t, rand.New(rand.NewPCG(1, 2)), s, 1, 1, 0, true)
	for i := range p.In {
		p.In[i], source.Data[i/2], source.Scales[0] = -127, 0xff, 1
	}
	p.Weights.Pack(nil, source)
	if p.Run(); p.Out[0] != -127*7*128 {
		t.Errorf("the sum is %v", p.Out[0])
	}
}

func BenchmarkProduct(b *testing.B) {
	for _, rows := range []int{1, 3, 4, 64} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			s := Shape{Depth: 2048, Columns: 2048, Bits: 4, Block: 32}
			p, _ := newPlan(b, rand.New(rand.NewPCG(1, 2)), s, rows, 1, 0, false)
			b.SetBytes(int64(s.Depth * s.Columns / 2))
			for b.Loop() {
				p.Run()
			}
		})
	}
}
