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

// A graphOutput gets one output to its target: the caller's tensor, a new one, or the frame's own memory.
type graphOutput struct {
	// direct is the buffer that lies in the target itself, so that its kernel writes the output.
	// If it is nil, the output is copied at the end.
	direct *buffer
	source *valueState
	target *valueState
	info   graph.ValueInfo
	// carried is set if the output becomes an input, and appended if it then stays where its kernel keeps it.
	carried, appended bool
	// standsStill is the input that the output is carried to, if an empty result means that this has not changed.
	standsStill *tensor.Value
	// followsSource is set if the target is on whichever side the source is.
	followsSource bool
	// bound is the caller's tensor, which target then describes.
	bound *tensor.Tensor
	// allocations take turns when an input lies in the last run's output.
	allocations [2]allocation
	copier      copier
	// crossCopier takes the copier's place if the output crosses to the other side.
	crossCopier *crossCopier
	// order is that of the bound tensor's axes.
	order []int
	// callerBytes is the budget's count for an output that the caller will own.
	callerBytes int64
	view        tensor.Tensor
	// result is the output if it is a container or the caller's own.
	result tensor.Value
	// profile is set once the profiler has met a copy.
	profile *profileEntry
}

func newGraphOutput(v *ir.Value, source *valueState) *graphOutput {
	return &graphOutput{info: graph.ValueInfo{Name: v.Name}, source: source, target: newValueState(v.DType())}
}

func (d *graphOutput) crossesSides() bool { return d.source.Buffer.OnDevice != d.target.own.OnDevice }

// releaseMoved drops memory to which Move has given a new owner.
func (d *graphOutput) releaseMoved(g *graphState) {
	allocations := &d.allocations
	d.result = nil
	if d.appended {
		allocations, d.target.Strides = &d.source.producer.kernel.(*appendKernel).allocations, nil
	}
	g.retire(&allocations[0])
	g.retire(&allocations[1])
}

// planOutputs decides which outputs their kernels can write directly.
func (g *graphState) planOutputs(last *segment) error {
	for _, d := range g.outputs {
		if d.direct != nil {
			d.direct.isOutput = false
		}
	}
	for _, d := range g.outputs {
		source, target := d.source, d.target
		if source.DType == tensor.Undefined || d.appended {
			continue
		}
		if d.bound == nil {
			target.SetDims(source.Dims...)
			target.Strides = dims.Strides(target.Strides, target.Dims, nil)
			target.own.OnDevice = d.followsSource && source.Buffer.OnDevice
		} else if !slices.Equal(source.Dims, target.Dims) {
			return fmt.Errorf("output %q is %v, but the tensor bound to it is %v", d.info.Name, &source.Operand, d.bound)
		}
		b, before := bufferOf(&source.Operand), d.direct
		d.direct = nil
		switch {
		case d.crossesSides():
			if d.crossCopier == nil {
				d.crossCopier = &crossCopier{}
			}
			d.crossCopier.plan(g.frame, &target.Operand, &source.Operand)
		case b.segment == last && !b.isOutput && fills(&source.Operand, b) && sameLayout(&source.Operand, &target.Operand):
			d.direct, b.isOutput = b, true
		default:
			d.copier.plan(g.frame, target.Strides, &source.Operand)
		}
		if d.direct != before {
			last.dirty |= dirtyArena
		}
	}
	return nil
}

// fills reports whether an operand has as many elements as its buffer, and spans it.
func fills(o *ir.Operand, b *buffer) bool {
	low, high := dims.Extent(o.Dims, o.Strides)
	return b.size > 0 && o.Offset == 0 && low == 0 && high == o.Count() && high*o.DType.Size() == b.size
}

// attachOutputs gives each output its memory for this run.
func (g *graphState) attachOutputs() error {
	if len(g.outputs) > fewOutputs && !g.callerOwnsOutputs() {
		g.sortAddresses()
		defer func() { g.addresses = g.addresses[:0] }()
	}
	for _, d := range g.outputs {
		if d.target.DType == tensor.Undefined || d.appended {
			continue
		}
		if err := g.attach(d); err != nil {
			return fmt.Errorf("output %q: %w", d.info.Name, err)
		}
		if d.direct != nil {
			d.direct.Base = d.target.own.Base
		}
	}
	return nil
}

// fewOutputs is how many may each search all the inputs.
const fewOutputs = 64

func (g *graphState) sortAddresses() {
	for _, in := range g.inputs {
		g.addresses = append(g.addresses, uintptr(in.own.Base))
	}
	for _, d := range g.bound {
		g.addresses = append(g.addresses, uintptr(d.target.own.Base))
	}
	slices.Sort(g.addresses)
}

func (g *graphState) attach(d *graphOutput) error {
	target := d.target
	bytes := target.Count() * target.DType.Size()
	switch {
	case d.bound != nil:
		return g.checkOverlap(d)
	case g.callerOwnsOutputs():
		g.frame.budget.Give(d.callerBytes)
		d.callerBytes = 0
		var t *tensor.Tensor
		var invalid error
		if err := g.frame.allocate(int64(bytes), func() { t, invalid = tensor.New(target.DType, target.Dims...) }); err != nil || invalid != nil {
			return cmp.Or(err, invalid)
		}
		d.callerBytes = int64(bytes)
		d.result = t
		target.own.Wrap(t)
		return nil
	}
	return g.useUnreadAllocation(&target.own.Buffer, &d.allocations, target.DType, bytes)
}

// useUnreadAllocation gives a buffer the memory of one of two allocations, which it puts first, that this run does not read.
func (g *graphState) useUnreadAllocation(b *ir.Buffer, allocations *[2]allocation, dtype tensor.DType, bytes int) (err error) {
	l := g.frame.stream
	for turn := 0; g.readers(allocations[0].span()) > 0; turn++ {
		allocations[0], allocations[1] = allocations[1], allocations[0]
		if turn > 0 {
			g.retire(&allocations[0])
		}
	}
	b.Base, err = allocations[0].reserveOn(g.frame, b.OnDevice, dtype, bytes)
	b.Block = allocations[0].block
	if err == nil && g.frame.poisoned && dtype != tensor.String {
		return allocations[0].poison(l)
	}
	return err
}

// retire empties an allocation that may still be read. A device's memory has no collector, so it is freed here later.
func (g *graphState) retire(s *allocation) {
	g.retired = slices.DeleteFunc(g.retired, func(old allocation) bool {
		return old.block.Adopted() || g.readers(old.span()) == 0 && old.block.Close() == nil
	})
	if s.block != nil {
		g.retired = append(g.retired, *s)
	}
	g.frame.budget.Give(s.hostBytes())
	*s = allocation{}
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

// readers counts the inputs and bound outputs that lie in an allocation's span. One address tells, since a
// view lies wholly inside the memory that it came from.
func (g *graphState) readers(s span) (count int) {
	if len(g.addresses) > 0 {
		first, _ := slices.BinarySearch(g.addresses, s.low)
		end, _ := slices.BinarySearch(g.addresses, s.high)
		return end - first
	}
	holds := func(v *valueState) bool { return s.low <= uintptr(v.own.Base) && uintptr(v.own.Base) < s.high }
	for _, in := range g.inputs {
		if holds(in) {
			count++
		}
	}
	for _, d := range g.bound {
		if holds(d.target) {
			count++
		}
	}
	return count
}

func (g *graphState) checkOverlap(d *graphOutput) error {
	written := spanOf(&d.target.Operand)
	touches := func(v *valueState) bool {
		return written.overlaps(spanOf(&v.Operand)) && !interleave(&d.target.Operand, &v.Operand)
	}
	if i := slices.IndexFunc(g.inputs, touches); i >= 0 {
		return fmt.Errorf("the tensor bound to it overlaps input %q", g.compiled.graph.Inputs[i].Name)
	}
	for _, other := range g.bound {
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

// copyOutputs copies the outputs that their kernels did not write in place.
func (g *graphState) copyOutputs() error {
	crossed := false
	for _, d := range g.outputs {
		var err error
		switch {
		case d.direct != nil || d.appended:
		case d.source.DType == tensor.Undefined:
			d.target.Object, d.result = d.source.Object, d.source.Object
		case d.source.Count() == 0:
		case g.frame.profiler != nil:
			crossed, err = crossed || d.crossesSides(), g.frame.profiler.copyOutput(d)
		default:
			crossed, err = crossed || d.crossesSides(), d.copy(g.frame)
		}
		if err != nil {
			return fmt.Errorf("output %q: %w", d.info.Name, err)
		}
	}
	if g.frame.team.Cancelled() {
		return errCancelled
	}
	if crossed {
		return g.frame.stream.wait()
	}
	return nil
}

func (d *graphOutput) copy(f *Frame) error {
	if d.crossesSides() {
		return d.crossCopier.run(f, &d.target.Operand, &d.source.Operand)
	}
	return d.copier.run(f, d.target.Ptr(), d.source.Ptr())
}
