package vision

import (
	"cmp"
	"image"

	"github.com/ortgo/ortgo/internal/base/raster"
	"github.com/ortgo/ortgo/tensor"
)

// store fills a dense tensor on the host.
func store(dst *tensor.Tensor, img image.Image, o Options) error {
	switch {
	case o.DType == tensor.Uint8:
		return storeByTable(dst, img, o, func(_ int, pixel float32) uint8 { return uint8(pixel) })
	case raster.IsDeep(img):
		return storeDeep(dst, img, o)
	}
	return storeByTable(dst, img, o, o.normalize)
}

// normalize takes a pixel from 0 to 255.
func (o *Options) normalize(channel int, pixel float32) float32 {
	scaled := pixel / 255
	if o.Scale != 0 {
		scaled = float32(pixel * o.Scale) // the conversion keeps arm64 from fusing it
	}
	return (scaled - o.Mean[channel]) / cmp.Or(o.Std[channel], 1)
}

// channelOf returns the channel that holds red, green or blue, or the reverse.
func (o *Options) channelOf(c int) int {
	if o.Channels == BGR {
		return 2 - c
	}
	return c
}

// place says where a channel of a row starts in the tensor, and how far apart its elements are.
func (o *Options) place(channel, y int) (start, step int) {
	if o.Layout == NHWC {
		return y*o.Width*o.channels() + channel, o.channels()
	}
	return (channel*o.Height + y) * o.Width, 1
}

func storeDeep(dst *tensor.Tensor, img image.Image, o Options) error {
	data, err := tensor.Data[float32](dst)
	if err != nil {
		return err
	}
	resize(img, raster.DeepRows(img, raster.OverWhite), o, func(row []uint16, y int) {
		for c := range o.channels() {
			at, step := o.place(c, y)
			for i := o.channelOf(c); i < len(row); i, at = i+4, at+step {
				data[at] = o.normalize(c, float32(row[i])/257)
			}
		}
	})
	return nil
}

// storeByTable computes an element once for each of the 256 levels.
func storeByTable[T float32 | uint8](dst *tensor.Tensor, img image.Image, o Options, element func(channel int, pixel float32) T) error {
	data, err := tensor.Data[T](dst)
	if err != nil {
		return err
	}
	var tables [3][256]T
	for c := range o.channels() {
		for pixel := range tables[c] {
			tables[c][pixel] = element(c, float32(pixel))
		}
	}
	resize(img, raster.Rows(img, raster.OverWhite), o, func(row []uint8, y int) {
		for c := range o.channels() {
			start, step := o.place(c, y)
			lookUp(data[start:], step, raster.Pixels(row), o.channelOf(c), &tables[c])
		}
	})
	return nil
}

// lookUp takes four pixels at a time, since the loop would cost as much as its work.
func lookUp[T any](dst []T, step int, pixels [][4]uint8, sample int, table *[256]T) {
	sample &= 3
	at := 0
	for ; len(pixels) >= 4; pixels, at = pixels[4:], at+4*step {
		dst[at], dst[at+step] = table[pixels[0][sample]], table[pixels[1][sample]]
		dst[at+2*step], dst[at+3*step] = table[pixels[2][sample]], table[pixels[3][sample]]
	}
	for i := range pixels {
		dst[at+i*step] = table[pixels[i][sample]]
	}
}
