package sampling

import (
	"fmt"
	"math"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/resample"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

func init() {
	bind.Register("RoiAlign", bind.HalvesAsFloat32, byFloat(bind.Strided[roiAlign[float32]], bind.Strided[roiAlign[float64]]))
	bind.Register("MaxRoiPool", bind.HalvesAsFloat32, byFloat(bind.Strided[maxRoiPool[float32]], bind.Strided[maxRoiPool[float64]]))
}

// farthest bounds a region's corners, in pixels, so that its samples can be counted.
const farthest = 1 << 29

// roiPool is what both kinds of pooling share. Their unit of work is one row of a region's bins.
type roiPool[F resample.Float] struct {
	pixels[F]
	height, width int // in bins
	scale         F
}

func (r *roiPool[F]) plan(c *backend.Call, taps int) error {
	r.height, r.width, r.scale = c.Out[0].Dims[2], c.Out[0].Dims[3], F(c.Float("spatial_scale"))
	return r.place(c, taps)
}

// corners returns a region's left, top, right and bottom, as the model gives them.
func (r *roiPool[F]) corners(region int) []F {
	end := (region + 1) * r.call.In[1].Dims[1]
	return ir.Data[F](r.call.In[1])[end-4 : end]
}

func (r *roiPool[F]) check(region int, batch float64) error {
	if images := r.call.In[0].Dims[0]; !(batch >= 0 && batch < float64(images)) {
		return fmt.Errorf("region %d is in image %v, but the batch has %d", region, batch, images)
	}
	for _, x := range r.corners(region) {
		if !(math.Abs(float64(x*r.scale)) <= farthest) {
			return fmt.Errorf("region %d has a corner at %v, which is out of range", region, x)
		}
	}
	return nil
}

func (r *roiPool[F]) nanoseconds() float64 {
	return float64(r.call.Out[0].Count()) * (1 + 60/float64(r.channels))
}

type roiAlign[F resample.Float] struct {
	roiPool[F]
	largest, centred bool
	ratio            int
}

func (k *roiAlign[F]) Plan(c *backend.Call) error {
	k.largest, k.centred, k.ratio = c.Text("mode") == "max", c.Text("coordinate_transformation_mode") == "half_pixel", c.Int("sampling_ratio")
	return k.plan(c, max(c.In[0].Dims[2], c.In[0].Dims[3]))
}

func (k *roiAlign[F]) Run(c *backend.Call) error {
	for region, batch := range ir.Data[int64](c.In[2]) {
		if err := k.check(region, float64(batch)); err != nil {
			return err
		}
	}
	c.Team.Split(k, c.Out[0].Dims[0]*k.height, k.nanoseconds())
	return nil
}

// bins is a region along an axis of n pixels: each bin has count samples.
type bins struct {
	start, size float64
	count, n    int
}

func (k *roiAlign[F]) cut(from, to F, parts, n int) bins {
	start, end := F(from*k.scale), F(to*k.scale) //nolint:unconvert // fusing these with the difference could change the count
	size := max(end-start, 1)
	if k.centred {
		start, end = start-0.5, end-0.5
		size = end - start
	}
	b := bins{float64(start), float64(size) / float64(parts), k.ratio, n}
	if b.count == 0 {
		b.count = max(int(math.Ceil(float64(size/F(parts)))), 0)
	}
	return b
}

// samples is the range of a bin's samples that may touch the image, and one more on each side.
func (b bins) samples(bin int) (first, end int) {
	if b.count <= 2*b.n || b.size <= 0 {
		return 0, b.count
	}
	index := func(x float64) float64 { return ((x-b.start)/b.size - float64(bin)) * float64(b.count) }
	last := float64(b.count - 1)
	return int(min(max(index(-1)-2, 0), last)), int(min(max(index(float64(b.n))+2, 0), last)) + 1
}

// at returns the two pixels around a sample and their weights, which are zero far outside the image.
func (b bins) at(bin, sample int) (pixels [2]int, weights [2]float64) {
	x := b.start + (float64(bin)+(float64(sample)+0.5)/float64(b.count))*b.size
	if x < -1 || x > float64(b.n) {
		return pixels, weights
	}
	low := int(x)
	if x <= 0 || low >= b.n-1 {
		low = min(max(low, 0), b.n-1)
		return [2]int{low, low}, [2]float64{1, 0}
	}
	return [2]int{low, low + 1}, [2]float64{float64(low+1) - x, x - float64(low)}
}

// mean sets the taps that average a bin. Summing each axis first reads every pixel only once.
func (b bins) mean(meter *pool.Meter, t *resample.Taps, bin int) {
	t.Clear()
	share := 1 / float64(b.count)
	for sample, end := b.samples(bin); sample < end; sample++ {
		meter.Advance(10)
		pixels, weights := b.at(bin, sample)
		t.Add(pixels[0], weights[0]*share)
		t.Add(pixels[1], weights[1]*share)
	}
}

func (k *roiAlign[F]) DoRange(first, end, thread int) {
	s, y, meter := &k.threads[thread], ir.Data[F](k.call.Out[0]), k.call.Team.Meter()
	for item := first; item < end; item++ {
		region, row := item/k.height, item%k.height
		image, corners := k.imageAt(int(ir.Data[int64](k.call.In[2])[region])), k.corners(region)
		down, across := k.cut(corners[1], corners[3], k.height, k.sizes[0]), k.cut(corners[0], corners[2], k.width, k.sizes[1])
		down.mean(&meter, &s.taps, row)
		for column := range k.width {
			switch dst := y[(item*k.width+column)*k.channels:][:k.channels]; {
			case len(image) == 0 || down.count == 0 || across.count == 0:
				clear(dst)
			case k.largest:
				largestTerm(&meter, dst, image, down, across, row, column)
			default:
				across.mean(&meter, &s.across, column)
				s.point.Start(1)
				s.point.Extend(&s.taps, down.n)
				s.point.Extend(&s.across, across.n)
				meter.Advance(len(s.point.Index) * (2 + len(dst)/8))
				k.blend(dst, image, &s.point)
			}
		}
	}
}

// largestTerm is the standard's "max": the largest of the weighted pixels, not of their sums.
func largestTerm[F resample.Float](meter *pool.Meter, dst, image []F, down, across bins, row, column int) {
	for c := range dst {
		dst[c] = F(math.Inf(-1))
	}
	for i, end := down.samples(row); i < end; i++ {
		rows, rowWeights := down.at(row, i)
		for j, end := across.samples(column); j < end; j++ {
			meter.Advance(20 + 4*len(dst))
			columns, columnWeights := across.at(column, j)
			for corner := range 4 {
				weight := F(rowWeights[corner/2] * columnWeights[corner%2])
				for c, x := range image[(rows[corner/2]*across.n+columns[corner%2])*len(dst):][:len(dst)] {
					if weight == 0 {
						x = 0
					}
					dst[c] = max(dst[c], weight*x)
				}
			}
		}
	}
}

type maxRoiPool[F resample.Float] struct{ roiPool[F] }

func (k *maxRoiPool[F]) Plan(c *backend.Call) error {
	return k.plan(c, 1)
}

func (k *maxRoiPool[F]) Run(c *backend.Call) error {
	for region := range c.Out[0].Dims[0] {
		if err := k.check(region, float64(ir.Data[F](c.In[1])[5*region])); err != nil {
			return err
		}
	}
	c.Team.Split(k, c.Out[0].Dims[0]*k.height, k.nanoseconds())
	return nil
}

// span returns the pixels, of n, that one of a region's bins covers.
func (k *maxRoiPool[F]) span(from, to F, bin, parts, n int) (first, end int) {
	start := math.Round(float64(from * k.scale))
	size := F(max(math.Round(float64(to*k.scale))-start+1, 1)) / F(parts)
	clamp := func(x float64) int { return int(min(max(start+x, 0), float64(n))) }
	return clamp(math.Floor(float64(F(bin) * size))), clamp(math.Ceil(float64(F(bin+1) * size)))
}

func (k *maxRoiPool[F]) DoRange(first, end, _ int) {
	y, meter := ir.Data[F](k.call.Out[0]), k.call.Team.Meter()
	for item := first; item < end; item++ {
		region := item / k.height
		image, corners := k.imageAt(int(ir.Data[F](k.call.In[1])[5*region])), k.corners(region)
		top, bottom := k.span(corners[1], corners[3], item%k.height, k.height, k.sizes[0])
		for column := range k.width {
			dst := y[(item*k.width+column)*k.channels:][:k.channels]
			left, right := k.span(corners[0], corners[2], column, k.width, k.sizes[1])
			if top >= bottom || left >= right {
				clear(dst)
				continue
			}
			copy(dst, image[(top*k.sizes[1]+left)*k.channels:])
			for i := top; i < bottom; i++ {
				meter.Advance((right - left) * (5 + len(dst)/8))
				for j := left; j < right; j++ {
					vmath.MaxRuns(dst, dst, image[(i*k.sizes[1]+j)*k.channels:][:k.channels])
				}
			}
		}
	}
}
