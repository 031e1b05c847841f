package qgemm

import (
	"math"
	"unsafe"

	"github.com/ortgo/ortgo/internal/platform/isa"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/quant"
)

// portableKernels sum in 32 bits, so any int8 weights fit a group, and need no centres.
func portableKernels() *kernelSet {
	set := &kernelSet{
		Descriptor: describe(isa.Portable, width, 8), tiles: make([][tileRows]func(*tileJob), 1), packGroup: packGroup, prefetches: 1,
		transformInput: transformInput, transformOutput: transformOutput, wordTiles: make([][tileRows]func(*winogradJob), 1),
	}
	set.depthwiseBytes = laneBytes
	for i := range set.depthwise {
		set.depthwise[i] = func(job *depthwiseJob) { job.convolve(i + 1) }
	}
	for i := range tileRows {
		set.wordTiles[0][i] = func(job *winogradJob) { job.multiplyWords(job.count * (i + 1)) }
		set.tiles[0][i] = func(job *tileJob) {
			for row, start := range unsafe.Slice(job.rows, job.tiles*(i+1)) {
				sums := job.multiply(unsafe.Add(unsafe.Pointer(job.data), start))
				job.finish(&sums, row*job.outStride)
			}
		}
	}
	return set
}

func packGroup(job *groupJob) {
	job.unfit = 0
	for s := range groupSteps {
		for column := range width {
			for i, raw := range &job.raw[s][column] {
				weight := int(raw^int8(job.flip)) - int(job.zeros[column][i])
				job.weights[s][column][i] = int8(weight)
				if weight != int(int8(weight)) {
					job.unfit |= 1 << column
				}
			}
		}
	}
}

func (job *tileJob) multiply(row unsafe.Pointer) (sums [width]int32) {
	if job.summed != 0 {
		return *(*[width]int32)(row)
	}
	p := job.panel
	windowAt := func(at place) *[groupDepth]byte {
		return (*[groupDepth]byte)(unsafe.Add(row, unsafe.Slice(job.taps, at.tap+1)[at.tap]+int(at.offset)))
	}
	for i, at := range records[place](p, p.places, 2*int(p.diagonals)) {
		window, weights := windowAt(at), records[step](p, p.weights, int(p.diagonals))[i/2].words()
		for column := range sums {
			sums[column] += int32(window[column]) * int32(weights[column][i%2])
		}
	}
	groups := records[[groupSteps]step](p, p.weights, int(p.groups))
	for group, at := range records[place](p, p.places, len(groups)) {
		window := windowAt(at)
		for s := range groupSteps {
			x, weights := window[s*stepDepth:][:stepDepth], &groups[group][s]
			x0, x1, x2, x3 := int32(x[0]), int32(x[1]), int32(x[2]), int32(x[3])
			for column := range sums {
				w := &weights[column]
				sums[column] += x0*int32(w[0]) + x1*int32(w[1]) + x2*int32(w[2]) + x3*int32(w[3])
			}
		}
	}
	patches := records[patch](p, p.patchWeights, int(p.patches))
	for i, at := range records[place](p, p.patchPlaces, len(patches)) {
		window := windowAt(at)
		for column := range sums {
			for slot, weight := range &patches[i].weights[column] {
				sums[column] += int32(weight) * int32(window[patches[i].picks[column][slot]&(groupDepth-1)])
			}
		}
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
