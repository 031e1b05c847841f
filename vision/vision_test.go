package vision

import (
	"fmt"
	"image"
	"image/draw"
	"math"
	"testing"

	"github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/tensor"
)

func TestResizeAsPillow(t *testing.T) {
	source := decoded(t, pillow(t, "source")["source"], DecodeOptions{})
	// The same pixels, in the middle of a larger image that does not start at the origin.
	canvas := image.NewNRGBA(image.Rect(-9, -9, 40, 40))
	inset := canvas.SubImage(source.Bounds().Add(image.Pt(-3, 5))).(*image.NRGBA)
	draw.Draw(inset, inset.Rect, source, image.Point{}, draw.Src)
	for name, want := range pillow(t, "resize/*") {
		var o Options
		var filter string
		if _, err := fmt.Sscan(name, &filter, &o.Width, &o.Height, &o.ShortSide); err != nil {
			t.Fatal(err)
		}
		if filter == "bicubic" {
			o.Filter = Bicubic
		}
		if d := max(distance(t, source, o, want), distance(t, inset, o, want)); d != 0 {
			t.Errorf("%s is up to %d levels from Pillow's", name, d)
		}
	}
	if d := distance(t, source, Options{Channels: Gray}, pillow(t, "gray")["gray"]); d != 0 {
		t.Errorf("gray is up to %d levels from Pillow's", d)
	}
}

var twoPixels = &image.NRGBA{Pix: []uint8{255, 51, 0, 255, 10, 20, 30, 0}, Stride: 8, Rect: image.Rect(0, 0, 2, 1)}

func TestOptions(t *testing.T) {
	for want, o := range map[string]Options{
		"float32[1 3 1 2] 1 0.039215688 0.2 0.078431375 0 0.11764706": {},
		"float32[1 1 2 3] 254 24.5 -0.75 9 9 6.75":                    {Layout: NHWC, Scale: 1, Mean: [3]float32{1, 2, 3}, Std: [3]float32{1, 2, 4}},
		"float32[1 3 1 2] -1 29 51 20 255 10":                         {Channels: BGR, Scale: 1, Mean: [3]float32{1}},
		"uint8[1 1 1 2] 106 18":                                       {Channels: Gray, DType: tensor.Uint8},
		"uint8[1 1 2 2] 106 18 106 18":                                {Channels: Gray, DType: tensor.Uint8, Width: 2, Height: 2},
	} {
		x, err := Tensor(twoPixels, o)
		if err != nil {
			t.Fatal(err)
		}
		if got := onnxtest.Show(t, x); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestBadOptions(t *testing.T) {
	for want, o := range map[string]Options{
		"both be positive": {Width: 3}, "short side": {ShortSide: -1}, "unknown": {Filter: 9}, "not int32": {DType: tensor.Int32},
		"takes no scale": {DType: tensor.Uint8, Scale: 1}, "0 for channel 1": {Std: [3]float32{1}},
		"white into +Inf": {Scale: math.MaxFloat32}, "too many pixels": {Width: 1 << 20, Height: 1 << 20},
	} {
		_, err := Tensor(twoPixels, o)
		onnxtest.WantError(t, err, want)
	}
	_, err := Tensor(nil, Options{})
	onnxtest.WantError(t, err, "no pixels")
	batch, _ := tensor.New(tensor.Float32, 2, 3, 4, 4)
	onnxtest.WantError(t, Fill(batch, twoPixels, Options{}), "batch.Slice")
	item, _ := batch.Slice(0, 0, 1, 1)
	onnxtest.WantError(t, Fill(item, twoPixels, Options{Layout: NHWC}), "does not fit")
}
