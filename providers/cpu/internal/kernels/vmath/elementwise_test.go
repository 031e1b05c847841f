package vmath

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/ortgo/ortgo/internal/platform/isa"
	"github.com/ortgo/ortgo/internal/testing/guard"
)

const ulp = 0x1p-23

var (
	inf     = float32(math.Inf(1))
	nan     = float32(math.NaN())
	special = []float32{
		0, float32(math.Copysign(0, -1)), 1, -1, 0.5, -0.5, 1.5, 2.5, -2.5, inf, -inf, nan, -nan,
		math.MaxFloat32, -math.MaxFloat32, 1e-45, -1e-45, 1e-39, 0x1p-126, 88.7, 88.8, -86.9, -104, 1e5, 1e10, -1e10,
	}
	ragged = []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 15, 16, 17, 24, 31, 32, 33, 47, 64, 77, 389}
)

func forSets(t *testing.T, test func(t *testing.T, k *kernels[float32])) {
	for _, set := range isa.Usable() {
		if k, ok := table[set]; ok {
			t.Run(set.String(), func(t *testing.T) {
				defer func(saved kernels[float32]) { best = saved }(best)
				best = *k
				test(t, k)
			})
		}
	}
}

func at(x []float32) *float32 { return unsafe.SliceData(x) }

func guarded(t *testing.T, values []float32) []float32 {
	x := guard.Make[float32](t, len(values))
	copy(x, values)
	return x
}

func noise(seed, n int) []float32 {
	random, x := rand.New(rand.NewPCG(uint64(seed), uint64(n))), make([]float32, n)
	for i := range x {
		x[i] = float32(3 * random.NormFloat64())
	}
	return x
}

func near(got, want float32, relative, absolute float64) bool {
	if math.IsNaN(float64(want)) || math.IsInf(float64(want), 0) {
		return got == want || math.IsNaN(float64(got)) && math.IsNaN(float64(want))
	}
	return math.Abs(float64(got)-float64(want)) <= relative*math.Abs(float64(want))+absolute
}

func expectNear(t *testing.T, what string, got, want []float32, relative, absolute float64) {
	t.Helper()
	for i := range want {
		if !near(got[i], want[i], relative, absolute) {
			t.Fatalf("%s: element %d of %d is %g, want %g", what, i, len(want), got[i], want[i])
		}
	}
}

// function is a kernel with its error bound: some ulps, and some more for each unit of |x| where
// an exponential magnifies the rounding of its argument.
type function struct {
	name                   string
	run                    Unary
	ulps, growth, absolute float64
}

func functions(k *kernels[float32]) []function {
	const flushed = 2e-36
	activation := func(kind Kind, alpha, beta float32) Unary {
		return func(dst, x *float32, n int) { k.activations[kind](dst, x, 1, n, 0, alpha, beta) }
	}
	return []function{
		{"neg", k.neg, 0, 0, 0}, {"abs", k.abs, 0, 0, 0}, {"sqrt", k.sqrt, 0, 0, 0}, {"reciprocal", k.reciprocal, 0, 0, 0},
		{"floor", k.floor, 0, 0, 0}, {"ceil", k.ceil, 0, 0, 0}, {"round", k.round, 0, 0, 0}, {"relu", k.relu, 0, 0, 0},
		{"exp", k.exp, 1, 0, 2e-38}, {"log", k.log, 2, 0, 0}, {"erf", k.erf, 2, 0, 2e-45},
		{"sin", k.sin, 2, 0, 0}, {"cos", k.cos, 2, 0, 0}, {"atan", k.atan, 2, 0, 0},
		{"sigmoid", k.sigmoid, 3, 0.15, 2e-38}, {"tanh", k.tanh, 3, 0, 3e-45},
		{"reluRows", activation(ActRelu, 0, 0), 0, 0, 0},
		{"clip", activation(ActClip, -1, 6), 0, 0, 0},
		{"clipCrossed", activation(ActClip, 2, 1), 0, 0, 0},
		{"leakyRelu", activation(ActLeakyRelu, 1.5, 0), 0, 0, 0},
		{"sigmoidRows", activation(ActSigmoid, 0, 0), 3, 0.15, 2e-38},
		{"tanhRows", activation(ActTanh, 0, 0), 3, 0, 3e-45},
		{"hardSigmoid", activation(ActHardSigmoid, 0.2, 0.5), 1, 0, 0},
		{"hardSwish", activation(ActHardSwish, 1.0/6, 0.5), 2, 0, 2e-45},
		{"swish", activation(ActSwish, 1.702, 0), 3, 1, flushed},
		{"gelu", activation(ActGelu, 0, 0), 5, 0, 0},
		{"geluTanh", activation(ActGeluTanh, 0, 0), 3, 14, flushed},
		{"elu", activation(ActElu, 0.7, 0), 3, 0, 3e-45},
		{"softplus", activation(ActSoftplus, 0, 0), 3, 0.15, 2e-38},
		{"mish", activation(ActMish, 0, 0), 4, 0.15, flushed},
		{"affine", activation(ActAffine, 3, -0.25), 1, 0, 0},
	}
}

func (f function) accepts(x, got, want float32) bool {
	if f.name == "gelu" && x < -1 {
		// The tail is fitted for its absolute error, and to half of ONNX's tolerance.
		return near(got, want, 0, 1e-7) && near(got, want, 5e-4, 1e-8)
	}
	return near(got, want, (f.ulps+f.growth*min(math.Abs(float64(x)), 100))*ulp, f.absolute+2e-45*min(f.ulps, 1))
}

func TestFunctionsAreAccurate(t *testing.T) {
	x := slices.Clone(special)
	for pattern := uint64(0); pattern < 1<<32; pattern += 104729 {
		x = append(x, math.Float32frombits(uint32(pattern)))
	}
	for i := -20000; i < 20000; i++ {
		x = append(x, float32(i)*0.00071, float32(i)*0.00503)
	}
	got, want, twins := make([]float32, len(x)), make([]float32, len(x)), functions(&portable)
	forSets(t, func(t *testing.T, k *kernels[float32]) {
		for index, f := range functions(k) {
			f.run(at(got), at(x), len(x))
			twins[index].run(at(want), at(x), len(x))
			for i := range x {
				if x[i] == x[i] && !f.accepts(x[i], got[i], want[i]) {
					t.Errorf("%s(%g) = %g, want %g", f.name, x[i], got[i], want[i])
					break
				}
				if x[i] != x[i] && got[i] == got[i] {
					t.Errorf("%s(NaN) = %g", f.name, got[i])
					break
				}
			}
		}
	})
}

func TestKnownValues(t *testing.T) {
	forSets(t, func(t *testing.T, k *kernels[float32]) {
		byName := map[string]Unary{}
		for _, f := range functions(k) {
			byName[f.name] = f.run
		}
		for _, c := range []struct {
			name            string
			x, want, within float32
		}{
			{"exp", 0, 1, 0}, {"exp", -inf, 0, 0}, {"log", 1, 0, 0}, {"cos", 0, 1, 0}, {"erf", -9, -1, 0},
			{"sigmoid", 0, 0.5, 0}, {"sigmoid", 40, 1, 0}, {"sigmoid", -200, 0, 0}, {"tanh", -30, -1, 0},
			{"gelu", -100, 0, 0}, {"gelu", 100, 100, 0}, {"gelu", 1, 0.8413447, 1e-6}, {"geluTanh", 1, 0.841192, 1e-6},
			{"softplus", 0, 0.6931472, 1e-6}, {"mish", 1, 0.8650984, 1e-6}, {"elu", -1, -0.4424844, 1e-6},
			{"hardSwish", 1, 0.6666667, 1e-6}, {"swish", 1, 0.8457958, 1e-6}, {"round", 2.5, 2, 0},
		} {
			var got float32
			byName[c.name](&got, &c.x, 1)
			if !near(got, c.want, 0, float64(c.within)) {
				t.Errorf("%s(%g) = %g, want %g", c.name, c.x, got, c.want)
			}
		}
	})
}

func TestTailsGiveTheBitsOfTheBody(t *testing.T) {
	values := noise(1, 416)
	forSets(t, func(t *testing.T, k *kernels[float32]) {
		want := make([]float32, len(values))
		for _, f := range functions(k) {
			f.run(at(want), at(values), len(values))
			for _, n := range ragged {
				x := guarded(t, values[:n])
				f.run(at(x), at(x), n)
				expectNear(t, f.name, x, want[:n], 0, 0)
			}
		}
	})
}

func TestBinariesMatchTheirTwins(t *testing.T) {
	list := func(k *kernels[float32]) (all []Binary) {
		for _, op := range []BinaryOp{k.add, k.sub, k.mul, k.div, k.min, k.max, k.prelu} {
			all = append(all, op.Vectors, op.ScalarA, op.ScalarB)
		}
		return all
	}
	forSets(t, func(t *testing.T, k *kernels[float32]) {
		check := func(a, b []float32) {
			got, want := guard.Make[float32](t, len(a)), make([]float32, len(a))
			for i, f := range list(k) {
				f(at(got), at(a), at(b), len(a))
				list(&portable)[i](at(want), at(a), at(b), len(a))
				expectNear(t, fmt.Sprint("kernel ", i), got, want, 0, 0)
			}
		}
		for _, n := range ragged[1:] {
			check(guarded(t, noise(1, n)), guarded(t, noise(2, n)))
		}
		for _, v := range special {
			check(slices.Repeat([]float32{v}, len(special)), special)
			check(special, slices.Repeat([]float32{v}, len(special)))
		}
	})
}

func TestApplyRowsSkipsTheGaps(t *testing.T) {
	forSets(t, func(t *testing.T, _ *kernels[float32]) {
		for kind := range kinds {
			for _, stride := range []int{43, 50} {
				const rows, columns = 3, 43
				a, want := Activation{kind, 0.25, 0.5}, noise(3, (rows-1)*stride+columns)
				got := guarded(t, want)
				a.ApplyRows(at(got), rows, columns, stride)
				for row := range rows {
					a.Apply(&want[row*stride], &want[row*stride], columns)
				}
				expectNear(t, fmt.Sprint("kind ", kind), got, want, 0, 0)
			}
		}
	})
}

func BenchmarkFunctions(b *testing.B) {
	x, y := noise(1, 2048), make([]float32, 2048)
	for _, f := range functions(&best) {
		b.Run(f.name, func(b *testing.B) {
			for b.Loop() {
				f.run(at(y), at(x), len(x))
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(x)), "ns/element")
		})
	}
}
