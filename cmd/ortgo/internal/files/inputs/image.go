package inputs

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"math"
	"slices"
	"time"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/disk"
	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/elements"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/tensor"
	"github.com/ortgo/ortgo/vision"
)

// ImageOptions say how an image becomes an input. What they leave unset comes from the input's type.
type ImageOptions struct {
	vision.Options
	vision.DecodeOptions
	// LayoutSet and ChannelsSet say that those options were chosen, since their zero values are choices too.
	LayoutSet, ChannelsSet bool
	// Crop keeps the proportions even without a ShortSide.
	Crop bool
}

func (l *Loader) image(file []byte, declared graph.Type) (tensor.Value, error) {
	if declared.DType == tensor.Uint8 && len(declared.Dims) == 1 {
		return tensor.Of(file, len(file)) // the model decodes it
	}
	start := time.Now()
	img, err := vision.Decode(file, l.Image.DecodeOptions)
	if errors.Is(err, vision.ErrTooLarge) {
		return nil, fmt.Errorf("%w: see --limit image-pixels", err)
	} else if err != nil {
		return nil, err
	}
	decoded, size := time.Now(), img.Bounds().Size()
	o, plain, err := l.Image.complete(declared, size)
	if err != nil {
		return nil, err
	}
	const largestPixel = 3 * 4
	if err := disk.Reserve(limit.Product(o.Width, o.Height, largestPixel)); err != nil {
		return nil, err
	}
	t, err := vision.Tensor(img, o)
	if err == nil && plain {
		t, err = t.Reshape(o.Height, o.Width)
	}
	if err != nil {
		return nil, err
	}
	l.Images, l.Decoding, l.Resizing = l.Images+1, l.Decoding+decoded.Sub(start), l.Resizing+time.Since(decoded)
	l.notef("%s", describeImage(size, o))
	return t, nil
}

// complete fills in the options. Plain says that the input has no axis for channels.
func (given ImageOptions) complete(declared graph.Type, size image.Point) (o vision.Options, plain bool, err error) {
	o = given.Options
	class := elements.ClassOf(declared.DType)
	if class == elements.Signed || class == elements.Unsigned {
		o.DType = tensor.Uint8
	}
	sizes := []int{graph.Dynamic, graph.Dynamic, graph.Dynamic}
	if declared.Ranked {
		sizes = nil
		for _, dim := range declared.Dims[max(len(declared.Dims)-3, 0):] {
			sizes = append(sizes, dim.Size)
		}
	}
	colours := func(size int) bool { return size == 1 || size == 3 }
	if !given.LayoutSet && len(sizes) == 3 && colours(sizes[2]) && sizes[0] != 3 {
		o.Layout = vision.NHWC
	}
	var channels, height, width int
	switch rank := len(declared.Dims); {
	case (rank == 2 || rank == 3 && sizes[0] != 3) && min(sizes[rank-2], sizes[rank-1]) > 3:
		plain, channels, height, width = true, 1, sizes[rank-2], sizes[rank-1]
	case len(sizes) < 3:
	case o.Layout == vision.NHWC:
		height, width, channels = sizes[0], sizes[1], sizes[2]
	default:
		channels, height, width = sizes[0], sizes[1], sizes[2]
	}
	if channels == 1 && !given.ChannelsSet {
		o.Channels = vision.Gray
	}
	switch {
	case declared.Kind != graph.TensorKind || class == elements.String || class == elements.Bool,
		channels != graph.Dynamic && !colours(channels), width == 0 || height == 0,
		channels == graph.Dynamic && (sizes[0] == 3 || sizes[2] == 3): // they are at the other end
		return o, false, fmt.Errorf("the file is an image, but the model takes %v, which is not one of 1 or 3 channels in %s", declared, layouts[o.Layout])
	case colours(channels) && (channels == 1) != (o.Channels == vision.Gray):
		return o, false, fmt.Errorf("the model takes %v, which does not have the channels %s", declared, channelNames[o.Channels])
	case o.Width > 0 && (width > 0 && width != o.Width || height > 0 && height != o.Height):
		return o, false, fmt.Errorf("the model takes %v, which is not %d wide and %d high", declared, o.Width, o.Height)
	}
	if o.Width == 0 {
		o.Width, o.Height = openSides(width, height, size, o.ShortSide)
	}
	if given.Crop {
		o.ShortSide = cmp.Or(o.ShortSide, min(o.Width, o.Height))
	}
	return o, plain, nil
}

// openSides gives the sides that the model leaves open the image's proportions.
func openSides(width, height int, size image.Point, shortSide int) (int, int) {
	over, under := cmp.Or(shortSide, min(size.X, size.Y)), min(size.X, size.Y)
	if width > 0 {
		over, under = width, size.X
	} else if height > 0 {
		over, under = height, size.Y
	}
	side := func(fixed, own int) int {
		if fixed > 0 {
			return fixed
		}
		return int(min(max(float64(own)*float64(over)/float64(under), 1), math.MaxInt32))
	}
	return side(width, size.X), side(height, size.Y)
}

var (
	layouts      = map[vision.Layout]string{vision.NCHW: "NCHW", vision.NHWC: "NHWC"}
	channelNames = map[vision.Channels]string{vision.RGB: "RGB", vision.BGR: "BGR", vision.Gray: "gray"}
)

// describeImage tells the user what a model file cannot: whether this is what the model was trained on.
func describeImage(size image.Point, o vision.Options) string {
	text := fmt.Sprintf("%dx%d", size.X, size.Y)
	if o.ShortSide > 0 {
		text += fmt.Sprintf(" resized and cropped to %dx%d", o.Width, o.Height)
	} else if size != image.Pt(o.Width, o.Height) {
		text += fmt.Sprintf(" stretched to %dx%d", o.Width, o.Height)
	}
	text += ", " + channelNames[o.Channels] + ", " + layouts[o.Layout]
	if o.DType == tensor.Uint8 {
		return text + ", from 0 to 255"
	}
	var ends []float32
	for c, mean := range o.Mean {
		std := cmp.Or(o.Std[c], 1)
		ends = append(ends, -mean/std, (255*cmp.Or(o.Scale, 1.0/255)-mean)/std)
	}
	text += fmt.Sprintf(", from %.3g to %.3g", slices.Min(ends)+0, slices.Max(ends))
	if o.Scale == 0 && o.Mean == [3]float32{} && o.Std == [3]float32{} {
		text += "; many models need --image-mean and --image-std"
	}
	return text
}
