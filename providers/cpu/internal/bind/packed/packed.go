// Package packed binds the operators that pack small codes into words, and those that read them back.
package packed

import (
	"fmt"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/opspec/packing"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	bind.Register("Pack", bind.Exact, func(n *ir.Node) (backend.Binding, error) {
		if n.Out[0].DType() == tensor.Uint32 {
			return bind.Simple(pack[uint32])(n)
		}
		return bind.Simple(pack[uint8])(n)
	})
	bind.Register("Unpack", bind.Exact, bind.ByType(0, map[tensor.DType]bind.Prepare{
		tensor.Uint8: bind.Simple(unpack[uint8]), tensor.Uint32: bind.Simple(unpack[uint32]),
	}))
	bind.Register("DequantizePacked", bind.Exact, bind.Dense[dequantize])
}

type word interface{ uint8 | uint32 }

// rows is the geometry that the digits and their words share. A row runs along the axis.
type rows struct {
	packing.Code
	count, digits, words int
	step                 int // from one element of a row to the next
	wordBits             int
}

func rowsOf(c *backend.Call, digits, words *ir.Operand) rows {
	code, _ := packing.CodeOf(c.Node) // checked at load
	axis := dims.ClampAxis(c.Int("axis"), digits.Rank())
	step := dims.Count(digits.Dims[axis+1:])
	return rows{code, dims.Count(digits.Dims[:axis]) * step, digits.Dims[axis], words.Dims[axis], step, 8 * words.DType.Size()}
}

// start is the index of a row's first element, among rows of the given length.
func (r *rows) start(row, length int) int { return row/r.step*length*r.step + row%r.step }

// cursor is a place in a row of words.
type cursor struct{ word, bit int }

// advance moves on by so many bits, or to the next word if that is nearer, and returns by how many.
func (r *rows) advance(at *cursor, bits int) int {
	bits = min(bits, r.wordBits-at.bit)
	at.bit += bits
	if at.bit == r.wordBits {
		*at = cursor{word: at.word + r.step}
	}
	return bits
}

func pack[W word](c *backend.Call) error {
	r, x, y := rowsOf(c, c.In[0], c.Out[0]), ir.Data[uint8](c.In[0]), ir.Data[W](c.Out[0])
	bind.Clear(c, y)
	meter := c.Team.Meter()
	for row := range r.count {
		from, to := r.start(row, r.digits), cursor{word: r.start(row, r.words)}
		for first := 0; first < r.digits; first += r.Group {
			meter.Advance(5 * r.Group)
			var number uint64
			for i := min(first+r.Group, r.digits) - 1; i >= first; i-- {
				at := from + i*r.step
				if int(x[at]) >= r.Radix {
					return fmt.Errorf("element %d is %d, but codes must be below %d", at, x[at], r.Radix)
				}
				number = number*uint64(r.Radix) + uint64(x[at])
			}
			for done := 0; done < r.Width; done += r.advance(&to, r.Width-done) {
				y[to.word] |= W(number >> done << to.bit)
			}
		}
	}
	return nil
}

func unpack[W word](c *backend.Call) error {
	r, x, y := rowsOf(c, c.Out[0], c.In[0]), ir.Data[W](c.In[0]), ir.Data[uint8](c.Out[0])
	meter := c.Team.Meter()
	for row := range r.count {
		from, to := cursor{word: r.start(row, r.words)}, r.start(row, r.digits)
		for first := 0; first < r.digits; first += r.Group {
			meter.Advance(10 * r.Group)
			var number uint64
			for done := 0; done < r.Width; done += r.advance(&from, r.Width-done) {
				number |= uint64(x[from.word]) >> from.bit << done
			}
			number &= 1<<r.Width - 1
			if number >= r.Limit {
				return fmt.Errorf("group %d of row %d holds %d, which is too large for %d digits of radix %d", first/r.Group, row, number, r.Group, r.Radix)
			}
			for i := first; i < min(first+r.Group, r.digits); i++ {
				y[to+i*r.step], number = uint8(number%uint64(r.Radix)), number/uint64(r.Radix)
			}
		}
	}
	return nil
}
