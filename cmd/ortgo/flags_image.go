package main

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/inputs"
	"github.com/ortgo/ortgo/vision"
)

// imageFlag is a flag that sets a part of the options, if its text is what it takes.
type imageFlag struct {
	name, usage, takes string
	suggestions        []string
	set                func(o *inputs.ImageOptions, text string) bool
}

var imageFlags = []imageFlag{
	{"image-size", "resize an image to `WxH`, where the model leaves that open", "WIDTHxHEIGHT, or one number for both", nil, setSize},
	{
		"image-resize", "fit an image by this `method`: stretch (default), crop, or crop:N with its shorter side at N", "stretch, crop, or crop:N such as crop:256",
		[]string{"stretch", "crop", "crop:256"}, setResize,
	},
	imageChoice("image-filter", "resize with this `filter`: bilinear (default) or bicubic",
		map[string]vision.Filter{"bilinear": vision.Bilinear, "bicubic": vision.Bicubic},
		func(o *inputs.ImageOptions, filter vision.Filter) { o.Filter = filter }),
	imageChoice("image-layout", "the `order` of an image's axes, if the model does not show it: nchw or nhwc",
		map[string]vision.Layout{"nchw": vision.NCHW, "nhwc": vision.NHWC},
		func(o *inputs.ImageOptions, layout vision.Layout) { o.Layout, o.LayoutSet = layout, true }),
	imageChoice("image-channels", "an image's `channels`: rgb, bgr or gray (default rgb, or gray for one channel)",
		map[string]vision.Channels{"rgb": vision.RGB, "bgr": vision.BGR, "gray": vision.Gray},
		func(o *inputs.ImageOptions, channels vision.Channels) { o.Channels, o.ChannelsSet = channels, true }),
	{
		"image-scale", "multiply pixels, which go from 0 to 255, by `X` (default 1/255)", "a number or a fraction other than 0", []string{"1/255", "1"},
		func(o *inputs.ImageOptions, text string) (ok bool) {
			o.Scale, ok = parseFraction(text)
			return ok && o.Scale != 0
		},
	},
	{
		"image-mean", "from scaled pixels subtract `X`, or X,Y,Z by channel, or imagenet", "one number, three with commas between them, or imagenet", []string{"imagenet"},
		func(o *inputs.ImageOptions, text string) bool {
			return setByChannel(&o.Mean, text, "0.485,0.456,0.406")
		},
	},
	{
		"image-std", "after the mean is subtracted, divide by `X`, or X,Y,Z by channel, or imagenet", "one number other than 0, three with commas between them, or imagenet", []string{"imagenet"},
		func(o *inputs.ImageOptions, text string) bool {
			return setByChannel(&o.Std, text, "0.229,0.224,0.225") && !slices.Contains(o.Std[:], 0)
		},
	},
}

func imageChoice[T any](name, usage string, values map[string]T, set func(*inputs.ImageOptions, T)) imageFlag {
	names := slices.Sorted(maps.Keys(values))
	return imageFlag{name, usage, strings.Join(names, " or "), names, func(o *inputs.ImageOptions, text string) bool {
		value, ok := values[strings.ToLower(text)]
		set(o, value)
		return ok
	}}
}

func setSize(o *inputs.ImageOptions, text string) bool {
	width, height, both := strings.Cut(text, "x")
	if !both {
		height = width
	}
	o.Width, _ = strconv.Atoi(width)
	o.Height, _ = strconv.Atoi(height)
	return o.Width > 0 && o.Height > 0
}

func setResize(o *inputs.ImageOptions, text string) bool {
	if side, ok := strings.CutPrefix(text, "crop:"); ok {
		o.ShortSide, _ = strconv.Atoi(side)
		return o.ShortSide > 0
	}
	o.Crop = text == "crop"
	return o.Crop || text == "stretch"
}

func parseFraction(text string) (float32, bool) {
	over, under, isFraction := strings.Cut(strings.TrimSpace(text), "/")
	if !isFraction {
		under = "1"
	}
	a, errA := strconv.ParseFloat(over, 64)
	b, errB := strconv.ParseFloat(under, 64)
	return float32(a / b), errA == nil && errB == nil && math.Abs(a/b) <= math.MaxFloat32
}

func setByChannel(values *[3]float32, text, imageNet string) bool {
	if text == "imagenet" {
		text = imageNet
	}
	fields := strings.Split(text, ",")
	ok := len(fields) == 1 || len(fields) == len(values)
	for c := 0; c < len(values) && ok; c++ {
		values[c], ok = parseFraction(fields[c%len(fields)])
	}
	return ok
}

func registerImageFlags(c *cobra.Command) {
	for _, flag := range imageFlags {
		c.Flags().String(flag.name, "", flag.usage)
		_ = c.RegisterFlagCompletionFunc(flag.name, oneOf(flag.suggestions...))
	}
	c.Flags().Bool("no-exif", false, "leave an image as it is stored, whatever its EXIF orientation")
}

// imageOptions also returns the name of a flag that was given, if any was.
func imageOptions(c *cobra.Command) (o inputs.ImageOptions, given string, err error) {
	for _, flag := range imageFlags {
		if f := c.Flags().Lookup(flag.name); f.Changed {
			given = flag.name
			if !flag.set(&o, f.Value.String()) {
				return o, "", usagef("--%s takes %s, not %q", flag.name, flag.takes, f.Value)
			}
		}
	}
	for name, values := range map[string][]float32{"image-mean": o.Mean[:], "image-std": o.Std[:]} {
		if text, _ := c.Flags().GetString(name); text == "imagenet" && o.Channels == vision.BGR {
			slices.Reverse(values)
		}
	}
	if limits := c.Flags().Lookup("limit"); limits != nil {
		o.MaxPixels = limits.Value.(*limitsFlag).ImagePixels
	}
	o.IgnoreOrientation, err = c.Flags().GetBool("no-exif")
	if o.IgnoreOrientation {
		given = "no-exif"
	}
	return o, given, err
}
