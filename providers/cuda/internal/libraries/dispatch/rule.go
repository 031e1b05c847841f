package dispatch

import (
	"sync/atomic"

	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/gemm"
)

// AtAnySize is set by tests, whose problems are too small for the rule to give them to a library.
var AtAnySize atomic.Bool

// The rule counts multiplications. It looks at no clock, so that every run gives the same bits. Its bounds are
// fitted to the networks in docs/reference/cuda.md, whose layers each go to the side that was faster for the whole network.
const (
	largeConvolution = 4e8
	largeProduct     = 1 << 28
	// From wideSide on, both as depth and as columns, a smaller product is enough.
	wideProduct, wideSide = 1 << 26, 512
	halfProduct           = 1 << 24
)

func multiplications(p *gemm.Problem) float64 {
	count := float64(p.Rows.Size) * float64(p.Columns.Size) * float64(p.Depth.Size)
	for _, axis := range p.Batch {
		count *= float64(axis.Size)
	}
	return count
}

// libraryWinsProduct reports whether cuBLASLt is expected to be faster than the provider's kernels.
func libraryWinsProduct(p *gemm.Problem) bool {
	least := float64(largeProduct)
	if p.Half {
		least = halfProduct
	} else if min(p.Depth.Size, p.Columns.Size) >= wideSide {
		least = wideProduct
	}
	return AtAnySize.Load() || multiplications(p) >= least
}

// libraryWinsConvolution is the like for a convolution. The libraries win those only on tensor cores.
func libraryWinsConvolution(p *gemm.Problem, tf32 bool) bool {
	return AtAnySize.Load() || (p.Half || tf32) && multiplications(p) >= largeConvolution
}
