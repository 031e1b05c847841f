package runtime

import (
	"slices"
	"unsafe"
	"weak"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/tensor"
)

// exposed lists the steps that have met the caller's memory. Their kernels may still point to it, so an
// idle frame holds those weakly: if the collector takes them, they are made and planned again.
type exposed struct {
	steps []*step
	// listed is the engine's clock when the steps were last looked for.
	listed  uint64
	kernels weak.Pointer[[]backend.Kernel]
	idle    bool
}

// Forget unsets the inputs and drops the outputs, for the frame's next user. The frame then keeps none of them alive.
func (f *Frame) Forget() {
	if f.check() != nil {
		return
	}
	clear(f.given)
	for _, d := range f.frame.outputs {
		d.result, d.target.Object = nil, nil
		if d.bound == nil {
			d.target.own.Base = nil
		}
		if d.direct != nil {
			d.direct.Base = nil
		}
	}
	e := f.frame.engine
	stale := e.exposed.listed != e.clock
	f.frame.forget(stale)
	for _, inner := range e.inner {
		inner.forget(stale)
	}
	e.exposed.listed = e.clock
	e.exposed.letGo()
	e.team.DropTask()
	f.complete = false
}

func (f *frame) forget(list bool) {
	for _, s := range f.inputs {
		s.own.Base, s.Object, s.own.given = nil, nil, true
	}
	f.moved = true
	if !list {
		return
	}
	for _, s := range f.segments {
		for _, st := range s.steps {
			if !st.exposed && st.meetsCaller() {
				st.exposed, f.engine.exposed.steps = true, append(f.engine.exposed.steps, st)
			}
		}
	}
}

func (st *step) meetsCaller() bool {
	// These keep no addresses of the host, or have state that must last.
	if st.node.host || st.node.OnDevice || st.node.bodies != nil || st.node.def.Random && !isCustom(st.node.Node) ||
		slices.ContainsFunc(st.out, func(out *slot) bool { return out != nil && out.lent }) {
		return false
	}
	callers := func(s *slot) bool {
		return s != nil && (s.DType == tensor.String || s.DType == tensor.Undefined || bufferOf(&s.Operand).given || bufferOf(&s.Operand).delivered)
	}
	return slices.ContainsFunc(st.in, callers) || slices.ContainsFunc(st.out, callers)
}

func (x *exposed) letGo() {
	if x.idle || len(x.steps) == 0 {
		return
	}
	kernels := x.kernels.Value()
	if kernels == nil {
		kernels = new([]backend.Kernel)
		x.kernels = weak.Make(kernels)
	}
	*kernels = (*kernels)[:0]
	for _, st := range x.steps {
		*kernels, st.kernel = append(*kernels, st.kernel), nil
		for _, out := range st.out {
			if out != nil {
				dropContents(&out.Operand, &out.own.private)
			}
		}
		for _, c := range st.copies {
			dropContents(&c.Operand, &c.own.private)
		}
	}
	x.idle = true
}

func dropContents(o *ir.Operand, s *store) {
	o.Object = nil
	if o.DType == tensor.String {
		clear(unsafe.Slice((*string)(s.base), s.bytes/o.DType.Size()))
	}
}

// resume gives the steps their kernels back.
func (x *exposed) resume() {
	if !x.idle {
		return
	}
	kernels := x.kernels.Value()
	for i, st := range x.steps {
		if kernels != nil {
			st.kernel = (*kernels)[i]
			continue
		}
		st.kernel = st.node.binding.New()
		st.invalidate()
		st.engine.tick()
	}
	x.idle = false
}
