package sampling

import (
	"slices"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/resample"
	"github.com/ortgo/ortgo/tensor"
)

func byFloat(single, double bind.Prepare) bind.Prepare {
	return bind.ByType(0, map[tensor.DType]bind.Prepare{tensor.Float32: single, tensor.Float64: double})
}

// pixels is the first input of a kernel that works on whole pixels, with the channels innermost.
type pixels[F resample.Float] struct {
	call            *backend.Call
	kernels         *resample.Kernels[F]
	order           []int
	sizes           []int // spatial
	channels, image int   // elements in a pixel and in an image
	threads         []thread[F]
}

type thread[F resample.Float] struct {
	taps, across resample.Taps
	point        resample.Point[F]
	_            [128]byte // keeps threads out of each other's cache lines
}

// place asks for the layouts, and makes room for points of up to width taps along each axis.
func (p *pixels[F]) place(c *backend.Call, width int) error {
	p.order = dims.ChannelsLast(p.order, c.In[0].Rank())
	return p.placeAs(c, p.order, width)
}

// placeAs is place for any order of the image and the output.
func (p *pixels[F]) placeAs(c *backend.Call, order []int, width int) error {
	x := c.In[0].Dims
	p.call, p.kernels, p.sizes, p.channels, p.image = c, resample.For[F](), x[2:], x[1], dims.Count(x[1:])
	c.Require(0, order)
	c.Arrange(0, order)
	for i := 1; i < len(c.In); i++ {
		c.Require(i, nil)
	}
	// Less than this would let small buffers of different threads share a cache line.
	const least = 32
	count := 1
	for _, size := range p.sizes {
		count *= min(width, size)
	}
	const tapBytes = 12 // an index and a weight
	if err := c.ReserveTables(limit.Product(c.Team.Size(), 2*width+count, tapBytes)); err != nil {
		return err
	}
	p.threads = slices.Grow(p.threads[:0], c.Team.Size())[:c.Team.Size()]
	for i := range p.threads {
		p.threads[i].taps.Reserve(max(width, least))
		p.threads[i].across.Reserve(max(width, least))
		p.threads[i].point.Reserve(max(count, least))
	}
	return nil
}

// imageAt returns one image of the batch.
func (p *pixels[F]) imageAt(index int) []F {
	return ir.Data[F](p.call.In[0])[index*p.image:][:p.image]
}

// blend sets dst to as many channels of a point, from the one that starts the image.
func (p *pixels[F]) blend(dst, image []F, point *resample.Point[F]) {
	p.kernels.Blend(p.call.Team, dst, image, point.Index, point.Weights, p.channels)
}
