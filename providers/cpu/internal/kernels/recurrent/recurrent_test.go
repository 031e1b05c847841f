package recurrent

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/testing/allocs"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

func noise[F vmath.Float](random *rand.Rand, n int, scale float64) []F {
	x := make([]F, n)
	for i := range x {
		x[i] = F(scale * random.NormFloat64())
	}
	return x
}

func newPlan[F vmath.Float](random *rand.Rand, l *Layer, steps, batch, inputs, hidden int) (p *Plan[F], w, r []F) {
	directions, width := len(l.Directions), int(l.Cell)*hidden
	w = noise[F](random, directions*width*inputs, 1/math.Sqrt(float64(inputs)))
	r = noise[F](random, directions*width*hidden, 0.5/math.Sqrt(float64(hidden)))
	p = &Plan[F]{Layer: l, Weights: &Weights[F]{}, Steps: steps, Batch: batch}
	p.Weights.Shape(l, inputs, hidden)
	p.Weights.Pack(w, r)
	p.X, p.Y = noise[F](random, steps*batch*inputs, 1), noise[F](random, steps*directions*batch*hidden, 1)
	p.FinalH, p.FinalC = noise[F](random, directions*batch*hidden, 1), noise[F](random, directions*batch*hidden, 1)
	return p, w, r
}

func usual(cell Cell, reverse ...bool) *Layer {
	sigmoid, tanh := Function{Activation: vmath.Activation{Kind: vmath.ActSigmoid}}, Function{Activation: vmath.Activation{Kind: vmath.ActTanh}}
	l := &Layer{Cell: cell}
	for _, r := range reverse {
		l.Directions = append(l.Directions, Direction{r, [3]Function{sigmoid, tanh, tanh}})
	}
	return l
}

// byEquations follows one sequence in one direction, a value at a time.
func byEquations[F vmath.Float](p *Plan[F], w, r []F, d, b int, expect func(got F, want float64)) {
	l, inputs, hidden, directions := p.Layer, p.Weights.inputs, p.Weights.hidden, len(p.Layer.Directions)
	width := int(l.Cell) * hidden
	get := func(x []F, i int) float64 {
		if x == nil {
			return 0
		}
		return float64(x[i])
	}
	unclipped := func(i int, x float64) float64 {
		if f := l.Directions[d].Functions[i]; f.Custom != nil {
			return f.Custom(x)
		}
		return l.Directions[d].Functions[i].Of(x)
	}
	f := func(i int, x float64) float64 {
		if l.Clip > 0 {
			x = min(max(x, -float64(l.Clip)), float64(l.Clip))
		}
		return unclipped(i, x)
	}
	state, length := (d*p.Batch+b)*hidden, p.Steps
	xAt := func(t int) int { return (t*p.Batch + b) * inputs }
	yAt := func(t int) int { return ((t*directions+d)*p.Batch + b) * hidden }
	if p.BatchFirst {
		state = (b*directions + d) * hidden
		xAt = func(t int) int { return (b*p.Steps + t) * inputs }
		yAt = func(t int) int { return ((b*p.Steps+t)*directions + d) * hidden }
	}
	if p.Lengths != nil {
		length = int(p.Lengths[b])
	}
	h, c := make([]float64, hidden), make([]float64, hidden)
	for j := 0; j < hidden && length > 0; j++ {
		h[j], c[j] = get(p.InitialH, state+j), get(p.InitialC, state+j)
	}
	for i := range length {
		t, old, reset := i, slices.Clone(h), make([]float64, hidden)
		if l.Directions[d].Reverse {
			t = length - 1 - i
		}
		fromInput := func(gate, j int) float64 {
			row := gate*hidden + j
			return get(p.Bias, 2*d*width+row) + float64(vmath.Dot(p.X[xAt(t):][:inputs], w[(d*width+row)*inputs:]))
		}
		fromState := func(gate, j int, h []float64) float64 {
			row := gate*hidden + j
			sum := get(p.Bias, (2*d+1)*width+row)
			for k, v := range h {
				sum += v * float64(r[(d*width+row)*hidden+k])
			}
			return sum
		}
		both := func(gate, j int) float64 { return fromInput(gate, j) + fromState(gate, j, old) }
		for j := 0; j < hidden && l.Cell == GRU; j++ {
			reset[j] = f(0, both(1, j)) * old[j]
		}
		for j := range hidden {
			switch l.Cell {
			case RNN:
				h[j] = f(0, both(0, j))
			case GRU:
				z, recurrent := f(0, both(0, j)), fromState(2, j, reset)
				if l.LinearBeforeReset {
					recurrent = f(0, both(1, j)) * fromState(2, j, old)
				}
				h[j] = (1-z)*f(1, fromInput(2, j)+recurrent) + z*old[j]
			case LSTM:
				gate := func(g int) float64 { return f(0, both(g, j)+c[j]*get(p.Peepholes, (3*d+g)*hidden+j)) }
				input, forget := gate(0), gate(2)
				if l.CoupledGates {
					forget = 1 - input
				}
				c[j] = forget*c[j] + input*f(1, both(3, j))
				h[j] = gate(1) * unclipped(2, c[j])
			}
			expect(p.Y[yAt(t)+j], h[j])
		}
	}
	for j := range hidden {
		expect(p.FinalH[state+j], h[j])
		expect(p.FinalC[state+j], c[j])
		for t := length; t < p.Steps; t++ {
			expect(p.Y[yAt(t)+j], 0)
		}
	}
}

func checkRandomLayers[F vmath.Float](t *testing.T, tolerance float64) {
	sizes := [][4]int{{1, 1, 1, 1}, {5, 3, 7, 9}, {0, 2, 3, 4}, {40, 13, 5, 17}, {3, 1, 20, 190}, {2, 200, 2, 3}}
	for seed := range 108 {
		random := rand.New(rand.NewPCG(uint64(seed), 1))
		coin := func() bool { return random.IntN(2) == 0 }
		l := usual([]Cell{RNN, GRU, LSTM}[seed/len(sizes)%3], [][]bool{{false}, {true}, {false, true}}[random.IntN(3)]...)
		l.CoupledGates, l.LinearBeforeReset, l.Clip = coin(), coin(), float32(random.IntN(2))
		if coin() {
			l.Directions[0].Functions[1].Custom = math.Atan
		}
		size := sizes[seed%len(sizes)]
		p, w, r := newPlan[F](random, l, size[0], size[1], size[2], size[3])
		maybe := func(n int) []F { return map[bool][]F{true: noise[F](random, n, 0.5)}[coin()] }
		rows := len(l.Directions) * size[3]
		p.BatchFirst, p.Bias, p.Peepholes = coin(), maybe(2*int(l.Cell)*rows), maybe(3*rows)
		p.InitialH, p.InitialC = maybe(rows*p.Batch), maybe(rows*p.Batch)
		for ragged := coin(); ragged && len(p.Lengths) < p.Batch; {
			p.Lengths = append(p.Lengths, random.Int32N(int32(p.Steps+1)))
		}
		team := pool.NewTeam(1 + random.IntN(3))
		p.Prepare(team)
		p.Run(team)
		for i := range len(l.Directions) * p.Batch {
			byEquations(p, w, r, i/p.Batch, i%p.Batch, func(got F, want float64) {
				if !(math.Abs(float64(got)-want) <= tolerance) {
					t.Fatalf("seed %d, %+v, sizes %v: got %g, want %g", seed, l, size, got, want)
				}
			})
		}
	}
}

func TestLayersFollowTheirEquations(t *testing.T) {
	checkRandomLayers[float32](t, 1e-5)
	checkRandomLayers[float64](t, 1e-13)
}

func TestWarmPlansDoNotAllocate(t *testing.T) {
	team := pool.NewTeam(2)
	p, w, r := newPlan[float32](rand.New(rand.NewPCG(1, 1)), usual(LSTM, false), 9, 1, 30, 128)
	if n := allocs.Count(func() { p.Weights.Pack(w, r); p.Prepare(team); p.Run(team) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkLSTM(b *testing.B) {
	for _, size := range [][3]int{{1, 1, 128}, {1, 1, 256}, {2, 1, 256}, {1, 1, 512}, {2, 16, 256}} {
		for threads := 1; threads <= 2; threads++ {
			b.Run(fmt.Sprintf("directions=%d/batch=%d/hidden=%d/threads=%d", size[0], size[1], size[2], threads), func(b *testing.B) {
				team := pool.NewTeam(threads)
				p, _, _ := newPlan[float32](rand.New(rand.NewPCG(1, 1)), usual(LSTM, []bool{false, true}[:size[0]]...), 100, size[1], 16, size[2])
				p.Prepare(team)
				for b.Loop() {
					p.Run(team)
				}
			})
		}
	}
}
