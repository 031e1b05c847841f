package strided

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestIterSimplifiesAxes(t *testing.T) {
	for name, test := range map[string]struct{ dims, a, b, want []int }{
		"dense":           {[]int{2, 3, 4}, []int{12, 4, 1}, []int{12, 4, 1}, []int{24}},
		"permuted alike":  {[]int{2, 3, 4}, []int{1, 8, 2}, []int{1, 8, 2}, []int{24}},
		"unit axes":       {[]int{1, 5, 1}, []int{7, 1, 9}, []int{0, 1, 0}, []int{5}},
		"transposed":      {[]int{4, 2, 3}, []int{6, 3, 1}, []int{1, 12, 4}, []int{6, 4}},
		"broadcast twice": {[]int{2, 3, 4}, []int{12, 4, 1}, []int{0, 0, 1}, []int{4, 6}},
		"scalar":          {nil, nil, nil, nil},
		"empty":           {[]int{3, 0, 2}, []int{2, 2, 1}, []int{2, 2, 1}, []int{0}},
	} {
		var it Iter
		it.Plan(test.dims, test.a, test.b)
		if !slices.Equal(it.dims, test.want) {
			t.Errorf("%s: axes %v, want %v", name, it.dims, test.want)
		}
	}
}

func TestCursorVisitsEveryElementFromAnyStart(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	var it Iter
	for range 500 {
		dims := randomDims(r, 1500)
		a, b, c := randomStrides(r, dims, false), randomStrides(r, dims, true), randomStrides(r, dims, true)
		want := map[int][2]int{}
		naive(dims, a, b, 0, 0, func(i, j int) { want[i] = [2]int{j} })
		naive(dims, a, c, 0, 0, func(i, k int) { want[i] = [2]int{want[i][0], k} })
		it.Plan(dims, a, b, c)
		if it.Count() != len(want) {
			t.Fatalf("dims %v: %d positions, want %d", dims, it.Count(), len(want))
		}
		at := make([]int, 3)
		cursor := it.Seek(r.IntN(max(it.Count(), 1)), at)
		for range it.Count() {
			if offsets, ok := want[at[0]]; !ok || offsets != [2]int(at[1:]) {
				t.Fatalf("dims %v, strides %v %v %v: offsets %v are wrong or repeated", dims, a, b, c, at)
			}
			delete(want, at[0])
			cursor.Next(at)
		}
	}
}
