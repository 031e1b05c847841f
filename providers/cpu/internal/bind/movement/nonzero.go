package movement

import (
	"encoding/binary"
	"math/bits"
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/convert"
	"github.com/ortgo/ortgo/tensor"
)

// batchOfBools is how many elements are tested before their bools are searched.
const batchOfBools = 4096

// nonZero turns its input into bools, for which most types have vector kernels.
type nonZero struct{ test convert.Func }

func prepareNonZero(n *ir.Node) (_ backend.Binding, err error) {
	k := &nonZero{}
	switch dtype := n.In[0].DType(); dtype {
	case tensor.String:
		k.test = differs("", "")
	case tensor.Complex64:
		k.test = differs[complex64](0, 0)
	case tensor.Complex128:
		k.test = differs[complex128](0, 0)
	case tensor.Float16, tensor.BFloat16:
		k.test = differs[uint16](0, 1<<15)
	default:
		k.test, err = convert.Between(dtype, tensor.Bool, convert.Rules{})
	}
	return backend.Binding{New: func() backend.Kernel { return k }}, err
}

func differs[T comparable](zero, negativeZero T) convert.Func {
	return func(dst, src unsafe.Pointer, n int) {
		out := run[bool](dst, n)
		for i, x := range run[T](src, n) {
			out[i] = x != zero && x != negativeZero
		}
	}
}

func (*nonZero) Plan(c *backend.Call) error {
	c.Team.Reserve(batchOfBools)
	return nil
}

func (k *nonZero) Run(c *backend.Call) error {
	in := c.In[0]
	found := k.find(c, nil)
	c.Temp[0] = append(c.Temp[0][:0], in.Rank(), found)
	if err := c.Resize(0, c.Temp[0]...); err != nil || in.Rank() == 0 {
		return err
	}
	// The first row starts with the row-major positions, and gives up one axis to each later row.
	out := ir.Data[int64](c.Out[0])
	k.find(c, out[:found])
	for axis := in.Rank() - 1; axis > 0; axis-- {
		splitPositions(c.Team, out[:found], out[axis*found:], int64(in.Dims[axis]))
	}
	return nil
}

// splitPositions divides rising positions by a size, and writes the remainders. Neighbours mostly share a quotient.
func splitPositions(team *pool.Team, positions, remainders []int64, size int64) {
	var quotient, start int64
	for from := 0; from < len(positions); from += chunk {
		team.Poll()
		part := positions[from:min(from+chunk, len(positions))]
		rest := remainders[from:][:len(part)]
		for i, position := range part {
			if position-start >= size {
				quotient = position / size
				start = quotient * size
			}
			part[i], rest[i] = quotient, position-start
		}
	}
}

// find counts the elements that are not zero, and writes as many of their positions as fit.
func (k *nonZero) find(c *backend.Call, positions []int64) (found int) {
	data, bools, count := memoryOf(c.In[0]), c.Team.Local(0), c.In[0].Count()
	for from := 0; from < count; from += batchOfBools {
		c.Team.Poll()
		n := min(batchOfBools, count-from)
		k.test(bools, data.at(from), n)
		found += findTrue(run[byte](bools, n), positions[min(found, len(positions)):], from)
	}
	return found
}

// findTrue counts the true bools, and writes as many of their positions as fit, numbered from start.
func findTrue(bools []byte, positions []int64, start int) (found int) {
	for from := 0; from < len(bools); from += 64 {
		set := bitsOf(bools[from:min(from+64, len(bools))])
		for ; set != 0 && found < len(positions); set, found = set&(set-1), found+1 {
			positions[found] = int64(start + from + bits.TrailingZeros64(set))
		}
		found += bits.OnesCount64(set)
	}
	return found
}

// bitsOf packs up to 64 bools, the first lowest.
func bitsOf(bools []byte) (set uint64) {
	const gather = 0x0102040810204080 // its product with eight bools has them as the bits of its top byte
	i := 0
	for ; i+8 <= len(bools); i += 8 {
		set |= binary.LittleEndian.Uint64(bools[i:i+8]) * gather >> 56 << (i & 63)
	}
	for ; i < len(bools); i++ {
		set |= uint64(bools[i]) << i
	}
	return set
}
