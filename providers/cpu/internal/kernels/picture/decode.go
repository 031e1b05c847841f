// Package picture turns image files into bytes of colour.
package picture

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/jpeg"
	"image/png"
	"io"

	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"
	"golang.org/x/image/webp"

	"github.com/ortgo/ortgo/internal/base/pool"
)

type codec struct {
	name   string
	magic  string
	config func(io.Reader) (image.Config, error)
	decode func(io.Reader) (image.Image, error)
}

// The decoders are called directly, so what a program registers with package image changes nothing.
var codecs = []codec{
	{"PNG", "\x89PNG", png.DecodeConfig, png.Decode},
	{"JPEG", "\xff\xd8", jpeg.DecodeConfig, jpeg.Decode},
	{"BMP", "BM", bmp.DecodeConfig, bmp.Decode},
	{"TIFF", "II*\x00", tiff.DecodeConfig, tiff.Decode},
	{"TIFF", "MM\x00*", tiff.DecodeConfig, tiff.Decode},
	{"WebP", "RIFF", webp.DecodeConfig, decodeWebP},
	{"PNM", "P", configPNM, decodePNM},
}

// Decode reads a PNG, JPEG, BMP, TIFF, WebP or PNM file, if admit accepts the size that it declares.
func Decode(team *pool.Team, file []byte, admit func(width, height int) error) (image.Image, error) {
	for _, c := range codecs {
		if bytes.HasPrefix(file, []byte(c.magic)) {
			m, err := c.read(team, file, admit)
			if err != nil {
				return nil, fmt.Errorf("decoding %s: %w", c.name, err)
			}
			return m, nil
		}
	}
	if bytes.HasPrefix(file, []byte("\x00\x00\x00\x0cjP  ")) || bytes.HasPrefix(file, []byte("\xff\x4f\xff\x51")) {
		return nil, errors.New("JPEG 2000 is not supported")
	}
	return nil, errors.New("the stream is not PNG, JPEG, BMP, TIFF, WebP or PNM")
}

func (c codec) read(team *pool.Team, file []byte, admit func(width, height int) error) (image.Image, error) {
	declared, err := c.config(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	if w, h := declared.Width, declared.Height; w < 1 || h < 1 {
		return nil, fmt.Errorf("it declares %d by %d pixels, but must have at least one", w, h)
	}
	if err := admit(declared.Width, declared.Height); err != nil {
		return nil, fmt.Errorf("it declares %d by %d pixels: %w", declared.Width, declared.Height, err)
	}
	return c.decode(polledReader{bytes.NewReader(file), team})
}

// videoRange is YCbCr with luma from 16 to 235. Package image knows only JPEG's full range.
type videoRange struct{ *image.YCbCr }

func decodeWebP(r io.Reader) (image.Image, error) {
	m, err := webp.Decode(r)
	switch m := m.(type) {
	case *image.YCbCr:
		return videoRange{m}, err
	case *image.NYCbCrA:
		return videoRange{&m.YCbCr}, err
	}
	return m, err
}
