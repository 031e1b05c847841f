// Package vision turns images into the tensors that vision models take.
//
// It resizes as Pillow does, with which most of those models were trained. A model's card or its
// preprocessor_config.json gives the values for [Options].
package vision

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"math"

	"github.com/ortgo/ortgo/tensor"
)

// Layout is the order of a tensor's axes: batch, channels, height and width.
type Layout int

// The layouts. Models from PyTorch mostly take NCHW, and those from TensorFlow NHWC.
const (
	NCHW Layout = iota
	NHWC
)

// Channels says which channels a tensor has, and in what order.
type Channels int

// The channels. Gray is one channel, the luma of ITU-R BT.601.
const (
	RGB Channels = iota
	BGR
	Gray
)

// Filter is the interpolation of a resize.
type Filter int

// The filters. Both are antialiased.
const (
	Bilinear Filter = iota
	Bicubic
)

// Options say how an image becomes a tensor. The zero value keeps the image's size, and gives
// RGB in NCHW as float32 from 0 to 1.
//
// A transparent image is laid over white. One with 16 bits a channel keeps them in float32, as fractions
// of the levels from 0 to 255.
type Options struct {
	// Width and Height are those of the tensor. The image is stretched to them unless ShortSide is set.
	Width, Height int
	// ShortSide keeps the image's proportions: it is resized until its shorter side is this long, or
	// further if it would not cover Width by Height, and that much is cut from its centre.
	ShortSide int
	Filter    Filter

	Layout   Layout
	Channels Channels
	// DType is tensor.Float32, the default, or tensor.Uint8, which holds the pixels as they are.
	DType tensor.DType

	// A float32 element is (pixel*Scale - Mean[c]) / Std[c], for a pixel from 0 to 255 in the
	// tensor's channel c. If unset, Scale is 1/255 and Std is 1.
	Scale     float32
	Mean, Std [3]float32
}

// Tensor returns an image as a new batch of one, such as float32[1 3 224 224].
func Tensor(img image.Image, o Options) (*tensor.Tensor, error) {
	if err := errors.Join(checkImage(img), o.check()); err != nil {
		return nil, err
	}
	if o.Width == 0 {
		width, height := o.scaled(img.Bounds().Size())
		if err := checkSize(width, height); err != nil {
			return nil, err
		}
		o.Width, o.Height = int(width), int(height)
	}
	shape := []int{1, o.channels(), o.Height, o.Width}
	if o.Layout == NHWC {
		shape = []int{1, o.Height, o.Width, o.channels()}
	}
	t, err := tensor.New(cmp.Or(o.DType, tensor.Float32), shape...)
	if err != nil {
		return nil, err
	}
	if err := Fill(t, img, o); err != nil {
		return nil, err
	}
	return t, nil
}

// Fill is [Tensor] for a tensor that exists: one that is bound to a Runner, or a slice of a batch.
// It holds one image, with or without the batch axis, and supplies Width, Height and DType if
// those are unset. Several goroutines may fill different slices of one batch.
func Fill(dst *tensor.Tensor, img image.Image, o Options) error {
	if err := errors.Join(checkImage(img), o.adopt(dst)); err != nil {
		return err
	}
	if !dst.IsDense() || dst.Device() != "" {
		dense, err := tensor.New(dst.DType(), dst.Shape().Dims()...)
		if err == nil {
			err = Fill(dense, img, o)
		}
		if err != nil {
			return err
		}
		return dst.CopyFrom(dense)
	}
	return store(dst, img, o)
}

func (o *Options) channels() int {
	if o.Channels == Gray {
		return 1
	}
	return 3
}

// adopt completes the options from the tensor, and checks them.
func (o *Options) adopt(dst *tensor.Tensor) error {
	if dst.DType() == tensor.Undefined {
		return tensor.ErrMoved
	}
	shape := dst.Shape().Dims()
	if len(shape) == 4 && shape[0] == 1 {
		shape = shape[1:]
	}
	if len(shape) != 3 || dst.Shape().Len() == 0 {
		return fmt.Errorf("%v is not one image: for item i of a batch, pass batch.Slice(0, i, i+1, 1)", dst)
	}
	layout, channels, height, width := "NCHW", shape[0], shape[1], shape[2]
	if o.Layout == NHWC {
		layout, height, width, channels = "NHWC", shape[0], shape[1], shape[2]
	}
	o.Width, o.Height, o.DType = cmp.Or(o.Width, width), cmp.Or(o.Height, height), cmp.Or(o.DType, dst.DType())
	if channels != o.channels() || width != o.Width || height != o.Height || o.DType != dst.DType() {
		return fmt.Errorf("%v does not fit the options, which ask for %v in %s with %d channels, height %d and width %d",
			dst, o.DType, layout, o.channels(), o.Height, o.Width)
	}
	return o.check()
}

func (o Options) check() error {
	switch {
	case o.Width < 0 || o.Height < 0 || (o.Width == 0) != (o.Height == 0):
		return fmt.Errorf("the width %d and the height %d must both be positive, or both unset", o.Width, o.Height)
	case o.ShortSide < 0 || o.ShortSide > maxPixels:
		return fmt.Errorf("the short side cannot be %d", o.ShortSide)
	case o.Filter < 0 || o.Filter > Bicubic || o.Layout < 0 || o.Layout > NHWC || o.Channels < 0 || o.Channels > Gray:
		return fmt.Errorf("one of filter %d, layout %d and channels %d is unknown", o.Filter, o.Layout, o.Channels)
	case o.DType != tensor.Undefined && o.DType != tensor.Float32 && o.DType != tensor.Uint8:
		return fmt.Errorf("an image becomes float32 or uint8, not %v", o.DType)
	case o.DType == tensor.Uint8 && (o.Scale != 0 || o.Mean != [3]float32{} || o.Std != [3]float32{}):
		return errors.New("uint8 holds the pixels as they are, so it takes no scale, mean or standard deviation")
	}
	for c := range o.channels() {
		if o.Std[c] == 0 && o.Std != [3]float32{} {
			return fmt.Errorf("the standard deviation %v is 0 for channel %d", o.Std, c)
		}
		if white := float64((float32(255*cmp.Or(o.Scale, 1.0/255)) - o.Mean[c]) / cmp.Or(o.Std[c], 1)); math.IsNaN(white) || math.IsInf(white, 0) {
			return fmt.Errorf("the scale %v, mean %v and standard deviation %v turn white into %v", o.Scale, o.Mean, o.Std, white)
		}
	}
	return checkSize(float64(o.Width), float64(o.Height))
}

// maxPixels keeps every offset within 32 bits.
const maxPixels = 1 << 28

func checkSize(width, height float64) error {
	if width*height > maxPixels {
		return fmt.Errorf("%w: %.0f by %.0f is more than %d", ErrTooLarge, width, height, maxPixels)
	}
	return nil
}

func checkImage(img image.Image) error {
	if img == nil || img.Bounds().Empty() {
		return errors.New("the image has no pixels")
	}
	b := img.Bounds()
	return checkSize(float64(b.Max.X)-float64(b.Min.X), float64(b.Max.Y)-float64(b.Min.Y))
}
