package qgemm

import "math"

const (
	// pairLimit bounds the sum of two neighbouring weights, so that 255 times it fits an int16.
	pairLimit = 128
	// halfLimit bounds the magnitudes of a column's even pairs together, and of its odd pairs. With
	// bytes from 0 to 255, their products add up to within 128·Σ|w| of 128·Σw, which fits an int16.
	halfLimit = 255
	// mostPatches bounds those of one window. A piece is as large as an int8 allows (twice for each
	// weight), or ends its weight's excess or the weight itself, or the excess of a pair or a half. A patch takes any two.
	mostPatches = (3*groupDepth + groupDepth/2 + 2) / 2
)

// columnWeights are those of one column in a window, less their zero point.
type columnWeights [groupDepth]int

// patcher collects the patches of one window.
type patcher struct {
	patches [mostPatches]patch
	count   int
}

// take returns the patches, which last until the next move.
func (p *patcher) take() []patch {
	patches := p.patches[:p.count]
	p.count = 0
	return patches
}

func abs(n int) int { return max(n, -n) }

// move takes up to the given magnitude from a weight, and puts it in the first patch that has room.
func (p *patcher) move(column int, weights *columnWeights, k, magnitude int) {
	magnitude = min(magnitude, math.MaxInt8)
	piece := min(max(weights[k], -magnitude), magnitude)
	weights[k] -= piece
	for i := 0; ; i++ {
		if i == p.count {
			p.patches[i], p.count = patch{}, i+1
		}
		slots := &p.patches[i].weights[column]
		for slot, held := range slots {
			if held == 0 && abs(int(slots[slot^1])+piece) <= pairLimit {
				slots[slot], p.patches[i].picks[column][slot] = int8(piece), int8(k)
				return
			}
		}
	}
}

func (p *patcher) moveAll(column int, weights columnWeights) {
	for k := range weights {
		for weights[k] != 0 {
			p.move(column, &weights, k, math.MaxInt8)
		}
	}
}

// fit moves what it must out of the even pairs of weights, or the odd ones, and returns their centre.
func (p *patcher) fit(column int, weights *columnWeights, half int) (centre int) {
	for {
		total, sum, largest, worst, worstExcess := 0, 0, 0, 0, 0
		for k := 2 * half; k < groupDepth; k += stepDepth {
			first, second := weights[k], weights[k+1]
			total, sum = total+abs(first)+abs(second), sum+first+second
			// Magnitudes carry their index in the low bits, which makes this free of branches.
			larger := max(abs(first)*groupDepth+k, abs(second)*groupDepth+k+1)
			largest = max(largest, larger)
			if excess := max(abs(first+second)-pairLimit, larger/groupDepth-math.MaxInt8); excess > worstExcess {
				worst, worstExcess = larger, excess
			}
		}
		switch {
		case worstExcess > 0:
			p.move(column, weights, worst%groupDepth, max(worstExcess, total-halfLimit))
		case total > halfLimit:
			p.move(column, weights, largest%groupDepth, total-halfLimit)
		default:
			return -128 * sum
		}
	}
}

// clip moves what does not fit an int8, which is all that a dot product in 32 bits asks.
func (p *patcher) clip(column int, weights *columnWeights) {
	for k := range weights {
		for weights[k] != int(int8(weights[k])) {
			p.move(column, weights, k, math.MaxInt8)
		}
	}
}
