package strided

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/platform/isa"
	"github.com/ortgo/ortgo/internal/testing/allocs"
	"github.com/ortgo/ortgo/internal/testing/guard"
)

var sizes = []int{1, 2, 4, 8, 16}

func eachKernelSet(t *testing.T, test func(t *testing.T)) {
	defer func(best *kernelSet) { kernels = best }(kernels)
	for _, set := range isa.Usable() {
		kernels = kernelSets[set]
		if kernels != nil {
			t.Run(set.String(), func(t *testing.T) {
				for class := range sizeClasses {
					for channels := 2; channels <= maxChannels; channels++ {
						masksFor(class, channels)
					}
				}
				guard.Move(t, &maskTables)
				test(t)
			})
		}
	}
}

func count(dims []int) int {
	n := 1
	for _, dim := range dims {
		n *= dim
	}
	return n
}

// laidOut gives the strides of a dense tensor whose axes lie in memory in the given order, outermost first.
func laidOut(dims, order []int) []int {
	strides, step := make([]int, len(dims)), 1
	for i := range dims {
		axis := len(dims) - 1 - i
		if order != nil {
			axis = order[axis]
		}
		strides[axis] = step
		step *= max(dims[axis], 1)
	}
	return strides
}

// extent is the offset of the first element in the smallest buffer that holds a view, and that buffer's length.
func extent(dims, strides []int) (origin, length int) {
	length = 1
	for axis, dim := range dims {
		reach := max(dim-1, 0) * strides[axis]
		origin, length = origin+max(-reach, 0), length+abs(reach)
	}
	return origin, length
}

func naive(dims, dst, src []int, to, from int, visit func(to, from int)) {
	if len(dims) == 0 {
		visit(to, from)
		return
	}
	for i := range dims[0] {
		naive(dims[1:], dst[1:], src[1:], to+i*dst[0], from+i*src[0], visit)
	}
}

// bench holds buffers that end at guard pages.
type bench struct{ dst, src, want []byte }

const benchBytes = 4 << 20

func newBench(t *testing.T) *bench {
	b := &bench{guard.Make[byte](t, benchBytes), guard.Make[byte](t, benchBytes), make([]byte, benchBytes)}
	_, _ = rand.NewChaCha8([32]byte{}).Read(b.src)
	return b
}

// check compares a move with the naive one, and the bytes around and between the elements too. It tries
// the views against the guard page at one end of the buffers, and then at the other.
func (b *bench) check(t *testing.T, size int, dims, dst, src []int, move func(dst, src unsafe.Pointer)) {
	t.Helper()
	_, dstLength := extent(dims, dst)
	origin, srcLength := extent(dims, src)
	const margin = 128
	window := dstLength*size + margin
	if window > benchBytes || srcLength*size > benchBytes {
		return
	}
	for _, atEnd := range []bool{true, false} {
		got, from, skip := b.dst[:window], b.src, 0
		if atEnd {
			got, from, skip = b.dst[benchBytes-window:], b.src[benchBytes-srcLength*size:], margin
		}
		want := b.want[:window]
		clear(got)
		clear(want)
		naive(dims, dst, src, 0, origin, func(i, j int) { copy(want[skip+i*size:][:size], from[j*size:]) })
		move(unsafe.Pointer(&got[skip]), unsafe.Pointer(&from[origin*size]))
		if !bytes.Equal(got, want) {
			t.Fatalf("size %d, dims %v, destination strides %v, source strides %v: wrong bytes", size, dims, dst, src)
		}
	}
}

func (b *bench) checkCopy(t *testing.T, c *Copy, team *pool.Team, size int, dims, dst, src []int) {
	t.Helper()
	c.Plan(team, size, dims, dst, src)
	b.check(t, size, dims, dst, src, func(dst, src unsafe.Pointer) { c.Run(team, dst, src) })
}

func randomDims(r *rand.Rand, limit int) []int {
	dims := make([]int, []int{0, 1, 2, 2, 2, 3, 3, 3, 4, 5, 9, 12}[r.IntN(12)])
	for _, axis := range r.Perm(len(dims)) {
		dim := []int{1 + r.IntN(4), 1 + r.IntN(9), 1 + r.IntN(70), 1 << r.IntN(10), 1 + r.IntN(1500)}[r.IntN(5)]
		if len(dims) > 8 {
			dim = 1 + r.IntN(3)
		}
		dims[axis] = min(dim, limit)
		limit /= dims[axis]
	}
	if len(dims) > 0 && r.IntN(40) == 0 {
		dims[r.IntN(len(dims))] = 0
	}
	return dims
}

// randomStrides permutes and slices. A source is also reversed and broadcast.
func randomStrides(r *rand.Rand, dims []int, source bool) []int {
	whole, steps := slices.Clone(dims), make([]int, len(dims))
	for axis := range dims {
		steps[axis] = 1
		switch choice := r.IntN(4*len(dims) + 4); {
		case choice == 0:
			whole[axis] += 1 + r.IntN(5)
		case choice == 1:
			steps[axis] = 2 + r.IntN(3)
			whole[axis] *= steps[axis]
		case choice == 2 && source:
			steps[axis] = -1
		case choice <= 4 && source:
			steps[axis], whole[axis] = 0, 1
		}
	}
	var order []int
	if r.IntN(4) > 0 == source {
		order = r.Perm(len(dims))
	}
	strides := laidOut(whole, order)
	for axis := range strides {
		strides[axis] *= steps[axis]
	}
	return strides
}

// pretendCache makes copies of every size stream their output, or none.
func pretendCache(t *testing.T, tiny bool) {
	usual := cacheBytes
	t.Cleanup(func() { cacheBytes = usual })
	cacheBytes = 1 << 30
	if tiny {
		cacheBytes = 0
	}
}

func TestCopyMatchesNaiveOnRandomLayouts(t *testing.T) {
	eachKernelSet(t, func(t *testing.T) {
		r, b := rand.New(rand.NewPCG(1, 2)), newBench(t)
		teams := []*pool.Team{nil, pool.NewTeam(1), pool.NewTeam(3)}
		var c Copy // shared, so that what one plan leaves behind would spoil the next
		for round := range 3000 {
			pretendCache(t, r.IntN(2) == 0)
			limit := 2000
			if round%4 == 0 {
				limit = 60_000
			}
			dims := randomDims(r, limit)
			b.checkCopy(t, &c, teams[r.IntN(3)], sizes[r.IntN(5)], dims, randomStrides(r, dims, false), randomStrides(r, dims, true))
		}
	})
}

func TestTransposesOfEveryKind(t *testing.T) {
	shapes := [][2]int{{3, 9000}, {9001, 3}, {9000, 16}, {24, 1001}, {530, 80}, {130, 272}, {2048, 70}, {70, 2048}, {513, 144}, {512, 512}}
	eachKernelSet(t, func(t *testing.T) {
		b, team := newBench(t), pool.NewTeam(2)
		var c Copy
		for _, tiny := range []bool{false, true} {
			pretendCache(t, tiny)
			for _, size := range sizes[:4] {
				for _, s := range shapes {
					b.checkCopy(t, &c, team, size, s[:], []int{s[1], 1}, []int{1, s[0]})
				}
			}
		}
	})
}

func TestTileMatchesNaive(t *testing.T) {
	eachKernelSet(t, func(t *testing.T) {
		r, b := rand.New(rand.NewPCG(3, 4)), newBench(t)
		var tile Tile
		for range 8000 {
			size, dims := sizes[r.IntN(5)], []int{1 + r.IntN(9), 1 + r.IntN(200)}
			if r.IntN(3) == 0 {
				dims = []int{1 + r.IntN(50), 1 + r.IntN(70)}
			}
			if r.IntN(2) == 0 {
				slices.Reverse(dims)
			}
			dst, src := randomStrides(r, dims, false), randomStrides(r, dims, true)
			tile.Plan(size, dims[0], dims[1], Steps{dst[0], dst[1]}, Steps{src[0], src[1]})
			if axis := r.IntN(6); axis < 2 {
				dims[axis] = r.IntN(dims[axis])
			}
			b.check(t, size, dims, dst, src, func(dst, src unsafe.Pointer) { tile.Move(dst, src, dims[0], dims[1]) })
		}
	})
}

func TestRunsOfEveryLength(t *testing.T) {
	eachKernelSet(t, func(t *testing.T) {
		b := newBench(t)
		var c Copy
		for n := range 300 {
			dims, dst, src := []int{3, n}, []int{n + 5, 1}, []int{n + 1, 1}
			b.checkCopy(t, &c, nil, 1, dims, dst, src)
			b.check(t, 1, dims, dst, src, func(to, from unsafe.Pointer) { Stream(to, from, 3, n, dst[0], src[0]) })
			for _, size := range sizes {
				b.checkCopy(t, &c, nil, size, dims, dst, []int{1, 0})
			}
		}
	})
}

func TestStreamedFillsOfEverySize(t *testing.T) {
	eachKernelSet(t, func(t *testing.T) {
		pretendCache(t, true)
		b := newBench(t)
		var c Copy
		for _, size := range sizes {
			for _, n := range []int{blockBytes/size/2 + 1, blockBytes/size/2 + 38} {
				// Only a destination that starts on a line is streamed, so it must end on one to touch the guard page.
				stride := n + 1
				for (3*stride+n)%64 != 0 {
					stride++
				}
				b.checkCopy(t, &c, nil, size, []int{4, n}, []int{stride, 1}, []int{1, 0})
			}
		}
	})
}

func TestCopyOfStrings(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	team := pool.NewTeam(2)
	var c Copy
	for range 200 {
		dims := randomDims(r, 3000)
		dst, src := laidOut(dims, nil), randomStrides(r, dims, true)
		origin, length := extent(dims, src)
		from, got, want := make([]string, length), make([]string, count(dims)+1), make([]string, count(dims)+1)
		naive(dims, dst, src, 0, origin, func(i, j int) { from[j] = strconv.Itoa(j); want[i] = from[j] })
		c.Plan(team, String, dims, dst, src)
		c.Run(team, unsafe.Pointer(&got[0]), unsafe.Pointer(&from[origin]))
		if !slices.Equal(got, want) {
			t.Fatalf("dims %v, source strides %v: wrong strings", dims, src)
		}
	}
}

func TestWarmCopyDoesNotAllocate(t *testing.T) {
	team, b := pool.NewTeam(2), newBench(t)
	var c Copy
	allocations := allocs.Count(func() {
		for _, rows := range []int{3, 100, 512} {
			c.Plan(team, 4, []int{2, rows, 300}, []int{rows * 300, 300, 1}, []int{0, 1, rows})
			c.Run(team, unsafe.Pointer(&b.dst[0]), unsafe.Pointer(&b.src[0]))
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations per plan and run", allocations)
	}
}

func TestMoreElementsThanInt32Counts(t *testing.T) {
	if os.Getenv("ORTGO_TEST_HUGE") != "1" || strconv.IntSize < 64 {
		t.Skip("needs 4.4 GB of memory: set ORTGO_TEST_HUGE=1")
	}
	dims := []int{1301, 1297, 1291}
	n := count(dims)
	src, dst := make([]byte, n), make([]byte, n)
	const period = 1_000_003 // a prime, so that no wrong stride lands on the same values
	_, _ = rand.NewChaCha8([32]byte{}).Read(src[:period])
	for done := period; done < n; done *= 2 {
		copy(src[done:], src[:done])
	}
	team := pool.NewTeam(2)
	var c Copy
	for _, strides := range [][]int{laidOut(dims, []int{1, 2, 0}), {1, 0, dims[0]}, {-dims[1] * dims[2], dims[2], 1}} {
		t.Run(fmt.Sprint(strides), func(t *testing.T) {
			origin, _ := extent(dims, strides)
			c.Plan(team, 1, dims, laidOut(dims, nil), strides)
			c.Run(team, unsafe.Pointer(&dst[0]), unsafe.Pointer(&src[origin]))
			for i := n - 1; i >= 0; i -= 97 {
				at := origin + i/dims[2]/dims[1]*strides[0] + i/dims[2]%dims[1]*strides[1] + i%dims[2]*strides[2]
				if dst[i] != src[at] {
					t.Fatalf("element %d is %d, want %d", i, dst[i], src[at])
				}
			}
		})
	}
}
