package fold

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/ortgo/ortgo/internal/platform/isa"
	"github.com/ortgo/ortgo/internal/testing/guard"
)

func TestMain(m *testing.M) {
	guard.Main(m, table, guard.Except(`\w+Uint8AVX2`)) // audited as the closures around them
}

// check puts each outlier at each place of runs whose other elements all have one sign.
func check[T Number](t *testing.T, k Kernels[T], outliers ...T) {
	plain := portable[T]()
	for _, n := range []int{1, 2, 3, 4, 5, 8, 9, 31, 32, 33, 64, 77, 292} {
		x := guard.Make[T](t, n)
		for trial := range n * len(outliers) {
			for i := range x {
				x[i] = T((1 + rand.IntN(99)) * (n%2*2 - 1))
			}
			x[trial%n] = outliers[trial/n]
			got, want := [...]T{k.Sum(x), k.Smallest(x), k.Largest(x)}, [...]T{plain.Sum(x), plain.Smallest(x), plain.Largest(x)}
			for i := range got {
				if got[i] != want[i] && !(math.IsNaN(float64(got[i])) && math.IsNaN(float64(want[i]))) {
					t.Fatalf("the sum, smallest and largest of %v are %v, want %v", x, got, want)
				}
			}
		}
	}
}

func TestKernelsMatchPortable(t *testing.T) {
	for _, set := range isa.Usable() {
		if k, ok := table[set]; ok {
			check(t, k.bytes, 0, 255)
			check(t, k.int32s, math.MinInt32, math.MaxInt32)
			check(t, k.int64s, math.MinInt64, math.MaxInt64, 1<<32)
			check(t, k.float64s, math.NaN(), math.Inf(1), -1e9)
		}
	}
	check(t, *For[float32](), float32(math.NaN()), 1000)
	check(t, *For[uint64](), math.MaxUint64)
}
