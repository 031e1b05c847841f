package vision

import (
	"cmp"
	"image"

	"github.com/ortgo/ortgo/internal/base/raster"
	"github.com/ortgo/ortgo/tensor"
)

// A plane is a part of the tensor in which the rows of the image follow each other: one channel in NCHW, and all in NHWC.
type plane struct {
	order         raster.Order
	normalizer    *raster.Normalizer
	start, length int // of the plane, and of one row
}

func (o *Options) planes() []plane {
	scale, std := cmp.Or(float64(o.Scale), 1.0/255), o.Std
	if std == [3]float32{} {
		std = [3]float32{1, 1, 1}
	}
	order := raster.RGB
	if o.Channels == BGR {
		order = raster.BGR
	}
	if o.Layout == NHWC && o.Channels != Gray {
		return []plane{{order, raster.NewNormalizer(scale, o.Mean[:], std[:]), 0, 3 * o.Width}}
	}
	planes := make([]plane, o.channels())
	for c := range planes {
		planes[c] = plane{raster.Order(order.Sample(c)), raster.NewNormalizer(scale, o.Mean[c:c+1], std[c:c+1]), c * o.Height * o.Width, o.Width}
	}
	return planes
}

// store fills a dense tensor on the host.
func store(dst *tensor.Tensor, img image.Image, o Options) error {
	switch {
	case o.DType == tensor.Uint8:
		return storeRows(dst, img, o, raster.Rows(img, raster.OverWhite), func(p *plane, to, row []uint8) { raster.Pack(to, row, p.order) })
	case raster.IsDeep(img):
		return storeRows(dst, img, o, raster.DeepRows(img, raster.OverWhite), normalizeDeep)
	}
	packed := make([]uint8, o.channels()*o.Width)
	return storeRows(dst, img, o, raster.Rows(img, raster.OverWhite), func(p *plane, to []float32, row []uint8) {
		raster.Pack(packed, row, p.order)
		p.normalizer.Apply(to, packed[:p.length])
	})
}

func normalizeDeep(p *plane, to []float32, row []uint16) {
	channels := p.order.Channels()
	for c := range channels {
		for i, at := c, p.order.Sample(c); i < len(to); i, at = i+channels, at+4 {
			to[i] = p.normalizer.At(c, float32(row[at])/257)
		}
	}
}

func storeRows[E float32 | uint8, T raster.Sample](dst *tensor.Tensor, img image.Image, o Options, read raster.RowReader[T], put func(p *plane, to []E, row []T)) error {
	data, err := tensor.Data[E](dst)
	if err != nil {
		return err
	}
	planes := o.planes()
	resize(img, read, o, func(row []T, y int) {
		for i := range planes {
			p := &planes[i]
			put(p, data[p.start+y*p.length:][:p.length], row)
		}
	})
	return nil
}
