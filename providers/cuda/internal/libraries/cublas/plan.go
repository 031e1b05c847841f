package cublas

import (
	"cmp"
	"errors"

	"github.com/ortgo/ortgo/providers/cuda/internal/driver/native"
	"github.com/ortgo/ortgo/providers/cuda/internal/libraries"
)

// shape is all that a plan depends on, in the library's terms: D = epilogue(alpha·op(A)·op(B) + beta·C).
type shape struct {
	mode       libraries.Mode
	a, b, c, d layout
	batch      int
	epilogue   uint32
}

// layout is a matrix that is stored by columns. Its steps are in elements.
type layout struct {
	rows, columns, columnStep, batchStep int
	transposed                           bool
}

// plan has the library's descriptors, and the algorithm that it chose.
type plan struct {
	operation uintptr
	layouts   [4]uintptr
	choice    heuristicResult
}

const (
	// alignment is what the heuristic is told of every address, and all that tensor cores need.
	alignment = 16
	// maxWorkspace is what NVIDIA recommends for Hopper. A plan reserves only what its algorithm uses.
	maxWorkspace = 32 << 20
)

var errNoAlgorithm = errors.New("cuBLASLt has no algorithm for the product")

func (h *handle) makePlan(s shape) (*plan, error) {
	p := &plan{operation: h.describeOperation(s)}
	preference := h.Get(createPreference)
	set(h, setPreference, preference, preferWorkspace, uint64(maxWorkspace))
	// The other ways to split the depth add up in the result's own type.
	set(h, setPreference, preference, preferReductions, uint32(reduceInComputeType))
	for i, l := range [...]layout{s.a, s.b, s.c, s.d} {
		p.layouts[i] = h.describeLayout(s, l)
		bytes := alignment | (l.columnStep|l.batchStep)*s.mode.Size()
		set(h, setPreference, preference, preferAlignmentOfA+uintptr(i), uint32(bytes&-bytes))
	}
	h.value = 0
	h.Do(getHeuristic, h.handle, p.operation, p.layouts[0], p.layouts[1], p.layouts[2], p.layouts[3], preference,
		1, native.Address(&p.choice), native.Address(&h.value))
	err := errors.Join(h.Failure(), h.Destroy(destroyPreference, preference))
	if err == nil && (h.value == 0 || p.choice.status != 0 || p.choice.workspace > maxWorkspace) {
		err = errNoAlgorithm
	}
	if err != nil {
		return nil, errors.Join(err, h.destroy(p))
	}
	return p, nil
}

func (h *handle) describeOperation(s shape) uintptr {
	compute := uintptr(computeFloat32)
	if s.mode == libraries.TF32 {
		compute = computeTF32
	}
	operation := h.Get(createOperation, compute, typeFloat32)
	if s.a.transposed {
		set(h, setOperation, operation, transposeA, uint32(transposed))
	}
	if s.b.transposed {
		set(h, setOperation, operation, transposeB, uint32(transposed))
	}
	set(h, setOperation, operation, operationEpilogue, cmp.Or(s.epilogue, epilogueNone))
	if s.epilogue&epilogueBias != 0 {
		// The heuristic looks only at the alignment of the bias's address.
		set(h, setOperation, operation, operationBias, uint64(1<<20+alignment))
	}
	return operation
}

func (h *handle) describeLayout(s shape, l layout) uintptr {
	element := uintptr(typeFloat32)
	if s.mode == libraries.Float16 {
		element = typeFloat16
	}
	described := h.Get(createLayout, element, uintptr(l.rows), uintptr(l.columns), uintptr(l.columnStep))
	if s.batch > 1 {
		set(h, setLayout, described, layoutBatch, uint32(s.batch))
		set(h, setLayout, described, layoutBatchSteps, uint64(l.batchStep))
	}
	return described
}

func (h *handle) destroy(p *plan) error {
	return errors.Join(h.Destroy(destroyLayout, p.layouts[:]...), h.Destroy(destroyOperation, p.operation))
}
