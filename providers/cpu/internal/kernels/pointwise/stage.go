package pointwise

import (
	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/internal/base/pool"
)

// stage computes a value once for each of its own elements, rather than for each of the broadcast.
type stage struct {
	kernel          *Kernel
	dims, strides   []int
	result, scratch int // where the value and the kernel's own scratch lie in that of the parent
}

// plan lays the value out in the order of dst, from an offset in scratch memory, and returns where it ends.
func (s *stage) plan(team *pool.Team, axes uint64, dims, dst []int, src [][]int, offset int) int {
	s.dims, s.strides = s.dims[:0], s.strides[:0]
	for _, dim := range dims {
		if dim > 1 {
			if axes&1 == 0 {
				dim = 1
			}
			axes >>= 1
		}
		s.dims = append(s.dims, dim)
	}
	for axis, dim := range s.dims {
		stride := min(dim-1, 1)
		for inner, size := range s.dims {
			if a, b := abs(dst[inner]), abs(dst[axis]); a < b || a == b && inner > axis {
				stride *= size
			}
		}
		s.strides = append(s.strides, stride)
	}
	s.kernel.Plan(team, s.dims, s.strides, src)
	s.scratch, s.result = offset, offset+s.kernel.scratch
	return s.result + aligned.Up(s.kernel.count*s.kernel.program.values[s.kernel.root].size)
}
