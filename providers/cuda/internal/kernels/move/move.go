// Package move has the kernels that copy, select and repeat elements. They go by an element's size, not its type.
package move

//go:generate go run ../ptxgen

import (
	"embed"
	"fmt"
	"math/bits"

	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
)

//go:embed ptx
var ptx embed.FS

var copyModule, gatherModule = gpu.NewModule(ptx, "copy"), gpu.NewModule(ptx, "gather")

// bySize has a kernel for elements of 1, 2, 4, 8 and 16 bytes.
type bySize [5]*gpu.Kernel

func kernelsOf(m *gpu.Module, format string) (kernels bySize) {
	for i := range kernels {
		kernels[i] = m.Kernel(fmt.Sprintf(format, 1<<i))
	}
	return kernels
}

func (k *bySize) of(size int) *gpu.Kernel { return k[bits.TrailingZeros(uint(size))] }

// byIndex has those kernels for 32-bit indices and for 64-bit ones.
type byIndex [2]bySize

func indexedKernelsOf(m *gpu.Module, name string) *byIndex {
	return &byIndex{kernelsOf(m, name+"_%d_32"), kernelsOf(m, name+"_%d_64")}
}

func (k *byIndex) of(size, largest int) *gpu.Kernel {
	if largest <= param.MaxIndex32 {
		return k[0].of(size)
	}
	return k[1].of(size)
}

// alignment is the largest access, up to vectorBytes, that divides all the bits given.
func alignment(bytes int) int { return 1 << bits.TrailingZeros(uint(bytes)|vectorBytes) }
