// Classify names what a photograph shows, with a ResNet-18 that was trained on ImageNet.
//
//	PYTHONPATH=.. python -m tools.models.example_models classify models/resnet18
//	go run ./classify photo.jpg
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
	"github.com/ortgo/ortgo/vision"
)

// preparation is how images were prepared for this model, by its config.json. Another model needs its own.
var preparation = vision.Options{
	ShortSide: 235, Width: 224, Height: 224, Filter: vision.Bicubic,
	Mean: [3]float32{0.485, 0.456, 0.406}, Std: [3]float32{0.229, 0.224, 0.225},
}

func main() {
	log.SetFlags(0)
	folder := flag.String("model", "models/resnet18", "a folder with model.onnx and labels.txt")
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("usage: classify [-model FOLDER] PHOTO")
	}
	if err := run(context.Background(), *folder, flag.Arg(0), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, folder, photo string, out io.Writer) error {
	s, err := session.Open(filepath.Join(folder, "model.onnx"))
	if err != nil {
		return err
	}
	defer s.Close()
	labels, err := os.ReadFile(filepath.Join(folder, "labels.txt"))
	if err != nil {
		return err
	}

	pixels, err := readPhoto(photo)
	if err != nil {
		return err
	}
	outputs, err := s.Run(ctx, session.Values{s.Inputs()[0].Name: pixels})
	if err != nil {
		return err
	}
	logits, err := tensor.Data[float32](outputs[s.Outputs()[0].Name])
	if err != nil {
		return err
	}
	return printTop(out, 5, logits, strings.Split(strings.TrimSpace(string(labels)), "\n"))
}

func readPhoto(path string) (*tensor.Tensor, error) {
	file, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	img, err := vision.Decode(file, vision.DecodeOptions{}) // upright, however the camera was held
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return vision.Tensor(img, preparation)
}

// printTop prints the likeliest classes, with the softmax of their logits.
func printTop(out io.Writer, count int, logits []float32, labels []string) error {
	if len(labels) != len(logits) {
		return fmt.Errorf("the model has %d classes, but there are %d labels", len(logits), len(labels))
	}
	largest := slices.Max(logits)
	classes, weights, total := make([]int, len(logits)), make([]float64, len(logits)), 0.0
	for class, logit := range logits {
		classes[class], weights[class] = class, math.Exp(float64(logit-largest))
		total += weights[class]
	}
	slices.SortStableFunc(classes, func(a, b int) int { return cmp.Compare(logits[b], logits[a]) })
	for _, class := range classes[:min(count, len(classes))] {
		fmt.Fprintf(out, "%5.1f%%  %s\n", 100*weights[class]/total, strings.TrimSpace(labels[class]))
	}
	return nil
}
