//go:build !noasm

package forest

import "github.com/ortgo/ortgo/internal/platform/isa"

func init() {
	table[isa.AVX2] = kernels{walkRowsUint32x8AMD64, walkTreesUint32x8AMD64, keysFloat32x8AVX2, addRowsFloat32x8AVX2}
}
