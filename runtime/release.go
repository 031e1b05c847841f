package runtime

import (
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/tensor"
)

// Release unsets the inputs and drops the outputs, for the frame's next user. The frame then keeps none of them
// alive, and its plans stay as they are.
func (f *Frame) Release() {
	clear(f.bindings)
	f.eachGraph((*graphState).release)
	f.team.DropTask()
	f.complete = false
}

func (g *graphState) release() {
	for _, s := range g.inputs {
		s.own.Base, s.Object = nil, nil
	}
	for _, d := range g.outputs {
		d.release()
	}
	g.markDirty(dirtyAddresses)
	for _, kernel := range g.releasers {
		kernel.ReleaseOperands()
	}
	for _, st := range g.heapSteps {
		for _, out := range st.out {
			if out != nil {
				out.Object = nil
				out.own.private.clearStrings(out.DType)
			}
		}
		for _, c := range st.spare {
			if c != nil {
				c.own.private.clearStrings(c.DType)
			}
		}
	}
}

func (d *graphOutput) release() {
	d.result, d.target.Object = nil, nil
	if d.bound == nil {
		d.target.own.Base = nil
	}
	if d.direct != nil {
		d.direct.Base = nil
	}
	for i := range d.allocations {
		d.allocations[i].clearStrings(d.target.DType)
	}
}

// trackReferences lists a new step for release, if it may refer to the caller's values after a run.
func (g *graphState) trackReferences(st *step) {
	if kernel, ok := st.kernel.(backend.Releaser); ok {
		g.releasers = append(g.releasers, kernel)
	}
	onHeap := func(s *valueState) bool { return s != nil && (s.DType == tensor.String || s.DType == tensor.Undefined) }
	// The results of a shapeOnly step come from constants, and must last until it is planned again.
	if !st.node.shapeOnly && (slices.ContainsFunc(st.in, onHeap) || slices.ContainsFunc(st.out, onHeap)) {
		g.heapSteps = append(g.heapSteps, st)
	}
}

func (a *allocation) clearStrings(dtype tensor.DType) {
	if dtype == tensor.String {
		clear(unsafe.Slice((*string)(a.base), a.bytes/dtype.Size()))
	}
}

func (k *customKernel) ReleaseOperands() { clear(k.headers) }

func (k *sequenceMapKernel) ReleaseOperands() { k.results = nil }

func (k *loopKernel) ReleaseOperands() {
	for i := range k.collectors {
		k.collectors[i].allocation.clearStrings(k.collectors[i].DType)
	}
}
