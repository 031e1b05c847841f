// Package blocking is what all matrix products share, whatever their weights' format: the description of a
// family of micro-kernels, and the scheduler that cuts C[M,N] = A[M,K]·B[K,N] into blocks for caches and threads.
//
//	          NC                 A micro-kernel keeps a tile of MR×NR sums in registers, and
//	     ┌────┴────┐             takes KR steps along K at once. A block of MC×NC is one chunk
//	   ┌ ┌────┬────┬────┬────┐   of work: its NC columns of B stay in L2, while MR rows of A
//	MC ┤ │tile│    │    │    │   at a time stay in L1.
//	   │ ├────┼────┤  block  │
//	   └ ├────┴────┼─────────┤
//	     │  block  │  block  │
//	     └─────────┴─────────┘
package blocking

import (
	"fmt"

	"github.com/ortgo/ortgo/internal/platform/isa"
)

// Descriptor describes the micro-kernels for one format of weights on one instruction set.
// A format's package embeds it in the struct that lists those kernels and their packers.
type Descriptor struct {
	// Format names the weights' packed layout, such as "f32". It changes whenever that layout does.
	Format     string
	ISA        isa.Set
	MR, NR, KR int
	// WeightBytes and InputBytes are the sizes of an element of B and of A, as the kernels read them.
	WeightBytes, InputBytes float64
	// OpsPerNano is roughly how many multiplications and additions one core does in a nanosecond.
	OpsPerNano float64
}

// bytesPerNano is roughly how fast one core reads weights that it uses only once.
const bytesPerNano = 32

// Key names the packed layout. Weights that were packed under the same key are the same bytes, which hold no pointers.
func (d *Descriptor) Key() string {
	return fmt.Sprintf("%s/%v/nr%d/kr%d", d.Format, d.ISA, d.NR, d.KR)
}

// Nanoseconds estimates the time of a product on one core.
func (d *Descriptor) Nanoseconds(m, k, n int) float64 {
	return float64(k+8) * float64(n) * max(2*float64(m)/d.OpsPerNano, d.WeightBytes/bytesPerNano)
}
