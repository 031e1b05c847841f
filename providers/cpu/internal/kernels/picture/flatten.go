package picture

import (
	"image"

	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/base/raster"
)

// Format is the order of a pixel's bytes.
type Format = raster.Order

// The formats. None has alpha, which is dropped.
const (
	RGB  = raster.RGB
	BGR  = raster.BGR
	Grey = raster.Red // of a pixel that has been made grey
)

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
			n := min(piece, bounds.Max.X-x)
			read(buffer[:4*n], x, y)
			raster.Pack(dst, buffer[:4*n], format)
			dst = dst[n*format.Channels():]
		}
	}
}
