package inputs

import (
	"image"
	"image/png"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/tensor"
	"github.com/ortgo/ortgo/vision"
)

// redAndBlue is a PNG file of two pixels, side by side.
var redAndBlue = func() string {
	var file strings.Builder
	_ = png.Encode(&file, &image.NRGBA{Pix: []uint8{255, 0, 0, 255, 0, 0, 255, 255}, Stride: 8, Rect: image.Rect(0, 0, 2, 1)})
	return file.String()
}()

var imageCases = []loadCase{
	{"x float32 ? 3 ? ?", "a.png", redAndBlue, "float32[1 3 1 2] 1 0 0 0 0 1", "2x1, RGB, NCHW, from 0 to 1; many models need"},
	{"x float16 ? ? 3", "a.png", redAndBlue, "float16[1 2 3] 1 0 0 0 0 1", "NHWC"},
	{"x uint8 1 1 1 3", "a.png", redAndBlue, "uint8[1 1 1 3] 128 0 128", "stretched to 1x1"},
	{"x int32 1 1 2 2", "a.jpg", redAndBlue, "int32[1 1 2 2] 76 29 76 29", "gray"},
	{"x uint8 1 1 2 ?", "a.png", redAndBlue, "uint8[1 1 2 4] 76 64 41 29 76 64 41 29", "to 4x2"},
	{"x uint8 4 4", "a.png", redAndBlue, "uint8[4 4]" + strings.Repeat(" 76 64 41 29", 4), "gray"},
	{"x float32 1 4 8 8", "a.png", redAndBlue, "!not one of 1 or 3 channels", ""},
	{"x float32 ? 13", "a.png", redAndBlue, "!the file is an image, but the model takes float32[? 13]", ""},
	{"x int8 ? 3 ? ?", "a.png", redAndBlue, "!255 is outside the range of int8", ""},
	{"x float32 ? 3 ? ?", "a.png", redAndBlue[:40], "!decoding PNG", ""},
}

func TestImages(t *testing.T) {
	checkAll(t, imageCases)
	for _, c := range []struct {
		options            ImageOptions
		inputs, want, note string
	}{
		{ImageOptions{Crop: true}, "x uint8 1 3 1 1", "uint8[1 3 1 1] 255 0 0", "cropped to 1x1"},
		{ImageOptions{Options: vision.Options{Layout: vision.NHWC}, LayoutSet: true}, "x uint8 ? ? ? ?", "uint8[1 1 2 3] 255 0 0 0 0 255", "NHWC"},
		{ImageOptions{Options: vision.Options{Scale: 1, Mean: [3]float32{5, 5, 5}}}, "x float32 1 1 ? ?", "float32[1 1 1 2] 71 24", "from -5 to 250"},
		{ImageOptions{Options: vision.Options{Width: 5, Height: 5}}, "x float32 1 3 8 8", "!not 5 wide and 5 high", ""},
		{ImageOptions{ChannelsSet: true}, "x float32 1 1 8 8", "!does not have the channels RGB", ""},
		{ImageOptions{DecodeOptions: vision.DecodeOptions{MaxPixels: 1}}, "x float32 1 3 8 8", "!--limit image-pixels", ""},
	} {
		loadCase{c.inputs, "a.png", redAndBlue, c.want, c.note}.check(t, Loader{Image: c.options})
	}
}

func TestModelThatDecodesGetsTheFile(t *testing.T) {
	var l Loader
	declared, values := signature("x uint8 ?"), Values{}
	if err := l.assign(values, argument{}, []byte(redAndBlue), declared); err != nil {
		t.Fatal(err)
	}
	if got, err := values["x"].(*tensor.Tensor).Bytes(); string(got) != redAndBlue || l.Images != 0 {
		t.Errorf("got %q, %v, after decoding %d images", got, err, l.Images)
	}
}
