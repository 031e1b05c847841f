package qgemm

import (
	"math"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/internal/opspec/window"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/blocking"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/kernelarg"
)

// The usual depthwise layer, 3×3 from bytes to bytes, has a kernel that walks down the image one vector wide. It interleaves
// a line's three neighbours once, for a dot product with each line of the window. With a stride of 1 a line is simply
// bytes, so a vector may span pixels, and layers with few channels fill it too.
const (
	depthwiseSide = 3
	laneBytes     = 16
	longestLine   = 64 << 10 // in bytes; this bounds the tables
	bandBytes     = 96 << 10 // of staged lines
)

// The vectors of a table. Interleaving within lanes leaves a lane's 16 channels in the same lane of four vectors.
const (
	tableWeights = 0 // by line of the window
	tableStart   = 4 * depthwiseSide
	tableScale   = tableStart + 4
	tableBias    = tableScale + 4
	tableZero    = tableBias + 4
	tableLow     = tableZero + 1
	tableHigh    = tableZero + 2
	tableFlip    = tableZero + 3
	tableVectors = tableZero + 4
)

// depthwiseJob is the argument of a kernel that computes some vectors in each of some lines. Distances are in bytes.
type depthwiseJob struct {
	table               *uint32
	data, out           *byte
	channels            int
	lines, count        int
	dataPitch, outPitch int // from line to line
	dataStep, outStep   int // from vector to vector
}

// A phase is the vectors of a line that start at the same channel, and so share a table.
type phase struct{ start, count int }

// depthwise runs a Plan with that kernel. Its rows are lines of the output.
type depthwise struct {
	*Plan
	fits              bool
	grid              blocking.Grid
	dataStep, outStep int
	phases            []phase
	tables            []uint32
	// filled has the first channel of each table that is up to date. They hold for one zero point and factor.
	filled []int
	zero   uint8
	factor float32
}

func (w *Weights) depthwiseWeight(channel, tap int) int16 {
	p := &w.panels()[channel/width]
	panels, _ := w.stripPanels(channel / width)
	return records[step](p, p.weights, tap/2*panels+1)[tap/2*panels].words()[channel%width][tap%2]
}

// beyondInt8 reports whether a depthwise filter has a weight that is, less its zero point.
func (w *Weights) beyondInt8() bool {
	for index := range w.panels() {
		p := &w.panels()[index]
		panels, _ := w.stripPanels(index)
		for i := range int(p.diagonals) {
			for _, pair := range records[step](p, p.weights, i*panels+1)[i*panels].words() {
				if min(pair[0], pair[1]) < math.MinInt8 || max(pair[0], pair[1]) > math.MaxInt8 {
					return true
				}
			}
		}
	}
	return false
}

func (d *depthwise) prepare(p *Plan, s Shape, batch int, axes []window.Axis) {
	d.Plan = p
	d.fits = best.depthwise[0] != nil && p.Weights.Constant && s.depthwise() && len(axes) == 2 && batch > 0
	for _, a := range axes {
		d.fits = d.fits && a.Kernel == depthwiseSide && a.Dilation == 1 && a.Stride <= len(best.depthwise) && a.Out > 0
	}
	if !d.fits {
		return
	}
	down, across, pitch := axes[0], axes[1], p.input.axes[1].pitch
	d.fits = pitch <= longestLine && d.listPhases(s.Columns, across) && !p.Weights.beyondInt8()
	if !d.fits {
		return
	}
	if size := len(d.phases) * tableVectors * best.depthwiseBytes / 4; len(d.tables) < size {
		d.tables, d.filled = aligned.Make[uint32](size), make([]int, 0, len(d.phases))
	}
	const fewestLines = 4
	line := across.Out * s.Columns
	d.grid = best.Divide(blocking.Problem{
		M: batch * down.Out, K: 2 * groupDepth, N: line, Width: line, Height: fewestLines, MC: max(bandBytes/(pitch*down.Stride), 2*fewestLines),
	}, p.team.Size())
	p.team.Reserve(((d.grid.Tallest()-1)*down.Stride + depthwiseSide) * pitch)
}

// listPhases covers a line with whole vectors, of which the last may overlap others. It fails if none fits.
func (d *depthwise) listPhases(channels int, across window.Axis) bool {
	vector := best.depthwiseBytes
	d.phases = d.phases[:0]
	if across.Stride > 1 {
		d.dataStep, d.outStep = across.Stride*channels, channels
		for first := 0; first < channels && channels >= vector; first += vector {
			at := min(first, channels-vector)
			d.phases = append(d.phases, phase{at, across.Out})
		}
		return len(d.phases) > 0
	}
	line, period := across.Out*channels, channels
	for period%vector != 0 {
		period *= 2
	}
	d.dataStep, d.outStep = period, period
	for at := 0; at < period && at+vector <= line; at += vector {
		d.phases = append(d.phases, phase{at, (line-vector-at)/period + 1})
	}
	if line > vector && line%vector != 0 {
		d.phases = append(d.phases, phase{line - vector, 1})
	}
	return len(d.phases) > 0
}

// ready reports whether the kernel can do this run, and then brings the tables up to date.
func (d *depthwise) ready() bool {
	if !d.fits || d.job.kind != Bytes || d.Addend != nil || d.job.unbounded != 0 {
		return false
	}
	if d.zero != d.Zero || d.factor != d.Factor {
		d.filled, d.zero, d.factor = d.filled[:0], d.Zero, d.Factor
	}
	for i, phase := range d.phases {
		if i == len(d.filled) {
			d.filled = append(d.filled, -1)
		}
		if channel := phase.start % d.Weights.Columns; d.filled[i] != channel {
			d.fill(d.table(i), channel)
			d.filled[i] = channel
		}
	}
	return true
}

func (d *depthwise) table(phase int) []uint32 {
	size := tableVectors * d.Weights.kernels.depthwiseBytes / 4
	return d.tables[phase*size:][:size]
}

func (d *depthwise) fill(table []uint32, start int) {
	w, e, words := d.Weights, d.Epilogue, len(table)/tableVectors
	for i := range 4 * words {
		channel, to := (start+i)%w.Columns, table[i%laneBytes/4*words+i/laneBytes*4+i%4:]
		for line := range depthwiseSide {
			weights := (*[4]int8)(unsafe.Pointer(&to[(tableWeights+4*line)*words]))
			*weights = [4]int8{}
			for x := range depthwiseSide {
				weights[x] = int8(w.depthwiseWeight(channel, line*depthwiseSide+x))
			}
		}
		to[tableStart*words] = uint32(e.offsets[channel] - int32(d.Zero)*w.panels()[channel/width].sums[channel%width])
		to[tableScale*words], to[tableBias*words] = math.Float32bits(e.scale[channel]*d.Factor), math.Float32bits(e.bias[channel])
	}
	for i, word := range [...]uint32{d.job.outZero, d.job.outLow, d.job.outHigh, d.job.outFlip} {
		for at := range words {
			table[(tableZero+i)*words+at] = word
		}
	}
}

// Do stages a band of each image that the block meets, where it stays in the cache, and computes it.
func (d *depthwise) Do(chunk, thread int) {
	block, down, across := d.grid.Block(chunk), &d.input.axes[1], &d.input.axes[2]
	job := depthwiseJob{channels: across.pitch, dataPitch: down.pitch, outPitch: d.grid.N, dataStep: d.dataStep, outStep: d.outStep}
	for row, end := block.Row, block.Row+block.Rows; row < end; row += job.lines {
		image, y := row/down.Out, row%down.Out
		job.lines = min(down.Out-y, end-row)
		band := unsafe.Slice((*byte)(d.team.Local(thread)), ((job.lines-1)*down.Stride+depthwiseSide)*down.pitch)
		d.input.stageLines(band, image*down.padded+y*down.Stride)
		for i, phase := range d.phases {
			job.table, job.count = &d.table(i)[0], phase.count
			job.data, job.out = &band[phase.start], (*byte)(unsafe.Add(d.Out, row*job.outPitch+phase.start))
			d.Weights.kernels.depthwise[down.Stride-1](kernelarg.OnStack(&job))
		}
	}
}

// convolve is the portable kernel, whose vector is one lane.
func (job *depthwiseJob) convolve(stride int) {
	table := (*[tableVectors][4]uint32)(unsafe.Pointer(job.table))
	rounding := tileJob{outZero: table[tableZero][0], outLow: table[tableLow][0], outHigh: table[tableHigh][0], outFlip: table[tableFlip][0]}
	for vector := range job.count {
		for y := range job.lines {
			data := unsafe.Slice((*byte)(unsafe.Add(unsafe.Pointer(job.data), vector*job.dataStep+y*stride*job.dataPitch)), 2*(job.dataPitch+job.channels)+laneBytes)
			out := (*[laneBytes]byte)(unsafe.Add(unsafe.Pointer(job.out), vector*job.outStep+y*job.outPitch))
			for i := range out {
				sum := int32(table[tableStart+i/4][i%4])
				for line := range depthwiseSide {
					w, x := (*[4]int8)(unsafe.Pointer(&table[tableWeights+4*line+i/4][i%4])), data[line*job.dataPitch+i:]
					sum += int32(w[0])*int32(x[0]) + int32(w[1])*int32(x[job.channels]) + int32(w[2])*int32(x[2*job.channels])
				}
				out[i] = rounding.round(mulAdd(float32(sum), math.Float32frombits(table[tableScale+i/4][i%4]), math.Float32frombits(table[tableBias+i/4][i%4])))
			}
		}
	}
}
