package radix

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ortgo/ortgo/internal/base/pool"
)

func TestSortIsStable(t *testing.T) {
	for _, mask := range []uint64{0, 7, 0xf0000000000ff00f, math.MaxUint64} {
		for _, n := range []int{0, 1, 100, chunk + 9} {
			items := make([]Item, n)
			for i := range items {
				items[i] = Item{rand.Uint64() & mask, i}
			}
			want := slices.Clone(items)
			slices.SortStableFunc(want, func(a, b Item) int { return cmp.Compare(a.Key, b.Key) })
			if !slices.Equal(Sort(pool.NewTeam(1), items, make([]Item, n)), want) {
				t.Errorf("%d keys within %x are out of order", n, mask)
			}
		}
	}
}

func TestFloatKeysKeepTheOrder(t *testing.T) {
	rising := []float64{math.Inf(-1), -2, -1e-320, 0, 1e-320, 1, math.Inf(1), math.NaN()}
	for i, x := range rising[1:] {
		if Float(rising[i]) >= Float(x) {
			t.Errorf("%v is not below %v", rising[i], x)
		}
	}
	if Float(math.Copysign(0, -1)) != Float(0) || Float(math.Copysign(math.NaN(), -1)) != Float(math.NaN()) {
		t.Error("the sign of a zero or a NaN matters")
	}
}
