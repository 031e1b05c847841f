package pointwise

import (
	"fmt"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/opspec/formula/primitive"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/convert"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
	"github.com/ortgo/ortgo/tensor"
)

// filled returns n small numbers of a type, in memory that has been touched.
func filled(b *testing.B, dtype tensor.DType, n int) []byte {
	data := aligned.Make[byte](n * dtype.Size())
	for done := copy(data, encode(b, dtype, []float64{1, 2, 3, 5})); done < len(data); done *= 2 {
		copy(data[done:], data[:done])
	}
	return data
}

func rowMajor(dims []int) (strides []int, count int) {
	strides, count = make([]int, len(dims)), 1
	for axis, dim := range slices.Backward(dims) {
		strides[axis] = count
		count *= dim
	}
	return strides, count
}

// prepare returns a run of a program into a row-major output.
func prepare(b *testing.B, threads int, program *Program, dims []int, strides ...[]int) func() {
	dense, count := rowMajor(dims)
	var src []unsafe.Pointer
	for i, of := range strides {
		span := 1
		for axis, dim := range dims {
			span += (dim - 1) * of[axis]
		}
		src = append(src, start(filled(b, program.values[i].dtype, span)))
	}
	dst, kernel := start(filled(b, program.Type(), count)), program.NewKernel()
	kernel.Plan(pool.NewTeam(threads), dims, dense, strides)
	return func() {
		if err := kernel.Run(dst, src, nil); err != nil {
			b.Fatal(err)
		}
	}
}

// secondTime times f with the cache as f leaves it.
func secondTime(f func()) float64 {
	f()
	began := time.Now()
	f()
	return float64(time.Since(began))
}

// BenchmarkCast reports, as x-copy, the median time relative to a copy that reads and writes as many bytes in all.
func BenchmarkCast(b *testing.B) {
	for _, n := range []int{1 << 15, 1 << 20, 1 << 24} {
		for _, other := range []tensor.DType{tensor.Uint8, tensor.Int8, tensor.Int32, tensor.Int64, tensor.Float16, tensor.BFloat16} {
			for _, types := range [][2]tensor.DType{{other, tensor.Float32}, {tensor.Float32, other}} {
				b.Run(fmt.Sprintf("%d/%v-%v", n, types[0], types[1]), func(b *testing.B) {
					builder := NewBuilder(types[0])
					cast := prepare(b, 1, finish(b, builder, builder.Cast(0, types[1], convert.Rules{})), []int{n}, []int{1})
					half := n * (other.Size() + 4) / 2
					dst, src := filled(b, tensor.Uint8, half), filled(b, tensor.Uint8, half)
					var ratios []float64
					for b.Loop() {
						ratios = append(ratios, secondTime(cast)/secondTime(func() { copy(dst, src) }))
					}
					slices.Sort(ratios)
					b.ReportMetric(ratios[len(ratios)/2], "x-copy")
					b.ReportMetric(0, "ns/op")
				})
			}
		}
	}
}

func BenchmarkLayouts(b *testing.B) {
	const f32 = tensor.Float32
	add := func(dtype tensor.DType) *Program {
		builder := NewBuilder(dtype, dtype)
		return finish(b, builder, builder.Apply(primitive.Add, 0, 1))
	}
	builder := NewBuilder(f32)
	tanh := finish(b, builder, builder.Activate(vmath.Activation{Kind: vmath.ActTanh}, 0))
	builder = NewBuilder(tensor.Uint8)
	widen := finish(b, builder, builder.Cast(0, f32, convert.Rules{}))
	builder = NewBuilder(tensor.Uint8, f32, f32)
	normalise := finish(b, builder, builder.Apply(primitive.Div, builder.Apply(primitive.Sub, builder.Cast(0, f32, convert.Rules{}), 1), 2))
	for _, c := range []struct {
		name    string
		program *Program
		dims    []int
		strides [][]int
	}{
		{"scalar", add(tensor.Int64), nil, [][]int{nil, nil}},
		{"int64", add(tensor.Int64), []int{4096}, [][]int{{1}, {0}}},
		{"residual", add(f32), []int{128, 384}, [][]int{{384, 1}, {384, 1}}},
		{"bias", add(f32), []int{128, 384}, [][]int{{384, 1}, {0, 1}}},
		{"channels", add(f32), []int{960, 49}, [][]int{{49, 1}, {1, 0}}},
		{"small-transposed-tanh", tanh, []int{300, 300}, [][]int{{1, 300}}},
		{"large-short-axis", add(f32), []int{2500000, 3}, [][]int{{3, 1}, {0, 1}}},
		{"large-cast", widen, []int{7500000}, [][]int{{1}}},
		{"large-images", normalise, []int{48, 3, 224 * 224}, [][]int{{3 * 224 * 224, 1, 3}, {0, 1, 0}, {0, 1, 0}}},
		{"crowded-transposed-tanh", tanh, []int{512, 512}, [][]int{{1, 512}}},
		{"large-odd-transposed-tanh", tanh, []int{5001, 6001}, [][]int{{1, 5001}}},
		{"large-tanh", tanh, []int{4096, 8192}, [][]int{{8192, 1}}},
		{"large-transposed-tanh", tanh, []int{4096, 8192}, [][]int{{1, 4096}}},
	} {
		for threads := 1; threads <= 2; threads++ {
			b.Run(fmt.Sprintf("%s/threads=%d", c.name, threads), func(b *testing.B) {
				run := prepare(b, threads, c.program, c.dims, c.strides...)
				for b.Loop() {
					run()
				}
			})
		}
	}
}

func BenchmarkPlan(b *testing.B) {
	builder := NewBuilder(tensor.Int64, tensor.Int64)
	kernel, team := finish(b, builder, builder.Apply(primitive.Add, 0, 1)).NewKernel(), pool.NewTeam(1)
	for name, dims := range map[string][]int{"direct": {1, 2}, "tiled": {128, 384}} {
		dense, _ := rowMajor(dims)
		strides := [][]int{dense, {0, 1}}
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				kernel.Plan(team, dims, dense, strides)
			}
		})
	}
}
