package cublas

import (
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"github.com/ortgo/ortgo/providers/cuda/internal/driver"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/native"
	"github.com/ortgo/ortgo/providers/cuda/internal/libraries"
)

var functions libraries.Functions

var (
	getVersion        = functions.Declare("cublasLtGetVersion")
	createHandle      = functions.Declare("cublasLtCreate")
	destroyHandle     = functions.Declare("cublasLtDestroy")
	createOperation   = functions.Declare("cublasLtMatmulDescCreate")
	setOperation      = functions.Declare("cublasLtMatmulDescSetAttribute")
	destroyOperation  = functions.Declare("cublasLtMatmulDescDestroy")
	createLayout      = functions.Declare("cublasLtMatrixLayoutCreate")
	setLayout         = functions.Declare("cublasLtMatrixLayoutSetAttribute")
	destroyLayout     = functions.Declare("cublasLtMatrixLayoutDestroy")
	createPreference  = functions.Declare("cublasLtMatmulPreferenceCreate")
	setPreference     = functions.Declare("cublasLtMatmulPreferenceSetAttribute")
	destroyPreference = functions.Declare("cublasLtMatmulPreferenceDestroy")
	getHeuristic      = functions.Declare("cublasLtMatmulAlgoGetHeuristic")
	matmul            = functions.Declare("cublasLtMatmul")
)

// Values of the library's enumerations.
const (
	typeFloat32, typeFloat16      = 0, 2
	computeFloat32, computeTF32   = 68, 77
	transposeA, transposeB        = 3, 4
	transposed                    = 1
	operationEpilogue             = 7
	operationBias                 = 8
	epilogueNone, epilogueRelu    = 1, 2
	epilogueBias, epilogueGelu    = 4, 32
	layoutBatch, layoutBatchSteps = 5, 6

	preferWorkspace     = 1
	preferReductions    = 3
	reduceInComputeType = 2
	// The alignments of B, C and D follow that of A.
	preferAlignmentOfA = 5
)

// heuristicResult is cublasLtMatmulHeuristicResult_t.
type heuristicResult struct {
	algorithm [8]uint64
	workspace uint64
	status    int32
	_         [5]int32
}

var load = sync.OnceValues(func() (string, error) {
	supported, err := driver.Load()
	if err != nil {
		return "", err
	}
	// A library loads on a driver of an earlier major version, but does not run.
	var names []string
	for major := min(supported/1000, 13); major >= 12; major-- {
		names = append(names, libraries.FileName("cublasLt", major))
	}
	if err := functions.Load(names...); err != nil {
		return "", err
	}
	return libraries.Version(new(native.Caller).Call(getVersion)), nil
})

// handle is a queue's hold on the library.
type handle struct {
	libraries.Caller
	handle uintptr
	plans  libraries.PlanCache[shape, *plan]
	// These are arguments that go by address.
	value       uint64
	alpha, beta float32
}

func handleOf(q *gpu.Queue) (*handle, error) {
	return gpu.Cached(q.Owned(), (*handle)(nil), func() (*handle, error) {
		h := &handle{}
		h.handle = h.Get(createHandle)
		if err := h.Failure(); err != nil {
			return nil, fmt.Errorf("%w: %w", libraries.ErrNoHandle, err)
		}
		h.plans = libraries.PlanCache[shape, *plan]{Queue: q, Make: h.makePlan, Destroy: h.destroy}
		q.Owned().Add(func() error { return errors.Join(h.plans.Close(), h.DestroyHandle(q, destroyHandle, h.handle)) })
		return h, nil
	})
}

// set gives the library an attribute, whose size it checks.
func set[T uint32 | uint64](h *handle, setter *native.Function, object, attribute uintptr, value T) {
	h.value = uint64(value)
	h.Do(setter, object, attribute, native.Address(&h.value), unsafe.Sizeof(value))
}
