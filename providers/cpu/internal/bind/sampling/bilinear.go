package sampling

import (
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/resample"
)

// fewChannels do not fill a vector, and are sampled a plane at a time.
const fewChannels = 8

// bilinearGrid is GridSample's usual case: linear, on images of floats that are not empty.
type bilinearGrid[F resample.Float] struct {
	*gridSample[F]
	batches []resample.Bilinear[F] // for each thread
}

func (k *bilinearGrid[F]) plan(c *backend.Call) error {
	if err := c.ReserveTables(limit.Product(c.Team.Size(), int(unsafe.Sizeof(resample.Bilinear[F]{})))); err != nil {
		return err
	}
	k.batches = slices.Grow(k.batches[:0], c.Team.Size())[:c.Team.Size()]
	for i := range k.batches {
		b := &k.batches[i]
		b.Edge, b.Height, b.Width, b.Planar = k.sampler.Edge, k.sizes[0], k.sizes[1], k.channels < fewChannels
		b.Reserve()
	}
	return nil
}

func (k *bilinearGrid[F]) DoRange(first, end, thread int) {
	b, grid, y := &k.batches[thread], ir.Data[F](k.call.In[1]), ir.Data[F](k.call.Out[0])
	var scale, shift [2]float64
	scale[0], shift[0] = k.mapping(b.Width)
	scale[1], shift[1] = k.mapping(b.Height)
	for first < end {
		batch, point := first/k.points, first%k.points
		count, image := min(resample.Batch, end-first, k.points-point), k.imageAt(batch)
		b.Locate(grid[2*first:][:2*count], scale, shift)
		if b.Planar {
			for channel := range k.channels {
				b.Plane(k.kernels, y[(batch*k.channels+channel)*k.points+point:], image[channel*b.Height*b.Width:])
			}
		} else {
			b.Pixels(k.call.Team, k.kernels, y[first*k.channels:], image, k.channels)
		}
		first += count
	}
}
