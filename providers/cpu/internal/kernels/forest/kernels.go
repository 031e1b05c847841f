package forest

import (
	"math"
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/internal/platform/isa"
)

//go:generate go -C ../../../../../internal/gen/asm run ./forest -pkg forest -out ../../../providers/cpu/internal/kernels/forest/avx2_amd64.s -stubs ../../../providers/cpu/internal/kernels/forest/avx2_amd64.go

// Assembly cannot be preempted, so it is not given larger work than this.
const (
	tallestForAssembly = 512
	widestForAssembly  = 2048
)

// walkJob takes groups of lanes from their roots to their leaves, and writes the leaves' thresholds.
type walkJob struct {
	nodes, keys, roots, leaves *uint32
	groups, groupBytes         int
	// After this many steps the lanes are all at leaves, unless unfinished is not 0.
	steps, unfinished int
}

// keyJob converts the columns of up to a group of rows. Spare lanes get any key.
type keyJob struct {
	keys                  *uint32
	x                     *float32
	columns               *column
	count, rows, rowBytes int
}

// rowsJob adds the weights of count leaves to rows of scores. The width is a multiple of the lanes.
type rowsJob struct {
	scores, weights    *float32
	leaves             *uint32
	count, width, step int
}

type kernels struct {
	// walkRows gives the lanes one root and consecutive keys, and walkTrees consecutive roots and one key.
	walkRows, walkTrees func(*walkJob)
	keys                func(*keyJob)
	addRows             func(*rowsJob)
}

var table = map[isa.Set]kernels{isa.Portable: {
	walkRows:  func(job *walkJob) { walk(job, 0, 1) },
	walkTrees: func(job *walkJob) { walk(job, 1, 0) },
	keys:      writeKeys32,
	addRows:   addRows32,
}}

func word(base *uint32, index uint32) uint32 {
	return *(*uint32)(unsafe.Add(unsafe.Pointer(base), 4*uintptr(index)))
}

func step(nodes, keys *uint32, at, lane uint32) uint32 {
	n := (*[childWord + 1]uint32)(unsafe.Add(unsafe.Pointer(nodes), 4*uintptr(at)))
	return n[childWord] + uint32((uint64(n[0])-uint64(word(keys, n[columnWord]+lane)))>>63)
}

func walk(job *walkJob, rootStep, keyStep uint32) {
	nodes, leaves := job.nodes, unsafe.Slice(job.leaves, job.groups*lanes)
	for group := range job.groups {
		keys := (*uint32)(unsafe.Add(unsafe.Pointer(job.keys), group*job.groupBytes))
		var at [lanes]uint32
		for lane := range at {
			at[lane] = word(job.roots, uint32(lane)*rootStep)
		}
		for steps, columns := job.steps, uint32(1); columns != 0; steps, columns = 2, columns*uint32(min(job.unfinished, 1)) {
			for range steps {
				at[0] = step(nodes, keys, at[0], 0)
				at[1] = step(nodes, keys, at[1], keyStep)
				at[2] = step(nodes, keys, at[2], 2*keyStep)
				at[3] = step(nodes, keys, at[3], 3*keyStep)
				at[4] = step(nodes, keys, at[4], 4*keyStep)
				at[5] = step(nodes, keys, at[5], 5*keyStep)
				at[6] = step(nodes, keys, at[6], 6*keyStep)
				at[7] = step(nodes, keys, at[7], 7*keyStep)
			}
			columns = 0
			for lane := range at {
				columns |= word(nodes, at[lane]+columnWord)
				leaves[group*lanes+lane] = word(nodes, at[lane])
			}
		}
	}
}

func writeKeys32(job *keyJob) {
	keys := unsafe.Slice(job.keys, job.count*lanes)
	for i, c := range unsafe.Slice(job.columns, job.count) {
		for row := range job.rows {
			x := *(*float32)(unsafe.Add(unsafe.Pointer(job.x), row*job.rowBytes+4*c.feature))
			key := keyOf32(x)
			if math.IsNaN(float64(x)) {
				key = c.missing
			}
			keys[i*lanes+row] = key
		}
	}
}

func addRows32(job *rowsJob) {
	leaves := unsafe.Slice(job.leaves, job.count)
	scores := unsafe.Slice(job.scores, (job.count-1)*job.step+job.width)
	addRows(scores, job.step, leaves, unsafe.Slice(job.weights, int(slices.Max(leaves))+job.width), job.width)
}
