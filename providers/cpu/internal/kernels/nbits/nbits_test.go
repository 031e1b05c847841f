package nbits

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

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
func newPlan(tb testing.TB, random *rand.Rand, s Shape, rows, threads, zeros int, rounds bool) (*Plan, Source) {
	blocks := s.Columns * s.Blocks()
	source := Source{Data: randomBytes(random, blocks*s.Block*s.Bits/8), Scales: windowtest.Integers(tb, random, blocks)}
	switch zeros {
	case 1:
		source.Zeros = windowtest.Integers(tb, random, blocks)
	case 2:
		source.PackedZeros = randomBytes(random, s.Columns*((s.Blocks()*s.Bits+7)/8))
	}
	p := &Plan{Weights: PackConstant(s, source), In: windowtest.Integers(tb, random, rows*s.Depth), Out: guard.Make[float32](tb, rows*s.Columns)}
	// With 127 in every block, rounding to bytes changes nothing.
	for row := 0; rounds && row < rows; row++ {
		for k := 0; k < s.Depth; k += s.Block {
			p.In[row*s.Depth+k] = 127
		}
	}
	p.Int8 = rounds
	if random.IntN(2) == 0 {
		p.Weights.Reserve(nil, s, zeros != 0)
		p.Weights.Pack(nil, source)
	}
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

func forEachSet(t *testing.T, test func(t *testing.T, random *rand.Rand)) {
	defer func(set *kernelSet) { best = set }(best)
	for _, set := range isa.Usable() {
		best = kernelSets[set]
		if best != nil {
			t.Run(set.String(), func(t *testing.T) { test(t, rand.New(rand.NewPCG(1, 2))) })
		}
	}
}

// products multiplies an input by the unpacked weights, in float64.
func products(p *Plan, source Source, in []float32) (out []float64) {
	s := p.Weights.Shape
	for i := range p.Out {
		row, column, sum := i/s.Columns, i%s.Columns, 0.0
		if p.Bias != nil {
			sum = float64(p.Bias[column])
		}
		for k := range s.Depth {
			sum += float64(in[row*s.Depth+k]) * float64(weight(s, source, k, column))
		}
		out = append(out, sum)
	}
	return out
}

func TestProduct(t *testing.T) {
	forEachSet(t, func(t *testing.T, random *rand.Rand) {
		for trial := range 3 * 2 * 14 { // every kernel's width of weights, arithmetic and rows
			s := Shape{Depth: 1 + random.IntN(700), Columns: 1 + random.IntN(150), Bits: 2 << (trial % 3), Block: 16 << random.IntN(7)}
			p, source := newPlan(t, random, s, 1+trial/6, 1+random.IntN(2), random.IntN(3), trial%2 == 0)
			if random.IntN(2) == 0 {
				p.Bias = windowtest.Integers(t, random, s.Columns)
			}
			guard.Move(t, p)
			p.Run()
			for i, want := range products(p, source, p.In) {
				if float64(p.Out[i]) != want {
					t.Fatalf("%+v, trial %d: row %d, column %d is %v, want %v", s, trial, i/s.Columns, i%s.Columns, p.Out[i], want)
				}
			}
			if n := allocs.Count(p.Run); n != 0 {
				t.Fatalf("%+v: a run allocates %v times", s, n)
			}
		}
	})
}

func TestEachBlockIsRoundedByItself(t *testing.T) {
	forEachSet(t, func(t *testing.T, random *rand.Rand) {
		for trial := range 9 {
			s := Shape{Depth: 200, Columns: 20, Bits: 2 << (trial % 3), Block: 16 << (trial / 3)}
			p, source := newPlan(t, random, s, 4, 1, trial%2, true)
			if !p.quantizes() {
				return
			}
			rounded := make([]float32, len(p.In))
			for row := range 4 {
				for k := 0; k < s.Depth; k += s.Block {
					block, size := p.In[row*s.Depth:][k:min(k+s.Block, s.Depth)], []float64{0, 1e-3, 1, 9}[random.IntN(4)]
					for i := range block {
						block[i] = float32(size * random.NormFloat64())
					}
					scale := max(slices.Max(block), -slices.Min(block), 1e-30) / 127
					for i, x := range block {
						rounded[row*s.Depth+k+i] = scale * float32(math.RoundToEven(float64(x/scale)))
					}
				}
			}
			p.In[s.Depth+70], p.In[2*s.Depth+5] = float32(math.NaN()), float32(math.Inf(1))
			p.Run()
			for i, want := range products(p, source, rounded) {
				got, row := float64(p.Out[i]), i/s.Columns
				if spoilt := row == 1 || row == 2; spoilt && got-got == 0 || !spoilt && !(math.Abs(got-want) < 1e-4*float64(int(1)<<s.Bits)) {
					t.Fatalf("%+v: row %d, column %d is %v, want %v", s, row, i%s.Columns, got, want)
				}
			}
		}
	})
}

func TestIntegerSumsDoNotSaturate(t *testing.T) {
	forEachSet(t, func(t *testing.T, random *rand.Rand) {
		for trial := range 6 {
			s, fill := Shape{Depth: 512, Columns: 1, Bits: 2 << (trial % 3), Block: 512}, byte(-(trial % 2))
			p, source := newPlan(t, random, s, 1, 1, 0, true)
			for i := range p.In {
				p.In[i], source.Data[i*s.Bits/8], source.Scales[0] = -127, fill, 1
			}
			p.Weights.Pack(nil, source)
			p.Run()
			if want := products(p, source, p.In)[0]; float64(p.Out[0]) != want {
				t.Errorf("%+v: the sum is %v, want %v", s, p.Out[0], want)
			}
		}
	})
}

func TestOnlyExactValuesAreKeptInFloat16(t *testing.T) {
	forEachSet(t, func(t *testing.T, _ *rand.Rand) {
		for _, c := range []struct {
			scale, zero float32
			bytes       int
		}{{0x1p-24, 0.5, 4}, {0.1, 0.5, 6}, {0.25, 2049, 6}, {-65504, 0x1p-25, 6}, {65536, 1 + 0x1p-12, 8}} {
			p := Plan{In: make([]float32, 16), Out: make([]float32, 1)}
			p.Weights = PackConstant(Shape{Depth: 16, Columns: 1, Bits: 8, Block: 16}, Source{Data: make([]byte, 16), Scales: []float32{c.scale}, Zeros: []float32{c.zero}})
			p.In[0], p.Workspace = -1, make([]float32, p.Prepare(pool.NewTeam(1), 1))
			p.Run()
			if bytes := p.Weights.scaleSize + p.Weights.zeroSize; bytes != c.bytes || p.Out[0] != c.scale*c.zero {
				t.Errorf("%+v takes %d bytes and gives %v", c, bytes, p.Out[0])
			}
		}
	})
}

func BenchmarkProduct(b *testing.B) {
	for _, rounds := range []bool{true, false} {
		for _, bits := range []int{4, 8} {
			for _, rows := range []int{1, 3, 6, 16, 256} {
				b.Run(fmt.Sprintf("int8=%v/bits%d/rows%d", rounds, bits, rows), func(b *testing.B) {
					s := Shape{Depth: 2048, Columns: 2048, Bits: bits, Block: 32}
					p, _ := newPlan(b, rand.New(rand.NewPCG(1, 2)), s, rows, 1, 0, rounds)
					fastest := time.Hour
					for b.Loop() {
						start := time.Now()
						p.Run()
						fastest = min(fastest, time.Since(start))
					}
					b.ReportMetric(float64(fastest.Nanoseconds())/1e3, "best-µs")
					b.ReportMetric(2*float64(rows)*float64(s.Depth*s.Columns)/float64(fastest), "best-Gop/s")
				})
			}
		}
	}
}
