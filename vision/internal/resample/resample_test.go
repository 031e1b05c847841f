package resample

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ortgo/ortgo/internal/base/raster"
	"github.com/ortgo/ortgo/internal/platform/isa"
	"github.com/ortgo/ortgo/internal/testing/guard"
)

func TestMain(m *testing.M) { guard.Main(m, kernels) }

func eachSet(visit func(isa.Set, kernelSet[uint8])) {
	for _, set := range isa.Usable() {
		if k, ok := kernels[set]; ok {
			visit(set, k)
		}
	}
}

// noise is mostly black and white, which makes a cubic overshoot.
func noise(samples []uint8) []uint8 {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range samples {
		samples[i] = uint8(min(max(random.IntN(768)-256, 0), 255))
	}
	return samples
}

// weighted is result i of an axis, straight from its definition.
func weighted(a *axis, i int, sample func(index int) uint8) uint8 {
	if a.weights == nil {
		return sample(a.first + i)
	}
	var sum int64
	for k := range int(a.counts[i]) {
		sum += int64(a.weights[i*a.taps+k]) * int64(sample(a.first+int(a.starts[i])+k))
	}
	return rounded[uint8](sum)
}

func guarded[T any](t *testing.T, values []T) []T {
	t.Helper()
	return append(guard.Make[T](t, len(values))[:0], values...)
}

func TestKernelsStayInTheirBuffers(t *testing.T) {
	eachSet(func(set isa.Set, k kernelSet[uint8]) {
		for _, e := range []Extent{{1, 3, 3}, {9, 4, 4}, {100, 7, 7}, {13, 30, 21}} {
			a := newAxis(CatmullRom, e)
			weights, starts, stride := guarded(t, a.weights), guarded(t, a.starts), 4*a.inputs()
			k.pack(weights)
			src := noise(guard.Make[uint8](t, (group-1)*stride+4*(int(starts[e.Kept-1])+a.taps)))
			dst := guard.Make[uint8](t, 4*group*e.Kept)
			k.across(&dst[0], &src[0], &starts[0], &weights[0], e.Kept, a.taps, stride)
			for i, got := range dst {
				row, c := src[i/4/e.Kept*stride:], i%4
				if want := weighted(a, i/4%e.Kept, func(x int) uint8 { return row[4*(x-a.first)+c] }); c < 3 && got != want {
					t.Fatalf("across on %v, %v: sample %d is %d, want %d", set, e, i, got, want)
				}
			}

			const length = 2 * vector
			src, dst = noise(guard.Make[uint8](t, a.taps*length)), guard.Make[uint8](t, length)
			offsets := guard.Make[int](t, a.taps)
			for i := range offsets {
				offsets[i] = i * length
			}
			k.down(&dst[0], &src[0], &offsets[0], &guarded(t, weights[:a.taps])[0], a.taps, length)
			for i, got := range dst {
				if want := weighted(a, 0, func(y int) uint8 { return src[(y-a.first)*length+i] }); i%4 < 3 && got != want {
					t.Fatalf("down on %v, %v: sample %d is %d, want %d", set, e, i, got, want)
				}
			}
		}
	})
}

func TestStreamingMatchesTheDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	extent := func() Extent {
		size := 1 + random.IntN(1<<random.IntN(7))
		scaled := []int{size, 1 + random.IntN(size), 1 + random.IntN(40)}[random.IntN(3)]
		return Extent{size, float64(scaled), scaled - random.IntN(2)*random.IntN(scaled)}
	}
	for trial := range 300 {
		filter, width, height := Filter(1+trial%2), extent(), extent()
		src, columns, rows := noise(make([]uint8, 4*width.Size*height.Size)), newAxis(filter, width), newAxis(filter, height)
		want := func(x, y, c int) uint8 {
			at := func(x, y int) uint8 { return src[4*(y*width.Size+x)+c] }
			if goesDownFirst(width, height) {
				return weighted(columns, x, func(x int) uint8 { return weighted(rows, y, func(y int) uint8 { return at(x, y) }) })
			}
			return weighted(rows, y, func(y int) uint8 { return weighted(columns, x, func(x int) uint8 { return at(x, y) }) })
		}
		eachSet(func(set isa.Set, k kernelSet[uint8]) {
			written := 0
			k.resize(filter, width, height, func(row []uint8, x, y int) { copy(row, src[4*(y*width.Size+x):][:len(row)]) }, func(row []uint8, y int) {
				for x, got := range raster.Pixels(row) {
					written++
					if want := []uint8{want(x, y, 0), want(x, y, 1), want(x, y, 2)}; !slices.Equal(got[:3], want) {
						t.Fatalf("%v, %v by %v: (%d, %d) is %v, want %v", set, width, height, x, y, got, want)
					}
				}
			})
			if written != width.Kept*height.Kept {
				t.Fatalf("%v, %v by %v: %d pixels were written", set, width, height, written)
			}
		})
	}
}

func TestAVeryLongWindowKeepsItsLevel(t *testing.T) {
	fill := func(row []uint16, _, _ int) { copy(row, slices.Repeat([]uint16{40000}, len(row))) }
	Resize(Triangle, Extent{300_000, 1, 1}, Extent{1, 1, 1}, fill, func(row []uint16, _ int) {
		if row[0] != 40000 {
			t.Errorf("got %d, want 40000", row[0])
		}
	})
}
