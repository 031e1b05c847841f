package qgemm

import (
	"encoding/binary"
	"math"
	"math/bits"
	"unsafe"

	"github.com/ortgo/ortgo/internal/aligned"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernelarg"
	"github.com/ortgo/ortgo/providers/cpu/internal/quant"
)

// Shape is the size of a matrix or of a convolution's filter.
type Shape struct {
	Columns int // output channels
	Groups  int
	Depth   int // input channels in a group
	Taps    int
	// Adjacent divides Taps. It counts the taps that read neighbouring pixels, and is 1 if there are groups.
	Adjacent int
}

// MatrixShape is the shape of a plain matrix.
func MatrixShape(depth, columns int) Shape {
	return Shape{Columns: columns, Groups: 1, Depth: depth, Taps: 1, Adjacent: 1}
}

func (s Shape) depthwise() bool { return s.Depth == 1 && s.Groups == s.Columns && s.Groups > 1 }

// Overreads reports whether kernels may read up to Slack bytes past the last that has a weight.
func (s Shape) Overreads() bool {
	if s.depthwise() {
		return s.Columns%width != 0
	}
	return s.Depth*s.Adjacent%groupDepth != 0 && (s.Groups == 1 || s.Depth*s.Groups%groupDepth != 0)
}

// Slack is the number of bytes that kernels may read past the data.
const Slack = groupDepth

// channels returns the range of input channels, in whole groups of steps, that the columns of a panel read.
func (s Shape) channels(column int) (first, end int) {
	perGroup := s.Columns / s.Groups
	first, end = column/perGroup*s.Depth, ((min(column+width, s.Columns)-1)/perGroup+1)*s.Depth*s.Adjacent
	return first &^ (groupDepth - 1), (end + groupDepth - 1) &^ (groupDepth - 1)
}

// units counts the groups of steps, or the diagonals, that cover a panel.
func (s Shape) units(column int) int {
	if s.depthwise() {
		return s.Taps
	}
	first, end := s.channels(column)
	return s.Taps / s.Adjacent * (end - first) / groupDepth
}

// Source is unpacked weights. That of a column, channel and tap is at column·ColumnStride + channel·DepthStride + tap.
type Source struct {
	Shape
	Data                      []byte
	ColumnStride, DepthStride int
	Signed                    bool
	Zeros                     []byte // none, one, or one for each column
}

func (s *Source) zero(column int) byte {
	if len(s.Zeros) == 0 {
		return 0
	}
	return s.Zeros[min(column, len(s.Zeros)-1)]
}

// flip makes the weights signed.
func (s *Source) flip() byte {
	if s.Signed {
		return 0
	}
	return quant.SignBit
}

// Weights are packed weights, less their zero points.
type Weights struct {
	Shape
	kernels *kernelSet
	panels  []panel
	memory  []step
}

// mostPieces is the number of steps that it takes to hold any two neighbouring weights.
const mostPieces = 4

// Packer packs weights. The zero value is usable.
type Packer struct {
	source Source
	column int
	survey surveyJob

	raw, trial [groupSteps]step
	zeros      step
	centre     step
	// The records of the panel in hand.
	groups, centres, steps  []step
	groupPlaces, stepPlaces []place

	free    []step
	sources []int // for each byte of a run of adjacent taps, where its weight lies
	ones    []byte
	taps    []int
}

// Reserve makes room for any weights of a shape, after which Pack does not allocate.
func (p *Packer) Reserve(w *Weights, s Shape) {
	p.prepare(w, s)
	total := 0
	for column := 0; column < s.Columns; column += width {
		steps := s.units(column) * groupSteps * mostPieces
		total += steps + placeSteps(steps)
	}
	if len(w.memory) < total {
		w.memory = aligned.Make[step](total)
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

func (p *Packer) prepare(w *Weights, s Shape) (units int) {
	w.Shape, w.kernels, w.panels = s, best, sized(w.panels, (s.Columns+width-1)/width)
	most := 0
	for column := 0; column < s.Columns; column += width {
		most, units = max(most, s.units(column)), units+s.units(column)
	}
	p.groups, p.centres, p.groupPlaces = sized(p.groups, most*groupSteps), sized(p.centres, most), sized(p.groupPlaces, most)
	p.steps, p.stepPlaces = sized(p.steps, most*groupSteps*mostPieces), sized(p.stepPlaces, most*groupSteps*mostPieces)
	p.sources, p.taps = sized(p.sources, s.Depth*s.Adjacent), sized(p.taps, s.Taps)
	p.ones = sized(p.ones, s.Groups*s.Depth*s.Adjacent+Slack)
	return units
}

// Pack fills w.
func (p *Packer) Pack(w *Weights, source Source) {
	units := p.prepare(w, source.Shape)
	if p.source, p.free = source, w.memory; p.free == nil && !source.depthwise() {
		// Enough for panels of groups alone. What they need beyond that is allocated as it turns up.
		p.free = aligned.Make[step](units*(groupSteps+1) + placeSteps(units))
	}
	for i := range p.sources {
		p.sources[i] = i%source.Depth*source.DepthStride + i/source.Depth
	}
	for i := range p.ones {
		p.ones[i] = 1
	}
	p.survey = surveyJob{raw: &p.raw, zeros: &p.zeros, flip: uint32(source.flip()), weights: &p.trial, centres: &p.centre}
	for i := range w.panels {
		p.column = i * width
		p.groups, p.centres, p.steps = p.groups[:0], p.centres[:0], p.steps[:0]
		p.groupPlaces, p.stepPlaces = p.groupPlaces[:0], p.stepPlaces[:0]
		if source.depthwise() {
			p.listDiagonals()
		} else {
			p.listGroups()
		}
		p.store(&w.panels[i], len(w.panels)-i)
	}
	p.source = Source{}
}

func (p *Packer) listDiagonals() {
	s := &p.source
	for tap := range s.Taps {
		var diagonal step
		for i := range min(width, s.Columns-p.column) {
			weight := int8(s.Data[(p.column+i)*s.ColumnStride+tap] ^ s.flip())
			binary.LittleEndian.PutUint16(diagonal[stepDepth*i:], uint16(int16(weight)-int16(int8(s.zero(p.column+i)^s.flip()))))
		}
		p.steps, p.stepPlaces = append(p.steps, diagonal), append(p.stepPlaces, place{int32(tap), int32(p.column)})
	}
}

func (p *Packer) listGroups() {
	s := &p.source
	for i := range p.zeros {
		p.zeros[i] = s.zero(p.column+i/stepDepth) ^ s.flip()
	}
	first, end := s.channels(p.column)
	for tap := 0; tap < s.Taps; tap += s.Adjacent {
		for offset := first; offset < end; offset += groupDepth {
			if s.Groups == 1 && p.column+width <= s.Columns && offset+groupDepth <= len(p.sources) {
				p.gatherWhole(tap, offset)
			} else {
				p.gatherPart(tap, offset)
			}
			p.listGroup(place{int32(tap), int32(offset)})
		}
	}
}

func (p *Packer) gatherWhole(tap, offset int) {
	stride := p.source.ColumnStride
	data := p.source.Data[p.column*stride+tap:]
	for s := range p.raw {
		at, raw := p.sources[offset+s*stepDepth:][:stepDepth], (*[width][stepDepth]byte)(unsafe.Pointer(&p.raw[s]))
		if p.source.DepthStride == 1 && p.source.Adjacent == 1 {
			for column := range raw {
				raw[column] = [stepDepth]byte(data[at[0]+column*stride:])
			}
			continue
		}
		length := (width-1)*stride + 1
		w0, w1, w2, w3 := data[at[0]:][:length], data[at[1]:][:length], data[at[2]:][:length], data[at[3]:][:length]
		for column := range raw {
			i := column * stride
			binary.LittleEndian.PutUint32(raw[column][:], uint32(w0[i])|uint32(w1[i])<<8|uint32(w2[i])<<16|uint32(w3[i])<<24)
		}
	}
}

// gatherPart puts a column's zero point wherever it has no weight.
func (p *Packer) gatherPart(tap, offset int) {
	s := &p.source
	for i := range width {
		column := p.column + i
		zero, first := s.zero(column), column/(s.Columns/s.Groups)*s.Depth
		for k := range groupDepth {
			weight := zero
			if channel := offset + k - first; column < s.Columns && channel >= 0 && channel < len(p.sources) {
				weight = s.Data[column*s.ColumnStride+p.sources[channel]+tap]
			}
			p.raw[k/stepDepth][i*stepDepth+k%stepDepth] = weight
		}
	}
}

func (p *Packer) trySkipping(steps int) bool {
	p.survey.skip = steps
	best.survey(&p.survey)
	return p.survey.overflows == 0
}

// listGroup makes records of the raw steps: a group if it can, and single steps of what does not fit.
func (p *Packer) listGroup(at place) {
	fits := p.trySkipping(0)
	large, single, whole := p.survey.large, p.survey.used, p.trial
	// A group takes as long as three single steps, so it is only worth having with at least as many.
	for s := 0; !fits && single == 1<<groupSteps-1 && s < groupSteps; s++ {
		fits = p.trySkipping(1 << s)
	}
	if fits && bits.OnesCount(uint(p.survey.used)) >= groupSteps-1 {
		p.groups, p.centres, p.groupPlaces = append(p.groups, p.trial[:]...), append(p.centres, p.centre), append(p.groupPlaces, at)
		single &^= p.survey.used
	}
	for s := range groupSteps {
		if single>>s&1 != 0 {
			p.steps, p.stepPlaces = append(p.steps, whole[s]), append(p.stepPlaces, at)
		} else if large>>s&1 != 0 {
			p.listPieces(&p.raw[s], at)
		}
		at.offset += stepDepth
	}
}

// pairLimit bounds the sum of two neighbouring weights, so that 255 times it fits an int16.
const pairLimit = 128

// listPieces shares weights between as many steps as they need.
func (p *Packer) listPieces(raw *step, at place) {
	var left [stepBytes]int
	for i, weight := range raw {
		left[i] = int(int8(weight^byte(p.survey.flip))) - int(int8(p.zeros[i]))
	}
	for remains := 1; remains != 0; {
		var piece step
		remains = 0
		for i := 0; i < stepBytes; i += 2 {
			first := min(max(left[i], math.MinInt8), math.MaxInt8)
			second := min(max(left[i+1], math.MinInt8, -pairLimit-first), math.MaxInt8, pairLimit-first)
			piece[i], piece[i+1], left[i], left[i+1] = byte(first), byte(second), left[i]-first, left[i+1]-second
			remains |= left[i] | left[i+1]
		}
		p.steps, p.stepPlaces = append(p.steps, piece), append(p.stepPlaces, at)
	}
}

// store moves the records into their final memory, in the order in which kernels read them.
func (p *Packer) store(to *panel, panelsLeft int) {
	places := len(p.groupPlaces) + len(p.stepPlaces)
	size := len(p.groups) + len(p.steps) + len(p.centres) + max(placeSteps(places), 1)
	if len(p.free) < size {
		p.free = aligned.Make[step](size * panelsLeft)
	}
	memory := p.free[:size]
	p.free = p.free[size:]
	*to = panel{weights: &memory[0], groups: len(p.groupPlaces), steps: len(p.stepPlaces), bytes: size * stepBytes}
	if p.source.depthwise() {
		to.steps, to.diagonals = 0, to.steps
	}
	memory = memory[copy(memory, p.groups):]
	memory = memory[copy(memory, p.steps):]
	to.centres = &memory[0]
	memory = memory[copy(memory, p.centres):]
	to.places = (*place)(unsafe.Pointer(&memory[0]))
	list := unsafe.Slice(to.places, places)
	copy(list[copy(list, p.groupPlaces):], p.stepPlaces)
	p.measure(to)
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
