package runtime

import (
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

// Carry makes an output of each successful run an input of the next.
type Carry struct {
	// Output counts the frame's outputs, and Input the program's inputs.
	Output, Input int
}

func (f *Frame) addCarry(c Carry, earlier []Carry) error {
	if c.Output < 0 || c.Output >= len(f.main.outputs) || c.Input < 0 || c.Input >= len(f.bindings) {
		return badCall("output %d cannot be carried to input %d: one of them does not exist", c.Output, c.Input)
	}
	d, info := f.main.outputs[c.Output], f.program.inputs[c.Input]
	if !schema.SameType(d.info.Type, info.Type) {
		return badCall("output %q is %v, so it cannot become input %q, which is %v", d.info.Name, d.info.Type, info.Name, info.Type)
	}
	if slices.ContainsFunc(earlier, func(other Carry) bool { return other.Input == c.Input }) {
		return badCall("input %q is carried twice", info.Name)
	}
	d.carried, d.followsSource = true, true
	st := d.source.producer
	if st != nil && leavesUnchanged(st, d.source, f.main.inputs[c.Input]) {
		d.standsStill = &f.bindings[c.Input]
	}
	if st == nil || len(st.in) < 2 || beforeTransfer(st.in[0]) != f.main.inputs[c.Input] || d.source.DType == tensor.String {
		return nil
	}
	switch {
	case st.node.Op == "Concat" && len(st.in) == 2:
		st.kernel, d.source.kernelAllocates, d.appended = &appendKernel{graph: f.main}, true, true
	case st.node.Op == schema.Internal+"ExtendCache":
		k := &appendKernel{graph: f.main, axis: 2, writer: st.kernel}
		if st.node.OnDevice {
			k.lastPositions, k.locatesEarly = lastPositionsOf(st), !f.config.Timed
		}
		st.kernel, d.source.kernelAllocates, d.appended = k, true, true
	}
	return nil
}

// leavesUnchanged recognises how a merged decoder says that a state stays as it is, as the keys of its encoder do:
// the branch of an If that reads the state gives a constant with an empty batch in its place.
func leavesUnchanged(st *step, output, state *valueState) bool {
	captured := slices.IndexFunc(st.in, func(in *valueState) bool { return in != nil && beforeTransfer(in) == state })
	if st.node.Op != "If" || captured < len(st.node.Args()) {
		return false
	}
	return slices.ContainsFunc(st.node.Bodies(), func(branch *ir.Graph) bool {
		placeholder := branch.Outputs[slices.Index(st.out, output)].ConstDims()
		return len(placeholder) > 1 && placeholder[0] == 0 && branch.Inputs[len(branch.Inputs)-len(st.in)+captured].Used()
	})
}

func beforeTransfer(s *valueState) *valueState {
	if s.producer != nil && isTransfer(s.producer.node.Node) {
		return s.producer.in[0]
	}
	return s
}

// appendKernel is Concat or ExtendCache for a state that grows, such as a decoder's keys. Its output is a
// view of memory with room to spare along the axis, so that when it comes back as the first input, only
// the second has to be written.
type appendKernel struct {
	graph       *graphState
	allocations [2]allocation
	axis        int
	capacity    int
	bytes       int
	past, fresh copier
	// planned has the dimensions and strides that fresh was planned for.
	planned, next []int

	// writer is ExtendCache's own kernel. It last wrote at written, and ends has where each batch
	// entry's tokens then stopped.
	writer  backend.Kernel
	written unsafe.Pointer
	ends    []int
	// lastPositions tells the host what a writer on a device is given; see lastPositionsOf.
	lastPositions *valueState
	// locatesEarly says that locate is called before Run, which may then be recorded and replayed.
	locatesEarly bool
	inPlace      bool
}

const leastCapacity = 16

func (k *appendKernel) Plan(c *backend.Call) (err error) {
	if k.writer != nil {
		err = k.writer.Plan(c)
	} else {
		k.axis, err = dims.Axis(c.Int("axis"), c.Out[0].Rank())
	}
	if err != nil {
		return err
	}
	past, fresh, out := c.In[0], c.In[1], c.Out[0]
	switch length := out.Dims[k.axis]; {
	case length <= k.capacity:
	case length == past.Dims[k.axis]: // a cache of fixed size
		k.capacity = length
	default:
		k.capacity = max(2*length, leastCapacity)
	}
	padded := append(c.Temp[0][:0], out.Dims...)
	padded[k.axis], c.Temp[0] = k.capacity, padded
	count, err := dims.Check(padded)
	if err != nil {
		return err
	}
	k.bytes, out.Strides = count*out.DType.Size(), dims.Strides(out.Strides, padded, nil)
	if k.writer != nil {
		return nil
	}
	// From one token to the next, the new part is usually laid out alike.
	k.next = append(append(append(k.next[:0], fresh.Dims...), fresh.Strides...), out.Strides...)
	if fresh.Count() > 0 && (!slices.Equal(k.next, k.planned) || k.fresh.OnDevice() != fresh.Buffer.OnDevice) {
		k.planned = append(k.planned[:0], k.next...)
		k.fresh.plan(k.graph.frame, out.Strides, fresh)
	}
	return nil
}

// locate gives the output its memory, which is that of the past if the new part can follow it there.
func (k *appendKernel) locate(c *backend.Call) error {
	past, out := c.In[0], c.Out[0]
	k.inPlace = k.continues(c) && (k.writer == nil || k.resumes(c))
	k.written, k.ends = nil, k.ends[:0]
	if k.inPlace {
		out.Buffer.Alias(past)
	} else if err := k.graph.useUnreadAllocation(out.Buffer, &k.allocations, out.DType, k.bytes); err != nil {
		return err
	}
	if k.writer != nil && k.knowsHeld(c) {
		k.written = out.Ptr()
		for entry := range c.In[2].Count() {
			k.ends = append(k.ends, k.held(c, entry)+c.In[1].Dims[2])
		}
	}
	return nil
}

func (k *appendKernel) Run(c *backend.Call) (err error) {
	if !k.locatesEarly {
		if err := k.locate(c); err != nil {
			return err
		}
	}
	if k.writer != nil {
		return k.writer.Run(c)
	}
	past, fresh, out := c.In[0], c.In[1], c.Out[0]
	if !k.inPlace && past.Count() > 0 {
		k.past.plan(k.graph.frame, out.Strides, past)
		err = k.past.run(k.graph.frame, out.Ptr(), past.Ptr())
	}
	if fresh.Count() > 0 && err == nil {
		start := out.Dims[k.axis] - fresh.Dims[k.axis]
		err = k.fresh.run(k.graph.frame, unsafe.Add(out.Ptr(), start*out.Strides[k.axis]*out.DType.Size()), fresh.Ptr())
	}
	return err
}

// resumes reports whether each entry's new tokens go just after those of the last run. Otherwise writing
// in place would leave stale tokens behind, or destroy some that a failed run must keep.
func (k *appendKernel) resumes(c *backend.Call) bool {
	if c.In[0].Ptr() != k.written || !k.knowsHeld(c) || c.In[2].Count() != len(k.ends) {
		return false
	}
	for entry, end := range k.ends {
		if k.held(c, entry) != end {
			return false
		}
	}
	return true
}

func (k *appendKernel) knowsHeld(c *backend.Call) bool {
	return !c.OnDevice || k.lastPositions != nil && !k.lastPositions.Buffer.OnDevice
}

// held is how many rows of an entry's cache come before its new tokens.
func (k *appendKernel) held(c *backend.Call, entry int) int {
	if !c.OnDevice {
		return c.In[2].Int(entry)
	}
	return max(k.lastPositions.Int(entry)+1-c.In[1].Dims[2], 0)
}

// continues reports whether the past is the start of the kernel's own memory, which no other input reads.
func (k *appendKernel) continues(c *backend.Call) bool {
	past, out := c.In[0], c.Out[0]
	if past.Ptr() == k.allocations[1].base {
		k.allocations[0], k.allocations[1] = k.allocations[1], k.allocations[0]
	}
	if past.Count() == 0 || past.Ptr() != k.allocations[0].base || k.allocations[0].bytes < k.bytes || k.graph.readers(k.allocations[0].span()) > 1 {
		return false
	}
	for axis, d := range past.Dims {
		if d > 1 && past.Strides[axis] != out.Strides[axis] {
			return false
		}
	}
	return true
}
