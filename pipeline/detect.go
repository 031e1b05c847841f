package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"image"
	"maps"
	"slices"
	"strconv"
)

// Object is something that was found in an image.
type Object struct {
	Class
	Box Box
}

// Box is in the image's own coordinates. It may reach a little beyond the image's edges.
type Box struct{ Left, Top, Right, Bottom float32 }

// ObjectDetector finds objects in images.
type ObjectDetector struct{ imageModel }

// scoring says how a kind of detector's logits are read.
type scoring struct {
	// exclusive gives each query one class by a softmax, whose last class is "no object". Otherwise each pair of query and class has a sigmoid.
	exclusive bool
	// most is how many pairs are kept, or 0 for as many as there are queries.
	most int
}

var detectors = map[string]scoring{
	"detr": {exclusive: true}, "table-transformer": {exclusive: true}, "yolos": {exclusive: true},
	"conditional_detr": {most: 100}, "deformable_detr": {most: 100},
	"rt_detr": {}, "rt_detr_v2": {}, "d_fine": {},
}

var detectorOutputs = []string{"logits", "pred_boxes"}

// NewObjectDetector loads a model of the DETR family, with its preprocessor_config.json.
func NewObjectDetector(ctx context.Context, name string, options ...Option) (*ObjectDetector, error) {
	d := new(ObjectDetector)
	if err := d.open(ctx, name, objectDetection, options, d.prepare); err != nil {
		return nil, err
	}
	return d, nil
}

func (d *ObjectDetector) prepare(ctx context.Context) error {
	if _, known := detectors[d.config.Type]; !known {
		return unsupported(d.files, "the model_type in config.json is %.40q, but the supported detectors are %q", d.config.Type, slices.Sorted(maps.Keys(detectors)))
	}
	if err := d.loadImage(ctx); err != nil {
		return err
	}
	if d.preprocessor.Crop {
		return unsupported(d.files, "a detector that crops its image is not supported")
	}
	for _, name := range detectorOutputs {
		if d.output(3, name) == "" {
			return d.unsuited(strconv.Quote(name))
		}
	}
	return nil
}

// Detect returns each image's objects whose score is above the threshold, the surest first.
func (d *ObjectDetector) Detect(ctx context.Context, images []image.Image, options ...Option) ([][]Object, error) {
	return answerImages(ctx, &d.imageModel, images, options, detectorOutputs, 3, d.objects)
}

func (d *ObjectDetector) objects(s settings, img image.Image, outputs []result, row int) (objects []Object, _ error) {
	logits, classes, boxes := outputs[0].row(row), outputs[0].width, outputs[1].row(row)
	queries, rule := len(logits)/classes, detectors[d.config.Type]
	if len(boxes) != 4*queries || rule.exclusive && classes < 2 {
		return nil, fmt.Errorf("the model gives %d classes for %d queries, and %d numbers for their boxes", classes, queries, len(boxes))
	}
	for query := range queries {
		add := func(class int, score float32) {
			if score > s.threshold {
				objects = append(objects, Object{d.config.class(class, score), place(boxes[4*query:], img.Bounds())})
			}
		}
		scores := logits[query*classes:][:classes]
		if rule.exclusive {
			softmax(scores)
			class := argmax(scores[:classes-1])
			add(class, scores[class])
			continue
		}
		for class, logit := range scores {
			add(class, sigmoid(logit))
		}
	}
	slices.SortStableFunc(objects, func(a, b Object) int { return cmp.Compare(b.Score, a.Score) })
	return objects[:min(len(objects), cmp.Or(rule.most, queries))], nil
}

// place takes a box's centre and size, as parts of the image.
func place(box []float32, bounds image.Rectangle) Box {
	x := func(part float32) float32 { return float32(bounds.Min.X) + part*float32(bounds.Dx()) }
	y := func(part float32) float32 { return float32(bounds.Min.Y) + part*float32(bounds.Dy()) }
	return Box{x(box[0] - box[2]/2), y(box[1] - box[3]/2), x(box[0] + box[2]/2), y(box[1] + box[3]/2)}
}
