// Package pointwise runs expressions of elementwise operations on the device.
//
// An expression becomes a short program for a kernel that interprets it. The
// program has an accumulator in registers, and slots in shared memory for the values that must wait.
package pointwise

//go:generate go run ../ptxgen

import (
	"embed"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
)

//go:embed ptx
var ptx embed.FS

var (
	kernel32 = gpu.NewTypedModule(ptx, "chain32").Kernel("chain32")
	kernel64 = gpu.NewTypedModule(ptx, "chain64").Kernel("chain64")
)

// Kernel runs a program for one runner.
type Kernel struct {
	*Program
	// Fault is where a program that Divides reports a zero.
	Fault param.Fault

	launches []launch
	// spillBytes is the room that a tensor of the output's shape takes in scratch memory.
	spillBytes int
}

// output is the layout of the result, which has no gaps.
type output struct{ Dims, Strides []int }

func (o output) Count() int { return dims.Count(o.Dims) }

// Plan returns the bytes of scratch memory that Run needs. Strides are in elements, and every input
// has one for each dimension: 0 where it is broadcast.
func (k *Kernel) Plan(q *gpu.Queue, shape, dst []int, src [][]int) (scratch int) {
	if k.launches == nil {
		k.launches = make([]launch, len(k.passes))
	}
	out, m := output{shape, dst}, variant32
	if k.wide || needs64BitIndices(shape, src) {
		m = variant64
	}
	const alignment = 256
	k.spillBytes = gpu.CeilDiv(out.Count()*m.wordBytes, alignment) * alignment
	spills := k.spills
	for i := range k.launches {
		l := &k.launches[i]
		l.plan(q, m, &k.passes[i], out, src)
		l.Params.Fault = k.Fault
		spills = max(spills, k.spills+len(l.materialized))
	}
	return spills * k.spillBytes
}

func needs64BitIndices(shape []int, src [][]int) bool {
	for _, strides := range src {
		if low, high := dims.Extent(shape, strides); max(-low, high) > param.MaxIndex32 {
			return true
		}
	}
	return dims.Count(shape) > param.MaxIndex32
}

// Run puts the passes on the queue.
func (k *Kernel) Run(q *gpu.Queue, dst unsafe.Pointer, src []unsafe.Pointer, scratch unsafe.Pointer) error {
	address := func(p buffer) unsafe.Pointer {
		switch p.role {
		case outputBuffer:
			return dst
		case spillBuffer:
			return unsafe.Add(scratch, p.index*k.spillBytes)
		}
		return src[p.index]
	}
	for i := range k.launches {
		l, buffers := &k.launches[i], k.passes[i].buffers
		for j, p := range buffers {
			l.setAddress(j, address(p))
		}
		for j, at := range l.materialized {
			to := unsafe.Add(scratch, (k.spills+j)*k.spillBytes)
			if err := l.copies[j].Run(to, address(buffers[at])); err != nil {
				return err
			}
			l.setAddress(at, to)
		}
		if err := l.Run(q); err != nil {
			return err
		}
	}
	return nil
}
