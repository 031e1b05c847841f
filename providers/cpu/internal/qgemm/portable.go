package qgemm

import (
	"math"
	"unsafe"

	"github.com/ortgo/ortgo/providers/cpu/internal/quant"
)

// portableKernels sum in 32 bits, so any four steps of int8 weights are a group, with no centres.
func portableKernels() *kernelSet {
	set := &kernelSet{survey: survey}
	for i := range set.tiles {
		set.tiles[i] = func(job *tileJob) {
			for row, start := range unsafe.Slice(job.rows, job.tiles*(i+1)) {
				sums := job.multiply(unsafe.Add(unsafe.Pointer(job.data), start))
				job.finish(&sums, row*job.outStride)
			}
		}
	}
	return set
}

func survey(job *surveyJob) {
	job.large, job.used, job.overflows, *job.centres = 0, 0, 0, step{}
	for s := range groupSteps {
		used, large := false, false
		for i, raw := range &job.raw[s] {
			weight := int(int8(raw^byte(job.flip))) - int(int8(job.zeros[i]))
			job.weights[s][i] = byte(weight)
			used, large = used || weight != 0, large || weight != int(int8(weight))
		}
		switch {
		case large:
			job.large |= 1 << s
			fallthrough
		case job.skip>>s&1 != 0:
			job.weights[s] = step{}
		case used:
			job.used |= 1 << s
		}
	}
}

func (job *tileJob) multiply(row unsafe.Pointer) (sums [width]int32) {
	p := job.panel
	weights := unsafe.Slice(p.weights, groupSteps*p.groups+p.steps+p.diagonals)
	for record, at := range unsafe.Slice(p.places, p.groups+p.steps+p.diagonals) {
		data := unsafe.Add(row, unsafe.Slice(job.taps, at.tap+1)[at.tap]+int(at.offset))
		steps := 1
		switch {
		case record < p.groups:
			steps = groupSteps
		case record >= p.groups+p.steps:
			for column, b := range (*[width]byte)(data) {
				w := weights[0][stepDepth*column:]
				sums[column] += int32(b) * int32(int16(w[0])|int16(w[1])<<8)
			}
			weights = weights[1:]
			continue
		}
		for s := range steps {
			x, w := (*[stepDepth]byte)(unsafe.Add(data, s*stepDepth)), (*[width][stepDepth]int8)(unsafe.Pointer(&weights[s]))
			x0, x1, x2, x3 := int32(x[0]), int32(x[1]), int32(x[2]), int32(x[3])
			for column := range sums {
				sums[column] += x0*int32(w[column][0]) + x1*int32(w[column][1]) + x2*int32(w[column][2]) + x3*int32(w[column][3])
			}
		}
		weights = weights[steps:]
	}
	return sums
}

func mulAdd(a, b, c float32) float32 { return float32(float64(a)*float64(b) + float64(c)) }

func (job *tileJob) finish(sums *[width]int32, at int) {
	offsets, scale, bias := unsafe.Slice(job.offsets, width), unsafe.Slice(job.scale, width), unsafe.Slice(job.bias, width)
	out := unsafe.Add(job.out, at)
	for column, sum := range sums {
		sum += offsets[column] - job.zero*job.panel.sums[column]
		value := mulAdd(float32(sum), scale[column]*job.factor, bias[column])
		switch job.kind {
		case Int32:
			(*[width]int32)(out)[column] = sum
		case Float32:
			(*[width]float32)(out)[column] = value
		case Bytes:
			if job.addend != nil {
				value = job.add(quant.Round(value, job.firstLow, job.firstHigh), *(*byte)(unsafe.Add(job.addend, at+column)))
			}
			(*[width]byte)(out)[column] = job.round(value)
		}
	}
}

func (job *tileJob) add(first float32, addend byte) float32 {
	second := float32(addend)
	if job.addendSigned != 0 {
		second = float32(int8(addend))
	}
	return mulAdd(first, job.firstWeight, mulAdd(second, job.addendWeight, job.sum))
}

func (job *tileJob) round(value float32) byte {
	rounded := int(quant.Round(value, -math.MaxUint8, math.MaxUint8)) + int(byte(job.outZero))
	return byte(min(max(rounded, int(byte(job.outLow))), int(byte(job.outHigh)))) ^ byte(job.outFlip)
}
