// Package memplan places buffers in one arena so that those that are live together do not overlap.
//
// Sessions do this by themselves, so a program that runs models does not need the package. It knows
// nothing of ONNX, and serves any program that knows its buffers' sizes and lifetimes in advance.
package memplan

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
)

// Alignment divides every offset.
const Alignment = 64

// Buffer is memory that is live from step First to step Last, both included. One whose size is not
// above 0 takes no room, and one whose Last is before its First is live at First alone.
type Buffer struct {
	Size        int
	First, Last int
}

func (b Buffer) room() int { return alignUp(max(b.Size, 0), Alignment) }

// alignUp stops at math.MaxInt.
func alignUp(size, step int) int { return add(size, -size&(step-1)) }

// Pattern gives each of a list of buffers a slot in an arena. It is immutable.
type Pattern struct {
	slots      []Buffer
	offsets    []int
	size       int
	lowerBound int
}

// Offset is where the slot of the ith buffer starts, or -1 if there is none.
func (p *Pattern) Offset(i int) int {
	if !p.has(i) {
		return -1
	}
	return p.offsets[i]
}

func (p *Pattern) has(i int) bool { return p != nil && uint(i) < uint(len(p.slots)) }

// Room is the size of the slot of the ith buffer, or 0 if there is none.
func (p *Pattern) Room(i int) int {
	if !p.has(i) {
		return 0
	}
	return p.slots[i].Size
}

// Size is the size of the arena in bytes. It is math.MaxInt if the true size would overflow.
func (p *Pattern) Size() int {
	if p == nil {
		return 0
	}
	return p.size
}

// LowerBound is the most bytes that are live at once, which no arena can be smaller than.
func (p *Pattern) LowerBound() int {
	if p == nil {
		return 0
	}
	return p.lowerBound
}

// Fits reports whether every buffer fits its slot, in size and in time. Nothing fits a nil Pattern.
func (p *Pattern) Fits(buffers []Buffer) bool {
	if p == nil || len(buffers) != len(p.slots) {
		return false
	}
	for i, b := range buffers {
		if slot := p.slots[i]; b.Size > 0 && (b.Size > slot.Size || b.First < slot.First || max(b.First, b.Last) > slot.Last) {
			return false
		}
	}
	return true
}

// Grow returns slots that fit the buffers and all that fitted the pattern. Slots that must grow get
// up to a quarter more, so that a shape that creeps up is planned seldom. A nil Pattern grows to fit exactly.
func (p *Pattern) Grow(buffers []Buffer) []Buffer {
	slots := slices.Clone(buffers)
	if p == nil {
		return slots
	}
	for i, old := range p.slots[:min(len(p.slots), len(slots))] {
		switch b := slots[i]; {
		case old.Size == 0:
		case b.Size <= 0:
			slots[i] = old
		default:
			slots[i] = Buffer{old.Size, min(b.First, old.First), max(b.First, b.Last, old.Last)}
			if b.Size > old.Size {
				slots[i].Size = roundUp(b.Size)
			}
		}
	}
	return slots
}

// roundUp keeps the three leading bits, so that near sizes share a key in the cache.
func roundUp(size int) int {
	step := 1 << max(bits.Len(uint(size))-3, 0)
	return alignUp(size, step)
}

// Largest first is nearly always optimal. The other orders rescue the graphs where it is not.
var priorities = []func(Buffer) float64{
	func(b Buffer) float64 { return float64(b.Size) },
	func(b Buffer) float64 { return float64(b.Size) * float64(b.Last-b.First+1) },
	func(b Buffer) float64 { return float64(b.Last - b.First) },
	func(b Buffer) float64 { return -float64(b.First) },
}

// Plan lays buffers out.
func Plan(buffers []Buffer) *Pattern {
	p := &Pattern{slots: slices.Clone(buffers)}
	var order []int
	for i, b := range p.slots {
		p.slots[i] = (Buffer{b.room(), b.First, max(b.First, b.Last)})
		if b.Size > 0 {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(p.slots[a].First, p.slots[b].First) })
	if pairs := p.recycle(order); pairs > mostPairs {
		return p
	}
	p.offsets = nil
	neighbours := p.neighbours(order)
	for _, priority := range priorities {
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(priority(p.slots[b]), priority(p.slots[a])) })
		if offsets, size := p.place(order, neighbours); p.offsets == nil || size < p.size {
			p.offsets, p.size = offsets, size
		}
		if p.size == p.lowerBound {
			break
		}
	}
	return p
}

// mostPairs bounds the search for gaps, whose time and memory grow with the pairs of slots that are live together.
const mostPairs = 1 << 21

// recycle gives each slot, in the order in which they begin, the place of a dead one of its size or
// else a new one. It sets the lower bound, and counts the pairs.
func (p *Pattern) recycle(order []int) (pairs int) {
	ending := slices.Clone(order)
	slices.SortStableFunc(ending, func(a, b int) int { return cmp.Compare(p.slots[a].Last, p.slots[b].Last) })
	p.offsets = make([]int, len(p.slots))
	free, dead, bytes := map[int][]int{}, 0, 0
	for begun, i := range order {
		for ; dead < begun && p.slots[ending[dead]].Last < p.slots[i].First; dead++ {
			size := p.slots[ending[dead]].Size
			free[size], bytes = append(free[size], p.offsets[ending[dead]]), bytes-size
		}
		size := p.slots[i].Size
		if places := free[size]; len(places) > 0 {
			p.offsets[i], free[size] = places[len(places)-1], places[:len(places)-1]
		} else {
			p.offsets[i], p.size = p.size, add(p.size, size)
		}
		bytes, pairs = add(max(bytes, 0), size), add(pairs, begun-dead)
		p.lowerBound = max(p.lowerBound, bytes)
	}
	return pairs
}

// neighbours lists, for each slot, those that are live with it.
func (p *Pattern) neighbours(order []int) [][]int32 {
	neighbours := make([][]int32, len(p.slots))
	var live []int32
	for _, i := range order {
		live = slices.DeleteFunc(live, func(j int32) bool { return p.slots[j].Last < p.slots[i].First })
		for _, j := range live {
			neighbours[j] = append(neighbours[j], int32(i))
		}
		neighbours[i] = slices.Clone(live)
		live = append(live, int32(i))
	}
	return neighbours
}

// place puts each slot in turn into the tightest gap between its neighbours, or else after them.
func (p *Pattern) place(order []int, neighbours [][]int32) (offsets []int, size int) {
	offsets = make([]int, len(p.slots))
	placed := make([]bool, len(p.slots))
	var around []int32
	for _, i := range order {
		around = slices.DeleteFunc(append(around[:0], neighbours[i]...), func(j int32) bool { return !placed[j] })
		slices.SortFunc(around, func(a, b int32) int { return cmp.Compare(offsets[a], offsets[b]) })
		need, end, tightest := p.slots[i].Size, 0, math.MaxInt
		for _, j := range around {
			if gap := offsets[j] - end; gap >= need && gap < tightest {
				offsets[i], tightest = end, gap
			}
			end = max(end, add(offsets[j], p.slots[j].Size))
		}
		if tightest == math.MaxInt {
			offsets[i] = end
		}
		placed[i], size = true, max(size, add(offsets[i], need))
	}
	return offsets, size
}

func add(a, b int) int { return a + min(b, math.MaxInt-a) }
