package convert

import (
	"bytes"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/minifloat"
	"github.com/ortgo/ortgo/internal/platform/isa"
	"github.com/ortgo/ortgo/internal/testing/allocs"
	"github.com/ortgo/ortgo/internal/testing/guard"
	"github.com/ortgo/ortgo/tensor"
)

func start[T any](run []T) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(run)) }

func between(t *testing.T, from, to tensor.DType, rules Rules) Func {
	t.Helper()
	f, err := Between(from, to, rules)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestEveryPairKeepsAValueThatBothHold(t *testing.T) {
	all := []tensor.DType{tensor.Bool, tensor.Int4, tensor.Uint4, tensor.Int2, tensor.Uint2}
	for dtype := range natives {
		all = append(all, dtype)
	}
	for dtype := tensor.Float32; dtype.Size() > 0; dtype++ {
		if IsSmallFloat(dtype) {
			all = append(all, dtype)
		}
	}
	for _, from := range all {
		for _, to := range all {
			ones, a, b, got := []float64{1, 1, 1}, make([]uint64, 3), make([]uint64, 3), make([]float64, 3)
			between(t, tensor.Float64, from, Rules{})(start(a), start(ones), 3)
			f := between(t, from, to, Rules{})
			if allocations := allocs.Count(func() { f(start(b), start(a), 3) }); allocations != 0 {
				t.Errorf("%v to %v allocates", from, to)
			}
			between(t, to, tensor.Float64, Rules{})(start(got), start(b), 3)
			if !reflect.DeepEqual(got, ones) {
				t.Errorf("%v to %v: ones became %v", from, to, got)
			}
		}
	}
}

func TestRules(t *testing.T) {
	nan, inf := math.NaN(), math.Inf(1)
	for _, c := range []struct {
		from, to tensor.DType
		rules    Rules
		in, want any
	}{
		{tensor.Int16, tensor.Int8, Rules{}, []int16{200, -129}, []int8{-56, 127}},
		{tensor.Int8, tensor.Uint64, Rules{}, []int8{-1}, []uint64{math.MaxUint64}},
		{tensor.Int32, tensor.Bool, Rules{}, []int32{0, 256}, []bool{false, true}},
		{tensor.Float64, tensor.Bool, Rules{}, []float64{math.Copysign(0, -1), 0.1, nan}, []bool{false, true, true}},
		{tensor.Float64, tensor.Int32, Rules{}, []float64{-2.9, 2.9, nan, inf}, []int32{-2, 2, math.MinInt32, math.MinInt32}},
		{tensor.Float64, tensor.Uint32, Rules{}, []float64{4e9, -1}, []uint32{4e9, math.MaxUint32}},
		{tensor.Float64, tensor.Uint64, Rules{}, []float64{1e19, -1, nan}, []uint64{1e19, math.MaxUint64, 1 << 63}},
		{tensor.Float32, tensor.Int4, Rules{}, []float32{-9, -8, 7, 8}, []int8{7, -8, 7, -8}},
		{tensor.Int4, tensor.Uint2, Rules{}, []int8{-1, 6}, []uint8{3, 2}},
		{tensor.Float16, tensor.Int2, Rules{}, []uint16{0x4000}, []int8{-2}},
		// Each of these lies just above a tie that rounding twice would send down.
		{tensor.Int64, tensor.BFloat16, Rules{}, []int64{1<<60 + 1<<52 + 1, -(1<<60 + 1<<52 + 1)}, []uint16{0x5d81, 0xdd81}},
		{tensor.Float64, tensor.Float16, Rules{}, []float64{1 + 0x1p-11 + 0x1p-40}, []uint16{0x3c01}},
		{tensor.Float32, tensor.Float16, Rules{}, []float32{1e6}, []uint16{0x7c00}},
		{tensor.Float32, tensor.Float8E5M2, Rules{}, []float32{1e6}, []uint8{0x7b}},
		{tensor.Float32, tensor.Float8E5M2, Rules{Overflow: true}, []float32{1e6}, []uint8{0x7c}},
		{tensor.Float32, tensor.Float8E8M0, Rules{Rounding: minifloat.Down}, []float32{1.9}, []uint8{127}},
		{tensor.Float32, tensor.String, Rules{}, []float32{0.1, 1e10, float32(-inf), float32(nan)}, []string{"0.1", "10000000000", "-INF", "NaN"}},
		{tensor.Int64, tensor.String, Rules{}, []int64{math.MinInt64 + 1}, []string{"-9223372036854775807"}},
		{tensor.Int32, tensor.String, Rules{}, []int32{1<<24 + 1}, []string{"16777217"}},
		{tensor.String, tensor.Float64, Rules{}, []string{"1E8", " -2.5", "+inf", "1e999"}, []float64{1e8, -2.5, inf, inf}},
		{tensor.String, tensor.Int64, Rules{}, []string{"9007199254740993", "100.5", "-7"}, []int64{1<<53 + 1, 100, -7}},
	} {
		in, want := reflect.ValueOf(c.in), reflect.ValueOf(c.want)
		got := reflect.MakeSlice(want.Type(), in.Len(), in.Len())
		if c.from != tensor.String {
			between(t, c.from, c.to, c.rules)(got.UnsafePointer(), in.UnsafePointer(), in.Len())
		} else if parse, err := Parser(c.to, c.rules); err != nil {
			t.Fatal(err)
		} else if err := parse(got.UnsafePointer(), in.UnsafePointer(), in.Len()); err != nil {
			t.Fatal(err)
		}
		if !reflect.DeepEqual(got.Interface(), c.want) {
			t.Errorf("%v %v to %v: got %v, want %v", c.from, c.in, c.to, got, c.want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, p := range []pair{{tensor.Complex64, tensor.Float32}, {tensor.Float16, tensor.Complex64}, {tensor.Int8, 99}, {tensor.String, tensor.Int8}} {
		if _, err := Between(p.from, p.to, Rules{}); err == nil {
			t.Errorf("%v was accepted", p)
		}
	}
	parse, err := Parser(tensor.Int32, Rules{})
	if err != nil {
		t.Fatal(err)
	}
	if err := parse(start(make([]int32, 1)), start([]string{"twelve"}), 1); err == nil || !strings.Contains(err.Error(), "twelve") {
		t.Errorf("got %v, want an error that quotes the string", err)
	}
}

func TestVectorKernelsMatchPortable(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, set := range isa.Usable() {
		for p, funcs := range vectorTable[set] {
			srcSize, dstSize := p.from.Size(), p.to.Size()
			for trial, n := range []int{0, 0, 1, 1, 7, 8, 9, 31, 32, 33, 47, 64, 75, 77, 1 << 14, 1<<14 + 3} {
				vector := [...]Func{funcs.cached, funcs.streaming}[trial%2]
				if vector == nil {
					vector = funcs.cached
				}
				src, got, want := guard.Make[byte](t, n*srcSize), guard.Make[byte](t, n*dstSize), make([]byte, n*dstSize)
				ordinary := make([]float64, n)
				for i := range ordinary {
					ordinary[i] = math.Round(random.NormFloat64()*4000) / 8 * float64(min(i%5, 1))
				}
				portable(tensor.Float64, p.from, Rules{})(start(src), start(ordinary), n)
				for i := len(src) / 2; i < len(src); i++ {
					src[i] = byte(random.Uint32())
				}
				vector(start(got), start(src), n)
				portable(p.from, p.to, Rules{})(start(want), start(src), n)
				for i, value := 0, reader(p.to); i < n; i++ {
					bothNaN := math.IsNaN(value(start(got), i)) && math.IsNaN(value(start(want), i))
					if a, b := got[i*dstSize:][:dstSize], want[i*dstSize:][:dstSize]; !bytes.Equal(a, b) && !bothNaN {
						t.Fatalf("%v, %v, element %d of %d: %x became %x, want %x", set, p, i, n, src[i*srcSize:][:srcSize], a, b)
					}
				}
			}
		}
	}
}

func TestPassingThroughFloat32ChangesNothing(t *testing.T) {
	values := []float64{0, 0.5, -0.5, 1, -1, 2.75, 127, 200, 2049, 2051, 65504, 65519, 65520, -70000, 1<<24 + 1, 3e9, -1e19, math.Inf(1)}
	types := []tensor.DType{tensor.Bool, tensor.Int8, tensor.Uint8, tensor.Int32, tensor.Int64, tensor.Float16, tensor.BFloat16, tensor.Float64}
	cast := func(from, to tensor.DType, src []byte) []byte {
		dst := make([]byte, len(values)*to.Size())
		portable(from, to, Rules{})(start(dst), start(src), len(values))
		return dst
	}
	for _, from := range types {
		src := make([]byte, len(values)*from.Size())
		portable(tensor.Float64, from, Rules{})(start(src), start(values), len(values))
		for _, to := range types {
			if !PassesThroughFloat32(from, to) {
				continue
			}
			if got, want := cast(tensor.Float32, to, cast(from, tensor.Float32, src)), cast(from, to, src); !bytes.Equal(got, want) {
				t.Errorf("%v to %v: %x, want %x", from, to, got, want)
			}
		}
	}
}
