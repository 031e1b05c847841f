package vision_test

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"log"

	"github.com/ortgo/ortgo/tensor"
	"github.com/ortgo/ortgo/vision"
)

func plain(c color.Color) image.Image {
	img := image.NewRGBA(image.Rect(0, 0, 640, 480))
	draw.Draw(img, img.Rect, image.NewUniform(c), image.Point{}, draw.Src)
	return img
}

// Most classifiers that were trained on ImageNet take these options.
func ExampleTensor() {
	x, err := vision.Tensor(plain(color.White), vision.Options{
		Width: 224, Height: 224, ShortSide: 256,
		Mean: [3]float32{0.485, 0.456, 0.406},
		Std:  [3]float32{0.229, 0.224, 0.225},
	})
	if err != nil {
		log.Fatal(err)
	}
	data, _ := tensor.Data[float32](x)
	fmt.Printf("%v %.3f\n", x, data[0])
	// Output: float32[1 3 224 224] 2.249
}

// A batch takes its images one slice at a time.
func ExampleFill() {
	batch, err := tensor.New(tensor.Uint8, 2, 1, 2, 3)
	if err != nil {
		log.Fatal(err)
	}
	for i, img := range []image.Image{plain(color.RGBA{R: 255, A: 255}), plain(color.White)} {
		item, err := batch.Slice(0, i, i+1, 1)
		if err == nil {
			err = vision.Fill(item, img, vision.Options{Layout: vision.NHWC, Channels: vision.BGR})
		}
		if err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(tensor.Data[uint8](batch))
	// Output: [0 0 255 0 0 255 255 255 255 255 255 255] <nil>
}

func ExampleDecode() {
	var file bytes.Buffer // or os.ReadFile("cat.jpg")
	if err := png.Encode(&file, plain(color.White)); err != nil {
		log.Fatal(err)
	}

	img, err := vision.Decode(file.Bytes(), vision.DecodeOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(img.Bounds())

	_, err = vision.Decode(file.Bytes(), vision.DecodeOptions{MaxPixels: 100_000})
	fmt.Println(errors.Is(err, vision.ErrTooLarge))
	// Output:
	// (0,0)-(640,480)
	// true
}
