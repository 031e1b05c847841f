package picture

import (
	"image"
	"image/color"

	"github.com/ortgo/ortgo/internal/base/pool"
)

// Format is the order of a pixel's bytes.
type Format int

// The formats. None has alpha, which is dropped.
const (
	RGB Format = iota
	BGR
	Grey
)

// Channels is the number of bytes in a pixel.
func (f Format) Channels() int {
	if f == Grey {
		return 1
	}
	return 3
}

// Flatten writes an image row by row.
func Flatten(team *pool.Team, dst []byte, m image.Image, format Format) {
	bounds, at := m.Bounds(), reader(m)
	for y := bounds.Min.Y; y < bounds.Max.Y; y++ {
		team.Poll()
		for x := bounds.Min.X; x < bounds.Max.X; x++ {
			team.PollAt(x)
			switch r, g, b := at(x, y); format {
			case RGB:
				dst[0], dst[1], dst[2] = r, g, b
			case BGR:
				dst[0], dst[1], dst[2] = b, g, r
			case Grey:
				dst[0], _, _ = color.RGBToYCbCr(r, g, b)
			}
			dst = dst[format.Channels():]
		}
	}
}

func reader(m image.Image) func(x, y int) (r, g, b uint8) {
	switch m := m.(type) {
	case *image.YCbCr:
		return func(x, y int) (r, g, b uint8) { return color.YCbCrToRGB(smoothAt(m, x, y)) }
	case videoRange:
		return func(x, y int) (r, g, b uint8) { return videoToRGB(smoothAt(m.YCbCr, x, y)) }
	case *image.RGBA:
		return func(x, y int) (r, g, b uint8) { c := m.RGBAAt(x, y); return c.R, c.G, c.B }
	case *image.NRGBA:
		return func(x, y int) (r, g, b uint8) { c := m.NRGBAAt(x, y); return c.R, c.G, c.B }
	case *image.NRGBA64:
		return func(x, y int) (r, g, b uint8) { p := m.Pix[m.PixOffset(x, y):]; return p[0], p[2], p[4] }
	case *image.Gray:
		return func(x, y int) (r, g, b uint8) { c := m.GrayAt(x, y); return c.Y, c.Y, c.Y }
	}
	return func(x, y int) (r, g, b uint8) {
		c := color.NRGBAModel.Convert(m.At(x, y)).(color.NRGBA)
		return c.R, c.G, c.B
	}
}

// smoothAt interpolates chroma that has half the resolution, where package image repeats it.
func smoothAt(m *image.YCbCr, x, y int) (luma, cb, cr uint8) {
	// The neighbouring pixel on the side away from a pair's centre has the second nearest sample.
	otherX, otherY := x, y
	if m.SubsampleRatio == image.YCbCrSubsampleRatio420 || m.SubsampleRatio == image.YCbCrSubsampleRatio422 {
		otherX = min(max(x+x%2*2-1, 0), m.Rect.Max.X-1)
	}
	if m.SubsampleRatio == image.YCbCrSubsampleRatio420 || m.SubsampleRatio == image.YCbCrSubsampleRatio440 {
		otherY = min(max(y+y%2*2-1, 0), m.Rect.Max.Y-1)
	}
	own, beside, above, diagonal := m.COffset(x, y), m.COffset(otherX, y), m.COffset(x, otherY), m.COffset(otherX, otherY)
	mix := func(p []uint8) uint8 {
		return uint8((9*int(p[own]) + 3*(int(p[beside])+int(p[above])) + int(p[diagonal]) + 8) / 16)
	}
	return m.Y[m.YOffset(x, y)], mix(m.Cb), mix(m.Cr)
}

// videoToRGB is BT.601 with 14-bit coefficients and 6-bit fractions, the precision of WebP's reference decoder.
func videoToRGB(luma, cb, cr uint8) (r, g, b uint8) {
	times := func(x uint8, coefficient int) int { return int(x) * coefficient >> 8 }
	whole := func(x int) uint8 { return uint8(min(max(x>>6, 0), 255)) }
	y := times(luma, 19077)
	return whole(y + times(cr, 26149) - 14234), whole(y - times(cb, 6419) - times(cr, 13320) + 8708), whole(y + times(cb, 33050) - 17685)
}
