package raster

import (
	"encoding/binary"
	"image"
	"unsafe"
)

const exifPrefix = "Exif\x00\x00"

// orientation finds the tag in EXIF data, which is laid out as a TIFF file. Like viewers, it takes
// damaged data for none, and returns 0.
func orientation(exif []byte) int { return tiffTag(exif, 0x112) }

// tiffTag returns a number from the first directory, or 0.
func tiffTag(file []byte, tag uint16) int {
	const entrySize, typeLong = 12, 4
	if len(file) < 8 {
		return 0
	}
	var order binary.ByteOrder = binary.BigEndian
	if file[0] == 'I' {
		order = binary.LittleEndian
	}
	directory := order.Uint32(file[4:])
	if int64(directory) > int64(len(file)-2) {
		return 0
	}
	entries := file[directory+2:]
	for range min(int(order.Uint16(file[directory:])), len(entries)/entrySize) {
		if order.Uint16(entries) == tag {
			if order.Uint16(entries[2:]) == typeLong {
				return int(order.Uint32(entries[8:]))
			}
			return int(order.Uint16(entries[8:]))
		}
		entries = entries[entrySize:]
	}
	return 0
}

type turn struct{ mirror, flip, transpose bool }

var turns = map[int]turn{
	2: {true, false, false}, 3: {true, true, false}, 4: {false, true, false},
	5: {false, false, true}, 6: {false, true, true}, 7: {true, true, true}, 8: {true, false, true},
}

// Upright undoes an EXIF orientation. It keeps the image's depth and its alpha.
func Upright(img image.Image, orientation int) image.Image {
	t, ok := turns[orientation]
	if !ok {
		return img
	}
	bounds := img.Bounds()
	turned := image.Rect(0, 0, bounds.Dx(), bounds.Dy())
	if t.transpose {
		turned = image.Rect(0, 0, bounds.Dy(), bounds.Dx())
	}
	if !IsDeep(img) {
		m := image.NewNRGBA(turned)
		place(Pixels(m.Pix), Rows(img, KeepAlpha), bounds, t)
		return m
	}
	m := image.NewNRGBA64(turned)
	samples := unsafe.Slice((*uint16)(unsafe.Pointer(&m.Pix[0])), len(m.Pix)/2)
	place(Pixels(samples), DeepRows(img, KeepAlpha), bounds, t)
	for i, sample := range samples {
		binary.BigEndian.PutUint16(m.Pix[2*i:], sample)
	}
	return m
}

func place[T Sample](dst [][4]T, read RowReader[T], bounds image.Rectangle, t turn) {
	width, height := bounds.Dx(), bounds.Dy()
	// The stored pixel (x, y) goes to origin + x*across + y*down. A transposition moves a band of rows
	// at a time, so that it writes whole cache lines.
	origin, across, down, band := 0, 1, width, 1
	if t.transpose {
		across, down, band = height, 1, min(32, height)
	}
	if t.mirror {
		origin, across = origin+(width-1)*across, -across
	}
	if t.flip {
		origin, down = origin+(height-1)*down, -down
	}
	samples := make([]T, 4*width*band)
	pixels := Pixels(samples)
	for top := 0; top < height; top += band {
		rows := min(band, height-top)
		for y := range rows {
			read(samples[4*width*y:][:4*width], bounds.Min.X, bounds.Min.Y+top+y)
		}
		for x := range width {
			for to, from := origin+x*across+top*down, x; from < rows*width; to, from = to+down, from+width {
				dst[to] = pixels[from]
			}
		}
	}
}
