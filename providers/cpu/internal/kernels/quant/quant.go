// Package quant converts runs of floats to bytes and back, and does the little else that bytes need.
// Kernels cannot be preempted, so callers keep runs under about 64 Ki elements.
package quant

import (
	"math"

	"github.com/ortgo/ortgo/internal/base/polled"
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/platform/isa"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/kernelarg"
)

//go:generate go -C ../../../../../internal/gen/asm run ./quant/neon ../../../providers/cpu/internal/kernels/quant/neon
//go:generate go -C ../../../../../internal/gen/asm run ./quant -pkg quant -out ../../../providers/cpu/internal/kernels/quant/avx2_amd64.s -stubs ../../../providers/cpu/internal/kernels/quant/avx2_amd64.go
//go:generate go -C ../../../../../internal/gen/asm run ./quant avx512 -pkg quant -out ../../../providers/cpu/internal/kernels/quant/avx512_amd64.s -stubs ../../../providers/cpu/internal/kernels/quant/avx512_amd64.go

// SignBit turns a signed byte into the unsigned one that is 128 higher, and back.
const SignBit = 0x80

// Code says which number a byte b stands for: ((b ^ Flip) - Zero)·Scale.
type Code struct {
	Scale float32
	Zero  uint8
	Flip  uint8 // SignBit for signed bytes, else 0
}

// CodeFor returns the unsigned code that spans a range which holds 0.
func CodeFor(low, high float32) Code {
	if low == high {
		return Code{Scale: 1}
	}
	scale := (high - low) / math.MaxUint8
	return Code{Scale: scale, Zero: uint8(Round(-low/scale, 0, math.MaxUint8))}
}

// Round clamps a value to two integers below 2^22 in size, and rounds halves to even. NaN gives low.
func Round(value, low, high float32) float32 {
	const shift = 3 << 22 // a float32 this large has no fraction
	if !(value > low) {
		return low
	}
	if value > high {
		return high
	}
	return float32(value+shift) - shift
}

// runJob is the argument of every kernel.
type runJob struct {
	floats        *float32
	bytes, source *byte
	count         int
	scale         float32
	zero, flip    uint32
	low, high     float32
}

// kernelSet has kernels for counts that are multiples of step.
type kernelSet struct {
	step                                   int
	quantize, dequantize, span, flip, most func(*runJob)
}

var (
	kernelSets = withAssembly(map[isa.Set]*kernelSet{isa.Portable: &portable})
	best       = isa.Pick(kernelSets)
)

// run gives a kernel the whole steps of a job, and its portable twin the rest.
func (job *runJob) run(kernel, twin func(*runJob), floats []float32, bytes, source []byte) {
	count := max(len(floats), len(bytes))
	whole := count &^ (best.step - 1)
	for _, part := range [...]struct {
		kernel     func(*runJob)
		first, end int
	}{{kernel, 0, whole}, {twin, whole, count}} {
		job.count = part.end - part.first
		if job.count > 0 {
			job.floats, job.bytes, job.source = element(floats, part.first), element(bytes, part.first), element(source, part.first)
			part.kernel(kernelarg.OnStack(job))
		}
	}
}

func element[T any](optional []T, i int) *T {
	if optional == nil {
		return nil
	}
	return &optional[i]
}

func (c Code) job() runJob {
	return runJob{scale: c.Scale, zero: uint32(c.Zero), flip: uint32(c.Flip), low: -float32(c.Zero), high: float32(math.MaxUint8 - c.Zero)}
}

// Quantize sets each byte to the nearest to its float. NaN gives the lowest.
func (c Code) Quantize(dst []byte, x []float32) {
	job := c.job()
	job.run(best.quantize, quantize, x, dst[:len(x)], nil)
}

// Dequantize sets each float to what its byte stands for.
func (c Code) Dequantize(dst []float32, x []byte) {
	job := c.job()
	job.run(best.dequantize, dequantize, dst[:len(x)], x, nil)
}

// Span returns the smallest range that holds 0 and all of x. A bound is NaN if any element is.
func Span(x []float32) (low, high float32) {
	var job runJob
	job.run(best.span, span, x, nil, nil)
	return min(job.low, job.high), max(job.low, job.high) // a kernel may leave NaN in only one
}

// Flip copies bytes, with the bits of mask inverted.
func Flip(dst, x []byte, mask uint8) {
	if mask == 0 {
		copy(dst, x)
		return
	}
	job := runJob{flip: uint32(mask)}
	job.run(best.flip, flip, nil, dst[:len(x)], x)
}

// Raise sets dst[i] to the larger of itself and x[i]. They are signed if mask is SignBit.
func Raise(dst, x []byte, mask uint8) {
	job := runJob{flip: uint32(mask)}
	job.run(best.most, most, nil, dst[:len(x)], x)
}

// Fill sets every byte.
func Fill(watcher *pool.Team, dst []byte, value byte) {
	if value == 0 || len(dst) == 0 {
		polled.Clear(watcher, dst)
		return
	}
	dst[0] = value
	for done := 1; done < len(dst); done *= 2 {
		polled.Copy(watcher, dst[done:], dst[:done])
	}
}
