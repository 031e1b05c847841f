package qgemm

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/internal/base/polled"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/kernelarg"
)

// usualSteps is the size of packed weights that have so many windows and need no patches.
func (s Shape) usualSteps(windows int) int {
	steps := groupSteps * windows
	switch {
	case s.depthwise():
		steps = s.panelCount() * ceilDiv(s.Taps, 2)
	case s.Groups > 1 && s.Depth <= sparseDepth:
		steps = patchSteps * windows
	case best.centred:
		steps += windows
	}
	return steps + placeSteps(windows) + s.panelCount()*(panelSteps+2)
}

// extend adds steps for a panel to the packed weights, and returns their distance from it. The table may move.
func (w *Weights) extend(index, steps int) int64 {
	used := len(w.packed)
	if used+steps > cap(w.packed) {
		// The strips to come are likely to be much like those so far.
		count, within := w.stripPanels(index)
		table := w.panelCount() * panelSteps
		each := float64(used+steps-table) / float64(index-within+count)
		grown := aligned.Make[step](max(table+int(1.03*each*float64(w.panelCount())), used+steps+used/32))
		w.packed = grown[:copy(grown, w.packed)]
	}
	w.packed = w.packed[:used+steps]
	return int64(used-index*panelSteps) * stepBytes
}

// interleave finds room for a panel's groups or diagonals among those of its strip. The strip's first panel
// makes that room, with more for some places, and the others share those.
func (w *Weights) interleave(index, steps, more int) (to panel, stride int) {
	count, within := w.stripPanels(index)
	if within == 0 {
		to.weights = w.extend(index, count*steps+more)
		return to, count
	}
	first, back := &w.panels()[index-within], int64(within*panelSteps*stepBytes)
	return panel{weights: first.weights - back + int64(within*stepBytes), places: first.places - back}, count
}

func (p *Packer) storeDiagonals(w *Weights, index int) {
	s, count := &p.source, ceilDiv(p.source.Taps, 2)
	entry, stride := w.interleave(index, count, placeSteps(2*count))
	to := &w.panels()[index]
	*to = entry
	to.diagonals = int64(count)
	if to.places == 0 {
		to.places = to.weights + int64(stride*count*stepBytes)
		places := records[place](to, to.places, 2*count)
		for tap := range places {
			places[tap] = place{int32(min(tap, s.Taps-1)), int32(p.column)}
		}
	}
	steps := records[step](to, to.weights, (count-1)*stride+1)
	for tap := range s.Taps {
		p.Team.PollAt(tap)
		if tap%2 == 0 {
			steps[tap/2*stride] = step{}
		}
		for i := range min(width, s.Columns-p.column) {
			weight, zero := s.Data[(p.column+i)*s.ColumnStride+tap], s.zero(p.column+i)
			steps[tap/2*stride].words()[i][tap%2] = int16(int8(weight^s.flip())) - int16(int8(zero^s.flip()))
		}
	}
}

// store moves the records into their final memory, in the order in which kernels read them.
func (p *Packer) store(w *Weights, index int) {
	groups, patches, centres, places := stepsOf(p.groups), stepsOf(p.patches), p.centres, p.groupPlaces
	entry, stride := w.interleave(index, len(groups), 0)
	if entry.places != 0 {
		places = nil
	}
	if !best.centred {
		centres = nil
	}
	entry.groups, entry.patches = int64(len(p.groups)), int64(len(p.patches))
	entry.patchWeights = w.extend(index, len(patches)+len(centres)+placeSteps(len(places)+len(p.patchPlaces)+1))
	entry.centres = entry.patchWeights + int64(len(patches)*stepBytes)
	ownPlaces := entry.centres + int64(len(centres)*stepBytes)
	entry.patchPlaces = ownPlaces + int64(len(places))*int64(unsafe.Sizeof(place{}))
	if entry.places == 0 {
		entry.places = ownPlaces
	}

	to := &w.panels()[index]
	*to = entry
	steps := records[step](to, to.weights, max((len(groups)-1)*stride+1, 0))
	for i := range groups {
		p.Team.PollAt(i)
		steps[i*stride] = groups[i]
	}
	polled.Copy(p.Team, records[step](to, to.patchWeights, len(patches)), patches)
	polled.Copy(p.Team, records[step](to, to.centres, len(centres)), centres)
	copy(records[place](to, ownPlaces, len(places)), places)
	copy(records[place](to, to.patchPlaces, len(p.patchPlaces)), p.patchPlaces)
}

func stepsOf[T any](records []T) []step {
	return unsafe.Slice((*step)(unsafe.Pointer(unsafe.SliceData(records))), len(records)*int(unsafe.Sizeof(*new(T)))/stepBytes)
}

// measure finds a strip's sums by multiplying ones: the kernel for one row adds no centres, and the others do.
func (p *Packer) measure(strip []panel) {
	const widest = 4
	var plain, centred [2][widest][width]int32
	var rows [2]int
	var none [widest * width]float32
	var noOffsets [widest * width]int32
	job := tileJob{
		panel: &strip[0], columns: min(len(strip)*width, p.source.Columns-p.column+(len(strip)-1)*width),
		data: &p.ones[0], rows: &rows[0], taps: unsafe.SliceData(p.taps), runBytes: p.source.runBytes(), tiles: 1,
		outStride: int(unsafe.Sizeof(plain[0])), kind: Int32, offsets: &noOffsets[0], scale: &none[0], bias: &none[0],
	}
	job.out = unsafe.Pointer(&plain)
	best.tiles[len(strip)-1][0](kernelarg.OnStack(&job))
	job.out = unsafe.Pointer(&centred)
	best.tiles[len(strip)-1][1](kernelarg.OnStack(&job))
	for i := range strip {
		for column, sum := range plain[0][i] {
			strip[i].sums[column], strip[i].centring[column] = sum, centred[0][i][column]-sum
		}
	}
}
