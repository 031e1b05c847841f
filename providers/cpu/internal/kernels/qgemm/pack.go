package qgemm

import (
	"encoding/binary"
	"math/bits"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/internal/base/polled"
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/kernelarg"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/quant"
)

// Packer packs weights. The zero value is usable.
type Packer struct {
	// Watcher, if set, is polled while it packs.
	Watcher *pool.Team

	order  polled.Allocation
	source Source
	column int
	survey surveyJob

	raw   [groupSteps]step
	zeros step
	mend  mending
	// The records of the panel in hand.
	groups                   [][groupSteps]step
	centres                  []step
	patches                  []patch
	groupPlaces, patchPlaces []place

	free    []step
	sources []int // for each byte of a run of adjacent taps, where its weight lies
	ones    []byte
	taps    []int
}

// Reserve makes room for any weights of a shape, after which Pack does not allocate.
// Most of that room is never touched.
func (p *Packer) Reserve(w *Weights, s Shape) {
	total, most := p.prepare(w, s)
	resize(p, &p.patches, most*mostPatches)
	resize(p, &p.patchPlaces, most*mostPatches)
	if size := total*(groupSteps+1+mostPatches*patchSteps+placeSteps(1+mostPatches)) + len(w.panels); len(w.memory) < size {
		w.memory = polled.Make[step](p.Watcher, &p.order, size)
	}
}

func placeSteps(places int) int {
	return (places*int(unsafe.Sizeof(place{})) + stepBytes - 1) / stepBytes
}

func sized[T any](s []T, n int) []T {
	if cap(s) < n {
		return make([]T, n)
	}
	return s[:n]
}

func resize[T any](p *Packer, s *[]T, n int) { *s = polled.Sized(p.Watcher, &p.order, *s, n) }

// prepare returns the number of windows in all the panels, and in the longest.
func (p *Packer) prepare(w *Weights, s Shape) (total, most int) {
	w.Shape, w.kernels, w.panels = s, best, sized(w.panels, (s.Columns+width-1)/width)
	for column := 0; column < s.Columns; column += width {
		most, total = max(most, s.windows(column)), total+s.windows(column)
	}
	resize(p, &p.groups, most)
	resize(p, &p.centres, most)
	resize(p, &p.groupPlaces, most)
	resize(p, &p.sources, s.Depth*s.Adjacent)
	p.taps = sized(p.taps, s.Taps)
	resize(p, &p.ones, s.Groups*s.Depth*s.Adjacent+groupDepth)
	return total, most
}

// Pack fills w.
func (p *Packer) Pack(w *Weights, source Source) {
	p.prepare(w, source.Shape)
	p.source, p.free = source, w.memory
	for i := range p.sources {
		p.Watcher.PollAt(i)
		p.sources[i] = i%source.Depth*source.DepthStride + i/source.Depth
	}
	quant.Fill(p.Watcher, p.ones, 1)
	p.survey = surveyJob{raw: &p.raw, zeros: &p.zeros, flip: uint32(source.flip())}
	for i := range w.panels {
		p.Watcher.Poll()
		p.column = i * width
		if source.depthwise() {
			p.storeDiagonals(&w.panels[i], len(w.panels)-i)
		} else {
			p.listRecords()
			p.store(&w.panels[i], len(w.panels)-i)
		}
		p.measure(&w.panels[i])
	}
	p.source = Source{}
}

func (p *Packer) listRecords() {
	s := &p.source
	p.groups, p.centres, p.patches = p.groups[:0], p.centres[:0], p.patches[:0]
	p.groupPlaces, p.patchPlaces = p.groupPlaces[:0], p.patchPlaces[:0]
	for column := range p.zeros {
		zero := int8(s.zero(p.column+column) ^ s.flip())
		p.zeros[column] = [stepDepth]int8{zero, zero, zero, zero}
	}
	first, end := s.channels(p.column)
	meter := p.Watcher.Meter()
	for tap := 0; tap < s.Taps; tap += s.Adjacent {
		for offset := first; offset < end; offset += groupDepth {
			meter.Advance(2000) // only here, where no patch is half made
			at := place{int32(tap), int32(offset)}
			if s.Groups == 1 && p.column+width <= s.Columns && offset+groupDepth <= len(p.sources) {
				p.gatherWhole(tap, offset)
				p.listGroup(at)
			} else if p.gatherPart(tap, offset) > sparseDepth {
				p.listGroup(at)
			} else {
				for column := range width {
					p.mend.moveAll(column, p.rawColumn(column))
				}
			}
			for _, patch := range p.mend.take() {
				p.patches, p.patchPlaces = append(p.patches, patch), append(p.patchPlaces, at)
			}
		}
	}
}

// sparseDepth is the most weights in a column for which patches are faster than a group.
const sparseDepth = 2 * stepDepth

func (p *Packer) gatherWhole(tap, offset int) {
	stride := p.source.ColumnStride
	data := p.source.Data[p.column*stride+tap:]
	raw := (*[groupSteps][width][stepDepth]byte)(unsafe.Pointer(&p.raw))
	if p.source.DepthStride == 1 && p.source.Adjacent == 1 {
		for column := range width {
			from := (*[groupSteps][stepDepth]byte)(unsafe.Pointer((*[groupDepth]byte)(data[offset+column*stride:])))
			raw[0][column], raw[1][column], raw[2][column], raw[3][column] = from[0], from[1], from[2], from[3]
		}
		return
	}
	for s := range raw {
		at, length := p.sources[offset+s*stepDepth:][:stepDepth], (width-1)*stride+1
		w0, w1, w2, w3 := data[at[0]:][:length], data[at[1]:][:length], data[at[2]:][:length], data[at[3]:][:length]
		for column := range width {
			i := column * stride
			binary.LittleEndian.PutUint32(raw[s][column][:], uint32(w0[i])|uint32(w1[i])<<8|uint32(w2[i])<<16|uint32(w3[i])<<24)
		}
	}
}

// gatherPart puts a column's zero point wherever it has no weight. It returns the most weights that a column has.
func (p *Packer) gatherPart(tap, offset int) (most int) {
	s := &p.source
	for i := range width {
		column, count := p.column+i, 0
		zero, first := s.zero(column), column/(s.Columns/s.Groups)*s.Depth
		for k := range groupDepth {
			weight := zero
			if channel := offset + k - first; column < s.Columns && channel >= 0 && channel < len(p.sources) {
				weight, count = s.Data[column*s.ColumnStride+p.sources[channel]+tap], count+1
			}
			p.raw[k/stepDepth][i][k%stepDepth] = int8(weight)
		}
		most = max(most, count)
	}
	return most
}

func (p *Packer) rawColumn(column int) (weights columnWeights) {
	flip, zero := int8(p.source.flip()), int(p.zeros[column][0])
	for k := range uint(groupDepth) {
		weights[k] = int(p.raw[k/stepDepth][column][k%stepDepth]^flip) - zero
	}
	return weights
}

func (p *Packer) listGroup(at place) {
	n := len(p.groups)
	p.groups, p.centres, p.groupPlaces = p.groups[:n+1], p.centres[:n+1], append(p.groupPlaces, at)
	p.survey.weights, p.survey.centres = &p.groups[n], &p.centres[n]
	best.survey(&p.survey)
	for unfit := uint(p.survey.unfit); unfit != 0; unfit &= unfit - 1 {
		column := bits.TrailingZeros(unfit)
		weights := p.rawColumn(column)
		for half := range 2 {
			p.centres[n].words()[column][half] = int16(p.mend.fit(column, &weights, half))
		}
		for k, weight := range &weights {
			p.groups[n][k/stepDepth][column][k%stepDepth] = int8(weight)
		}
	}
}

func (p *Packer) allocate(size, panelsLeft int) []step {
	if len(p.free) < size {
		p.free = aligned.Make[step](size * panelsLeft) // the others are likely to be much the same
	}
	memory := p.free[:size]
	p.free = p.free[size:]
	return memory
}

func (p *Packer) storeDiagonals(to *panel, panelsLeft int) {
	s, count := &p.source, (p.source.Taps+1)/2
	memory := p.allocate(count+placeSteps(2*count), panelsLeft)
	clear(memory)
	*to = panel{weights: &memory[0], places: (*place)(unsafe.Pointer(&memory[count])), diagonals: count, bytes: len(memory) * stepBytes}
	for tap := range s.Taps {
		p.Watcher.PollAt(tap)
		unsafe.Slice(to.places, s.Taps)[tap] = place{int32(tap), int32(p.column)}
		for i := range min(width, s.Columns-p.column) {
			weight, zero := s.Data[(p.column+i)*s.ColumnStride+tap], s.zero(p.column+i)
			memory[tap/2].words()[i][tap%2] = int16(int8(weight^s.flip())) - int16(int8(zero^s.flip()))
		}
	}
}

// store moves the records into their final memory, in the order in which kernels read them.
func (p *Packer) store(to *panel, panelsLeft int) {
	places := len(p.groups) + len(p.patches)
	size := (groupSteps+1)*len(p.groups) + patchSteps*len(p.patches) + max(placeSteps(places), 1)
	memory := p.allocate(size, panelsLeft)
	*to = panel{weights: &memory[0], groups: len(p.groups), patches: len(p.patches), bytes: size * stepBytes}
	memory = memory[polled.Copy(p.Watcher, memory, stepsOf(p.groups)):]
	memory = memory[polled.Copy(p.Watcher, memory, stepsOf(p.patches)):]
	to.centres = &memory[0]
	memory = memory[polled.Copy(p.Watcher, memory, p.centres):]
	to.places = (*place)(unsafe.Pointer(&memory[0]))
	list := unsafe.Slice(to.places, places)
	copy(list[copy(list, p.groupPlaces):], p.patchPlaces)
}

func stepsOf[T any](records []T) []step {
	return unsafe.Slice((*step)(unsafe.Pointer(unsafe.SliceData(records))), len(records)*int(unsafe.Sizeof(*new(T)))/stepBytes)
}

// measure finds a panel's sums by multiplying ones: the kernel for one row adds no centres, and the others do.
func (p *Packer) measure(to *panel) {
	var plain, centred [2][width]int32
	var rows [2]int
	var none [width]float32
	var noOffsets [width]int32
	job := tileJob{
		panel: to, data: &p.ones[0], rows: &rows[0], taps: unsafe.SliceData(p.taps), tiles: 1,
		outStride: 4 * width, kind: Int32, offsets: &noOffsets[0], scale: &none[0], bias: &none[0],
	}
	job.out = unsafe.Pointer(&plain)
	best.tiles[0](kernelarg.OnStack(&job))
	job.out = unsafe.Pointer(&centred)
	best.tiles[1](kernelarg.OnStack(&job))
	for i := range width {
		to.sums[i], to.centring[i] = plain[0][i], centred[0][i]-plain[0][i]
	}
}
