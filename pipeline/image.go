package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"image"
	"slices"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

const (
	// batchPixels bounds a batch at about eight of a classifier's usual images.
	batchPixels = 400_000
	// maxPixels bounds one image after the resize, since a sliver that keeps its proportions can become huge.
	maxPixels = 1 << 24
)

// imageModel is what the pipelines for images have.
type imageModel struct {
	model
	preprocessor preprocessor
	// mask has no name if the model takes none.
	pixels, mask graph.ValueInfo
}

func (m *imageModel) loadImage(ctx context.Context) (err error) {
	m.preprocessor, err = readPreprocessor(ctx, m.files)
	if err != nil {
		return err
	}
	network, err := m.onnxFile(ctx)
	if err == nil {
		err = m.load(network)
	}
	if err != nil {
		return err
	}
	for _, info := range m.session.Inputs() {
		switch t := info.Type; {
		case info.Name == "pixel_mask" && t.DType == tensor.Int64 && len(t.Dims) == 3:
			m.mask = info
		case m.pixels.Name == "" && len(t.Dims) == 4 && (t.DType == tensor.Float32 || t.DType == tensor.Float16):
			m.pixels = info
		default:
			return unsupported(m.files, "its input %q is %v, which is neither pixel_values nor pixel_mask", info.Name, t)
		}
	}
	if m.pixels.Name == "" {
		return unsupported(m.files, "it has no input for an image")
	}
	return nil
}

// fixed returns the size of an input's dimension, or else the given one if the model leaves it open.
func fixed(info graph.ValueInfo, axis, open int) int {
	return cmp.Or(max(info.Type.Dims[axis].Size, 0), open)
}

// plan batches images whose tensors have one size, so that none is padded.
func (m *imageModel) plan(images []image.Image) (batches [][]int, err error) {
	growing := map[image.Point]int{}
	for i, img := range images {
		if img == nil || img.Bounds().Empty() {
			return nil, fmt.Errorf("%w: image %d has no pixels", session.ErrInvalidInput, i)
		}
		size := m.preprocessor.shape(img.Bounds().Size())
		if size.X > maxPixels/size.Y {
			return nil, fmt.Errorf("%w: image %d would be %d by %d pixels for this model, and the most is %d", session.ErrInvalidInput, i, size.X, size.Y, maxPixels)
		}
		at, open := growing[size]
		if !open || len(batches[at]) >= fixed(m.pixels, 0, batchPixels/(size.X*size.Y)) {
			at, batches = len(batches), append(batches, nil)
			growing[size] = at
		}
		batches[at] = append(batches[at], i)
	}
	return batches, nil
}

func (m *imageModel) values(images []image.Image, batch []int) (_ session.Values, rows int, err error) {
	size, rows := m.preprocessor.shape(images[batch[0]].Bounds().Size()), fixed(m.pixels, 0, len(batch))
	pixels, err := tensor.New(tensor.Float32, rows, 3, size.Y, size.X)
	if err != nil {
		return nil, 0, err
	}
	for row, i := range batch {
		slot, err := pixels.Slice(0, row, row+1, 1)
		if err == nil {
			err = m.preprocessor.fill(slot, images[i])
		}
		if err != nil {
			return nil, 0, fmt.Errorf("image %d: %w", i, err)
		}
	}
	values := session.Values{m.pixels.Name: pixels}
	if m.pixels.Type.DType == tensor.Float16 {
		wide, _ := tensor.Data[float32](pixels)
		values[m.pixels.Name], err = tensor.Of(convert(wide, tensor.NewF16), pixels.Shape().Dims()...)
	}
	if m.mask.Name != "" && err == nil {
		height, width := fixed(m.mask, 1, size.Y), fixed(m.mask, 2, size.X)
		values[m.mask.Name], err = tensor.Of(slices.Repeat([]int64{1}, rows*height*width), rows, height, width)
	}
	return values, rows, err
}

// answerImages runs the images in batches, and makes an answer of each one's row of the named outputs, which have that rank.
func answerImages[T any](ctx context.Context, m *imageModel, images []image.Image, options []Option, names []string, rank int,
	answer func(s settings, img image.Image, outputs []result, row int) (T, error),
) ([]T, error) {
	s, err := m.with(atCall, options)
	if err != nil {
		return nil, err
	}
	batches, err := m.plan(images)
	if err != nil {
		return nil, err
	}
	answers := make([]T, len(images))
	err = runBatches(ctx, s, batches, func(ctx context.Context, batch []int) error {
		values, rows, err := m.values(images, batch)
		if err != nil {
			return err
		}
		outputs, err := m.session.Run(ctx, values, session.WithOutputs(names...))
		results := make([]result, len(names))
		for k := 0; err == nil && k < len(names); k++ {
			results[k], err = resultOf(outputs, names[k], []int{rows, -1}[:rank-1]...)
		}
		for row := 0; err == nil && row < len(batch); row++ {
			answers[batch[row]], err = answer(s, images[batch[row]], results, row)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return answers, nil
}

// ImageClassifier says what an image shows.
type ImageClassifier struct {
	imageModel
	source string
}

// NewImageClassifier loads a model for image classification, with its preprocessor_config.json.
func NewImageClassifier(ctx context.Context, name string, options ...Option) (*ImageClassifier, error) {
	c := new(ImageClassifier)
	if err := c.open(ctx, name, imageClassification, options, c.prepare); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *ImageClassifier) prepare(ctx context.Context) (err error) {
	if err := c.loadImage(ctx); err != nil {
		return err
	}
	c.source, err = c.logits(2)
	return err
}

// Classify returns each image's classes, the best first and scored as by [TextClassifier.Classify]. vision.Decode reads an image from a file.
func (c *ImageClassifier) Classify(ctx context.Context, images []image.Image, options ...Option) ([][]Class, error) {
	return answerImages(ctx, &c.imageModel, images, options, []string{c.source}, 2, func(s settings, _ image.Image, outputs []result, row int) ([]Class, error) {
		return c.config.classes(outputs[0].row(row), s), nil
	})
}
