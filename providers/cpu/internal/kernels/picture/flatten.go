package picture

import (
	"image"

	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/base/raster"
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
	const piece = 4096 // pixels between polls
	bounds, read := m.Bounds(), raster.Rows(m, raster.KeepAlpha)
	if format == Grey {
		read = raster.AsGray(read)
	}
	buffer := make([]uint8, 4*min(piece, bounds.Dx()))
	for y := bounds.Min.Y; y < bounds.Max.Y; y++ {
		for x := bounds.Min.X; x < bounds.Max.X; x += piece {
			team.Poll()
			row := buffer[:4*min(piece, bounds.Max.X-x)]
			read(row, x, y)
			for _, p := range raster.Pixels(row) {
				switch format {
				case RGB:
					dst[0], dst[1], dst[2] = p[0], p[1], p[2]
				case BGR:
					dst[0], dst[1], dst[2] = p[2], p[1], p[0]
				case Grey:
					dst[0] = p[0]
				}
				dst = dst[format.Channels():]
			}
		}
	}
}
