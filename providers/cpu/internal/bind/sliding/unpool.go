package sliding

import (
	"fmt"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/opspec/window"
	"github.com/ortgo/ortgo/internal/opspec/window/nodewindow"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	bind.Register("MaxUnpool", bind.HalvesAsFloat32, bind.ByType(0, map[tensor.DType]bind.Prepare{
		tensor.Float32: bind.Dense[unpool[float32]], tensor.Float64: bind.Dense[unpool[float64]],
	}))
}

// unpool takes its indices to count elements of the output, as MaxPool's do. Up to ONNX 1.22 the
// standard's own example counts them in the shape that the output would have without output_shape.
// That reading is taken only where it puts every value inside its window and the usual one does not.
type unpool[T float32 | float64] struct {
	axes     []window.Axis
	inferred []int
}

func (k *unpool[T]) Plan(c *backend.Call) (err error) {
	k.axes, err = nodewindow.Axes(k.axes, c.Node, c.In[0].Dims[2:], c.Ints("kernel_shape"), true)
	k.inferred = k.inferred[:0]
	for _, a := range k.axes {
		k.inferred = append(k.inferred, a.Out)
	}
	return err
}

func (k *unpool[T]) Run(c *backend.Call) error {
	x, indices, y := ir.Data[T](c.In[0]), ir.Data[int64](c.In[1]), ir.Data[T](c.Out[0])
	sizes := c.Out[0].Dims[2:]
	older := c.In[2] != nil && !k.insideWindows(c, indices, sizes, sizes) && k.insideWindows(c, indices, k.inferred, sizes)
	bind.Clear(c, y)
	for i, index := range indices {
		c.Team.PollAt(i)
		if index < 0 || index >= int64(len(y)) {
			return fmt.Errorf("index %d, at position %d, is outside the %d elements of the output", index, i, len(y))
		}
		if older {
			index = recount(index, k.inferred, sizes)
		}
		y[index] = x[i]
	}
	return nil
}

// insideWindows reports whether indices, counted in the given spatial sizes, all lie in their own windows and below limits.
func (k *unpool[T]) insideWindows(c *backend.Call, indices []int64, sizes, limits []int) bool {
	for position, index := range indices {
		c.Team.PollAt(position)
		for i := len(sizes) - 1; i >= 0; i-- {
			if sizes[i] == 0 {
				return false
			}
			a, at := &k.axes[i], int(index%int64(sizes[i]))
			if tap := at - a.Start(position%a.In); tap < 0 || tap >= a.Kernel || at < 0 || at >= limits[i] {
				return false
			}
			position, index = position/a.In, index/int64(sizes[i])
		}
		if index != int64(position) {
			return false
		}
	}
	return true
}

func recount(index int64, from, to []int) (moved int64) {
	step := int64(1)
	for i := len(from) - 1; i >= 0; i-- {
		moved, index, step = moved+index%int64(from[i])*step, index/int64(from[i]), step*int64(to[i])
	}
	return moved + index*step
}
