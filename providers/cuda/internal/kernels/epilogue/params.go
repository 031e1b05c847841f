package epilogue

import "github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"

const (
	blockThreads = 256
	// threadPacks is how many loads of Y a thread has in flight.
	threadPacks = 2
)

// epilogueParams counts in packs.
type epilogueParams struct {
	Y, Bias, Residual param.Pointer
	Columns           param.FastDivmod
	Count             int32
	Activation        param.Activation
}
