package conv

import (
	"math"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/gemm"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

// Windows overlap, so the part of an image that is in one band is rounded by a single scale, which its largest window
// decides. Windows that this would leave with too few bits read a further copy, at a finer scale: the pixels that
// saturate there lie outside them. Any that the last copy does not suit stay in float32.
const (
	widestWindows = 4 * 4 // between the squared norms that share a scale
	mostCopies    = 4
)

// roundedBand has the sizes of a band's int16 copies, and of what is measured to make them.
type roundedBand struct {
	elements, pixels, rows int // the most that there are: in one copy, in one image's part, and in the product
}

// layOutRounded returns the bytes that round needs.
func (d *directPlan) layOutRounded(images, slices int) int {
	part := reach(&d.axes[0], slices) * d.steps[0]
	elements := aligned.Up((images-1)*d.imageStep + part + gemm.RoundingSlack)
	d.roundedBand = roundedBand{elements, part / d.steps[len(d.steps)-1], len(d.rowOffsets)}
	return 2*mostCopies*d.elements + (8+4)*d.rows + 4*2*d.pixels
}

// round gives a product the int16 form of its A.
func (d *directPlan) round(product *gemm.Product, b band, memory unsafe.Pointer) {
	channels, stride := d.filter.shape.In, d.steps[len(d.steps)-1]
	r := &product.Rounded
	r.Data, memory = unsafe.Slice((*int16)(memory), mostCopies*d.elements), unsafe.Add(memory, 2*mostCopies*d.elements)
	r.RowOffsets, memory = unsafe.Slice((*int)(memory), d.rows), unsafe.Add(memory, 8*d.rows)
	floats := unsafe.Slice((*float32)(memory), d.rows+2*d.pixels)
	r.Scales, floats = floats[:d.rows], floats[d.rows:]

	pixels, rows := reach(&d.axes[0], b.slices)*d.steps[0]/stride, b.slices*d.slicePixels
	for image := range b.images {
		d.team.Poll()
		source := product.A[image*d.imageStep:][:(pixels-1)*stride+channels]
		vmath.SquaredNorms(floats[:pixels], &source[0], product.B.InputGains(), channels, stride)
		windows := d.sumWindows(floats[:pixels], floats[d.pixels:][:pixels])
		squares, offsets := r.Scales[image*rows:][:rows], r.RowOffsets[image*rows:][:rows]
		for i, offset := range d.rowOffsets[:rows] {
			squares[i], offsets[i] = windows[uint32(offset)/uint32(stride)], -1
		}
		for at := image * d.imageStep; at < len(r.Data); at += d.elements {
			scale, left := d.assignCopy(product.B, squares, offsets, at)
			if scale > 0 {
				product.B.RoundPixels(r.Data[at:], source, pixels, channels, stride, scale)
			}
			if !left {
				break
			}
		}
		leaveUnassigned(squares, offsets, source)
	}
}

// assignCopy points the largest of the windows that have no offset yet at a copy, and replaces their squares by its scale.
// It reports whether others are left that a finer scale could serve.
func (d *directPlan) assignCopy(weights gemm.Packed, squares []float32, offsets []int, at int) (scale float32, left bool) {
	var largest float32
	for i, square := range squares {
		if offsets[i] < 0 && square > largest && square <= gemm.MostSquare {
			largest = square
		}
	}
	scale = weights.ScaleFor(largest)
	if !(scale > 0) {
		return scale, false
	}
	for i, square := range squares {
		switch {
		case offsets[i] >= 0 || !(square <= largest):
		case square*widestWindows >= largest || square == 0: // which is exact at any scale
			squares[i], offsets[i] = scale, at+d.rowOffsets[i]
		default:
			left = true
		}
	}
	return scale, left
}

// leaveUnassigned marks the windows without a copy for float32, with all that lie between them, since each run
// of such rows has the weights expanded again. An image of zeros needs no copy.
func leaveUnassigned(scales []float32, offsets []int, source []float32) {
	first, end := 0, len(offsets)
	for first < end && offsets[first] >= 0 {
		first++
	}
	for first < end && offsets[end-1] >= 0 {
		end--
	}
	scale := float32(math.NaN())
	if end-first == len(offsets) && vmath.SumAbs(source) == 0 {
		scale = 0
	}
	for i := first; i < end; i++ {
		scales[i], offsets[i] = scale, 0
	}
}

// sumWindows adds the squares up along one axis after another, as if a window started at every pixel.
func (d *directPlan) sumWindows(squares, spare []float32) []float32 {
	for i := range d.axes {
		a := &d.axes[i]
		step := a.Dilation * d.steps[i] / d.steps[len(d.steps)-1]
		sums := spare[:len(squares)-(a.Kernel-1)*step]
		sumWindows(sums, squares, a.Kernel, step)
		squares, spare = sums, squares
	}
	return squares
}
