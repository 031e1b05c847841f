package conv

import (
	"math"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/gemm"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

// Windows overlap, so the part of an image that is in one band is rounded by a single scale, which its largest window
// decides. Windows that this would leave with too few bits read further copies, each at a finer scale: the pixels that
// saturate there lie outside them. Any that even the last copy does not suit stay in float32.
const (
	mostCopies   = 4
	bitsPerCopy  = 2
	mantissaBits = 23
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
		scales, offsets, largest := r.Scales[image*rows:][:rows], r.RowOffsets[image*rows:][:rows], vmath.Largest(windows)
		scale := product.B.ScaleFor(largest)
		if !(scale > 0) {
			if largest == 0 && vmath.SumAbs(source) == 0 {
				scale = 0
			}
			fillRows(scales, offsets, scale)
			continue
		}
		used := d.assignCopies(scales, offsets, windows, largest, scale, image*d.imageStep)
		for i := range mostCopies {
			if used>>i&1 != 0 {
				product.B.RoundPixels(r.Data[i*d.elements+image*d.imageStep:], source, pixels, channels, stride, scale/float32(int(1)<<(bitsPerCopy*i)))
			}
		}
		if used>>mostCopies != 0 {
			joinUnrounded(scales, offsets)
		}
	}
}

// assignCopies points each row at the copy that suits its window, and returns a bit for each copy that is used.
// The bit after them stands for rows that none suits, whose scale is NaN.
func (d *directPlan) assignCopies(scales []float32, offsets []int, windows []float32, largest, scale float32, start int) (used uint) {
	var scaleOf [mostCopies + 1]float32
	var startOf [mostCopies + 1]int
	for i := range mostCopies {
		scaleOf[i], startOf[i] = scale/float32(int(1)<<(bitsPerCopy*i)), start+i*d.elements
	}
	scaleOf[mostCopies] = float32(math.NaN())
	stride := uint64(d.steps[len(d.steps)-1])
	perStride, top := (1<<32+stride-1)/stride, math.Float32bits(largest) // divides a multiple of the stride exactly
	for i, offset := range d.rowOffsets[:len(scales)] {
		// The difference of two floats' bits counts the powers of two between them.
		square := math.Float32bits(windows[uint64(offset)*perStride>>32])
		level := min((top-square)/(2*bitsPerCopy<<mantissaBits), mostCopies)
		if square == 0 {
			level = 0 // which is exact at any scale
		}
		scales[i], offsets[i] = scaleOf[level], startOf[level]+offset
		used |= 1 << level
	}
	return used
}

// joinUnrounded leaves to float32 all the rows between the first and the last that need it, since each run of such
// rows has the weights expanded again.
func joinUnrounded(scales []float32, offsets []int) {
	first, end := 0, len(scales)
	for scales[first] > 0 {
		first++
	}
	for scales[end-1] > 0 {
		end--
	}
	fillRows(scales[first:end], offsets[first:end], scales[first])
}

// fillRows is for rows whose rounded form does not matter, since their scale is zero or NaN.
func fillRows(scales []float32, offsets []int, scale float32) {
	clear(offsets)
	for i := range scales {
		scales[i] = scale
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
