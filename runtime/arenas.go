package runtime

import (
	"maps"
	"slices"
)

// Arena is the memory of one segment on one side. Steps are numbered as Session.Steps lists them.
type Arena struct {
	// Owner is the step that runs the subgraph, or -1 for the main graph. Subgraph is then the attribute's name.
	Owner    int    `json:"owner"`
	Subgraph string `json:"subgraph,omitempty"`
	// Segment counts from 0.
	Segment    int  `json:"segment"`
	Segments   int  `json:"segments"`
	OnDevice   bool `json:"on_device"`
	Bytes      int  `json:"bytes"`
	LowerBound int  `json:"lower_bound_bytes"`
	// Times has the step that is at work at each time. One that copies an input first takes two.
	Times   []int         `json:"times"`
	Buffers []ArenaBuffer `json:"buffers"`
}

// ArenaBuffer is a part of an arena, from time First to time Last, both included.
type ArenaBuffer struct {
	Role BufferRole `json:"role"`
	// Step writes it.
	Step int `json:"step"`
	// Type is that of a value or a copy, with its shape.
	Type   string `json:"type,omitempty"`
	Offset int    `json:"offset"`
	Bytes  int    `json:"bytes"`
	First  int    `json:"first"`
	Last   int    `json:"last"`
	// InPlace marks an output that overwrites an input, whose Last is then its First.
	InPlace bool `json:"in_place"`
}

// BufferRole says what a step needs a buffer for.
type BufferRole string

// The roles of a buffer: a step's output, the rearranged copy of an input, and a kernel's scratch memory.
const (
	RoleValue   BufferRole = "value"
	RoleCopy    BufferRole = "copy"
	RoleScratch BufferRole = "scratch"
)

// An arenaReport describes the arenas of a frame's graphs.
type arenaReport struct {
	numbers map[*node]int
	states  map[*compiledGraph]*graphState
	arenas  []Arena
}

// Arenas describes the memory plans as of the last run.
func (f *Frame) Arenas() []Arena {
	c := arenaReport{numbers: map[*node]int{}, states: map[*compiledGraph]*graphState{}}
	for _, inner := range f.subgraphs {
		c.states[inner.compiled] = inner
	}
	c.number(f.main.compiled)
	c.addGraph(f.main, Arena{Owner: -1})
	return c.arenas
}

func (c *arenaReport) number(r *compiledGraph) {
	for _, n := range r.nodes {
		c.numbers[n] = len(c.numbers)
		for _, body := range n.bodies {
			c.number(body)
		}
	}
}

func (c *arenaReport) addGraph(g *graphState, place Arena) {
	for i, s := range g.segments {
		place.Segment, place.Segments = i, len(g.segments)
		c.addArena(s, &s.host, place)
		c.addArena(s, &s.device, place)
		for _, st := range s.steps {
			c.addBodies(st.node)
		}
	}
}

func (c *arenaReport) addBodies(n *node) {
	bodies := n.bodies
	for _, name := range slices.Sorted(maps.Keys(n.Attrs)) {
		if n.Body(name) == nil {
			continue
		}
		if inner := c.states[bodies[0]]; inner != nil {
			c.addGraph(inner, Arena{Owner: c.numbers[n], Subgraph: name})
		}
		bodies = bodies[1:]
	}
}

func (c *arenaReport) addArena(s *segment, a *arena, described Arena) {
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
	add := func(st *step, b *buffer, role BufferRole, kind string) {
		offset, placed := offsets[b]
		if b.root != nil && b.size > 0 {
			offset, placed = offsets[b.root]
			if placed {
				described.Buffers[listed[b.overwrites]].Last = at(b.first)
			}
		}
		if placed {
			listed[b] = len(described.Buffers)
			described.Buffers = append(described.Buffers, ArenaBuffer{Role: role, Step: c.numbers[st.node], Type: kind,
				Offset: offset, Bytes: b.size, First: at(b.first), Last: at(b.last), InPlace: b.root != nil})
		}
	}
	described.Buffers = []ArenaBuffer{}
	for _, st := range s.running {
		for _, input := range st.copies {
			add(st, &input.own, RoleCopy, input.String())
		}
		for _, out := range st.out {
			if out != nil {
				add(st, &out.own, RoleValue, out.String())
			}
		}
		add(st, &st.scratch, RoleScratch, "")
	}
	c.arenas = append(c.arenas, described)
}
