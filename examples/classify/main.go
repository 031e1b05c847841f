// Classify names what a photograph shows, with a ResNet-18 that was trained on ImageNet.
//
//	PYTHONPATH=.. python -m tools.models.example_models classify models/resnet18
//	go run ./classify photo.jpg
package main

import (
	"context"
	"flag"
	"fmt"
	"image"
	"io"
	"log"
	"os"

	"github.com/ortgo/ortgo/pipeline"
	"github.com/ortgo/ortgo/vision"
)

func main() {
	log.SetFlags(0)
	model := flag.String("model", "models/resnet18", "a folder with model.onnx, config.json and preprocessor_config.json, or hf:OWNER/NAME")
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("usage: classify [-model MODEL] PHOTO")
	}
	if err := run(context.Background(), *model, flag.Arg(0), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, model, photo string, out io.Writer) error {
	file, err := os.ReadFile(photo)
	if err != nil {
		return err
	}
	img, err := vision.Decode(file, vision.DecodeOptions{}) // upright, however the camera was held
	if err != nil {
		return fmt.Errorf("%s: %w", photo, err)
	}

	// The model's own files give the size, the crop, the normalisation and the labels.
	classifier, err := pipeline.NewImageClassifier(ctx, model)
	if err != nil {
		return err
	}
	defer classifier.Close()

	classes, err := classifier.Classify(ctx, []image.Image{img}, pipeline.WithTop(5))
	if err != nil {
		return err
	}
	for _, class := range classes[0] {
		fmt.Fprintf(out, "%5.1f%%  %s\n", 100*class.Score, class.Label)
	}
	return nil
}
