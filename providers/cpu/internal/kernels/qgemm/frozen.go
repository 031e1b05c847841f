package qgemm

import "github.com/ortgo/ortgo/internal/base/frozen"

// Packed weights in a cache name their kernels by the key of their layout.
func init() {
	frozen.Static(best.Key(), best)
}
