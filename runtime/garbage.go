package runtime

import (
	"slices"

	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/internal/compiler/ir"
)

// discard gives back the pages of folded weights that have been read for the last time. Left to its own pace the
// collector would let them pile up until the heap had doubled, and a library must not force it.
func discard(v *ir.Value) {
	const least = 256 << 10
	// A rewrite may have kept a vector's elements in an attribute.
	isMatrix := len(slices.DeleteFunc(slices.Clone(v.ConstDims()), func(size int) bool { return size == 1 })) > 1
	if bytes, err := v.Const.Bytes(); err == nil && v.Owned && isMatrix && len(bytes) >= least {
		aligned.Discard(bytes)
	}
	v.Owned = false
}
