package vision

import (
	"encoding/binary"
	"image"
	"image/color"
)

const exifPrefix = "Exif\x00\x00"

// orientation finds the tag in EXIF data, which is laid out as a TIFF file. Like viewers, it takes
// damaged data for none, and returns 0.
func orientation(exif []byte) int {
	const tag, entrySize, typeLong = 0x112, 12, 4
	if len(exif) < 8 {
		return 0
	}
	var order binary.ByteOrder = binary.BigEndian
	if exif[0] == 'I' {
		order = binary.LittleEndian
	}
	directory := order.Uint32(exif[4:])
	if int64(directory) > int64(len(exif)-2) {
		return 0
	}
	entries := exif[directory+2:]
	for range min(int(order.Uint16(exif[directory:])), len(entries)/entrySize) {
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

func upright(img image.Image, orientation int) image.Image {
	turn, ok := map[int]struct{ mirror, flip, transpose bool }{
		2: {true, false, false}, 3: {true, true, false}, 4: {false, true, false},
		5: {false, false, true}, 6: {false, true, true}, 7: {true, true, true}, 8: {true, false, true},
	}[orientation]
	if !ok {
		return img
	}
	bounds := img.Bounds()
	width, height := bounds.Dx(), bounds.Dy()
	// The stored pixel (x, y) goes to the offset origin + x*across + y*down.
	origin, across, down, size := 0, 4, 4*width, image.Pt(width, height)
	if turn.transpose {
		across, down, size = 4*height, 4, image.Pt(height, width)
	}
	if turn.mirror {
		origin, across = origin+(width-1)*across, -across
	}
	if turn.flip {
		origin, down = origin+(height-1)*down, -down
	}
	turned, row, read := image.NewNRGBA(image.Rectangle{Max: size}), make([]color.NRGBA, width), rowReader(img)
	for y := range height {
		read(row, bounds.Min.X, bounds.Min.Y+y)
		for x, p := range row {
			to := turned.Pix[origin+x*across+y*down:][:4]
			to[0], to[1], to[2], to[3] = p.R, p.G, p.B, p.A
		}
	}
	return turned
}
