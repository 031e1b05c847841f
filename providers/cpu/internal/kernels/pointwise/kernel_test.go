package pointwise

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/opspec/formula/primitive"
	"github.com/ortgo/ortgo/internal/testing/allocs"
	"github.com/ortgo/ortgo/internal/testing/guard"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/convert"
	"github.com/ortgo/ortgo/tensor"
)

func start[T any](run []T) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(run)) }

func scratchFor(t *testing.T, k *Kernel) unsafe.Pointer {
	if k.Scratch() == 0 {
		return nil
	}
	return start(guard.Make[byte](t, k.Scratch()))
}

func finish(t testing.TB, b *Builder, result Value) *Program {
	t.Helper()
	p, err := b.Finish(result)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// encode stores numbers as a type, and decode reads them back.
func encode(t testing.TB, dtype tensor.DType, numbers []float64) []byte {
	t.Helper()
	f, err := convert.Between(tensor.Float64, dtype, convert.Rules{})
	if err != nil {
		t.Fatal(err)
	}
	data := unsafe.Slice((*byte)(start(make([]uint64, len(numbers)+1))), len(numbers)*dtype.Size())
	f(start(data), start(numbers), len(numbers))
	return data
}

func decode(t testing.TB, dtype tensor.DType, data []byte) []float64 {
	t.Helper()
	f, err := convert.Between(dtype, tensor.Float64, convert.Rules{})
	if err != nil {
		t.Fatal(err)
	}
	numbers := make([]float64, len(data)/dtype.Size())
	f(start(numbers), start(data), len(numbers))
	return numbers
}

// formula is a value of a program beside the naive way to compute it from one element of each input.
type formula struct {
	Value
	of func(inputs []float64) float64
}

// randomProgram keeps to small whole numbers, which every type in it holds exactly.
func randomProgram(t *testing.T, random *rand.Rand) (*Program, formula) {
	types := []tensor.DType{tensor.Float32, tensor.Float32, tensor.Float16, tensor.Int16, tensor.Int32, tensor.Int64, tensor.Float64, tensor.Uint8}
	inputs := make([]tensor.DType, 1+random.IntN(4))
	var all []formula
	for i := range inputs {
		inputs[i] = types[random.IntN(len(types))]
		all = append(all, formula{Value(i), func(in []float64) float64 { return in[i] }})
	}
	b := NewBuilder(inputs...)
	for range random.IntN(6) {
		dtype := types[random.IntN(len(types)-1)]
		pick := func(f formula) formula { return formula{b.Cast(f.Value, dtype, convert.Rules{}), f.of} }
		x, y := pick(all[len(all)-1]), pick(all[random.IntN(len(all))])
		if random.IntN(2) == 0 {
			x, y = y, x
		}
		var next formula
		switch random.IntN(4) {
		case 0:
			next = formula{b.Apply(primitive.Sub, x.Value, y.Value), func(in []float64) float64 { return x.of(in) - y.of(in) }}
		case 1:
			next = formula{b.Apply(primitive.Max, x.Value, y.Value), func(in []float64) float64 { return max(x.of(in), y.of(in)) }}
		case 2:
			next = formula{b.Apply(primitive.Neg, x.Value), func(in []float64) float64 { return -x.of(in) }}
		case 3:
			next = formula{b.Select(b.Apply(primitive.Less, x.Value, y.Value), x.Value, y.Value), func(in []float64) float64 { return min(x.of(in), y.of(in)) }}
		}
		all = append(all, next)
	}
	result := all[len(all)-1]
	return finish(t, b, result.Value), result
}

func randomDims(random *rand.Rand) []int {
	sizes := []int{1, 1, 2, 3, 3, 5, 16, 33, 70, 130, 1500, 5000}
	dims, count := make([]int, []int{0, 1, 2, 2, 3, 3, 4, 5, 11}[random.IntN(9)]), 1
	for _, axis := range random.Perm(len(dims)) {
		dims[axis] = sizes[random.IntN(len(sizes))]
		if len(dims) > 8 || count*dims[axis] > 12000 {
			dims[axis] = 1 + random.IntN(2)
		}
		count *= dims[axis]
		if random.IntN(100) == 0 {
			dims[axis] = 0
		}
	}
	return dims
}

// view is a layout over a buffer of the given span, whose element 0 lies at origin.
type view struct {
	strides      []int
	origin, span int
}

func randomView(random *rand.Rand, dims []int, broadcast bool) view {
	v := view{strides: make([]int, len(dims)), span: 1}
	order := random.Perm(len(dims))
	if random.IntN(3) > 0 {
		slices.Sort(order)
	}
	sliced, broadcast := random.IntN(4) == 0, broadcast && random.IntN(2) == 0
	for _, axis := range slices.Backward(order) {
		if broadcast && random.IntN(2) == 0 {
			continue
		}
		if sliced && random.IntN(3) == 0 && v.span < 30000 {
			v.span = v.span*2 + random.IntN(2)
		}
		v.strides[axis] = v.span
		if sliced && random.IntN(4) == 0 {
			v.strides[axis] = -v.span
			v.origin += max(dims[axis]-1, 0) * v.span
		}
		v.span *= max(dims[axis], 1)
	}
	return v
}

func (v view) offset(dims []int, position int) int {
	offset := v.origin
	for axis, dim := range slices.Backward(dims) {
		offset += position % dim * v.strides[axis]
		position /= dim
	}
	return offset
}

// check runs a kernel on random numbers in the given layouts, and compares with naive evaluation.
func check(t *testing.T, random *rand.Rand, kernel *Kernel, team *pool.Team, want formula, dims []int, out view, views []view) {
	t.Helper()
	const untouched = 99
	var (
		numbers [][]float64
		strides [][]int
		src     []unsafe.Pointer
	)
	for i, v := range views {
		data, dtype := make([]float64, v.span), kernel.program.values[i].dtype
		for i := range data {
			data[i] = float64(random.IntN(10))
		}
		numbers, strides = append(numbers, data), append(strides, v.strides)
		src = append(src, start(encode(t, dtype, data)[v.origin*dtype.Size():]))
	}
	expected, dtype := slices.Repeat([]float64{untouched}, out.span), kernel.program.Type()
	dst := encode(t, dtype, expected)

	defer func(usual func(int) bool) { worthStreaming = usual }(worthStreaming)
	worthStreaming = func(int) bool { return random.IntN(2) == 0 }
	kernel.Plan(team, dims, out.strides, strides)
	if err := kernel.Run(start(dst[out.origin*dtype.Size():]), src, scratchFor(t, kernel)); err != nil {
		t.Fatal(err)
	}
	in := make([]float64, len(views))
	for position := range kernel.count {
		for i, v := range views {
			in[i] = numbers[i][v.offset(dims, position)]
		}
		expected[out.offset(dims, position)] = want.of(in)
	}
	if !slices.Equal(decode(t, dtype, dst), expected) {
		t.Fatalf("wrong result for %v from %v into %v", dims, strides, out.strides)
	}
}

func TestRandomProgramsAndLayoutsMatchNaiveEvaluation(t *testing.T) {
	random, teams := rand.New(rand.NewPCG(3, 4)), []*pool.Team{pool.NewTeam(1), pool.NewTeam(3)}
	for trial := range 300 {
		program, want := randomProgram(t, random)
		kernel := program.NewKernel()
		for range 4 { // one kernel meets several shapes, so that stale plans show
			dims, views := randomDims(random), make([]view, program.inputs)
			for i := range views {
				views[i] = randomView(random, dims, true)
			}
			check(t, random, kernel, teams[trial%2], want, dims, randomView(random, dims, false), views)
		}
	}
}

func TestTransposedOperandsWithCrowdingStrides(t *testing.T) {
	random, team := rand.New(rand.NewPCG(5, 6)), pool.NewTeam(2)
	for range 20 {
		program, want := randomProgram(t, random)
		dims := []int{1 + random.IntN(2), 64 + random.IntN(300), 64 + random.IntN(140)}
		views := make([]view, program.inputs)
		for i := range views {
			views[i] = randomView(random, dims, true)
		}
		views[0] = view{strides: []int{400, 1, 1024}, span: 1024 * dims[2]}
		dense, count := rowMajor(dims)
		check(t, random, program.NewKernel(), team, want, dims, view{strides: dense, span: count}, views)
	}
}

func TestSmallOperandIsComputedOncePerElement(t *testing.T) {
	calls := 0
	b := NewBuilder(tensor.Float64, tensor.Float64)
	small := b.Map(func(x float64) float64 { calls++; return 2 * x }, 1)
	kernel := finish(t, b, b.Apply(primitive.Add, 0, small)).NewKernel()
	x, y := make([]float64, 5*3*70), []float64{1, 2, 3}
	kernel.Plan(pool.NewTeam(1), []int{5, 3, 70}, []int{210, 70, 1}, [][]int{{210, 70, 1}, {0, 1, 0}})
	if err := kernel.Run(start(x), []unsafe.Pointer{start(x), start(y)}, scratchFor(t, kernel)); err != nil {
		t.Fatal(err)
	}
	if calls != len(y) || x[len(x)-1] != 6 {
		t.Errorf("%d calls gave %v, want 3 calls and 6", calls, x[len(x)-1])
	}
}

func TestReplanningAndRunningDoNotAllocate(t *testing.T) {
	b := NewBuilder(tensor.Float32, tensor.Float32)
	kernel := finish(t, b, b.Apply(primitive.Add, 0, b.Apply(primitive.Exp, 1))).NewKernel()
	team, dst, src := pool.NewTeam(2), make([]float32, 300*300), []unsafe.Pointer{start(make([]float32, 300*300)), start(make([]float32, 300))}
	scratch := make([]float32, 512)
	dims, dense, strides := []int{0, 0}, []int{0, 1}, [][]int{{1, 0}, {0, 1}}
	if allocations := allocs.Count(func() {
		for _, side := range [...]int{300, 1, 17, 100} {
			dims[0], dims[1], dense[0], strides[0][1] = side, side, side, side
			kernel.Plan(team, dims, dense, strides)
			if err := kernel.Run(start(dst), src, start(scratch)); err != nil {
				t.Fatal(err)
			}
		}
	}); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestDivisionByZeroFailsOnAnyThreadAndOnlyThatRun(t *testing.T) {
	const n = 50000
	b := NewBuilder(tensor.Int32)
	kernel := finish(t, b, b.Apply(primitive.Div, 0, 0)).NewKernel()
	kernel.Plan(pool.NewTeam(2), []int{n}, []int{1}, [][]int{{1}})
	x := slices.Repeat([]int32{7}, n)
	for last, want := range []error{ErrDivisionByZero, nil} {
		x[n-1] = int32(last)
		if err := kernel.Run(start(make([]int32, n)), []unsafe.Pointer{start(x)}, scratchFor(t, kernel)); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestStringsAreBroadcast(t *testing.T) {
	b := NewBuilder(tensor.Bool, tensor.String, tensor.String)
	kernel := finish(t, b, b.Select(0, 1, 2)).NewKernel()
	kernel.Plan(pool.NewTeam(1), []int{2, 2}, []int{2, 1}, [][]int{{1, 0}, {0, 1}, {0, 0}})
	got := make([]string, 4)
	if err := kernel.Run(start(got), []unsafe.Pointer{start([]bool{true, false}), start([]string{"a", "b"}), start([]string{"c"})}, scratchFor(t, kernel)); err != nil {
		t.Fatal(err)
	}
	if want := []string{"a", "b", "c", "c"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
