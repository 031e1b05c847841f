package vision

import (
	"image"
	"math"
)

const (
	// fractionBits is the precision of a weight. It is Pillow's, so that the results are too.
	fractionBits = 22
	// manyTaps is where the rounding errors of that precision begin to add up to a visible one.
	manyTaps = 2048
)

// scaled is the size of the whole image after the resize. A sliver's can exceed an int.
func (o Options) scaled(size image.Point) (width, height float64) {
	w, h := float64(size.X), float64(size.Y)
	switch {
	case o.ShortSide == 0 && o.Width == 0:
		return w, h
	case o.ShortSide == 0:
		return float64(o.Width), float64(o.Height)
	}
	times := func(over, under float64) {
		width, height = math.Floor(w*over/under), math.Floor(h*over/under)
	}
	times(float64(o.ShortSide), min(w, h))
	if width < float64(o.Width) {
		times(float64(o.Width), w)
	}
	if height < float64(o.Height) {
		times(float64(o.Height), h)
	}
	return width, height
}

// resize returns o.Height rows of o.Width pixels, with their channels interleaved.
func resize(img image.Image, o Options) []uint8 {
	bounds, channels := img.Bounds(), o.channels()
	width, height := o.scaled(bounds.Size())
	across, down := newAxis(o.Filter, bounds.Dx(), width, o.Width), newAxis(o.Filter, bounds.Dy(), height, o.Height)
	pixels := pack(img, image.Rect(across.first, down.first, across.end, down.end).Add(bounds.Min), o.Channels)
	// Rounding depends on the order, which is across first, as before Pillow 13, unless that would blow up a tall sliver.
	if down.inputs() > o.Height && (down.inputs()/100 > across.inputs() || down.inputs() > maxPixels/o.Width) {
		return across.apply(down.apply(pixels, across.inputs()*channels), channels)
	}
	return down.apply(across.apply(pixels, channels), o.Width*channels)
}

// axis resamples the source's indices from first up to end. With no windows it leaves them as they are.
type axis struct {
	first, end int
	windows    []window
}

// window is the run of source pixels that one result averages.
type window struct {
	start   int
	weights []int32
}

func (a axis) inputs() int { return a.end - a.first }

// newAxis plans the central kept pixels of an axis that is resized from size to scaled.
func newAxis(filter Filter, size int, scaled float64, kept int) axis {
	skipped := math.Floor((scaled - float64(kept)) / 2)
	if scaled == float64(size) {
		return axis{first: int(skipped), end: int(skipped) + kept}
	}
	radius, curve := 1.0, func(x float64) float64 { return max(1-x, 0) }
	if filter == Bicubic {
		radius, curve = 2, catmullRom
	}
	step := float64(size) / scaled
	blur := max(step, 1) // shrinking widens the filter, which is what antialiases
	a := axis{windows: make([]window, kept)}
	for i := range a.windows {
		centre := (skipped + float64(i) + 0.5) * step
		start, end := max(int(centre-radius*blur+0.5), 0), min(int(centre+radius*blur+0.5), size)
		a.windows[i] = window{start, weigh(end-start, func(k int) float64 {
			return curve(math.Abs(float64(start+k)-centre+0.5) / blur)
		})}
		a.first, a.end = a.windows[0].start, end
	}
	return a
}

func catmullRom(x float64) float64 {
	switch {
	case x < 1:
		return (1.5*x-2.5)*x*x + 1
	case x < 2:
		return -0.5 * (((x-5)*x+8)*x - 4)
	}
	return 0
}

// weigh returns fixed-point weights that add up to one.
func weigh(taps int, weight func(k int) float64) []int32 {
	weights, sum, carried := make([]int32, taps), 0.0, 0.0
	for k := range weights {
		sum += weight(k)
	}
	for k := range weights {
		exact := weight(k)/sum*(1<<fractionBits) + carried
		weights[k] = int32(math.Round(exact))
		if taps > manyTaps {
			carried = exact - float64(weights[k])
		}
	}
	return weights
}

// apply resamples the middle axis of src, whose shape is [any, a.inputs(), inner].
func (a axis) apply(src []uint8, inner int) []uint8 {
	if a.windows == nil {
		return src
	}
	line := a.inputs() * inner
	dst, sums := make([]uint8, 0, len(src)/line*len(a.windows)*inner), make([]int32, inner)
	for ; len(src) > 0; src = src[line:] {
		for _, w := range a.windows {
			from := src[(w.start-a.first)*inner:]
			if inner == 3 { // most of the work, so its sums stay in registers
				var r, g, b int32
				for k, weight := range w.weights {
					p := from[3*k : 3*k+3]
					r, g, b = r+weight*int32(p[0]), g+weight*int32(p[1]), b+weight*int32(p[2])
				}
				dst = append(dst, rounded(r), rounded(g), rounded(b))
				continue
			}
			clear(sums)
			for k, weight := range w.weights {
				for i, pixel := range from[k*inner:][:len(sums)] {
					sums[i] += weight * int32(pixel)
				}
			}
			for _, sum := range sums {
				dst = append(dst, rounded(sum))
			}
		}
	}
	return dst
}

func rounded(sum int32) uint8 {
	return uint8(min(max((sum+1<<(fractionBits-1))>>fractionBits, 0), 255))
}
