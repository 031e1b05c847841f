package raster

import (
	"image"
	"image/draw"
)

// mendWebP converts a lossy image, whose luma runs from 16 to 235. Package image knows only JPEG's full range.
func mendWebP(img image.Image, _ image.Point) image.Image {
	planes, lossy := img.(*image.YCbCr)
	withAlpha, hasAlpha := img.(*image.NYCbCrA)
	if hasAlpha {
		planes = &withAlpha.YCbCr
	} else if !lossy {
		return img
	}
	bounds := planes.Rect
	converted, chroma := image.NewNRGBA(bounds), newChroma(planes)
	chroma.bias = [2]int{8, 8}
	for y := bounds.Min.Y; y < bounds.Max.Y; y++ {
		cb, cr := chroma.row(bounds.Min.X, y, bounds.Dx())
		row, luma := converted.Pix[converted.PixOffset(bounds.Min.X, y):], planes.Y[planes.YOffset(bounds.Min.X, y):]
		for i := range cb {
			p := row[4*i:][:4]
			p[0], p[1], p[2] = videoToRGB(luma[i], cb[i], cr[i])
			p[3] = 0xff
			if hasAlpha {
				p[3] = withAlpha.A[withAlpha.AOffset(bounds.Min.X+i, y)]
			}
		}
	}
	return converted
}

// videoToRGB is BT.601 with 14-bit coefficients and 6-bit fractions, the precision of WebP's reference decoder.
func videoToRGB(luma, cb, cr uint8) (r, g, b uint8) {
	times := func(x uint8, coefficient int32) int32 { return int32(x) * coefficient >> 8 }
	y := times(luma, 19077)
	return clamp((y + times(cr, 26149) - 14234) >> 6), clamp((y - times(cb, 6419) - times(cr, 13320) + 8708) >> 6), clamp((y + times(cb, 33050) - 17685) >> 6)
}

// mendBMP takes a fourth byte that is always 0 for padding, as viewers do, and not for an image that shows nothing.
func mendBMP(img image.Image, _ image.Point) image.Image {
	m, ok := img.(*image.NRGBA)
	if !ok {
		return img
	}
	for i := 3; i < len(m.Pix); i += 4 {
		if m.Pix[i] != 0 {
			return m
		}
	}
	for i := 3; i < len(m.Pix); i += 4 {
		m.Pix[i] = 0xff
	}
	return m
}

// mendGIF puts a first frame that covers only a part of the picture in its place.
func mendGIF(frame image.Image, size image.Point) image.Image {
	if frame.Bounds().Size() == size {
		return frame
	}
	canvas := image.NewNRGBA(image.Rectangle{Max: size})
	draw.Draw(canvas, frame.Bounds(), frame, frame.Bounds().Min, draw.Src)
	return canvas
}

// invert is for a fax whose tags say that its "white" runs are black.
func invert(img image.Image, _ image.Point) image.Image {
	if m, ok := img.(*image.Gray); ok {
		for i, level := range m.Pix {
			m.Pix[i] = ^level
		}
	}
	return img
}
