package qgemm

import (
	"encoding/binary"
	"math/bits"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/polled"
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/quant"
)

// Packer packs weights. The zero value is usable.
type Packer struct {
	// Team, if set, is polled while it packs.
	Team *pool.Team

	order  polled.Allocation
	source Source
	column int
	job    groupJob

	raw     [groupSteps]step
	zeros   step
	patcher patcher
	// The records of the panel in hand.
	groups                   [][groupSteps]step
	centres                  []step
	patches                  []patch
	groupPlaces, patchPlaces []place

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
	resize(p, &w.packed, total*(groupSteps+1+mostPatches*patchSteps+placeSteps(1+mostPatches))+s.panelCount()*(panelSteps+2))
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

func resize[T any](p *Packer, s *[]T, n int) { *s = polled.Sized(p.Team, &p.order, *s, n) }

// prepare returns the number of windows in all the panels, and in the longest.
func (p *Packer) prepare(w *Weights, s Shape) (total, most int) {
	w.Shape, w.kernels = s, best
	for column := 0; column < s.Columns; column += width {
		most, total = max(most, s.windows(column)), total+s.windows(column)
	}
	resize(p, &p.groups, most)
	resize(p, &p.centres, most)
	resize(p, &p.groupPlaces, most)
	resize(p, &p.sources, s.Depth*s.Adjacent)
	p.taps = sized(p.taps, s.Taps)
	resize(p, &p.ones, s.runBytes()+groupDepth)
	return total, most
}

// Pack fills w.
func (p *Packer) Pack(w *Weights, source Source) {
	total, _ := p.prepare(w, source.Shape)
	resize(p, &w.packed, source.usualSteps(total))
	p.source, w.packed = source, w.packed[:source.panelCount()*panelSteps]
	for i := range p.sources {
		p.Team.PollAt(i)
		p.sources[i] = i%source.Depth*source.DepthStride + i/source.Depth
	}
	quant.Fill(p.Team, p.ones, 1)
	p.job = groupJob{raw: &p.raw, zeros: &p.zeros, flip: uint32(source.flip())}
	for i := range source.panelCount() {
		p.Team.Poll()
		p.column = i * width
		if source.depthwise() {
			p.storeDiagonals(w, i)
		} else {
			p.listRecords()
			p.store(w, i)
		}
		if count, within := w.stripPanels(i); within == count-1 {
			p.measure(w.panels()[i-within:][:count])
		}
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
	meter := p.Team.Meter()
	for tap := 0; tap < s.Taps; tap += s.Adjacent {
		for offset := first; offset < end; offset += groupDepth {
			meter.Advance(2000) // only here, where no patch is half made
			at := place{int32(tap), int32(offset)}
			if s.Groups == 1 && p.column+width <= s.Columns && offset+groupDepth <= len(p.sources) {
				p.gatherWhole(tap, offset)
				p.listGroup(at)
			} else if p.gatherPart(tap, offset) > sparseDepth || s.Groups == 1 && best.masked {
				p.listGroup(at)
			} else {
				for column := range width {
					p.patcher.moveAll(column, p.rawColumn(column))
				}
			}
			for _, patch := range p.patcher.take() {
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
	p.job.weights, p.job.centres = &p.groups[n], &p.centres[n]
	best.packGroup(&p.job)
	for unfit := uint(p.job.unfit); unfit != 0; unfit &= unfit - 1 {
		column := bits.TrailingZeros(unfit)
		weights := p.rawColumn(column)
		if best.centred {
			p.centres[n].words()[column] = [2]int16{int16(p.patcher.fit(column, &weights, 0)), int16(p.patcher.fit(column, &weights, 1))}
		} else {
			p.patcher.clip(column, &weights)
		}
		for k, weight := range &weights {
			p.groups[n][k/stepDepth][column][k%stepDepth] = int8(weight)
		}
	}
}
