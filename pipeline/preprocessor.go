package pipeline

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"math"
	"regexp"

	"github.com/ortgo/ortgo/hub"
	"github.com/ortgo/ortgo/tensor"
	"github.com/ortgo/ortgo/vision"
)

// preprocessor is preprocessor_config.json.
type preprocessor struct {
	Resize   bool    `json:"do_resize"`
	Size     extent  `json:"size"`
	MaxSize  int     `json:"max_size"`
	Resample int     `json:"resample"`
	Crop     bool    `json:"do_center_crop"`
	CropSize extent  `json:"crop_size"`
	CropPart float64 `json:"crop_pct"`
	PadSize  extent  `json:"pad_size"`

	Rescale   bool       `json:"do_rescale"`
	Scale     float64    `json:"rescale_factor"`
	Normalize bool       `json:"do_normalize"`
	Mean      perChannel `json:"image_mean"`
	Std       perChannel `json:"image_std"`

	// multiple is what the sides are rounded down to.
	multiple int
}

// extent is a size in one of its forms. Older files have a bare number, whose meaning depends on the class.
type extent struct {
	Width     int `json:"width"`
	Height    int `json:"height"`
	Shortest  int `json:"shortest_edge"`
	Longest   int `json:"longest_edge"`
	MaxWidth  int `json:"max_width"`
	MaxHeight int `json:"max_height"`
}

// UnmarshalJSON replaces the class's default, whose form a bare number keeps.
func (e *extent) UnmarshalJSON(text []byte) error {
	type plain extent
	var number int
	var pair [2]int
	switch {
	case string(text) == "null":
	case json.Unmarshal(text, &number) == nil && e.Shortest > 0:
		e.Shortest = number
	case number != 0:
		*e = square(number)
	case json.Unmarshal(text, &pair) == nil:
		*e = extent{Height: pair[0], Width: pair[1]}
	default:
		*e = extent{}
		return json.Unmarshal(text, (*plain)(e))
	}
	return nil
}

func square(side int) extent { return extent{Width: side, Height: side} }

// perChannel is a number for each of red, green and blue, or one for all.
type perChannel []float32

func (p *perChannel) UnmarshalJSON(text []byte) error {
	var all float32
	if text[0] != '[' && text[0] != 'n' && json.Unmarshal(text, &all) == nil {
		*p = perChannel{all, all, all}
		return nil
	}
	return json.Unmarshal(text, (*[]float32)(p))
}

// Pillow's numbers for its filters.
const bilinear, bicubic = 2, 3

var filters = map[int]vision.Filter{bilinear: vision.Bilinear, bicubic: vision.Bicubic}

// classDefaults returns what transformers' class for a kind of model does where the file is silent.
func classDefaults(class string) (p preprocessor, known bool) {
	p = preprocessor{
		Resize: true, Size: square(224), Resample: bilinear, CropSize: square(224), multiple: 1,
		Rescale: true, Scale: 1.0 / 255, Normalize: true, Mean: perChannel{0.5, 0.5, 0.5}, Std: perChannel{0.5, 0.5, 0.5},
	}
	imageNet := func() { p.Mean, p.Std = perChannel{0.485, 0.456, 0.406}, perChannel{0.229, 0.224, 0.225} }
	switch class {
	case "ViT":
	case "Beit", "Siglip":
		p.Resample = bicubic
	case "DeiT":
		p.Size, p.Resample, p.Crop = square(256), bicubic, true
	case "ConvNext":
		p.Size, p.Resample, p.CropPart = extent{Shortest: 384}, bicubic, 224.0/256
	case "CLIP", "Bit":
		p.Size, p.Resample, p.Crop = extent{Shortest: 224}, bicubic, true
		p.Mean, p.Std = perChannel{0.48145466, 0.4578275, 0.40821073}, perChannel{0.26862954, 0.26130258, 0.27577711}
	case "MobileNetV1", "MobileNetV2":
		p.Size, p.Crop = extent{Shortest: 256}, true
	case "Yolos":
		p.multiple = 16
		fallthrough
	case "Detr", "ConditionalDetr", "DeformableDetr":
		p.Size = extent{Shortest: 800, Longest: 1333}
		imageNet()
	case "RTDetr":
		p.Size, p.Normalize = square(640), false
		imageNet()
	default:
		return p, false
	}
	return p, true
}

var classSuffix = regexp.MustCompile(`(ImageProcessor(Fast|Pil)?|FeatureExtractor)$`)

func readPreprocessor(ctx context.Context, files *hub.Model) (p preprocessor, err error) {
	const file = "preprocessor_config.json"
	var head struct {
		Class    string          `json:"image_processor_type"`
		OldClass string          `json:"feature_extractor_type"`
		Size     json.RawMessage `json:"size"`
	}
	if err := requireJSON(ctx, files, file, &head); err != nil {
		return p, err
	}
	class := cmp.Or(head.Class, head.OldClass)
	p, known := classDefaults(classSuffix.ReplaceAllString(class, ""))
	if !known {
		return p, unsupported(files, "%s is for the image processor %.100q, which is not supported", file, class)
	}
	crops := p.CropPart > 0
	if err := requireJSON(ctx, files, file, &p); err != nil {
		return p, err
	}
	if p.MaxSize > 0 && p.Size.Longest > 0 && json.Unmarshal(head.Size, new(int)) == nil {
		p.Size.Longest = p.MaxSize
	}
	// ConvNeXt's class crops a small size from a larger one, and stretches to a large one.
	const stretchedFrom = 384
	if side := p.Size.Shortest; crops && p.Resize && side >= stretchedFrom {
		p.Size = square(side)
	} else if crops && p.Resize && side > 0 && p.CropPart > 0 {
		p.Size, p.Crop, p.CropSize = extent{Shortest: int(float64(side) / p.CropPart)}, true, square(side)
	}
	if err := p.check(); err != nil {
		return p, unsupported(files, "%s: %v", file, err)
	}
	return p, nil
}

func (p preprocessor) check() error {
	size, crop := p.Size, p.CropSize
	_, known := filters[p.Resample]
	switch {
	case p.Resize && !known:
		return fmt.Errorf("resample is %d, but only bilinear (2) and bicubic (3) are supported", p.Resample)
	case p.Resize && size.Shortest <= 0 && min(size.Width, size.Height) <= 0 && min(size.MaxWidth, size.MaxHeight) <= 0:
		return errors.New("size has none of shortest_edge, width and height, and max_width and max_height")
	case p.Crop && min(crop.Width, crop.Height) <= 0:
		return errors.New("crop_size needs a width and a height")
	case p.Crop && (!p.Resize || crop.Width > cmp.Or(size.Shortest, size.Width) || crop.Height > cmp.Or(size.Shortest, size.Height) || size.Longest > 0), p.PadSize != extent{}:
		return errors.New("pad_size, and a crop that could be larger than the resized image, are not supported")
	case p.Normalize && (len(p.Mean) != 3 || len(p.Std) != 3):
		return errors.New("image_mean and image_std must be for three channels")
	}
	return nil
}

// resized returns an image's size after the resize, rounded as transformers does.
func (p preprocessor) resized(from image.Point) image.Point {
	w, h, size := float64(from.X), float64(from.Y), p.Size
	switch {
	case !p.Resize:
		return from
	case size.Shortest <= 0 && size.MaxWidth > 0:
		scale := min(float64(size.MaxWidth)/w, float64(size.MaxHeight)/h)
		return image.Pt(max(int(w*scale), 1), max(int(h*scale), 1))
	case size.Shortest <= 0:
		return image.Pt(size.Width, size.Height)
	}
	short, long, side := min(w, h), max(w, h), float64(size.Shortest)
	if size.Longest > 0 && long/short*side > float64(size.Longest) {
		side = float64(size.Longest) * short / long
	}
	if rounded := math.RoundToEven(side); rounded != short {
		short, long = rounded, math.Floor(side*long/short)
	}
	fit := func(length float64) int { return max(int(min(length, math.MaxInt32))/p.multiple, 1) * p.multiple }
	if w < h {
		return image.Pt(fit(short), fit(long))
	}
	return image.Pt(fit(long), fit(short))
}

// shape returns the width and height of an image's tensor.
func (p preprocessor) shape(from image.Point) image.Point {
	if p.Crop {
		return image.Pt(p.CropSize.Width, p.CropSize.Height)
	}
	return p.resized(from)
}

// fill writes an image into a slice of a batch.
func (p preprocessor) fill(dst *tensor.Tensor, img image.Image) error {
	o := vision.Options{Filter: filters[p.Resample], Scale: 1}
	if p.Rescale {
		o.Scale = float32(p.Scale)
	}
	if p.Normalize {
		o.Mean, o.Std = [3]float32(p.Mean), [3]float32(p.Std)
	}
	if p.Crop {
		o.ShortSide = p.Size.Shortest
	}
	if !p.Crop || o.ShortSide > 0 {
		return vision.Fill(dst, img, o)
	}
	// The image is stretched first, and then cropped.
	o.Width, o.Height = p.Size.Width, p.Size.Height
	t, err := vision.Tensor(img, o)
	for axis := 2; err == nil && axis < 4; axis++ {
		kept := dst.Shape().Dim(axis)
		start := (t.Shape().Dim(axis) - kept) / 2
		t, err = t.Slice(axis, start, start+kept, 1)
	}
	if err != nil {
		return err
	}
	return dst.CopyFrom(t)
}
