package vision

import (
	"crypto/rand"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"math"
	"testing"

	"github.com/ortgo/ortgo/internal/base/elements"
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

var twoPixels = &image.NRGBA{Pix: []uint8{255, 51, 0, 255, 10, 20, 30, 255}, Stride: 8, Rect: image.Rect(0, 0, 2, 1)}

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

// opaque hides an image's type.
type opaque struct{ image.Image }

func TestTransparencyIsLaidOverWhite(t *testing.T) {
	inks := color.Palette{color.NRGBA{}, color.NRGBA{A: 0xff}, color.NRGBA{R: 0xff, A: 0x33}}
	bounds := image.Rect(0, 0, 3, 1)
	for _, canvas := range []draw.Image{
		image.NewNRGBA(bounds), image.NewRGBA(bounds), image.NewNRGBA64(bounds), image.NewRGBA64(bounds), image.NewPaletted(bounds, inks),
	} {
		for x, ink := range inks {
			canvas.Set(x, 0, ink)
		}
		for _, img := range []image.Image{canvas, opaque{canvas}} {
			x, err := Tensor(img, Options{Layout: NHWC, Scale: 1})
			if err != nil {
				t.Fatal(err)
			}
			if got, want := onnxtest.Show(t, x), "float32[1 1 3 3] 255 255 255 0 0 0 255 204 204"; got != want {
				t.Errorf("%T: got %s, want %s", canvas, got, want)
			}
		}
	}
}

func BenchmarkFill(b *testing.B) {
	dst, _ := tensor.New(tensor.Float32, 1, 3, 224, 224)
	for _, size := range []image.Rectangle{image.Rect(0, 0, 4000, 3000), image.Rect(0, 0, 500, 375)} {
		jpeg, png, gray := image.NewYCbCr(size, image.YCbCrSubsampleRatio420), image.NewNRGBA(size), image.NewGray(size)
		for _, plane := range [][]uint8{jpeg.Y, jpeg.Cb, jpeg.Cr, png.Pix, gray.Pix} {
			_, _ = rand.Read(plane) // which never fails
		}
		for _, img := range []image.Image{jpeg, png, gray} {
			for filter, name := range []string{Bilinear: "bilinear", Bicubic: "bicubic"} {
				b.Run(fmt.Sprintf("%dx%d/%T/%s", size.Dx(), size.Dy(), img, name), func(b *testing.B) {
					for b.Loop() {
						if err := Fill(dst, img, Options{Filter: Filter(filter)}); err != nil {
							b.Fatal(err)
						}
					}
				})
			}
		}
	}
}

func TestLayoutsAndTypesHoldTheSamePixels(t *testing.T) {
	const width, height = 37, 2
	img := image.NewRGBA(image.Rect(0, 0, width, height))
	for i := range img.Pix {
		img.Pix[i] = uint8(i*7) | uint8(i%4/3*0xff)
	}
	for trial := range 8 {
		o := Options{Layout: Layout(trial & 1), Channels: Channels(trial >> 1 & 1), DType: tensor.Uint8}
		if trial >= 4 {
			o.DType, o.Scale, o.Mean = tensor.Float32, 1, [3]float32{1, 2, 3}
		}
		x, err := Tensor(img, o)
		if err != nil {
			t.Fatal(err)
		}
		list, _ := elements.Of(x)
		for i := range list.Len {
			pixel, c := i%(width*height), i/(width*height)
			if o.Layout == NHWC {
				pixel, c = i/3, i%3
			}
			sample := []int{RGB: c, BGR: 2 - c}[o.Channels]
			if want := float64(img.Pix[4*pixel+sample]) - float64(o.Mean[c]); list.Float(i) != want {
				t.Fatalf("%+v: element %d is %v, want %v", o, i, list.Float(i), want)
			}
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
