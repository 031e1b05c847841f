package move_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/base/strided"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/move"
	"github.com/ortgo/ortgo/providers/cuda/internal/testing/cudatest"
)

// A side is a layout within a buffer. Its start and length are in bytes.
type side struct {
	strides       []int
	start, length int
}

// randomSide permutes the axes, and may leave gaps. A source may also repeat or reverse them.
func randomSide(rng *rand.Rand, shape []int, size int, source bool) side {
	s, step, tidy := side{strides: make([]int, len(shape))}, 1, rng.IntN(2) == 0
	for _, axis := range rng.Perm(len(shape)) {
		if !tidy && rng.IntN(6) == 0 {
			step = step*(1+rng.IntN(2)) + rng.IntN(2)
		}
		s.strides[axis] = step
		switch {
		case source && rng.IntN(6) == 0:
			s.strides[axis] = 0
			continue
		case source && !tidy && rng.IntN(6) == 0:
			s.strides[axis] = -step
		}
		step *= shape[axis]
	}
	low, high := dims.Extent(shape, s.strides)
	if !tidy {
		s.start = rng.IntN(4) * max(size/2, min(size, 4))
	}
	s.start -= low * size
	s.length = s.start + high*size
	return s
}

func randomShape(rng *rand.Rand) []int {
	if rng.IntN(12) == 0 {
		return []int{2, 2, 3, 2, 2, 2, 2, 2, 2, 3}
	}
	sizes := []int{1, 2, 3, 4, 5, 8, 16, 17, 32, 64, 68, 131, 1500}
	for {
		shape := make([]int, rng.IntN(5))
		for i := range shape {
			shape[i] = sizes[rng.IntN(len(sizes))]
		}
		if dims.Count(shape) < 20000 {
			return shape
		}
	}
}

func checkCopy(t *testing.T, q *gpu.Queue, rng *rand.Rand, size int, shape []int, to, from side) {
	t.Helper()
	source, want := make([]byte, from.length), make([]byte, to.length)
	for i := range source {
		source[i] = byte(rng.Uint32())
	}
	host := func(b []byte) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(b)) }
	src, dst, got := mt.Must(q.Alloc(from.length)), mt.Must(q.Alloc(to.length)), make([]byte, to.length)
	c := q.NewCopy()
	c.Plan(size, shape, to.strides, from.strides)
	for _, err := range []error{
		q.Begin(), q.Upload(pool.NewTeam(1), src.Base, host(source), len(source), false), q.Fill(dst.Base, 0, to.length),
		c.Run(unsafe.Add(dst.Base, to.start), unsafe.Add(src.Base, from.start)),
		q.Download(host(got), dst.Base, len(got), false), q.Wait(), q.End(), src.Close(), dst.Close(),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	var reference strided.Copy
	reference.Plan(nil, size, shape, to.strides, from.strides)
	reference.Run(nil, unsafe.Add(host(want), to.start), unsafe.Add(host(source), from.start))
	if !bytes.Equal(got, want) {
		t.Fatalf("%d-byte elements of shape %v, from %v to %v, differ", size, shape, from, to)
	}
}

func newQueue(t *testing.T) *gpu.Queue {
	cudatest.Need(t)
	q := mt.Must((&gpu.Session{Context: mt.Must(gpu.Open(0))}).NewQueue(move.NewCopy))
	t.Cleanup(func() {
		if err := q.Close(); err != nil {
			t.Error(err)
		}
	})
	return q
}

func TestCopiesOfAnyLayoutEqualTheHosts(t *testing.T) {
	q, rng := newQueue(t), rand.New(rand.NewPCG(1, 2))
	for round := range 1500 {
		if round == 1000 {
			cudatest.Use64BitIndices(t)
		}
		shape, size := randomShape(rng), 1<<rng.IntN(5)
		checkCopy(t, q, rng, size, shape, randomSide(rng, shape, size, false), randomSide(rng, shape, size, true))
	}
	for _, kernel := range []string{"copy_strided_%d_32", "copy_strided_%d_64", "transpose_%d", "copy_vectors_%d_32", "copy_vectors_%d_64", "transpose_vectors_%d"} {
		for size := 1; size <= 16 && !cudatest.Real(); size *= 2 {
			if name := fmt.Sprintf(kernel, size); cudatest.Count("kernel "+name) == 0 && (size < 16 || !strings.Contains(name, "vectors")) {
				t.Errorf("%s never ran", name)
			}
		}
	}
}

// The length also takes the transfers through more than one round of staging.
func TestAnUnchangedLayoutIsAPlainCopy(t *testing.T) {
	const length = 35 << 20
	q, whole := newQueue(t), side{[]int{length / 4, 1}, 0, length}
	before := 0
	if !cudatest.Real() {
		before = cudatest.Count("kernels")
	}
	checkCopy(t, q, rand.New(rand.NewPCG(1, 2)), 1, []int{4, length / 4}, whole, whole)
	if !cudatest.Real() && cudatest.Count("kernels") != before {
		t.Error("a kernel ran")
	}
}
