package nbits

import (
	"math"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/minifloat"
	"github.com/ortgo/ortgo/internal/platform/isa"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/kernelarg"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/quant"
)

func portableKernels() *kernelSet {
	set := &kernelSet{Descriptor: describe(isa.Portable, 4, width, 4), fewRows: 3, quantize: quantizeBlocks, longestRun: longestRun}
	for i := range set.dot {
		set.dot[i] = func(job *stripJob) { job.dot(2 << i) }
		set.expand[i] = func(job *stripJob) { job.expand(2 << i) }
		for row := range set.MR {
			set.tiles[i] = append(set.tiles[i], func(job *stripJob) { job.multiplyTile(2<<i, row+1) })
		}
	}
	return set
}

func at[T any](start *byte, bytes int) *T { return (*T)(unsafe.Add(unsafe.Pointer(start), bytes)) }

func (job *stripJob) values(first *byte, block, half int) (values [width]float32) {
	if half == 0 {
		return *at[[width]float32](first, block*job.blockBytes)
	}
	for lane, bits := range at[[width]uint16](first, block*job.blockBytes) {
		values[lane] = minifloat.Float16.Float32(bits)
	}
	return values
}

// block gives weights with no zero points the one that is passed.
func (job *stripJob) block(index int, zero float32) (scales, zeros [width]float32, words [][width]uint32) {
	for lane := range zeros {
		zeros[lane] = zero
	}
	if job.hasZeros != 0 {
		zeros = job.values(job.zeros, index, job.halfZeros)
	}
	words = unsafe.Slice(at[[width]uint32](job.words, index*job.blockBytes), (job.blockBytes-job.headerBytes)/(4*width))
	return job.values(job.scales, index, job.halfScales), zeros, words
}

func (job *stripJob) dot(bits int) {
	row, out := unsafe.Slice(job.row, job.blocks*job.wordCount*wordBits/bits), unsafe.Slice(job.out, width)
	for block, rowSum := range unsafe.Slice(job.rowSums, job.blocks) {
		scales, zeros, words := job.block(block, job.zero)
		var sums [width]float32
		for i := range words {
			for bit := 0; bit < wordBits; bit += bits {
				x, mask := row[0], uint32(1<<bits-1)<<(bit%halfBits)
				for lane, word := range &words[i] {
					sums[lane] += x * float32(int32(word>>(bit&halfBits)&mask))
				}
				row = row[1:]
			}
		}
		for lane, sum := range sums {
			out[lane] += (sum - zeros[lane]*rowSum) * scales[lane]
		}
	}
}

func (job *stripJob) expand(bits int) {
	out := unsafe.Slice(job.out, job.blocks*job.wordCount*wordBits/bits*width)
	for block := range job.blocks {
		scales, zeros, words := job.block(block, job.zero)
		for i := range words {
			for bit := 0; bit < wordBits; bit += bits {
				for lane, word := range &words[i] {
					out[lane] = (float32(int32(word>>bit&(1<<bits-1))) - zeros[lane]) * scales[lane]
				}
				out = out[width:]
			}
		}
	}
}

func (job *stripJob) multiplyTile(bits, rows int) {
	depth, totals := job.wordCount*wordBits/bits, unsafe.Slice((*[width]float32)(unsafe.Pointer(job.totals)), rows)
	for row := range totals {
		copy(totals[row][:], unsafe.Slice(job.bias, width))
	}
	for block := range job.blocks {
		scales, zeros, words := job.block(block, 1)
		for run := range job.blockRuns {
			for row := range totals {
				start := row*job.inputStride + (block*job.blockRuns+run)*(depth+tailBytes)
				sums := dotRun(unsafe.Slice(at[int8](job.input, start), depth), words[run*job.wordCount:][:job.wordCount], bits)
				tail := at[runTail](job.input, start+depth)
				for lane, sum := range sums {
					totals[row][lane] += (float32(sum) - zeros[lane]*tail.sum) * tail.scale * scales[lane]
				}
			}
		}
	}
	for row := range totals {
		copy(unsafe.Slice(kernelarg.At(job.out, row*job.outStride), width), totals[row][:])
	}
}

func dotRun(bytes []int8, words [][width]uint32, bits int) (sums [width]int32) {
	mask := uint32(1<<bits-1) * 0x01010101
	for i := range words {
		for bit := 0; bit < 8; bit += bits {
			x0, x1, x2, x3 := int32(bytes[0]), int32(bytes[1]), int32(bytes[2]), int32(bytes[3])
			for lane, word := range &words[i] {
				w := word >> bit & mask
				sums[lane] += x0*int32(byte(w)) + x1*int32(byte(w>>8)) + x2*int32(byte(w>>16)) + x3*int32(w>>24)
			}
			bytes = bytes[4:]
		}
	}
	return sums
}

func quantizeBlocks(job *quantizeJob) {
	depth, size := job.blockRuns*job.runDepth, job.blockRuns*(job.runDepth+tailBytes)
	floats, runs := unsafe.Slice(job.floats, job.blocks*depth), unsafe.Slice(job.runs, job.blocks*size)
	for block := range job.blocks {
		job.quantizeBlock(runs[block*size:], floats[block*depth:][:depth])
	}
}

// quantizeBlock pads a short block with zeros. A block of zeros gets the least normal scale, and one with NaN gets NaN.
func (job *quantizeJob) quantizeBlock(runs []byte, floats []float32) {
	low, high := quant.Span(floats)
	code := quant.Code{Scale: max(max(-low, high)/math.MaxInt8, 0x1p-126), Zero: quant.SignBit, Flip: quant.SignBit}
	var memory [longestRun]byte
	bytes := kernelarg.OnStack(&memory)[:job.runDepth]
	for range job.blockRuns {
		count, sum := min(len(bytes), len(floats)), 0
		code.Quantize(bytes, floats[:count])
		clear(bytes[count:])
		for i := range bytes {
			runs[i] = bytes[i&^(pieceDepth-1)+int(job.order[i&(pieceDepth-1)])]
			sum += int(int8(runs[i]))
		}
		*at[runTail](&runs[0], len(bytes)) = runTail{code.Scale, float32(sum) * job.sumFactor}
		runs, floats = runs[len(bytes)+tailBytes:], floats[count:]
	}
}
