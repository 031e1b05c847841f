package qgemm

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/opspec/window"
	"github.com/ortgo/ortgo/internal/opspec/window/windowtest"
	"github.com/ortgo/ortgo/internal/platform/isa"
	"github.com/ortgo/ortgo/internal/testing/allocs"
	"github.com/ortgo/ortgo/internal/testing/guard"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/quant"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

func forEachSet(t *testing.T, test func(t *testing.T, random *rand.Rand)) {
	defer func(set *kernelSet) { best = set }(best)
	for _, set := range isa.Usable() {
		best = kernelSets[set]
		if best != nil {
			t.Run(set.String(), func(t *testing.T) { test(t, rand.New(rand.NewPCG(1, 2))) })
		}
	}
}

func number(b byte, signed bool) int32 {
	if signed {
		return int32(int8(b))
	}
	return int32(b)
}

type problem struct {
	source Source
	axes   []window.Axis
	batch  int
	data   []byte
	zero   byte
	signed bool
}

func normalByte(random *rand.Rand, spread float64) byte {
	return byte(int(min(max(math.Round(random.NormFloat64()*spread), math.MinInt8), math.MaxInt8)))
}

// newProblem draws weights that are on either side of every limit of the packing, and data that reaches those limits.
func newProblem(tb testing.TB, random *rand.Rand, s Shape, batch int, axes []window.Axis) *problem {
	pixels, _, _ := window.Sizes(axes)
	p := &problem{axes: axes, batch: batch, zero: byte(random.Int()), signed: random.IntN(4) == 0}
	p.source = Source{
		Shape: s, Data: guard.Make[byte](tb, s.Columns*s.Depth*s.Taps), ColumnStride: s.Depth * s.Taps, DepthStride: s.Taps,
		Signed: random.IntN(3) > 0, Zeros: make([]byte, []int{0, 1, s.Columns}[random.IntN(3)]),
	}
	if s.Taps == 1 && random.IntN(2) == 0 {
		p.source.ColumnStride, p.source.DepthStride = 1, s.Columns
	}
	spread, centre := []float64{0, 0.7, 20, 30, 1000}[random.IntN(5)], []int{0, 0, 31, -32, 64, -64}[random.IntN(6)]
	for i := range p.source.Data {
		p.source.Data[i] = (normalByte(random, spread) + byte(centre)) ^ p.source.flip()
	}
	for i := range p.source.Zeros {
		p.source.Zeros[i] = normalByte(random, spread/8) ^ p.source.flip()
	}
	p.data = guard.Make[byte](tb, batch*pixels*s.Groups*s.Depth)
	for i, kind := 0, random.IntN(3); i < len(p.data); i++ {
		p.data[i] = [...]byte{byte(random.Int()), byte(-random.IntN(2)), math.MaxUint8}[kind] ^ p.flip()
	}
	return p
}

func (p *problem) flip() uint8 { return (&Source{Signed: !p.signed}).flip() }

func (p *problem) sums() (sums []int32) {
	s := &p.source
	inPixels, outPixels, _ := window.Sizes(p.axes)
	for row := range p.batch * outPixels {
		for column := range s.Columns {
			var sum int32
			window.Visit(p.axes, row%outPixels, func(in, tap int) {
				data := p.data[((row/outPixels*inPixels+in)*s.Groups+column/(s.Columns/s.Groups))*s.Depth:]
				for k := range s.Depth {
					weight := number(s.Data[column*s.ColumnStride+k*s.DepthStride+tap], s.Signed) - number(s.zero(column), s.Signed)
					sum += (number(data[k], p.signed) - number(p.zero, p.signed)) * weight
				}
			})
			sums = append(sums, sum)
		}
	}
	return sums
}

func (p *problem) plan(tb testing.TB, team *pool.Team, e *Epilogue, out unsafe.Pointer) *Plan {
	plan := &Plan{Operands: Operands{Weights: &Weights{Constant: true}, Epilogue: e, Data: p.data, Zero: p.zero ^ p.flip(), Factor: 1, Out: out}}
	new(Packer).Pack(plan.Weights, p.source)
	_, timed := tb.(*testing.B)
	plan.Workspace = guard.Make[byte](tb, plan.Prepare(team, p.source.Shape, p.batch, p.axes, p.flip()))
	if !timed {
		guard.Move(tb, plan)
	}
	return plan
}

// squareProblem is a 3×3 convolution.
func squareProblem(tb testing.TB, random *rand.Rand, depth, columns, batch int, sizes ...int) *problem {
	var axes []window.Axis
	for _, size := range sizes {
		before, after := random.IntN(3), random.IntN(2)
		axes = append(axes, window.Axis{In: size + 2 - before - after, Out: size, Kernel: 3, Stride: 1, Dilation: 1, PadBefore: before, PadAfter: after})
	}
	return newProblem(tb, random, Shape{Columns: columns, Groups: 1, Depth: depth, Taps: 9, Adjacent: 3}, batch, axes)
}

func randomProblem(t *testing.T, random *rand.Rand) *problem {
	sizes := []int{1, 3, 8, 16, 21, 32, 48, 70}
	size := func() int { return sizes[random.IntN(len(sizes))] }
	if random.IntN(3) == 0 {
		return newProblem(t, random, MatrixShape(size()*(1+random.IntN(4)), size()*(1+random.IntN(4))), 1+random.IntN(120), nil)
	}
	if random.IntN(6) == 0 {
		return squareProblem(t, random, 32+16*random.IntN(2), size(), 2, 7+random.IntN(9), 6+random.IntN(12))
	}
	axes := windowtest.RandomAxes(random, 1+random.IntN(3), 5, false)
	s := MatrixShape(size(), size())
	_, _, s.Taps = window.Sizes(axes)
	switch random.IntN(3) {
	case 0:
		s.Groups, s.Depth = s.Columns, 1
	case 1:
		s.Groups = 2 + random.IntN(3)
		s.Columns *= s.Groups
	}
	if last := axes[len(axes)-1]; s.Groups == 1 && last.Dilation == 1 {
		s.Adjacent = last.Kernel
	}
	return newProblem(t, random, s, 1+random.IntN(2), axes)
}

// problems has some random ones, and others for the kernels of every size.
func problems(t *testing.T, random *rand.Rand, count int) (problems []*problem) {
	for range count {
		problems = append(problems, randomProblem(t, random))
	}
	for _, rows := range []int{16, 33, 250} { // whole tiles of AMX, with and without patches
		p := newProblem(t, random, MatrixShape(amxDepth*(1+rows%3)-rows%2, 140), rows, nil)
		square := squareProblem(t, random, 20, 64, 1, 3, 6)
		if rows > 16 {
			p.source.Zeros, p.source.Signed = nil, true
		}
		square.source.Zeros, square.source.Signed = nil, true
		problems = append(problems, p, square)
	}
	for _, columns := range []int{13, 16, 29, 45, 61}[:1+best.NR/width] {
		for rows := 1; rows <= tileRows; rows++ {
			line := []window.Axis{{In: rows + 2, Out: rows, Kernel: 3, Stride: 1, Dilation: 1}}
			square := squareProblem(t, random, 32, columns, 1, 3, tileOut*rows-1)
			square.source.Zeros, square.source.Signed = nil, true // or the weights could be too large
			problems = append(problems, square,
				newProblem(t, random, MatrixShape(37, columns), rows, nil),
				newProblem(t, random, Shape{Columns: columns, Groups: columns, Depth: 1, Taps: 3, Adjacent: 1}, 1, line))
		}
	}
	return problems
}

func expect[T comparable](t *testing.T, p *problem, got []T, want func(i int) T) {
	t.Helper()
	for i := range got {
		if got[i] != want(i) {
			t.Fatalf("%+v on %+v: element %d is %v, want %v", p.source.Shape, p.axes, i, got[i], want(i))
		}
	}
}

func TestSumsAreExact(t *testing.T) {
	defer func(tiles int) { fewestTiles = tiles }(fewestTiles)
	fewestTiles = 1
	forEachSet(t, func(t *testing.T, random *rand.Rand) {
		for trial, p := range problems(t, random, 100) {
			want := p.sums()
			got, e, team := guard.Make[int32](t, len(want)), new(Epilogue), pool.NewTeam(1+trial%3)
			e.SetColumns(p.source.Columns, nil, nil, nil)
			p.plan(t, team, e, unsafe.Pointer(unsafe.SliceData(got))).Run()
			expect(t, p, got, func(i int) int32 { return want[i] })
		}
	})
}

// The scales are powers of two, so that there is one right answer, and many ties.
func TestEpilogues(t *testing.T) {
	forEachSet(t, func(t *testing.T, random *rand.Rand) {
		rounding := func() Rounding {
			code := quant.Code{Scale: float32(int(1) << random.IntN(3)), Zero: byte(random.Int()), Flip: byte(random.IntN(2)) * quant.SignBit}
			switch random.IntN(4) {
			case 0:
				return Rounding{quant.Code{Scale: code.Scale}, 0, math.MaxUint8}
			case 1: // with the zero point anywhere
				return Rounding{code, byte(random.IntN(128)), byte(255 - random.IntN(128))}
			}
			return Rounding{code, byte(random.IntN(20)), byte(255 - random.IntN(20))}
		}
		round := func(r Rounding, x float64) float64 {
			return min(max(math.RoundToEven(x)+float64(r.Zero), float64(r.Low)), float64(r.High))
		}
		for trial, p := range problems(t, random, 24) {
			team := pool.NewTeam(1 + trial%2)
			sums, columns := p.sums(), p.source.Columns
			largest := []int{20, -2, -2}[random.IntN(3)] // the first takes values past an int32
			offsets, scale, bias := make([]int32, columns), make([]float32, columns), make([]float32, columns)
			for i := range columns {
				offsets[i], scale[i], bias[i] = random.Int32N(99), float32(math.Ldexp(1, largest-random.IntN(largest+16))), float32(random.IntN(9))
			}
			value := func(i int) float64 {
				return float64(float32(float64(float32(sums[i]+offsets[i%columns]))*float64(scale[i%columns]) + float64(bias[i%columns])))
			}
			e := &Epilogue{Kind: Float32, Activation: vmath.Activation{Kind: vmath.ActLeakyRelu, Alpha: 0.5}, Result: rounding(), Addend: rounding().Code, Sum: rounding()}
			e.SetColumns(columns, offsets, scale, bias)
			floats, bytes := guard.Make[float32](t, len(sums)), guard.Make[byte](t, len(sums))
			plan := p.plan(t, team, e, unsafe.Pointer(unsafe.SliceData(floats)))
			plan.Run()
			expect(t, p, floats, func(i int) float32 { return float32(max(value(i), value(i)/2)) })

			e.Kind, plan.Out = Bytes, unsafe.Pointer(unsafe.SliceData(bytes))
			plan.Run()
			expect(t, p, bytes, func(i int) byte { return byte(round(e.Result, value(i))) ^ e.Result.Flip })

			for i := range bytes {
				bytes[i] = byte(i * 7)
			}
			plan.Addend = plan.Out
			plan.Run()
			expect(t, p, bytes, func(i int) byte {
				first := (round(e.Result, value(i)) - float64(e.Result.Zero)) * float64(e.Result.Scale)
				second := (float64(byte(i*7)^e.Addend.Flip) - float64(e.Addend.Zero)) * float64(e.Addend.Scale)
				return byte(round(e.Sum, (first+second)/float64(e.Sum.Scale))) ^ e.Sum.Flip
			})
		}
	})
}

func TestDepthwiseKernelAgreesWithTiles(t *testing.T) {
	forEachSet(t, func(t *testing.T, random *rand.Rand) {
		used := 0
		for trial := 0; trial < 60 && best.depthwise[0] != nil; trial++ {
			channels, axes := []int{3, 16, 24, 58, 64, 144}[trial%6], make([]window.Axis, 2)
			for i := range axes {
				a := window.Axis{Out: 2 + random.IntN(11), Kernel: 3, Stride: 1 + random.IntN(2), Dilation: 1, PadBefore: random.IntN(2), PadAfter: random.IntN(2)}
				a.In = (a.Out-1)*a.Stride + 3 - a.PadBefore - a.PadAfter
				axes[i] = a
			}
			p := newProblem(t, random, Shape{Columns: channels, Groups: channels, Depth: 1, Taps: 9, Adjacent: 1}, 1+trial%4, axes)
			offsets, scale, bias := make([]int32, channels), make([]float32, channels), make([]float32, channels)
			for i := range channels {
				offsets[i], scale[i], bias[i] = random.Int32N(999), random.Float32()/300, 9*random.Float32()
			}
			e := &Epilogue{Kind: Bytes, Result: Rounding{quant.Code{Zero: byte(random.Int()), Flip: byte(trial%2) * quant.SignBit}, 3, 250}}
			e.SetColumns(channels, offsets, scale, bias)
			got := guard.Make[byte](t, p.batch*axes[0].Out*axes[1].Out*channels)
			plan := p.plan(t, pool.NewTeam(1+trial%3), e, unsafe.Pointer(&got[0]))
			for fits := plan.depthwise.fits; fits && plan.Factor < 4; plan.Zero, plan.Factor = plan.Zero+7, 2*plan.Factor {
				plan.depthwise.fits = false
				plan.Run()
				want := slices.Clone(got)
				clear(got)
				plan.depthwise.fits = true
				plan.Run()
				expect(t, p, got, func(i int) byte { return want[i] })
				used++
			}
		}
		if best.depthwise[0] != nil && used < 40 {
			t.Errorf("the kernel was used %d times", used)
		}
	})
}

func TestWinogradIsUsedOnlyWhereItIsExact(t *testing.T) {
	forEachSet(t, func(t *testing.T, random *rand.Rand) {
		for _, c := range []struct {
			depth, weight int
			used          bool
		}{{32, 227, true}, {32, 228, false}, {112, 130, true}, {112, 131, false}} {
			p := squareProblem(t, random, c.depth, 2, 1, 16, 12)
			p.source.Signed, p.source.Zeros, p.signed, p.zero = false, []byte{0, math.MaxUint8}, false, 0
			for i := range p.source.Data {
				p.source.Data[i] = byte([]int{c.weight, math.MaxUint8 - c.weight}[i/p.source.ColumnStride])
			}
			quant.Fill(nil, p.data, math.MaxUint8)
			want := p.sums()
			got, e := make([]int32, len(want)), new(Epilogue)
			e.SetColumns(2, nil, nil, nil)
			plan := p.plan(t, pool.NewTeam(1), e, unsafe.Pointer(&got[0]))
			plan.Run()
			if plan.transformed != (c.used && best.transformInput != nil) {
				t.Errorf("%+v: used is %v", c, plan.transformed)
			}
			expect(t, p, got, func(i int) int32 { return want[i] })
		}
	})
}

func TestReservedPackingDoesNotAllocate(t *testing.T) {
	source := Source{Shape: MatrixShape(40, 20), Data: make([]byte, 800), ColumnStride: 40, DepthStride: 1, Zeros: []byte{math.MaxUint8}}
	var packer Packer
	var weights Weights
	packer.Reserve(&weights, source.Shape)
	if n := allocs.Count(func() { packer.Pack(&weights, source) }); n != 0 {
		t.Errorf("packing the largest weights allocates %v times", n)
	}
}
