package pointwise

import (
	"math"
	"slices"
	"testing"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/opspec/formula/primitive"
	"github.com/ortgo/ortgo/internal/platform/isa"
	"github.com/ortgo/ortgo/internal/testing/guard"
	"github.com/ortgo/ortgo/tensor"
)

var nan, inf = math.NaN(), math.Inf(1)

func TestOperations(t *testing.T) {
	type row = []float64
	floats := []tensor.DType{tensor.Float16, tensor.BFloat16, tensor.Float32, tensor.Float64}
	signed := []tensor.DType{tensor.Int8, tensor.Int16, tensor.Int32, tensor.Int64}
	unsigned := []tensor.DType{tensor.Uint8, tensor.Uint16, tensor.Uint32, tensor.Uint64}
	bools, negatable := []tensor.DType{tensor.Bool}, slices.Concat(floats, signed)
	for _, c := range []struct {
		op    primitive.Op
		types []tensor.DType
		args  []row
		want  row
	}{
		{primitive.Add, unsigned, []row{{1, 2}, {3}}, row{4, 5}},
		{primitive.Sub, negatable, []row{{1}, {3, -3}}, row{-2, 4}},
		{primitive.Div, signed, []row{{7, -7, 7}, {2, 2, -1}}, row{3, -3, -7}},
		{primitive.Div, floats, []row{{1, 0}, {0}}, row{inf, nan}},
		{primitive.Rem, negatable, []row{{7, -7, 7, -6}, {3, 3, -3, 3}}, row{1, -1, 1, 0}},
		{primitive.Mod, negatable, []row{{7, -7, 7, -6}, {3, 3, -3, 3}}, row{1, 2, -2, 0}},
		{primitive.Pow, signed, []row{{-3, 2, -1, -1, 0}, {3, -1, -3, -2, 0}}, row{-27, 0, -1, 1, 1}},
		{primitive.Pow, floats, []row{{-2, -2, 4, 0, 1, 4}, {3, 0.5, -0.5, 0, nan, 1.5}}, row{-8, nan, 0.5, 1, 1, 8}},
		{primitive.Pow, floats, []row{{-3, 5}, {2}}, row{9, 25}},
		{primitive.Pow, floats, []row{{-3, 5}, {3}}, row{-27, 125}},
		{primitive.Min, floats, []row{{nan, 1, 2}, {1, nan, 1}}, row{nan, nan, 1}},
		{primitive.Max, floats, []row{{nan, 1, 2}, {1, nan, 1}}, row{nan, nan, 2}},
		{primitive.Abs, negatable, []row{{-2, 0, 2}}, row{2, 0, 2}},
		{primitive.Sign, negatable, []row{{-2, 0, 2}}, row{-1, 0, 1}},
		{primitive.Sign, floats, []row{{nan}}, row{nan}},
		{primitive.Relu, negatable, []row{{-2, 2}}, row{0, 2}},
		{primitive.PRelu, negatable, []row{{-2, 2}, {3}}, row{-6, 2}},
		{primitive.Round, floats, []row{{0.5, 1.5, -2.5}}, row{0, 2, -2}},
		{primitive.IsNaN, floats, []row{{nan, inf, 0}}, row{1, 0, 0}},
		{primitive.IsMinusInf, floats, []row{{nan, inf, -inf}}, row{0, 0, 1}},
		{primitive.LessOrEqual, floats, []row{{nan, 1, 2}, {1}}, row{0, 1, 0}},
		{primitive.ShiftLeft, unsigned, []row{{3}, {2, 64}}, row{12, 0}},
		{primitive.ShiftRight, signed, []row{{-8}, {2, 64}}, row{-2, -1}},
		{primitive.Not, signed, []row{{5}}, row{-6}},
		{primitive.Xor, unsigned, []row{{6}, {3}}, row{5}},
		{primitive.Not, bools, []row{{0, 1}}, row{1, 0}},
		{primitive.And, bools, []row{{1}, {0, 1}}, row{0, 1}},
		{primitive.Or, bools, []row{{0, 1}, {0}}, row{0, 1}},
		{primitive.Equal, bools, []row{{0, 0, 1, 1}, {0, 1, 0, 1}}, row{1, 0, 0, 1}},
	} {
		const repeats = 7 // reaches both the vector loops and their tails
		for _, dtype := range c.types {
			b := NewBuilder(slices.Repeat([]tensor.DType{dtype}, len(c.args))...)
			program := finish(t, b, b.Apply(c.op, []Value{0, 1}[:len(c.args)]...))
			var strides [][]int
			var src []unsafe.Pointer
			for _, arg := range c.args {
				strides = append(strides, []int{min(len(arg)-1, 1)})
				src = append(src, start(encode(t, dtype, slices.Repeat(arg, repeats))))
			}
			want := slices.Repeat(c.want, repeats)
			dst, kernel := encode(t, program.Type(), make(row, len(want))), program.NewKernel()
			kernel.Plan(pool.NewTeam(1), []int{len(want)}, []int{1}, strides)
			if err := kernel.Run(start(dst), src, scratchFor(t, kernel)); err != nil {
				t.Fatal(err)
			}
			same := func(x, y float64) bool { return x == y || math.IsNaN(x) && math.IsNaN(y) }
			if got := decode(t, program.Type(), dst); !slices.EqualFunc(got, want, same) {
				t.Errorf("%s of %v %v: got %v, want %v", c.op, dtype, c.args, got, want)
			}
		}
	}
}

func TestUndefinedOperationsAreRefused(t *testing.T) {
	for name, build := range map[string]func(*Builder) Value{
		"mixed types":    func(b *Builder) Value { return b.Apply(primitive.Add, 0, 1) },
		"shifted floats": func(b *Builder) Value { return b.Apply(primitive.ShiftLeft, 0, 0) },
		"other size":     func(b *Builder) Value { return b.Reinterpret(0, tensor.Int64) },
		"no condition":   func(b *Builder) Value { return b.Select(1, 0, 0) },
	} {
		b := NewBuilder(tensor.Float32, tensor.Int32)
		if _, err := b.Finish(build(b)); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

func TestMaskKernelsMatchPortable(t *testing.T) {
	plain, values := portableTables(), []float64{-1, 0, 1, 1 << 32, nan}
	for _, set := range isa.Usable() {
		loops, ok := vectorTable[set]
		for n := 1; ok && n < 40; n++ {
			operand := func(dtype tensor.DType, period int) []byte {
				numbers, data := make([]float64, n), guard.Make[byte](t, n*dtype.Size())
				for i := range numbers {
					numbers[i] = values[(i/period+n)%len(values)]
				}
				copy(data, encode(t, dtype, numbers))
				return data
			}
			got, want := guard.Make[bool](t, n), make([]bool, n)
			for test, run := range loops.tests {
				a, b := operand(test.dtype, 1), operand(test.dtype, len(values))
				for single := range right + 1 {
					_ = run(start(got), start(a), start(b), nil, n, single)
					_ = plain[test.dtype][test.op].run(start(want), start(a), start(b), nil, n, single)
					if !slices.Equal(got, want) {
						t.Fatalf("%v: %v of %x and %x: got %v", set, test, a, b, got)
					}
				}
			}
			a, b := operand(tensor.Float32, 1), operand(tensor.Float32, 2)
			picked, expected := guard.Make[uint32](t, n), make([]uint32, n)
			for i := range got {
				got[i] = i%3 == 0
			}
			_ = loops.select32(start(picked), start(got), start(a), start(b), n, neither)
			_ = selectEach[uint32](start(expected), start(got), start(a), start(b), n, neither)
			if !slices.Equal(picked, expected) {
				t.Fatalf("%v: selecting %d elements gave %x, want %x", set, n, picked, expected)
			}
		}
	}
}
