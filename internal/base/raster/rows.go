package raster

import (
	"image"
	"image/color"
	"unsafe"
)

// Sample is one channel of a pixel.
type Sample interface{ uint8 | uint16 }

// A RowReader fills a row, which is not empty, with the pixels from (x, y) on. Each is red, green, blue
// and alpha, and is not premultiplied. It belongs to one goroutine.
type RowReader[T Sample] func(row []T, x, y int)

// Pixels views samples in fours.
func Pixels[T Sample](samples []T) [][4]T {
	return unsafe.Slice((*[4]T)(unsafe.Pointer(unsafe.SliceData(samples))), len(samples)/4)
}

// Alpha says what becomes of transparency.
type Alpha bool

// The choices. OverWhite leaves a pixel's fourth sample undefined.
const (
	KeepAlpha Alpha = false
	OverWhite Alpha = true
)

// IsDeep reports whether an image has 16 bits a channel.
func IsDeep(img image.Image) bool {
	model := img.ColorModel()
	return model == color.Gray16Model || model == color.RGBA64Model || model == color.NRGBA64Model
}

// Rows reads an image with 8 bits a channel.
func Rows(img image.Image, alpha Alpha) RowReader[uint8] {
	switch m := img.(type) {
	case *image.YCbCr:
		chroma := newChroma(m)
		return func(row []uint8, x, y int) {
			n := len(row) / 4
			cb, cr := chroma.row(x, y, n)
			kernelsFor(n).fromYCbCr(&row[0], first(m.Y[m.YOffset(x, y):], n), first(cb, n), first(cr, n), n)
		}
	case *image.Gray:
		return func(row []uint8, x, y int) {
			n := len(row) / 4
			kernelsFor(n).fromGray(&row[0], first(m.Pix[m.PixOffset(x, y):], n), n)
		}
	case *image.NRGBA:
		return func(row []uint8, x, y int) {
			if n, src := len(row)/4, m.Pix[m.PixOffset(x, y):]; alpha == OverWhite {
				kernelsFor(n).overWhite(&row[0], first(src, 4*n), n)
			} else {
				copy(row, src)
			}
		}
	case *image.RGBA:
		return func(row []uint8, x, y int) {
			if n, src := len(row)/4, m.Pix[m.PixOffset(x, y):]; alpha == OverWhite {
				kernelsFor(n).addWhite(&row[0], first(src, 4*n), n)
			} else {
				copy(row, src)
				unmultiply(row)
			}
		}
	case *image.Paletted:
		return palettedRows(m, alpha)
	}
	return narrowed(DeepRows(img, alpha))
}

// first checks that a kernel may read n elements.
func first(data []uint8, n int) *uint8 { return &data[:n:len(data)][0] }

func palettedRows(m *image.Paletted, alpha Alpha) RowReader[uint8] {
	var palette [256][4]uint8
	for i, c := range m.Palette[:min(len(m.Palette), len(palette))] {
		p := color.NRGBAModel.Convert(c).(color.NRGBA)
		palette[i] = [4]uint8{p.R, p.G, p.B, p.A}
		if alpha == OverWhite {
			overWhite(&palette[i][0], &palette[i][0], 1)
		}
	}
	return func(row []uint8, x, y int) {
		pixels := Pixels(row)
		for i, index := range m.Pix[m.PixOffset(x, y):][:len(pixels)] {
			pixels[i] = palette[index]
		}
	}
}

func narrowed(read RowReader[uint16]) RowReader[uint8] {
	var deep []uint16
	return func(row []uint8, x, y int) {
		if len(deep) != len(row) {
			deep = make([]uint16, len(row))
		}
		read(deep, x, y)
		for i, sample := range deep {
			row[i] = uint8(sample >> 8)
		}
	}
}

// DeepRows reads an image with 16 bits a channel.
func DeepRows(img image.Image, alpha Alpha) RowReader[uint16] {
	at := func(x, y int) color.RGBA64 { return color.RGBA64Model.Convert(img.At(x, y)).(color.RGBA64) }
	premultiplied := true
	switch m := img.(type) { // these are read without At, which allocates
	case *image.NRGBA64:
		at, premultiplied = func(x, y int) color.RGBA64 { return color.RGBA64(m.NRGBA64At(x, y)) }, false
	case *image.RGBA64, *image.Gray16, *image.CMYK, *image.NYCbCrA:
		at = m.(image.RGBA64Image).RGBA64At
	}
	return func(row []uint16, x, y int) {
		pixels := Pixels(row)
		for i := range pixels {
			c := at(x+i, y)
			pixels[i] = [4]uint16{c.R, c.G, c.B, c.A}
		}
		switch {
		case premultiplied && alpha == OverWhite:
			addWhite(&row[0], &row[0], len(pixels))
		case alpha == OverWhite:
			overWhite(&row[0], &row[0], len(pixels))
		case premultiplied:
			unmultiply(row)
		}
	}
}

func unmultiply[T Sample](row []T) {
	pixels, white := Pixels(row), uint32(^T(0))
	for i := range pixels {
		if p, a := &pixels[i], uint32(pixels[i][3]); a != 0 && a != white {
			for c := range 3 {
				p[c] = T(min(uint32(p[c])*white/a, white))
			}
		}
	}
}

// AsGray puts the luma of ITU-R BT.601 in each channel, rounded as Pillow rounds it.
func AsGray[T Sample](read RowReader[T]) RowReader[T] {
	return func(row []T, x, y int) {
		read(row, x, y)
		if n := len(row) / 4; unsafe.Sizeof(row[0]) == 1 {
			bytes := (*uint8)(unsafe.Pointer(&row[0]))
			kernelsFor(n).toGray(bytes, bytes, n)
		} else {
			toGray(&row[0], &row[0], n)
		}
	}
}
