package main

import (
	"bytes"
	"image"
	"image/jpeg"
	"image/png"
	"slices"
	"strings"
	"testing"

	. "github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/tensor"
)

// enterUserFiles moves into a folder of models that return their inputs, and files for them.
func enterUserFiles(t *testing.T) {
	t.Helper()
	echo := func(op, input, output string, dims ...any) []byte {
		floats := Type(tensor.Float32, dims...)
		return Model(Field(Nodes, Node(op, output, input)).With(Inputs, Value(input, floats)).With(Outputs, Value(output, floats)))
	}
	var lossless, lossy bytes.Buffer
	picture := &image.NRGBA{Pix: []uint8{255, 0, 0, 255, 0, 0, 255, 255}, Stride: 8, Rect: image.Rect(0, 0, 2, 1)}
	if png.Encode(&lossless, picture) != nil || jpeg.Encode(&lossy, picture, nil) != nil {
		t.Fatal("cannot encode the picture")
	}
	const sideways = "\xff\xe1\x00\x1eExif\x00\x00MM\x00*\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00\x06\x00\x00"
	const hostile = "\x1b[2J\u009b\u202e\a"
	t.Chdir(Write(t, map[string][]byte{
		"image.onnx": echo("Identity", "pixels", "y", "n", 3, "h", "w"), "table.onnx": echo("Identity", "x", "y", "n", 2),
		"names.onnx": echo("Identity", hostile, "y"+hostile, hostile, 2), "operator.onnx": echo(hostile, "x", "y", 2),
		"pic.png": lossless.Bytes(), "turned.jpg": slices.Insert(lossy.Bytes(), 2, []byte(sideways)...),
		"rows.csv": []byte("\ufeffa;b\r\n1,5;2\r\n"), "gap.csv": []byte(hostile[4:] + ",b\n,2\n"), "wide.csv": []byte("1,2,3"),
		"y.json": []byte("[1, 2]"), "labels.txt": []byte("cat\ndog\n"), "odd.txt": []byte("cat\n" + hostile),
	}))
}

func TestRunOnUserFiles(t *testing.T) {
	enterUserFiles(t)
	const picture, rows = "run image.onnx --input pic.png ", "run table.onnx --input rows.csv "
	checkCommands(t, []commandCase{
		{picture, 0, "float32[1 3 1 2]  [1 0 0 0 0 1]", "ms, decode "},
		{picture + "--log-level error --image-channels bgr", 0, "[0 1 0 0 1 0]", ""},
		{picture + "--image-scale 1 --image-mean 5,0,1 --image-std 1/2", 0, "[500 -10 0 0 -2 508]", "from -10 to 510"},
		{picture + "--image-channels bgr --image-mean imagenet", 0, "[-0.406 0.594 -0.456 -0.456 0.515 -0.485]", "BGR"},
		{picture + "--image-size 1 --image-resize crop", 0, "[1 0 0]", "cropped"},
		{picture + "--image-size 4x2 --image-filter bicubic", 0, "float32[1 3 2 4]  [1 0.79216 0.20784 0 ", "stretched"},
		{picture + "--image-resize crop:3", 0, "float32[1 3 3 6]", "6x3"},
		{picture + "--image-layout nhwc", 1, "", "NHWC"},
		{picture + "--limit image-pixels=1", 1, "", "too many pixels"},
		{picture + "--image-std 0", 2, "", "other than 0"},
		{picture + "--image-mean 1,2", 2, "", "three with commas"},
		{picture + "--image-size 0x3", 2, "", "WIDTHxHEIGHT"},
		{picture + "--csv-header no", 2, "", "no effect"},
		{"run image.onnx --input turned.jpg", 0, "float32[1 3 2 1]", "1x2"},
		{"run image.onnx --input turned.jpg --no-exif", 0, "float32[1 3 1 2]", "2x1"},

		{rows, 0, "y: float32[1 2]  [1.5 2]\n", `in the order ["a" "b"]`},
		{rows + "--time", 0, "[1.5 2]", "ms, inference "},
		{"run table.onnx --input rows.csv:a,b --labels labels.txt --softmax", 0, "  0.62246     1  dog\n  0.37754     0  cat\n", ""},
		{rows + "--csv-header no", 1, "", `"a" is not a number`},
		{rows + "--top 0", 2, "", "at least 1"},
		{rows + "--top 1 --output-format json", 2, "", "needs --output-dir"},
		{rows + "--no-exif", 2, "", "no effect"},
		{rows + "--input rows.csv", 2, "", "one file too many"},
		{rows + "--csv-footer maybe", 2, "", "auto, yes or no"},
		{rows + "--cpuprofile rows.csv", 2, "", "would overwrite the input rows.csv"},
		{rows + "--labels labels.txt --timeline ./labels.txt", 2, "", "would overwrite the input labels.txt"},
		{"run table.onnx --input x=y.json --output-dir . --output-format json", 1, "", "would overwrite the input y.json"},
		{"run table.onnx --input nowhere.csv", 1, "", "nowhere.csv"},
	})
}

func TestRunEscapesWhatFilesSay(t *testing.T) {
	enterUserFiles(t)
	for _, line := range []string{
		"names.onnx", "names.onnx --output-format json", "names.onnx --input rows.csv --top 1", "names.onnx --input wide.csv",
		"names.onnx --input pic.png", "names.onnx --dim n=1", "operator.onnx", "table.onnx --input gap.csv", "table.onnx --labels odd.txt",
	} {
		for _, format := range logFormats {
			_, stdout, stderr := ortgo("run " + line + " --log-level debug --log-format " + format)
			if text := stdout + stderr; strings.ContainsAny(text, "\x1b\u009b\u202e\a") || !strings.Contains(text, "202e") {
				t.Errorf("%s with %s logs: %q", line, format, text)
			}
		}
	}
}
