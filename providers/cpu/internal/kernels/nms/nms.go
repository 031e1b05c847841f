// Package nms is non-maximum suppression: it keeps the best of overlapping boxes.
package nms

import (
	"math"
	"math/bits"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/platform/isa"
)

//go:generate go -C ../../../../../internal/gen/asm run ./nms -pkg nms -out ../../../providers/cpu/internal/kernels/nms/avx2_amd64.s -stubs ../../../providers/cpu/internal/kernels/nms/avx2_amd64.go

const (
	lanes = 8
	// blocksPerCall keeps a kernel, which cannot be preempted, brief.
	blocksPerCall = 4096
)

// box is the low corner, the high corner and the area.
type box = [5]float32

// block holds boxes by field. Unused lanes are zero, and overlap nothing.
type block = [5][lanes]float32

// A kernel reports whether a box's intersection over union with any in n blocks is above the threshold.
type kernel func(blocks *block, n int, b *box, threshold float32) bool

var (
	kernels = withAssembly(map[isa.Set]kernel{isa.Portable: overlapsAny})
	best    = isa.Pick(kernels)
)

func overlapsAny(blocks *block, n int, b *box, threshold float32) bool {
	all := unsafe.Slice(blocks, n)
	for i := range all {
		for lane, kept := 0, &all[i]; lane < lanes; lane++ {
			if kept[0][lane] >= b[2] || kept[2][lane] <= b[0] {
				continue
			}
			height := min(kept[2][lane], b[2]) - max(kept[0][lane], b[0])
			width := min(kept[3][lane], b[3]) - max(kept[1][lane], b[1])
			if shared := float32(height * max(width, 0)); shared/(kept[4][lane]+b[4]-shared) > threshold {
				return true
			}
		}
	}
	return false
}

// Options says which boxes are kept.
type Options struct {
	// Team, if set, is polled while boxes are selected.
	Team *pool.Team

	MaxBoxes     int
	IoUThreshold float32 // from 0 to 1: a box that overlaps a better one by more is dropped
	// If Filtered, so is any box whose score is not above ScoreThreshold.
	Filtered       bool
	ScoreThreshold float32
	// Centred boxes are a centre and a size, and others two opposite corners.
	Centred bool
}

func (r *Options) blocks() int { return (r.MaxBoxes+lanes-1)/lanes + 1 }

// Scratch is the memory, in bytes, that Select needs.
func (r *Options) Scratch(boxes int) int { return r.blocks()*int(unsafe.Sizeof(block{})) + 8*boxes }

// Select writes the indices of the boxes that are kept, best first, and counts them. Of equal scores the first is better.
func (r *Options) Select(kept []int32, boxes, scores []float32, scratch unsafe.Pointer) (count int) {
	// The box under test has the last block's room: a local one would escape through the kernel table.
	blocks := unsafe.Slice((*block)(scratch), r.blocks())
	b := (*box)(unsafe.Pointer(&blocks[len(blocks)-1]))
	queue := r.candidates(unsafe.Slice((*uint64)(unsafe.Add(scratch, r.Scratch(0))), len(scores))[:0], scores)
	// A heap spares sorting the many candidates that the limit never reaches.
	for i := len(queue)/2 - 1; i >= 0; i-- {
		r.Team.PollAt(i)
		siftDown(queue, i, queue[i])
	}
	for meter := r.Team.Meter(); len(queue) > 0 && count < r.MaxBoxes; {
		meter.Advance(100 + count)
		index, last := int(^uint32(queue[0])), queue[len(queue)-1]
		queue = queue[:len(queue)-1]
		if len(queue) > 0 {
			siftDown(queue, 0, last)
		}
		*b = r.box(boxes[4*index:])
		if r.suppressed(blocks[:(count+lanes-1)/lanes], b) {
			continue
		}
		if count%lanes == 0 {
			blocks[count/lanes] = block{}
		}
		for field, x := range b {
			blocks[count/lanes][field][count%lanes] = x
		}
		kept[count] = int32(index)
		count++
	}
	return count
}

func (r *Options) suppressed(blocks []block, b *box) bool {
	for at := 0; at < len(blocks); at += blocksPerCall {
		if best(&blocks[at], min(len(blocks)-at, blocksPerCall), b, r.IoUThreshold) {
			return true
		}
	}
	return false
}

// candidates appends keys that order as the boxes do: the score's bits above the index's complement.
func (r *Options) candidates(keys []uint64, scores []float32) []uint64 {
	filtered, least := r.Filtered, r.ScoreThreshold
	for i, score := range scores {
		if score > least || !filtered {
			rank := math.Float32bits(score)
			if rank >= 1<<31 {
				rank = 1<<31 - rank // which makes the two zeros equal
			}
			keys = append(keys, uint64(rank^1<<31)<<32|uint64(^uint32(i)))
		}
	}
	return keys
}

func (r *Options) box(p []float32) box {
	b := box{min(p[0], p[2]), min(p[1], p[3]), max(p[0], p[2]), max(p[1], p[3])}
	if r.Centred {
		b = box{p[0] - p[2]/2, p[1] - p[3]/2, p[0] + p[2]/2, p[1] + p[3]/2}
	}
	b[4] = (b[2] - b[0]) * (b[3] - b[1])
	if !(b[2] > b[0] && b[3] > b[1]) {
		return box{}
	}
	return b
}

// siftDown puts a key at or below a place in a heap whose largest key is first.
func siftDown(heap []uint64, at int, key uint64) {
	for child := 2*at + 1; child < len(heap); at, child = child, 2*child+1 {
		if child+1 < len(heap) {
			_, less := bits.Sub64(heap[child], heap[child+1], 0) // a branch here could not be predicted
			child += int(less)
		}
		if heap[child] < key {
			break
		}
		heap[at] = heap[child]
	}
	heap[at] = key
}
