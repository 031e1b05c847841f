// Embedded carries its model inside the binary, which is then the only file to ship. It reads a digit
// that is drawn with # on 8 lines of 8 characters.
//
//	go run ./embedded < embedded/seven.txt
package main

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// For a model with external data, embed its folder as an embed.FS and call session.OpenFS.
//
//go:embed digits.onnx
var model []byte

const (
	side          = 8
	byteOrderMark = "\ufeff"
)

func main() {
	log.SetFlags(0)
	if err := run(context.Background(), os.Stdin, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, in io.Reader, out io.Writer) error {
	s, err := session.Load(model)
	if err != nil {
		return err
	}
	defer s.Close()

	image, err := readDrawing(in)
	if err != nil {
		return err
	}
	outputs, err := s.Run(ctx, session.Values{"image": image})
	if err != nil {
		return err
	}
	probabilities, err := tensor.Data[float32](outputs["probabilities"])
	if err != nil {
		return err
	}
	best := slices.Max(probabilities)
	fmt.Fprintf(out, "%d (%.0f%%)\n", slices.Index(probabilities, best), 100*best)
	return nil
}

func readDrawing(in io.Reader) (*tensor.Tensor, error) {
	text, err := io.ReadAll(in)
	if err != nil {
		return nil, err
	}
	var pixels []float32
	for _, c := range strings.Join(strings.Fields(strings.TrimPrefix(string(text), byteOrderMark)), "") {
		ink := strings.IndexRune(".#", c)
		if ink < 0 {
			return nil, fmt.Errorf("pixel %d is %q: draw with # for ink and . for paper", len(pixels)+1, c)
		}
		pixels = append(pixels, float32(ink))
	}
	if len(pixels) != side*side {
		return nil, fmt.Errorf("the drawing has %d pixels: give %d lines of %[2]d", len(pixels), side)
	}
	return tensor.Of(pixels, 1, 1, side, side)
}
