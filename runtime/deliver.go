package runtime

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/tensor"
)

// A delivery gets one output to its target: the caller's tensor, a new one, or the frame's own memory.
type delivery struct {
	// direct is the buffer that lies in the target itself, so that its kernel writes the output.
	// If it is nil, the output is copied at the end.
	direct *buffer
	source *slot
	target *slot
	info   graph.ValueInfo
	// carried is set if the output becomes an input, and appended if it then stays where its kernel keeps it.
	carried, appended bool
	// stays is set if the target is on whichever side the source is.
	stays bool
	// bound is the caller's tensor, which target then describes.
	bound *tensor.Tensor
	// stores take turns when an input lies in the last run's output.
	stores [2]store
	mover  mover
	// relay takes the mover's place if the output crosses to the other side.
	relay   *relay
	planned uint64
	// handed is the budget's count for the output that is handed over.
	handed int64
	shown  tensor.Tensor
	// result is the output if it is a container or is handed over.
	result tensor.Value
	// site is set once an observer has met a copy.
	site *site
}

func newDelivery(v *ir.Value, source *slot) *delivery {
	return &delivery{info: graph.ValueInfo{Name: v.Name}, source: source, target: newSlot(v.DType())}
}

func (d *delivery) stale() bool { return d.source.changed > d.planned }

func (d *delivery) crosses() bool { return d.source.Buffer.OnDevice != d.target.own.OnDevice }

// disown forgets memory to which Move has given a new owner.
func (d *delivery) disown(f *frame) {
	stores := &d.stores
	d.result = nil
	if d.appended {
		stores, d.target.Strides = &d.source.producer.kernel.(*appendKernel).stores, nil
	}
	f.retire(&stores[0])
	f.retire(&stores[1])
}

// planOutputs decides which outputs their kernels can write directly.
func (f *frame) planOutputs(last *segment) error {
	for _, d := range f.outputs {
		if d.direct != nil {
			d.direct.delivered = false
		}
	}
	for _, d := range f.outputs {
		source, target := d.source, d.target
		d.planned = f.engine.clock
		if source.DType == tensor.Undefined || d.appended {
			continue
		}
		if d.bound == nil {
			target.SetDims(source.Dims...)
			target.Strides = dims.Strides(target.Strides, target.Dims, nil)
			target.own.OnDevice = d.stays && source.Buffer.OnDevice
		} else if !slices.Equal(source.Dims, target.Dims) {
			return fmt.Errorf("output %q is %v, but the tensor bound to it is %v", d.info.Name, &source.Operand, d.bound)
		}
		b, before := bufferOf(&source.Operand), d.direct
		d.direct = nil
		switch {
		case d.crosses():
			if d.relay == nil {
				d.relay = &relay{}
			}
			d.relay.plan(f.engine, &target.Operand, &source.Operand)
		case b.segment == last && !b.delivered && fills(&source.Operand, b) && sameLayout(&source.Operand, &target.Operand):
			d.direct, b.delivered = b, true
		default:
			d.mover.plan(f.engine, target.Strides, &source.Operand)
		}
		last.misplaced = last.misplaced || d.direct != before
	}
	f.moved, f.retargeted = true, false
	return nil
}

// fills reports whether an operand has as many elements as its buffer, and spans it.
func fills(o *ir.Operand, b *buffer) bool {
	low, high := dims.Extent(o.Dims, o.Strides)
	return b.size > 0 && o.Offset == 0 && low == 0 && high == o.Count() && high*o.DType.Size() == b.size
}

// attachOutputs gives each output its memory for this run.
func (f *frame) attachOutputs() error {
	if len(f.outputs) > fewOutputs && !f.handOver {
		f.sortAddresses()
		defer func() { f.addresses = f.addresses[:0] }()
	}
	for _, d := range f.outputs {
		if d.target.DType == tensor.Undefined || d.appended {
			continue
		}
		if err := f.attach(d); err != nil {
			return fmt.Errorf("output %q: %w", d.info.Name, err)
		}
		if d.direct != nil {
			d.direct.Base = d.target.own.Base
		}
	}
	f.moved = false
	return nil
}

// fewOutputs is how many may each search all the inputs.
const fewOutputs = 64

func (f *frame) sortAddresses() {
	for _, in := range f.inputs {
		f.addresses = append(f.addresses, uintptr(in.own.Base))
	}
	for _, d := range f.bound {
		f.addresses = append(f.addresses, uintptr(d.target.own.Base))
	}
	slices.Sort(f.addresses)
}

func (f *frame) attach(d *delivery) error {
	target := d.target
	bytes := target.Count() * target.DType.Size()
	switch {
	case d.bound != nil:
		return f.checkOverlap(d)
	case f.handOver:
		f.engine.budget.Give(d.handed)
		d.handed = 0
		var t *tensor.Tensor
		var invalid error
		if err := f.engine.allocate(int64(bytes), func() { t, invalid = tensor.New(target.DType, target.Dims...) }); err != nil || invalid != nil {
			return cmp.Or(err, invalid)
		}
		d.handed = int64(bytes)
		d.result = t
		target.own.Wrap(t)
		return nil
	}
	return f.useUnreadStore(&target.own.Buffer, &d.stores, target.DType, bytes)
}

// useUnreadStore gives a buffer the memory of one of two stores, which it puts first, that this run does not read.
func (f *frame) useUnreadStore(b *ir.Buffer, stores *[2]store, dtype tensor.DType, bytes int) (err error) {
	l := f.engine.lane
	for turn := 0; f.readers(stores[0].span()) > 0; turn++ {
		stores[0], stores[1] = stores[1], stores[0]
		if turn > 0 {
			f.retire(&stores[0])
		}
	}
	b.Base, err = stores[0].reserveOn(f.engine, b.OnDevice, dtype, bytes)
	b.Block = stores[0].block
	if err == nil && f.engine.poisons && dtype != tensor.String {
		return stores[0].poison(l)
	}
	return err
}

// retire empties a store that may still be read. A device's memory has no collector, so it is freed here later.
func (f *frame) retire(s *store) {
	f.retired = slices.DeleteFunc(f.retired, func(old store) bool {
		return old.block.Adopted() || f.readers(old.span()) == 0 && old.block.Close() == nil
	})
	if s.block != nil {
		f.retired = append(f.retired, *s)
	}
	f.engine.budget.Give(s.hostBytes())
	*s = store{}
}

type span struct{ low, high uintptr }

func spanOf(o *ir.Operand) span {
	if o.DType == tensor.Undefined {
		return span{}
	}
	low, high := dims.Extent(o.Dims, o.Strides)
	start := uintptr(o.Ptr())
	return span{start + uintptr(low*o.DType.Size()), start + uintptr(high*o.DType.Size())}
}

func (a span) overlaps(b span) bool { return max(a.low, b.low) < min(a.high, b.high) }

// readers counts the inputs and bound outputs that lie in a store's span. One address tells, since a
// view lies wholly inside the memory that it came from.
func (f *frame) readers(s span) (count int) {
	if len(f.addresses) > 0 {
		first, _ := slices.BinarySearch(f.addresses, s.low)
		end, _ := slices.BinarySearch(f.addresses, s.high)
		return end - first
	}
	holds := func(v *slot) bool { return s.low <= uintptr(v.own.Base) && uintptr(v.own.Base) < s.high }
	for _, in := range f.inputs {
		if holds(in) {
			count++
		}
	}
	for _, d := range f.bound {
		if holds(d.target) {
			count++
		}
	}
	return count
}

func (f *frame) checkOverlap(d *delivery) error {
	written := spanOf(&d.target.Operand)
	touches := func(v *slot) bool {
		return written.overlaps(spanOf(&v.Operand)) && !interleave(&d.target.Operand, &v.Operand)
	}
	if i := slices.IndexFunc(f.inputs, touches); i >= 0 {
		return fmt.Errorf("the tensor bound to it overlaps input %q", f.routine.graph.Inputs[i].Name)
	}
	for _, other := range f.bound {
		if other != d && touches(other.target) {
			return fmt.Errorf("the tensor bound to it overlaps that of output %q", other.info.Name)
		}
	}
	return nil
}

// interleave reports whether two views, such as columns of one matrix, keep to separate parts of
// every row, for some length of row. Their strides must not be negative.
func interleave(a, b *ir.Operand) bool {
	width := func(o *ir.Operand, row int) int {
		bytes := o.DType.Size()
		for axis, stride := range o.Strides {
			stride *= o.DType.Size()
			if stride%row != 0 {
				bytes += (o.Dims[axis] - 1) * stride
			}
		}
		return bytes
	}
	distance := int(uintptr(b.Ptr()) - uintptr(a.Ptr()))
	for _, o := range [...]*ir.Operand{a, b} {
		for _, stride := range o.Strides {
			if row := stride * o.DType.Size(); row > 0 {
				if start := (distance%row + row) % row; width(a, row) <= start && start+width(b, row) <= row {
					return true
				}
			}
		}
	}
	return false
}

// deliver copies the outputs that their kernels did not write in place.
func (f *frame) deliver() error {
	crossed := false
	for _, d := range f.outputs {
		var err error
		switch {
		case d.direct != nil || d.appended:
		case d.source.DType == tensor.Undefined:
			d.target.Object, d.result = d.source.Object, d.source.Object
		case d.source.Count() == 0:
		case f.engine.observer != nil:
			crossed, err = crossed || d.crosses(), f.engine.observer.copyOutput(d)
		default:
			crossed, err = crossed || d.crosses(), d.copy(f.engine)
		}
		if err != nil {
			return fmt.Errorf("output %q: %w", d.info.Name, err)
		}
	}
	if f.engine.team.Cancelled() {
		return errCancelled
	}
	if crossed {
		return f.engine.lane.wait()
	}
	return nil
}

func (d *delivery) copy(e *engine) error {
	if d.crosses() {
		return d.relay.run(e, &d.target.Operand, &d.source.Operand)
	}
	return d.mover.run(e, d.target.Ptr(), d.source.Ptr())
}
