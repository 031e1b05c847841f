package qgemm

import (
	"math"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/polled"
	"github.com/ortgo/ortgo/internal/base/pool"
)

// The three transforms along one axis. The weights carry a factor of 24, which clears their fractions,
// except that the last one leaves a factor of 8 to the sums.

func spreadData(d [squareIn]int32) [squareIn]int32 {
	even, odd, near, far := d[4]-4*d[2], d[3]-4*d[1], d[4]-d[2], 2*(d[3]-d[1])
	return [...]int32{4*(d[0]-d[2]) + near, even + odd, even - odd, near + far, near - far, d[5] - d[3] - 2*far}
}

func spreadWeights(a, b, c int16) (_, _, _, _, _, _ int16) {
	return 6 * a, -4 * (a + c + b), -4 * (a + c - b), a + 4*c + 2*b, a + 4*c - 2*b, 3 * c
}

func collectSums(m [squareIn]int32) [squareIn]int32 {
	sum, difference, farSum, farDifference := m[1]+m[2], m[1]-m[2], m[3]+m[4], m[3]-m[4]
	return [squareIn]int32{m[0] + sum + farSum, difference + 2*farDifference, sum + 4*farSum, difference + 8*(farDifference+m[5])}
}

const (
	largestWeight = math.MaxInt16 / (12 * 12)
	// Sums are 9·2^6 times too large.
	inverseOfNine = 0x38e38e39
	surplusBits   = 6
	largestSum    = math.MaxInt32 >> surplusBits
)

// transformed returns the weights by panel, point, pair of channels and column, or nil if they are too large.
// The first plan that wants them makes them, because only it knows the size of the image.
// If it is cancelled, the next goes on from there.
func (w *Weights) transformed(team *pool.Team) []int16 {
	polled.Lock(team, &w.transforming)
	defer w.transforming.Unlock()
	if w.tooLarge || w.spreadPanels == len(w.panels) {
		return w.spread
	}
	size := w.Depth * width
	if w.spread == nil {
		w.spread = polled.Make[int16](team, &w.order, len(w.panels)*points*size)
	}
	for plain := make([]int16, w.Taps*size); w.spreadPanels < len(w.panels); w.spreadPanels++ {
		team.Poll()
		if w.unpack(&w.panels[w.spreadPanels], plain); !smallEnough(plain) {
			w.spread, w.tooLarge = nil, true
			break
		}
		transformPanel(w.spread[w.spreadPanels*points*size:], plain, size)
	}
	return w.spread
}

// unpack lays a panel out by tap, pair of channels and column.
func (w *Weights) unpack(p *panel, plain []int16) {
	clear(plain)
	steps := unsafe.Slice(p.weights, groupSteps*p.groups+patchSteps*p.patches)
	for record, at := range unsafe.Slice(p.places, p.groups+p.patches) {
		pairs := (*[groupDepth / 2][width][2]int16)(unsafe.Pointer(&plain[(int(at.tap)*w.Depth+int(at.offset))*width]))
		if record < p.groups {
			for s := range groupSteps {
				for column, v := range &steps[s] {
					pairs[2*s][column], pairs[2*s+1][column] = [2]int16{int16(v[0]), int16(v[1])}, [2]int16{int16(v[2]), int16(v[3])}
				}
			}
			steps = steps[groupSteps:]
			continue
		}
		for column := range width {
			for i, k := range steps[1][column] {
				pairs[k/2][column][k%2] += int16(steps[0][column][i])
			}
		}
		steps = steps[patchSteps:]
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

func transformPanel(out, plain []int16, size int) {
	const run = 4 * width
	var half [squareIn][3][run]int16
	for at := 0; at < size; at += run {
		of := func(values []int16, index int) *[run]int16 { return (*[run]int16)(values[index*size+at:]) }
		for x := range 3 {
			a, b, c := of(plain, x), of(plain, 3+x), of(plain, 6+x)
			for i := range run {
				half[0][x][i], half[1][x][i], half[2][x][i], half[3][x][i], half[4][x][i], half[5][x][i] = spreadWeights(a[i], b[i], c[i])
			}
		}
		for y := range half {
			line, point := &half[y], y*squareIn
			u0, u1, u2, u3, u4, u5 := of(out, point), of(out, point+1), of(out, point+2), of(out, point+3), of(out, point+4), of(out, point+5)
			for i := range run {
				u0[i], u1[i], u2[i], u3[i], u4[i], u5[i] = spreadWeights(line[0][i], line[1][i], line[2][i])
			}
		}
	}
}

// alongBothAxes transforms a square's columns and then its lines.
func alongBothAxes(square *[squareIn][squareIn]int32, transform func([squareIn]int32) [squareIn]int32) {
	for range 2 {
		lines := *square
		for y, line := range &lines {
			for x, value := range transform(line) {
				square[x][y] = value
			}
		}
	}
}

func spreadSquare(job *squareJob) {
	data, out := unsafe.Slice(job.data, (squareIn-1)*job.dataStride+squareIn*job.channels), unsafe.Slice(job.spread, points*job.channels)
	var square [squareIn][squareIn]int32
	for channel := range job.channels {
		for point := range points {
			square[point/squareIn][point%squareIn] = int32(data[point/squareIn*job.dataStride+point%squareIn*job.channels+channel])
		}
		alongBothAxes(&square, spreadData)
		for point := range points {
			out[point*job.channels+channel] = int16(square[point/squareIn][point%squareIn])
		}
	}
}

func (job *squareJob) multiplyWords(rows int) {
	weights := unsafe.Slice((*[width][2]int16)(unsafe.Pointer(job.weights)), job.channels/2)
	for row := range rows {
		var sums [width]int32
		for k, x := range unsafe.Slice((*[2]int16)(unsafe.Add(unsafe.Pointer(job.spread), row*job.spreadStride)), len(weights)) {
			x0, x1 := int32(x[0]), int32(x[1])
			for column, w := range &weights[k] {
				sums[column] += x0*int32(w[0]) + x1*int32(w[1])
			}
		}
		*(*[width]int32)(unsafe.Add(unsafe.Pointer(job.products), row*points*sumBytes)) = sums
	}
}

func collectSquares(job *squareJob) {
	all := unsafe.Slice((*[squareIn][squareIn][width]int32)(unsafe.Pointer(job.products)), job.count)
	var square [squareIn][squareIn]int32
	for i := range all {
		for column := range width {
			for point := range points {
				square[point/squareIn][point%squareIn] = all[i][point/squareIn][point%squareIn][column]
			}
			alongBothAxes(&square, collectSums)
			for y := range squareOut {
				line := (*[squareOut][width]int32)(unsafe.Add(unsafe.Pointer(job.sums), y*job.sumStride+i*squareOut*sumBytes))
				for x := range line {
					line[x][column] = square[y][x] * inverseOfNine >> surplusBits
				}
			}
		}
	}
}
