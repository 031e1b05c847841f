package movement

import (
	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/tensor"
)

func nonZero(c *backend.Call) error {
	in := c.In[0]
	found := findNonZero(c, nil)
	c.Temp[0] = append(c.Temp[0][:0], in.Rank(), found)
	if err := c.Resize(0, c.Temp[0]...); err != nil || in.Rank() == 0 {
		return err
	}
	// The first row starts with the row-major positions, and gives up one axis to each later row.
	out := ir.Data[int64](c.Out[0])
	findNonZero(c, out[:found])
	for axis := in.Rank() - 1; axis > 0; axis-- {
		size, row := int64(in.Dims[axis]), out[axis*found:]
		for i, position := range out[:found] {
			c.Team.PollAt(i)
			out[i], row[i] = position/size, position%size
		}
	}
	return nil
}

// findNonZero counts the elements that are not zero, and writes as many of their positions as fit.
func findNonZero(c *backend.Call, positions []int64) int {
	switch in := c.In[0]; in.DType {
	case tensor.String:
		return findOthers(c.Team, ir.Data[string](in), "", "", positions)
	case tensor.Complex64:
		return findOthers(c.Team, ir.Data[complex64](in), 0, 0, positions)
	case tensor.Complex128:
		return findOthers(c.Team, ir.Data[complex128](in), 0, 0, positions)
	case tensor.Float16, tensor.BFloat16:
		return findOthers(c.Team, ir.Data[uint16](in), 0, 1<<15, positions)
	case tensor.Float32:
		return findOthers(c.Team, ir.Data[uint32](in), 0, 1<<31, positions)
	case tensor.Float64:
		return findOthers(c.Team, ir.Data[uint64](in), 0, 1<<63, positions)
	case tensor.Int16, tensor.Uint16:
		return findOthers(c.Team, ir.Data[uint16](in), 0, 0, positions)
	case tensor.Int32, tensor.Uint32:
		return findOthers(c.Team, ir.Data[uint32](in), 0, 0, positions)
	case tensor.Int64, tensor.Uint64:
		return findOthers(c.Team, ir.Data[uint64](in), 0, 0, positions)
	default:
		return findOthers(c.Team, ir.Data[uint8](in), 0, 0, positions)
	}
}

func findOthers[T comparable](team *pool.Team, data []T, zero, negativeZero T, positions []int64) (found int) {
	for i, x := range data {
		team.PollAt(i)
		if found < len(positions) { // written whether or not it is kept, which spares an unpredictable branch
			positions[found] = int64(i)
		}
		if x != zero && x != negativeZero {
			found++
		}
	}
	return found
}
