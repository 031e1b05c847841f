// Package move has the kernels that copy, select and repeat elements. They go by an element's size, not its type.
package move

//go:generate go run ../ptxgen

import (
	"embed"
	"fmt"
	"math/bits"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/backend/assemble"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cuda/internal/bind"
	"github.com/ortgo/ortgo/providers/cuda/internal/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/param"
	"github.com/ortgo/ortgo/tensor"
)

//go:embed ptx
var ptx embed.FS

var copies, selections = gpu.NewModule(ptx, "copy"), gpu.NewModule(ptx, "select")

func init() {
	always := func(*ir.Node) bool { return true }
	// Only a copy allows for a complex number that is aligned as its parts are.
	notComplex := func(n *ir.Node) bool {
		return n.In[0].DType() != tensor.Complex64 && n.In[0].DType() != tensor.Complex128
	}
	every, first := bind.Halves{Together: bind.Every}, bind.Halves{Together: []int{0}}
	bind.Register(bind.Operator{Supports: always, Halves: every, Prepare: func(_ *gpu.Session, n *ir.Node) (backend.Binding, error) {
		return assemble.Prepare(n)
	}}, assemble.Operators()...)
	bind.Register(bind.Operator{Supports: notComplex, Halves: first, Prepare: preparePick}, "Gather", "GatherElements", "GatherND")
	bind.Register(bind.Operator{Supports: always, Prepare: bind.Strided[steps]}, "Range")
	bind.Register(bind.Operator{
		Supports: notComplex, Halves: first, Prepare: bind.Strided[triangle],
	}, "Trilu")
}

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
	if largest <= param.NarrowLimit {
		return k[0].of(size)
	}
	return k[1].of(size)
}

// alignment is the largest access, up to the widest, that divides all the bits given.
func alignment(bytes int) int { return 1 << bits.TrailingZeros(uint(bytes)|widest) }
