package nbits

import "unsafe"

func portableKernels() *kernelSet {
	set := new(kernelSet)
	for i := range set.dot {
		set.dot[i] = func(job *panelJob) { job.dot(2 << i) }
		set.expand[i] = func(job *panelJob) { job.expand(2 << i) }
	}
	for i := range set.coarse {
		set.coarse[i] = func(job *panelJob) { job.multiplyCoarsely(i + 1) }
	}
	return set
}

func floats(line *[width]uint32) *[width]float32 { return (*[width]float32)(unsafe.Pointer(line)) }

func (job *panelJob) block(index int) (scales, zeros [width]float32, words [][width]uint32) {
	size := 1 + job.hasZeros + job.words
	lines := unsafe.Slice(job.lines, job.blocks*size)[index*size:][:size]
	for lane := range zeros {
		zeros[lane] = job.zero
		if job.hasZeros != 0 {
			zeros[lane] = floats(&lines[1])[lane]
		}
	}
	return *floats(&lines[0]), zeros, lines[1+job.hasZeros:]
}

func (job *panelJob) dot(bits int) {
	row, out := unsafe.Slice(job.row, job.blocks*job.words*wordBits/bits), unsafe.Slice(job.out, width)
	for block, rowSum := range unsafe.Slice(job.rowSums, job.blocks) {
		scales, zeros, words := job.block(block)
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

func (job *panelJob) expand(bits int) {
	out := unsafe.Slice(job.out, job.blocks*job.words*wordBits/bits*width)
	for block := range job.blocks {
		scales, zeros, words := job.block(block)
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
