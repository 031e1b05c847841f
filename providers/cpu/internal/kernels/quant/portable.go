package quant

import "unsafe"

var portable = kernelSet{step: 1, quantize: quantize, dequantize: dequantize, span: span, flip: flip, most: most}

func quantize(job *runJob) {
	dst := unsafe.Slice(job.bytes, job.count)
	for i, value := range unsafe.Slice(job.floats, job.count) {
		dst[i] = byte(int32(Round(value/job.scale, job.low, job.high))+int32(job.zero)) ^ byte(job.flip)
	}
}

func dequantize(job *runJob) {
	dst := unsafe.Slice(job.floats, job.count)
	for i, b := range unsafe.Slice(job.bytes, job.count) {
		dst[i] = float32(int32(b^byte(job.flip))-int32(job.zero)) * job.scale
	}
}

func span(job *runJob) {
	low, high := job.low, job.high
	for _, value := range unsafe.Slice(job.floats, job.count) {
		low, high = min(low, value), max(high, value)
	}
	job.low, job.high = low, high
}

func flip(job *runJob) {
	dst := unsafe.Slice(job.bytes, job.count)
	for i, b := range unsafe.Slice(job.source, job.count) {
		dst[i] = b ^ byte(job.flip)
	}
}

func most(job *runJob) {
	dst, mask := unsafe.Slice(job.bytes, job.count), byte(job.flip)
	for i, b := range unsafe.Slice(job.source, job.count) {
		dst[i] = max(dst[i]^mask, b^mask) ^ mask
	}
}
