package dims

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func offsets(shape, strides []int) []int {
	all := make([]int, Count(shape))
	for i := range all {
		for axis, rest := len(shape)-1, i; axis >= 0; axis-- {
			all[i] += rest % shape[axis] * strides[axis]
			rest /= shape[axis]
		}
	}
	return all
}

func TestRestrideReadsTheSameElements(t *testing.T) {
	rng, views := rand.New(rand.NewPCG(1, 1)), 0
	for range 20000 {
		shape := make([]int, rng.IntN(5))
		for i := range shape {
			shape[i] = 1 + rng.IntN(4)
		}
		order := rng.Perm(len(shape))
		strides := Strides(nil, shape, order)
		if !Packed(shape, strides, order) || !Packed(shape, strides, Order(nil, shape, strides)) {
			t.Fatalf("%v with strides %v is not packed in its own order", shape, strides)
		}
		if len(shape) > 0 {
			strides[rng.IntN(len(shape))] *= rng.IntN(3) - 1
		}
		var to []int
		for rest := Count(shape); rest > 1 || rng.IntN(3) == 0; {
			if d := 1 + rng.IntN(rest); rest%d == 0 {
				to, rest = append(to, d), rest/d
			}
		}
		got, ok := Restride(nil, shape, strides, to)
		if !ok && Packed(shape, strides, nil) {
			t.Fatalf("dense %v needs a copy to become %v", shape, to)
		}
		if ok {
			views++
			if !slices.Equal(offsets(to, got), offsets(shape, strides)) {
				t.Fatalf("%v with strides %v as %v: got strides %v", shape, strides, to, got)
			}
		}
	}
	if views < 5000 {
		t.Errorf("only %d reshapes were views", views)
	}
}

func TestCheckRefusesBadShapes(t *testing.T) {
	for _, shape := range [][]int{{-1}, {2, -3}, {math.MaxInt, 2}, {1 << 30, 1 << 30, 1 << 30}, {0, 1 << 30, 1 << 30, 1 << 30}} {
		if _, err := Check(shape); err == nil {
			t.Errorf("%v was accepted", shape)
		}
	}
}

func TestBroadcastInPlace(t *testing.T) {
	a := append(make([]int, 0, 8), 3, 1)
	if got, err := Broadcast(a, a, []int{2, 0, 1, 4}); err != nil || !slices.Equal(got, []int{2, 0, 3, 4}) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := Broadcast(nil, []int{2}, []int{3}); err == nil {
		t.Error("[2] and [3] broadcast")
	}
}
