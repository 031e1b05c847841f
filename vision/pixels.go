package vision

import (
	"image"
	"image/color"
)

// pack returns a part of an image, with the channels interleaved.
func pack(img image.Image, part image.Rectangle, channels Channels) []uint8 {
	packed := make([]uint8, 0, part.Dx()*part.Dy()*Options{Channels: channels}.channels())
	row, read := make([]color.NRGBA, part.Dx()), rowReader(img)
	for y := part.Min.Y; y < part.Max.Y; y++ {
		read(row, part.Min.X, y)
		for _, p := range row {
			switch channels {
			case RGB:
				packed = append(packed, p.R, p.G, p.B)
			case BGR:
				packed = append(packed, p.B, p.G, p.R)
			case Gray:
				packed = append(packed, uint8((19595*uint32(p.R)+38470*uint32(p.G)+7471*uint32(p.B)+1<<15)>>16))
			}
		}
	}
	return packed
}

// rowReader returns a function that fills a row with the pixels from (x, y) on. The types that
// decoders return are read without At, which allocates.
func rowReader(img image.Image) func(row []color.NRGBA, x, y int) {
	at := func(x, y int) color.NRGBA { return straight(img.At(x, y)) }
	switch m := img.(type) {
	case *image.YCbCr:
		return func(row []color.NRGBA, x, y int) { readYCbCr(m, row, x, y) }
	case *image.NRGBA:
		at = m.NRGBAAt
	case *image.NRGBA64:
		at = func(x, y int) color.NRGBA { return narrow(m.NRGBA64At(x, y)) }
	case *image.Paletted:
		var palette [256]color.NRGBA
		for i, c := range m.Palette[:min(len(m.Palette), len(palette))] {
			palette[i] = straight(c)
		}
		at = func(x, y int) color.NRGBA { return palette[m.ColorIndexAt(x, y)] }
	case *image.RGBA, *image.RGBA64, *image.Gray, *image.Gray16, *image.CMYK:
		wide := m.(image.RGBA64Image)
		at = func(x, y int) color.NRGBA { return unmultiply(wide.RGBA64At(x, y)) }
	}
	return func(row []color.NRGBA, x, y int) {
		for i := range row {
			row[i] = at(x+i, y)
		}
	}
}

// straight keeps the colour of a transparent pixel where its type does.
func straight(c color.Color) color.NRGBA {
	switch c := c.(type) {
	case color.NRGBA:
		return c
	case color.NRGBA64:
		return narrow(c)
	case color.NYCbCrA:
		r, g, b := color.YCbCrToRGB(c.Y, c.Cb, c.Cr)
		return color.NRGBA{r, g, b, c.A}
	}
	r, g, b, a := c.RGBA()
	return unmultiply(color.RGBA64{uint16(r), uint16(g), uint16(b), uint16(a)})
}

func narrow(c color.NRGBA64) color.NRGBA {
	return color.NRGBA{uint8(c.R >> 8), uint8(c.G >> 8), uint8(c.B >> 8), uint8(c.A >> 8)}
}

func unmultiply(c color.RGBA64) color.NRGBA {
	if c.A != 0 && c.A != 0xffff {
		divide := func(v uint16) uint16 { return uint16(min(uint32(v)*0xffff/uint32(c.A), 0xffff)) }
		c.R, c.G, c.B = divide(c.R), divide(c.G), divide(c.B)
	}
	return narrow(color.NRGBA64(c))
}

// readYCbCr interpolates halved chroma as libjpeg does. Package image repeats it, which leaves
// steps along coloured edges.
func readYCbCr(m *image.YCbCr, row []color.NRGBA, x, y int) {
	ratio, bounds := m.SubsampleRatio, m.Rect
	// Go's chroma offsets round towards zero, so negative coordinates do not pair up evenly.
	even := bounds.Min.X >= 0 && bounds.Min.Y >= 0
	halvedX := even && (ratio == image.YCbCrSubsampleRatio420 || ratio == image.YCbCrSubsampleRatio422)
	halvedY := even && (ratio == image.YCbCrSubsampleRatio420 || ratio == image.YCbCrSubsampleRatio440)
	// neighbour is a coordinate in the second nearest chroma sample.
	neighbour := func(v, low, high int) int { return min(max(v+2*(v&1)-1, low), high-1) }
	down := 0
	if halvedY {
		down = m.COffset(x, neighbour(y, bounds.Min.Y, bounds.Max.Y)) - m.COffset(x, y)
	}
	start := m.COffset(x, y) - x/2
	for i, luma := range m.Y[m.YOffset(x, y):][:len(row)] {
		near, far := start+(x+i)/2, start+neighbour(x+i, bounds.Min.X, bounds.Max.X)/2
		if !halvedX {
			near = m.COffset(x+i, y)
			far = near
		}
		blend := func(plane []uint8) uint8 {
			sum := 9*int(plane[near]) + 3*(int(plane[far])+int(plane[near+down])) + int(plane[far+down])
			return uint8((sum + 8 - (x+i)&1) >> 4) // halves round up and down in turn
		}
		r, g, b := color.YCbCrToRGB(luma, blend(m.Cb), blend(m.Cr))
		row[i] = color.NRGBA{r, g, b, 0xff}
	}
}
