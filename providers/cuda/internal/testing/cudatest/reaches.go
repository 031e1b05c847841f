package cudatest

import (
	"testing"

	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
)

// standInMultiprocessors are few enough for small cases to get the large tiles.
const standInMultiprocessors = 4

// Reaches checks that some work launches each of the kernels. A real GPU cannot count them, so it does the
// work twice: planned for its own size, and for the stand-in's.
func Reaches(t testing.TB, kernels []string, work func()) {
	t.Helper()
	Need(t)
	if Real() {
		work()
		context := mt.Must(gpu.Open(0))
		defer func(own int) { context.Multiprocessors = own }(context.Multiprocessors)
		context.Multiprocessors = standInMultiprocessors
		work()
		return
	}
	before := make([]int, len(kernels))
	for i, name := range kernels {
		before[i] = Count("kernel " + name)
	}
	work()
	for i, name := range kernels {
		if Count("kernel "+name) == before[i] {
			t.Errorf("the kernel %s did not run", name)
		}
	}
}
