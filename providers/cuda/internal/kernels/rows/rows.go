// Package rows has the kernels that work along one axis of a tensor: normalisations, softmax and reductions.
package rows

//go:generate go run ../ptxgen

import (
	"embed"
	"math/bits"

	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
)

//go:embed ptx
var ptx embed.FS

// Shape is a tensor as outer × length × inner. A row runs along the middle axis.
type Shape [3]int

const (
	warpBits      = 5
	minThreadBits = 7
	// threadShare is the elements that a thread takes of a row that is not cached, if the group can be so large.
	threadShare = 8
)

func bitsFor(count int) int { return bits.Len(uint(max(count, 1) - 1)) }

// assignThreads shares rows among threads so that neighbouring threads read neighbouring elements.
func assignThreads[P any](l *gpu.Launch[P], sizes Shape, share int) rowSet {
	count, low := sizes[0]*sizes[2], min(bitsFor(sizes[2]), warpBits)
	group := min(bitsFor(gpu.CeilDiv(sizes[1], share)), bitsFor(maxThreads)-low)
	block := max(low+group, minThreadBits)
	if sizes[2] > 1 {
		low = block - group
	}
	l.Grid, l.Block = [3]int{gpu.CeilDiv(count, 1<<(block-group))}, [3]int{1 << block}
	return rowSet{
		Count: int64(count), Length: int64(sizes[1]), Inner: param.NewFastDivmod(sizes[2]),
		Low: int32(low), High: int32(low + group), Index64: count > param.MaxIndex32,
	}
}
