package libraries

import (
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/epilogue"
)

// MaxElements bounds an operand, since the libraries and the epilogue pass have kernels that count in 32 bits.
const MaxElements = 1<<31 - 1<<12

// MinUnfusedDepth is the least depth of a sum at which a library can make up for a second pass.
// A shallower one waits for memory, which the provider's own fused kernels cross once.
const MinUnfusedDepth = 256

// EpiloguePass applies an epilogue to a result that has no gaps, in place. Its operands are aligned to 16 bytes.
type EpiloguePass struct {
	epilogue Epilogue
	pass     epilogue.Pass
}

// Plan takes the count of the result's elements, and of its columns.
func (f *EpiloguePass) Plan(mode Mode, e Epilogue, count, columns int) {
	f.epilogue = e
	f.pass.Plan(mode.Size(), count, columns, e.Bias, e.Activation)
}

// Needed reports whether there is anything to do.
func (f *EpiloguePass) Needed() bool { return f.epilogue != Epilogue{} }

// Run puts the pass on the queue, if it is needed.
func (f *EpiloguePass) Run(q *gpu.Queue, o Operands) error {
	if !f.Needed() {
		return nil
	}
	if !f.epilogue.Bias {
		o.Bias = 0
	}
	if !f.epilogue.Residual {
		o.Residual = 0
	}
	return f.pass.Run(q, o.Y, o.Bias, o.Residual)
}
