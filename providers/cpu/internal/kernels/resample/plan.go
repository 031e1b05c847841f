package resample

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/polled"
	"github.com/ortgo/ortgo/internal/base/pool"
)

const (
	// spanLength is about how many products a row's kernel makes in one call.
	spanLength = 1 << 14
	// longestPairedRow bounds the rows, in products, of a pass over two axes.
	longestPairedRow = 1 << 19
)

// Plan resizes a packed tensor, one or two neighbouring axes in each pass. Once warm it does not allocate.
type Plan[T any] struct {
	steps  []step
	passes []pass[T]
	sizes  []int
	spare  [2]int // elements between passes, which take turns with two buffers
}

// step is an axis to resize, perhaps paired with the one before it.
type step struct {
	axis   int
	paired bool
	growth float64
}

// Prepare takes a table for each axis, outermost in memory first. At least one must change its axis,
// and either all or none of those interpolate. It returns the elements of scratch that Run needs.
func (p *Plan[T]) Prepare(team *pool.Team, k *Kernels[T], tables []Table) int {
	p.steps, p.sizes, p.spare = p.steps[:0], dims.Sized(p.sizes, len(tables)), [2]int{}
	for axis := range tables {
		p.sizes[axis] = tables[axis].in
	}
	for axis, depth := len(tables)-1, 1.0; axis >= 0; axis-- {
		t := &tables[axis]
		depth *= float64(max(t.in, t.out))
		if t.taps == 0 {
			continue
		}
		s := step{axis, axis > 0 && tables[axis-1].taps > 0 && depth*float64(t.taps) <= longestPairedRow, t.growth()}
		if s.paired {
			axis--
			s.growth, depth = s.growth*tables[axis].growth(), depth*float64(max(tables[axis].in, tables[axis].out))
		}
		p.steps = append(p.steps, s)
	}
	// Shrinking first keeps what lies between passes no larger than the input or the output.
	slices.SortStableFunc(p.steps, func(a, b step) int { return cmp.Compare(a.growth, b.growth) })
	p.passes = sized(p.passes, len(p.steps))
	for i, s := range p.steps {
		var rows *Table
		if s.paired {
			rows = &tables[s.axis-1]
			p.sizes[s.axis-1] = rows.out
		}
		p.sizes[s.axis] = tables[s.axis].out
		p.passes[i].plan(team, k, rows, &tables[s.axis], dims.Count(p.sizes[:s.axis]), dims.Count(p.sizes[s.axis+1:]))
		if i < len(p.steps)-1 {
			p.spare[i%2] = max(p.spare[i%2], dims.Count(p.sizes))
		}
	}
	return p.spare[0] + p.spare[1]
}

func (t *Table) growth() float64 { return float64(t.out) / float64(t.in) }

// Run resizes src into dst.
func (p *Plan[T]) Run(team *pool.Team, dst, src, scratch []T) {
	for i := range p.passes {
		s := &p.passes[i]
		s.src, s.dst = src, dst
		if i < len(p.passes)-1 {
			s.dst = scratch[i%2*p.spare[0]:]
		}
		team.Split(s, s.rows*s.spans, s.nanoseconds)
		src = s.dst
	}
}

// pass resizes planes of rows. Without a table for the rows, it cuts each into spans.
type pass[T any] struct {
	line        line[T]
	team        *pool.Team
	dst, src    []T
	rows, spans int // rows counts those of the output, in all planes
	nanoseconds float64

	in, out, taps int // along a plane's rows
	index, slots  []int32
	weights       []T
	blocks        []int32 // the index for a rowsKernel, if one applies
}

func (s *pass[T]) plan(team *pool.Team, k *Kernels[T], rows, columns *Table, outRows, depth int) {
	l := &s.line
	l.plan(team, k, columns, depth)
	size := int(unsafe.Sizeof(*new(T)))
	s.team, s.rows, s.spans, s.taps = team, outRows, 1, 0
	s.nanoseconds = float64(outRows) * (10 + float64(l.out)*float64(l.taps)*0.15)
	if rows == nil {
		s.spans = min(max(l.out/max(spanLength/l.taps, 1), 1), l.units)
		return
	}
	s.in, s.out, s.taps = rows.in, rows.out, rows.taps
	l.adopt(&s.index, &s.weights, rows)
	s.slots = polled.Sized(team, &l.memory, s.slots, len(s.index))
	for i, row := range s.index {
		team.PollAt(i)
		s.slots[i] = row % int32(s.taps)
	}
	s.blocks = s.blocks[:0]
	if len(s.weights) == 0 {
		s.blocks = l.rowsIndex(s.blocks, columns)
		return
	}
	if s.out > s.in {
		team.Reserve(s.taps * (l.out*size + 4))
	} else {
		team.Reserve(l.in * size)
		s.nanoseconds += float64(outRows) * float64(l.in) * float64(s.taps) * 0.08
	}
}

// DoRange makes some of the spans or rows.
func (s *pass[T]) DoRange(first, end, thread int) {
	switch l := &s.line; {
	case s.taps == 0:
		for item := first; item < end; item++ {
			row := item / s.spans
			from, to := pool.Span(l.units, s.spans, item%s.spans)
			l.run(s.dst[row*l.out:], s.src[row*l.in:], from, to)
		}
	case len(s.blocks) > 0:
		for row, count := first, 0; row < end; row += count {
			o := row % s.out
			count = min(s.out-o, end-row, 8*spanLength/l.out)
			dst, plane := s.dst[row*l.out:][:count*l.out], s.src[row/s.out*s.in*l.in:][:s.in*l.in]
			l.nearRows(&dst[0], &plane[0], &s.index[o], &s.blocks[0], count, l.in, l.out)
		}
	case len(s.weights) == 0:
		s.nearestRows(first, end)
	case s.out > s.in:
		s.upsampleRows(first, end, thread)
	default:
		blended := unsafe.Slice((*T)(s.team.Local(thread)), l.in)
		for row := first; row < end; row++ {
			at := row % s.out * s.taps
			l.Blend(s.team, blended, s.src[row/s.out*s.in*l.in:], s.index[at:][:s.taps], s.weights[at:], l.in)
			l.run(s.dst[row*l.out:], blended, 0, l.units)
		}
	}
}

func (s *pass[T]) nearestRows(first, end int) {
	l := &s.line
	// Short rows are the common case, so those that one kernel call makes skip all else.
	direct := l.depth < lanes && l.whole != nil && l.out%lanes == 0
	for row := first; row < end; {
		plane, o := s.src[row/s.out*s.in*l.in:], row%s.out
		previous := int32(-1)
		for _, source := range s.index[o:min(s.out, o+end-row)] {
			switch at := row * l.out; {
			case source == previous:
				copy(s.dst[at:at+l.out], s.dst[at-l.out:at])
			case direct:
				l.whole(&s.dst[at], &plane[int(source)*l.in], &l.index[0], nil, l.units, 1)
			default:
				l.run(s.dst[at:], plane[int(source)*l.in:], 0, l.units)
			}
			previous = source
			row++
		}
	}
}

// upsampleRows resizes each row of the input once, into a ring from which the output's rows are blended.
func (s *pass[T]) upsampleRows(first, end, thread int) {
	l := &s.line
	ring := unsafe.Slice((*T)(s.team.Local(thread)), s.taps*l.out)
	held := unsafe.Slice((*int32)(unsafe.Add(s.team.Local(thread), len(ring)*int(unsafe.Sizeof(ring[0])))), s.taps)
	for row := first; row < end; {
		plane, o := s.src[row/s.out*s.in*l.in:], row%s.out
		for slot := range held {
			held[slot] = -1
		}
		for ; o < s.out && row < end; o, row = o+1, row+1 {
			slots := s.slots[o*s.taps:][:s.taps]
			for tap, slot := range slots {
				if source := s.index[o*s.taps+tap]; held[slot] != source {
					held[slot] = source
					l.run(ring[int(slot)*l.out:], plane[int(source)*l.in:], 0, l.units)
				}
			}
			l.blend(s.dst[row*l.out:], ring, slots, s.weights[o*s.taps:], 1, s.taps, l.out, l.out)
		}
	}
}
