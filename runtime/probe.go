package runtime

import (
	"maps"
	"slices"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/probe"
)

func init() {
	probe.SetTrail = func(config any, trail ir.Trail) { config.(*Config).trail = trail }
	probe.FrameArenas = func(frame any) []probe.Arena { return frame.(*Frame).arenas() }
}

// A chart describes the arenas of a frame and of its subgraphs' frames.
type chart struct {
	numbers map[*node]int
	frames  map[*routine]*frame
	arenas  []probe.Arena
}

func (f *Frame) arenas() []probe.Arena {
	c := chart{numbers: map[*node]int{}, frames: map[*routine]*frame{}}
	for _, inner := range f.frame.engine.inner {
		c.frames[inner.routine] = inner
	}
	c.number(f.frame.routine)
	c.addFrame(f.frame, probe.Arena{Owner: -1})
	return c.arenas
}

func (c *chart) number(r *routine) {
	for _, n := range r.nodes {
		c.numbers[n] = len(c.numbers)
		for _, body := range n.bodies {
			c.number(body)
		}
	}
}

func (c *chart) addFrame(f *frame, place probe.Arena) {
	for i, s := range f.segments {
		place.Segment, place.Segments = i, len(f.segments)
		c.addArena(s, &s.host, place)
		c.addArena(s, &s.device, place)
		for _, st := range s.steps {
			c.addBodies(st.node)
		}
	}
}

func (c *chart) addBodies(n *node) {
	bodies := n.bodies
	for _, name := range slices.Sorted(maps.Keys(n.Attrs)) {
		if n.Body(name) == nil {
			continue
		}
		if inner := c.frames[bodies[0]]; inner != nil {
			c.addFrame(inner, probe.Arena{Owner: c.numbers[n], Subgraph: name})
		}
		bodies = bodies[1:]
	}
}

func (c *chart) addArena(s *segment, a *arena, described probe.Arena) {
	if a.pattern.Size() == 0 {
		return
	}
	described.OnDevice, described.Bytes, described.LowerBound = a == &s.device, a.pattern.Size(), a.pattern.LowerBound()
	offsets := map[*buffer]int{}
	for i, need := range a.needs {
		if need.Size > 0 {
			offsets[a.buffers[i]] = a.pattern.Offset(i)
		}
	}
	var times []int // as measureLifetimes counts them
	for _, st := range s.running {
		if len(st.copies) > 0 {
			times = append(times, 2*st.index)
		}
		if st.computes {
			times = append(times, 2*st.index+1)
		}
	}
	for _, time := range times {
		described.Times = append(described.Times, c.numbers[s.steps[time/2].node])
	}
	at := func(time int) int {
		after, _ := slices.BinarySearch(times, time)
		if after < len(times) && times[after] == time {
			return after
		}
		return after - 1
	}
	listed := map[*buffer]int{}
	add := func(st *step, b *buffer, role probe.Role, kind string) {
		offset, placed := offsets[b]
		if b.home != nil && b.size > 0 {
			offset, placed = offsets[b.home]
			if placed {
				described.Buffers[listed[b.overwrites]].Last = at(b.first)
			}
		}
		if placed {
			listed[b] = len(described.Buffers)
			described.Buffers = append(described.Buffers, probe.Buffer{Role: role, Step: c.numbers[st.node], Type: kind,
				Offset: offset, Bytes: b.size, First: at(b.first), Last: at(b.last), InPlace: b.home != nil})
		}
	}
	described.Buffers = []probe.Buffer{}
	for _, st := range s.running {
		for _, input := range st.copies {
			add(st, &input.own, probe.Copy, input.String())
		}
		for _, out := range st.out {
			if out != nil {
				add(st, &out.own, probe.Value, out.String())
			}
		}
		add(st, &st.scratch, probe.Scratch, "")
	}
	c.arenas = append(c.arenas, described)
}
