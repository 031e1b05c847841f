//go:build (amd64 || arm64) && !noasm

package convert

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/tensor"
)

// kernels take only whole vectors. Some have no streaming form.
type kernels struct{ cached, streaming func(dst, src *byte, n int) }

// withTails adds the elements before and after those that the kernels can take.
func (k kernels) withTails(lanes int, from, to tensor.DType) vectorFuncs {
	ragged, srcSize, dstSize := portable(from, to, Rules{}), from.Size(), to.Size()
	run := func(kernel func(dst, src *byte, n int), dst, src unsafe.Pointer, n int) {
		whole := n &^ (lanes - 1)
		if whole > 0 {
			kernel((*byte)(dst), (*byte)(src), whole)
		}
		if whole < n {
			ragged(unsafe.Add(dst, whole*dstSize), unsafe.Add(src, whole*srcSize), n-whole)
		}
	}
	funcs := vectorFuncs{cached: func(dst, src unsafe.Pointer, n int) { run(k.cached, dst, src, n) }}
	if k.streaming != nil {
		funcs.streaming = func(dst, src unsafe.Pointer, n int) {
			gap := int(-uintptr(dst) & (aligned.Line - 1))
			head := gap / dstSize
			if head >= n || head*dstSize != gap {
				run(k.cached, dst, src, n)
				return
			}
			run(k.cached, dst, src, head)
			run(k.streaming, unsafe.Add(dst, gap), unsafe.Add(src, head*srcSize), n-head)
		}
	}
	return funcs
}
