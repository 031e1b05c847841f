package vision

import (
	"image"
	"image/color"
	"math"

	"github.com/ortgo/ortgo/internal/base/raster"
	"github.com/ortgo/ortgo/vision/internal/resample"
)

// scaled is the size of the whole image after the resize. A sliver's can exceed an int.
func (o Options) scaled(size image.Point) (width, height float64) {
	w, h := float64(size.X), float64(size.Y)
	switch {
	case o.ShortSide == 0 && o.Width == 0:
		return w, h
	case o.ShortSide == 0:
		return float64(o.Width), float64(o.Height)
	}
	times := func(over, under float64) {
		width, height = math.Floor(w*over/under), math.Floor(h*over/under)
	}
	times(float64(o.ShortSide), min(w, h))
	if width < float64(o.Width) {
		times(float64(o.Width), w)
	}
	if height < float64(o.Height) {
		times(float64(o.Height), h)
	}
	return width, height
}

var filters = [...]resample.Filter{Bilinear: resample.Triangle, Bicubic: resample.CatmullRom}

// resize hands write o.Height rows of o.Width pixels, with four samples each.
func resize[T raster.Sample](img image.Image, read raster.RowReader[T], o Options, write func(row []T, y int)) {
	if model := img.ColorModel(); o.Channels == Gray && model != color.GrayModel && model != color.Gray16Model {
		read = raster.AsGray(read)
	}
	bounds := img.Bounds()
	width, height := o.scaled(bounds.Size())
	across := resample.Extent{Size: bounds.Dx(), Scaled: width, Kept: o.Width}
	down := resample.Extent{Size: bounds.Dy(), Scaled: height, Kept: o.Height}
	resample.Resize(filters[o.Filter], across, down, func(row []T, x, y int) { read(row, bounds.Min.X+x, bounds.Min.Y+y) }, write)
}
