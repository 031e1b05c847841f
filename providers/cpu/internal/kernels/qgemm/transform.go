package qgemm

import (
	"math"
	"sync"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/polled"
	"github.com/ortgo/ortgo/internal/base/pool"
)

// The three transforms along one axis. The weights carry a factor of 24, which clears their fractions,
// except that the last one leaves a factor of 8 to the sums.

func inputTransform(d [tileIn]int32) [tileIn]int32 {
	even, odd, near, far := d[4]-4*d[2], d[3]-4*d[1], d[4]-d[2], 2*(d[3]-d[1])
	return [...]int32{4*(d[0]-d[2]) + near, even + odd, even - odd, near + far, near - far, d[5] - d[3] - 2*far}
}

func weightTransform(a, b, c int16) (_, _, _, _, _, _ int16) {
	return 6 * a, -4 * (a + c + b), -4 * (a + c - b), a + 4*c + 2*b, a + 4*c - 2*b, 3 * c
}

func outputTransform(m [tileIn]int32) [tileIn]int32 {
	sum, difference, farSum, farDifference := m[1]+m[2], m[1]-m[2], m[3]+m[4], m[3]-m[4]
	return [tileIn]int32{m[0] + sum + farSum, difference + 2*farDifference, sum + 4*farSum, difference + 8*(farDifference+m[5])}
}

const (
	largestWeight = math.MaxInt16 / (12 * 12)
	// Sums are 9·2^6 times too large.
	inverseOfNine = 0x38e38e39
	surplusBits   = 6
	largestSum    = math.MaxInt32 >> surplusBits
)

// winogradWeights are by strip, point, pair of channels and column.
type winogradWeights struct {
	lock     sync.Mutex
	order    polled.Allocation
	values   []int16
	done     int // panels
	tooLarge bool
}

// transformed returns the weights for Winograd's method, or nil if they are too large.
// The first plan that wants them makes them, because only it knows the size of the image.
// If it is cancelled, the next goes on from there.
func (w *Weights) transformed(team *pool.Team) []int16 {
	t := &w.winograd
	polled.Lock(team, &t.lock)
	defer t.lock.Unlock()
	if t.tooLarge || t.done == w.panelCount() {
		return t.values
	}
	size := w.Depth * width
	if t.values == nil {
		t.values = polled.Make[int16](team, &t.order, w.panelCount()*points*size)
	}
	for plain := make([]int16, w.Taps*size); t.done < w.panelCount(); t.done++ {
		team.Poll()
		panels, within := w.stripPanels(t.done)
		w.unpack(&w.panels()[t.done], panels, plain)
		if !smallEnough(plain) {
			t.values, t.tooLarge = nil, true
			break
		}
		transformPanel(t.values[(t.done-within)*points*size+within*2*width:], plain, size, panels)
	}
	return t.values
}

// unpack lays a panel out by tap, pair of channels and column. Its strip has so many panels.
func (w *Weights) unpack(p *panel, panels int, plain []int16) {
	clear(plain)
	pairsAt := func(at place) *[groupDepth / 2][width][2]int16 {
		return (*[groupDepth / 2][width][2]int16)(unsafe.Pointer(&plain[(int(at.tap)*w.Depth+int(at.offset))*width]))
	}
	steps := records[step](p, p.weights, (int(p.groups)*groupSteps-1)*panels+1)
	for group, at := range records[place](p, p.places, int(p.groups)) {
		pairs := pairsAt(at)
		for s := range groupSteps {
			for column, v := range &steps[(group*groupSteps+s)*panels] {
				pairs[2*s][column], pairs[2*s+1][column] = [2]int16{int16(v[0]), int16(v[1])}, [2]int16{int16(v[2]), int16(v[3])}
			}
		}
	}
	patches := records[patch](p, p.patchWeights, int(p.patches))
	for i, at := range records[place](p, p.patchPlaces, len(patches)) {
		pairs := pairsAt(at)
		for column := range width {
			for slot, k := range patches[i].picks[column] {
				pairs[k/2][column][k%2] += int16(patches[i].weights[column][slot])
			}
		}
	}
}

func smallEnough(plain []int16) bool {
	var sizes [2 * width]int
	largest := 0
	for ; len(plain) > 0; plain = plain[len(sizes):] {
		for i, weight := range (*[len(sizes)]int16)(plain) {
			size := abs(int(weight))
			sizes[i], largest = sizes[i]+size, max(largest, size)
		}
	}
	for column := range width {
		if sizes[2*column]+sizes[2*column+1] > largestSum/math.MaxUint8 {
			return false
		}
	}
	return largest <= largestWeight
}

func transformPanel(out, plain []int16, size, panels int) {
	const run = 2 * width
	var half [tileIn][3][run]int16
	for at := 0; at < size; at += run {
		tap := func(index int) *[run]int16 { return (*[run]int16)(plain[index*size+at:]) }
		to := func(point int) *[run]int16 { return (*[run]int16)(out[(point*size+at)*panels:]) }
		for x := range 3 {
			a, b, c := tap(x), tap(3+x), tap(6+x)
			for i := range run {
				half[0][x][i], half[1][x][i], half[2][x][i], half[3][x][i], half[4][x][i], half[5][x][i] = weightTransform(a[i], b[i], c[i])
			}
		}
		for y := range half {
			line, point := &half[y], y*tileIn
			u0, u1, u2, u3, u4, u5 := to(point), to(point+1), to(point+2), to(point+3), to(point+4), to(point+5)
			for i := range run {
				u0[i], u1[i], u2[i], u3[i], u4[i], u5[i] = weightTransform(line[0][i], line[1][i], line[2][i])
			}
		}
	}
}

// alongBothAxes transforms a tile's columns and then its lines.
func alongBothAxes(tile *[tileIn][tileIn]int32, transform func([tileIn]int32) [tileIn]int32) {
	for range 2 {
		lines := *tile
		for y, line := range &lines {
			for x, value := range transform(line) {
				tile[x][y] = value
			}
		}
	}
}

func transformInput(job *winogradJob) {
	data, out := unsafe.Slice(job.data, (tileIn-1)*job.dataStride+tileIn*job.channels), unsafe.Slice(job.inputs, points*job.channels)
	var tile [tileIn][tileIn]int32
	for channel := range job.channels {
		for point := range points {
			tile[point/tileIn][point%tileIn] = int32(data[point/tileIn*job.dataStride+point%tileIn*job.channels+channel])
		}
		alongBothAxes(&tile, inputTransform)
		for point := range points {
			out[point*job.channels+channel] = int16(tile[point/tileIn][point%tileIn])
		}
	}
}

func (job *winogradJob) multiplyWords(rows int) {
	weights := unsafe.Slice((*[width][2]int16)(unsafe.Pointer(job.weights)), job.channels/2)
	for row := range rows {
		var sums [width]int32
		for k, x := range unsafe.Slice((*[2]int16)(unsafe.Add(unsafe.Pointer(job.inputs), row*job.inputStride)), len(weights)) {
			x0, x1 := int32(x[0]), int32(x[1])
			for column, w := range &weights[k] {
				sums[column] += x0*int32(w[0]) + x1*int32(w[1])
			}
		}
		*(*[width]int32)(unsafe.Add(unsafe.Pointer(job.products), row*productBytes)) = sums
	}
}

func transformOutput(job *winogradJob) {
	all := unsafe.Slice((*[tileIn][tileIn][width]int32)(unsafe.Pointer(job.products)), job.count)
	var tile [tileIn][tileIn]int32
	for i := range all {
		for column := range width {
			for point := range points {
				tile[point/tileIn][point%tileIn] = all[i][point/tileIn][point%tileIn][column]
			}
			alongBothAxes(&tile, outputTransform)
			for y := range tileOut {
				line := (*[tileOut][width]int32)(unsafe.Add(unsafe.Pointer(job.sums), y*job.sumStride+i*tileOut*stepBytes))
				for x := range line {
					line[x][column] = tile[y][x] * inverseOfNine >> surplusBits
				}
			}
		}
	}
}
