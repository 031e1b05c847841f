package quant

import (
	"fmt"

	"github.com/ortgo/ortgo/internal/opspec/window"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
)

var (
	integerModule             = gpu.NewModule(ptx, "integer")
	tilesKernel, directKernel = integerModule.Kernel("integer_tiles"), integerModule.Kernel("integer_direct")
	addKernel                 = integerModule.Kernel("add_bytes")
)

// MaxSize bounds the rows, the columns and the depth of an integer product. It leaves room in 32 bits for a last tile.
const MaxSize = 1<<31 - 1<<12

// Filters describes weights of bytes. Columns counts those of all groups, and Channels those of one.
type Filters struct {
	Columns, Groups, Channels, Taps int
	// ColumnStride and ChannelStride are those of the source, whose taps are adjacent.
	ColumnStride, ChannelStride int
	Signed                      bool
}

func (f Filters) pitch() int { return gpu.CeilDiv(f.Taps*f.Channels, tileDepth) * tileDepth }

// AsSigned shifts a weight or its zero point into the range of a signed byte.
func (f Filters) AsSigned(b byte) int8 {
	if f.Signed {
		return int8(b)
	}
	return int8(b ^ 0x80)
}

// Pack returns the weights as the kernels read them, and the sum of each column.
func (f Filters) Pack(source []byte) (packed []byte, sums []int32) {
	packed, sums = make([]byte, f.Columns*f.pitch()), make([]int32, f.Columns)
	for column := range f.Columns {
		to := packed[column*f.pitch():]
		for channel := range f.Channels {
			for tap, b := range source[column*f.ColumnStride+channel*f.ChannelStride:][:f.Taps] {
				to[tap*f.Channels+channel] = byte(f.AsSigned(b))
				sums[column] += int32(f.AsSigned(b))
			}
		}
	}
	return packed, sums
}

// IntegerLayer is what is known of a product at load. Columns points to a Column for each.
type IntegerLayer struct {
	Filters          Filters
	Weights, Columns param.Pointer
	// HasZeros says that some Column's Zero is not 0.
	HasZeros, SignedData bool
	Epilogue             Epilogue
}

// Integer is a convolution of bytes whose channels are innermost, or with windows of one pixel a matrix product.
type Integer struct {
	IntegerLayer
	launch, add gpu.Launch[integerParams]
}

func axisOf(a window.Axis) windowAxis {
	return windowAxis{param.NewFastDivmod(a.Out), int64(a.In), int64(a.Stride), int64(a.Dilation), int64(a.PadBefore)}
}

// Plan takes the number of images, or of a matrix's rows.
func (k *Integer) Plan(images int, height, width window.Axis) error {
	f, rows := k.Filters, images*height.Out*width.Out
	if rows > MaxSize {
		return fmt.Errorf("a matrix on the GPU may have %d rows, not %d", MaxSize, rows)
	}
	k.launch.Params = integerParams{
		Weights: k.Weights, Columns: k.Columns, Epilogue: k.Epilogue, HasZeros: k.HasZeros,
		Height: axisOf(height), Width: axisOf(width), Channels: param.NewFastDivmod(f.Channels), KernelWidth: param.NewFastDivmod(width.Kernel),
		Count: int64(rows) * int64(f.Columns), PixelBytes: int64(f.Groups * f.Channels),
		Rows: int32(rows), Groups: int32(f.Groups), GroupColumns: int32(f.Columns / f.Groups), Depth: int32(f.Taps * f.Channels), Pitch: int32(f.pitch()),
	}
	if k.SignedData {
		k.launch.Params.Flip = 0x80
	}
	return nil
}

// Run takes dense operands. An addend is laid out as Y is.
func (k *Integer) Run(q *gpu.Queue, o IntegerOperands) error {
	const narrowestTiled = 8
	p := &k.launch.Params
	p.At, p.Vectorized = o, o.X%16 == 0 && k.Filters.Channels%16 == 0
	if p.Groups > 1 && p.GroupColumns < narrowestTiled {
		return k.launch.RunEach(q, directKernel, int(p.Count), threads)
	}
	tiles := gpu.CeilDiv(int(p.Rows), tileSide) * int(p.Groups) * gpu.CeilDiv(int(p.GroupColumns), tileSide)
	return k.launch.RunEach(q, tilesKernel, tiles*tileThreads, tileThreads)
}

// Add turns what Run gave without an addend into what it gives with one.
func (k *Integer) Add(q *gpu.Queue, count int, y, addend param.Pointer) error {
	k.add.Params = integerParams{At: IntegerOperands{Y: y, Addend: addend}, Count: int64(count), Epilogue: k.Epilogue}
	return k.add.RunEach(q, addKernel, count, threads)
}
