package rows

import (
	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
)

var (
	groupModule    = gpu.NewModule(ptx, "group")
	momentsKernel  = groupModule.Kernel("group_norm_moments")
	finalizeKernel = groupModule.Kernel("group_norm_finalize")
	applyKernel    = groupModule.Kernel("group_norm_apply")
)

// GroupNorm has a row for each channel of each sample. The caller fills in Params, but for Rows, the parts and Affine.
type GroupNorm struct {
	gpu.Launch[GroupParams]
	finalize gpu.Launch[GroupParams]
	// affine is the offset of Params.Affine in the scratch memory, after the partials.
	affine int
}

// Plan returns the bytes of scratch memory that Run needs.
func (k *GroupNorm) Plan(q *gpu.Queue, s Shape) (scratch int) {
	p := &k.Params
	p.Rows = assignThreads(&k.Launch, s, threadShare)
	p.SplitLength = split(q, &k.Launch, p.Rows)
	count, size, splits := int(p.Rows.Count), int(p.GroupSize), k.Grid[1]
	p.Splits, k.affine = int64(splits), aligned.Up(count*splits*stateBytes)
	k.finalize.Kernel, k.finalize.Params.Rows = finalizeKernel, assignThreads(&k.finalize, Shape{count / size, size * splits, 1}, 1)
	return k.affine + count*stateBytes
}

// Run puts the three launches on the queue.
func (k *GroupNorm) Run(q *gpu.Queue, scratch param.Pointer) error {
	groups := k.finalize.Params.Rows
	k.Params.Partials, k.Params.Affine = scratch, scratch.Add(k.affine)
	k.finalize.Params = k.Params
	k.finalize.Params.Rows, k.Kernel = groups, momentsKernel
	if err := k.Launch.Run(q); err != nil {
		return err
	}
	if err := k.finalize.Run(q); err != nil {
		return err
	}
	k.Kernel = applyKernel
	return k.Launch.Run(q)
}
