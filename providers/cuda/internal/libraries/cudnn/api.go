package cudnn

import (
	"errors"
	"fmt"
	"runtime"
	"sync"

	"github.com/ortgo/ortgo/providers/cuda/internal/driver"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/native"
	"github.com/ortgo/ortgo/providers/cuda/internal/libraries"
)

var functions libraries.Functions

var (
	getVersion        = functions.Declare("cudnnGetVersion")
	getCUDAVersion    = functions.Declare("cudnnGetCudartVersion")
	createHandle      = functions.Declare("cudnnCreate")
	setStream         = functions.Declare("cudnnSetStream")
	destroyHandle     = functions.Declare("cudnnDestroy")
	createDescriptor  = functions.Declare("cudnnBackendCreateDescriptor")
	setAttribute      = functions.Declare("cudnnBackendSetAttribute")
	finalize          = functions.Declare("cudnnBackendFinalize")
	getAttribute      = functions.Declare("cudnnBackendGetAttribute")
	destroyDescriptor = functions.Declare("cudnnBackendDestroyDescriptor")
	execute           = functions.Declare("cudnnBackendExecute")
)

// The kinds of descriptor.
const (
	pointwiseKind            = 0
	convolutionKind          = 1
	engineKind               = 2
	configurationKind        = 3
	heuristicKind            = 4
	planKind                 = 5
	convolutionOperationKind = 10
	pointwiseOperationKind   = 13
	graphKind                = 15
	packKind                 = 16
	tensorKind               = 17
)

// The types of attributes.
const (
	aHandle          = 0
	aDataType        = 1
	aBool            = 2
	anInt64          = 3
	aFloat32         = 4
	aFloat64         = 5
	aPointer         = 6
	aConvolutionMode = 7
	aHeuristicMode   = 8
	aNaNRule         = 10
	aNumericalNote   = 11
	aPointwiseMode   = 14
	aDescriptor      = 15
	aBehaviorNote    = 19
)

// An attribute is a name and a type. T has the size of that type.
type attribute[T any] struct{ name, typ uintptr }

var (
	pointwiseMode      = attribute[int32]{0, aPointwiseMode}
	pointwisePrecision = attribute[int32]{1, aDataType}
	pointwiseNaN       = attribute[int32]{2, aNaNRule}
	reluLow            = attribute[float64]{3, aFloat64}
	reluHigh           = attribute[float64]{4, aFloat64}
	reluSlope          = attribute[float64]{5, aFloat64}

	convolutionPrecision = attribute[int32]{100, aDataType}
	convolutionMode      = attribute[int32]{101, aConvolutionMode}
	convolutionDilations = attribute[int]{102, anInt64}
	convolutionStrides   = attribute[int]{103, anInt64}
	convolutionPadAfter  = attribute[int]{104, anInt64}
	convolutionPadBefore = attribute[int]{105, anInt64}
	convolutionAxes      = attribute[int]{106, anInt64}

	heuristicMode       = attribute[int32]{200, aHeuristicMode}
	heuristicGraph      = attribute[uintptr]{201, aDescriptor}
	heuristicResults    = attribute[uintptr]{202, aDescriptor}
	configurationEngine = attribute[uintptr]{300, aDescriptor}

	planHandle        = attribute[uintptr]{400, aHandle}
	planConfiguration = attribute[uintptr]{401, aDescriptor}
	planWorkspace     = attribute[int]{402, anInt64}

	forwardAlpha       = attribute[float32]{700, aFloat32}
	forwardBeta        = attribute[float32]{701, aFloat32}
	forwardConvolution = attribute[uintptr]{702, aDescriptor}
	forwardW           = attribute[uintptr]{703, aDescriptor}
	forwardX           = attribute[uintptr]{704, aDescriptor}
	forwardY           = attribute[uintptr]{705, aDescriptor}

	operationPointwise = attribute[uintptr]{750, aDescriptor}
	operationX         = attribute[uintptr]{751, aDescriptor}
	operationB         = attribute[uintptr]{752, aDescriptor}
	operationY         = attribute[uintptr]{753, aDescriptor}
	operationScaleOfX  = attribute[float32]{754, aFloat32}
	operationScaleOfB  = attribute[float32]{755, aFloat32}

	graphHandle     = attribute[uintptr]{800, aHandle}
	graphOperations = attribute[uintptr]{801, aDescriptor}

	tensorAlignment = attribute[int]{900, anInt64}
	tensorType      = attribute[int32]{901, aDataType}
	tensorDims      = attribute[int]{902, anInt64}
	tensorStrides   = attribute[int]{903, anInt64}
	tensorID        = attribute[int]{906, anInt64}
	tensorIsVirtual = attribute[bool]{907, aBool}

	packIDs       = attribute[int]{1000, anInt64}
	packAddresses = attribute[uintptr]{1001, aPointer}
	packWorkspace = attribute[uintptr]{1003, aPointer}

	engineNumerics = attribute[int32]{1303, aNumericalNote}
	engineBehavior = attribute[int32]{1305, aBehaviorNote}
)

// Values of attributes.
const (
	typeFloat32, typeFloat16 = 0, 2
	crossCorrelation         = 1
	modeAdd, modeRelu        = 0, 100
	propagateNaN             = 1
	heuristicA               = 3

	noteTensorCore, noteDownConverts, noteNarrowSums, noteFFT, noteNondeterministic, noteWinograd = 0, 1, 2, 3, 4, 5

	noteCompiles = 0
)

// load makes sure of the libraries that cuDNN loads later, since it ends the process if it finds one missing.
var load = sync.OnceValues(func() (string, error) {
	supported, err := driver.Load()
	if err != nil {
		return "", err
	}
	if err := functions.Load(libraries.FileName("cudnn", 9)); err != nil {
		return "", err
	}
	if err := need("cudnn_graph", 9); err != nil {
		return "", err
	}
	c := new(native.Caller)
	version, major := libraries.Version(c.Call(getVersion)), int(c.Call(getCUDAVersion)/1000)
	if major > supported/1000 {
		return version, fmt.Errorf("it was built for CUDA %d, and the driver supports %d", major, supported/1000)
	}
	return version, need("cublasLt", major)
})

func need(stem string, major int) error {
	if _, err := native.Open(libraries.FileName(stem, major)); err != nil {
		return fmt.Errorf("it needs another library: %w", err)
	}
	return nil
}

// handle is a queue's hold on the library. Neither it nor a plan may be used by two threads at once.
type handle struct {
	libraries.Caller
	handle uintptr
	plans  libraries.PlanCache[shape, *plan]
	// These are arguments that go by address.
	created   uintptr
	count     int
	ids       [5]int
	addresses [5]uintptr
	workspace [1]uintptr
}

func handleOf(q *gpu.Queue) (*handle, error) {
	return gpu.Cached(q.Owned(), (*handle)(nil), func() (*handle, error) {
		h := &handle{ids: [...]int{idX, idW, idY, idBias, idResidual}}
		h.handle = h.Get(createHandle)
		h.Do(setStream, h.handle, q.Stream)
		if err := h.Failure(); err != nil {
			return nil, errors.Join(fmt.Errorf("%w: %w", libraries.ErrNoHandle, err), h.DestroyHandle(q, destroyHandle, h.handle))
		}
		h.plans = libraries.PlanCache[shape, *plan]{Queue: q, Make: h.makePlan, Destroy: h.destroy}
		q.Owned().Add(func() error { return errors.Join(h.plans.Close(), h.DestroyHandle(q, destroyHandle, h.handle)) })
		return h, nil
	})
}

// create returns 0 after a failure.
func (h *handle) create(kind uintptr) uintptr {
	h.Do(createDescriptor, kind, native.Address(&h.created))
	if !h.OK() {
		return 0
	}
	return h.created
}

func (a attribute[T]) set(h *handle, descriptor uintptr, values ...T) {
	h.Do(setAttribute, descriptor, a.name, a.typ, uintptr(len(values)), native.Address(&values[0]))
	runtime.KeepAlive(values)
}

// count returns how many values there are to get.
func (a attribute[T]) count(h *handle, descriptor uintptr) int {
	h.count = 0
	h.Do(getAttribute, descriptor, a.name, a.typ, 0, native.Address(&h.count), 0)
	return h.count
}

// get returns the part of the room that it fills. Room for descriptors holds new ones.
func (a attribute[T]) get(h *handle, descriptor uintptr, room ...T) []T {
	if len(room) == 0 {
		return nil
	}
	h.count = 0
	h.Do(getAttribute, descriptor, a.name, a.typ, uintptr(len(room)), native.Address(&h.count), native.Address(&room[0]))
	return room[:min(h.count, len(room))]
}
