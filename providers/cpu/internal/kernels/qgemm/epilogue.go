package qgemm

import (
	"math"

	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/quant"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

// Kind is the type of a product's result.
type Kind int

// The kernels know these by number.
const (
	Int32 Kind = iota
	Float32
	Bytes
)

// Size is the number of bytes in an element.
func (k Kind) Size() int {
	if k == Bytes {
		return 1
	}
	return 4
}

// Rounding is a code, of which only the bytes from Low to High are used. They are unsigned, like its Zero.
type Rounding struct {
	quant.Code
	Low, High uint8
}

// Epilogue turns sums into results: (sum + offset)·scale·factor + bias, with values for each column.
type Epilogue struct {
	Kind Kind
	// Activation applies to Float32.
	Activation vmath.Activation
	// Result rounds Bytes. The values are in its steps already.
	Result Rounding
	// If a product has an addend, that is added to the rounded result, and rounded to Sum.
	Addend quant.Code
	Sum    Rounding

	offsets     []int32
	scale, bias []float32
	// The largest magnitudes among those.
	largestScale, largestBias float32
}

// SetColumns copies the values for each column. Those that are nil are 0.
func (e *Epilogue) SetColumns(columns int, offsets []int32, scale, bias []float32) {
	columns = (columns + width - 1) &^ (width - 1)
	e.offsets, e.scale, e.bias = padded(e.offsets, offsets, columns), padded(e.scale, scale, columns), padded(e.bias, bias, columns)
	e.largestScale, e.largestBias = largest(scale), largest(bias)
}

func largest(values []float32) (size float32) {
	for _, value := range values {
		size = max(size, value, -value)
	}
	return size
}

func padded[T any](dst, values []T, n int) []T {
	dst = sized(dst, n)
	clear(dst[copy(dst, values):])
	return dst
}

// describe fills in how a job finishes.
func (e *Epilogue) describe(job *tileJob, adds bool) {
	const everyByte, everyHalf = 0x01010101, 0x00010001
	last := e.Result
	job.kind = e.Kind
	bound := e.largestScale*max(job.factor, -job.factor)*(1<<31) + e.largestBias
	if adds {
		last = e.Sum
		job.firstLow, job.firstHigh = -(float32(e.Result.Zero) - float32(e.Result.Low)), float32(e.Result.High)-float32(e.Result.Zero)
		job.firstWeight, job.addendWeight = e.Result.Scale/last.Scale, e.Addend.Scale/last.Scale
		job.sum, job.addendSigned = (float32(e.Addend.Flip)-float32(e.Addend.Zero))*job.addendWeight, int(e.Addend.Flip)
		bound = max(bound, 2*math.MaxUint8*largest([]float32{job.firstWeight, job.addendWeight}))
	}
	if !(bound < 1<<30) || job.firstLow > 0 || job.firstHigh < 0 {
		job.unbounded = 1
	}
	if last.Zero|last.Low|last.Flip == 0 && last.High == math.MaxUint8 {
		job.saturates = 1
	}
	job.outLow, job.outHigh, job.outFlip = uint32(last.Low)*everyByte, uint32(last.High)*everyByte, uint32(last.Flip)*everyByte
	job.outZero = uint32(last.Zero) * everyHalf
}

// Add returns what a product with an addend gives, from what it gives with none.
func (e *Epilogue) Add(result, addend byte) byte {
	var job tileJob
	e.describe(&job, true)
	return job.round(job.add(float32(result^e.Result.Flip)-float32(e.Result.Zero), addend))
}
