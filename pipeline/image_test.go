package pipeline

import (
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"strings"
	"testing"

	. "github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/tensor"
)

func plain(c color.Color, bounds image.Rectangle) image.Image {
	img := image.NewRGBA(bounds)
	draw.Draw(img, bounds, image.NewUniform(c), image.Point{}, draw.Src)
	return img
}

// colourModel has an image's mean colour for its logits, in the given shape, and one box.
func colourModel(t *testing.T, config, preprocessor string, shape ...int64) string {
	const rawData = 9
	g := Field(Nodes, Node("GlobalAveragePool", "mean", "pixel_values"), Node("Reshape", "logits", "mean", "shape"), Node("Identity", "pred_boxes", "box")).
		With(Initializers, Tensor("shape", tensor.Int64, len(shape)).With(rawData, Raw(shape...)), Tensor("box", tensor.Float32, 1, 1, 4).With(rawData, Raw[float32](0.5, 0.25, 0.5, 0.5))).
		With(Inputs, Value("pixel_values", Type(tensor.Float32, "batch", 3, "height", "width"))).
		With(Outputs, Value("logits", Type(tensor.Float32, []any{"batch", "queries", "classes"}[:len(shape)]...)), Value("pred_boxes", Type(tensor.Float32, 1, 1, 4)))
	return Write(t, map[string][]byte{"model.onnx": Model(g), "config.json": []byte(config), "preprocessor_config.json": []byte(preprocessor)})
}

var red, blue = color.RGBA{R: 255, A: 255}, color.RGBA{B: 255, A: 255}

func TestImageClassifier(t *testing.T) {
	images := []image.Image{plain(red, image.Rect(0, 0, 9, 5)), plain(blue, image.Rect(3, 3, 7, 20)), plain(blue, image.Rect(0, 0, 9, 5))}
	for settings, want := range map[string]string{
		`"ViTImageProcessor", "size": 4`:                                              "red=1 blue=1 blue=1",
		`"DeiTImageProcessorFast", "size": 8, "crop_size": [3, 5], "image_std": 0.25`: "red=2 blue=2 blue=2",
		`"DetrImageProcessor", "size": 4, "do_normalize": false, "do_rescale": false`: "red=255 blue=255 blue=255",
		`"ViTImageProcessor", "resample": 1`:                                          "only bilinear",
		`"CLIPImageProcessor", "size": 100`:                                           "larger than the resized image",
		`"ViTImageProcessor", "size": {"shortest_edge": 3000}`:                        "image 1 would be 3000 by 12750 pixels",
		`"ViTImageProcessor", "size": {}`:                                             "size has none of",
		`"DonutImageProcessor"`:                                                       `"DonutImageProcessor", which is not supported`,
	} {
		var classes [][]Class
		model := colourModel(t, `{"id2label": {"0": "red", "2": "blue"}}`, `{"image_processor_type": `+settings+"}", -1, 3)
		c, err := NewImageClassifier(t.Context(), model, WithLogits())
		if err == nil {
			classes, err = c.Classify(t.Context(), images, WithTop(1))
		}
		if got := strings.Join(convert(classes, showClasses), " "); got != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %s, %v; want %s", settings, got, err, want)
		}
	}
}

func TestObjectDetector(t *testing.T) {
	for kind, want := range map[string]string{"detr": "[{{0 LABEL_0 0.7870} {20 10 40 20}}]", "rt_detr": "[{{0 LABEL_0 0.7311} {20 10 40 20}}]", "yolov8": "supported detectors are"} {
		var objects [][]Object
		d, err := NewObjectDetector(t.Context(), colourModel(t, `{"model_type": "`+kind+`"}`, `{"image_processor_type": "ViTImageProcessor", "size": 4}`, 1, 1, 3))
		if err == nil {
			objects, err = d.Detect(t.Context(), []image.Image{plain(red, image.Rect(10, 10, 50, 30))})
		}
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(convert(objects[0], func(o Object) string { return fmt.Sprintf("{{%d %s %.4f} %v}", o.Index, o.Label, o.Score, o.Box) }))
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", kind, got, want)
		}
	}
}
