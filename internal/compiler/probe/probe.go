// Package probe lets the command line see inside a session without adding to the public API. Packages
// runtime and session set its functions as they start. Their types cannot be named here, hence the anys.
package probe

import "github.com/ortgo/ortgo/internal/compiler/ir"

var (
	// Option returns a session.Option that has the load leave a trail.
	Option func(trail ir.Trail) any
	// SetTrail does the same to a *runtime.Config.
	SetTrail func(config any, trail ir.Trail)
	// RunnerArenas returns the memory plans of an open *session.Runner as of its last run.
	RunnerArenas func(runner any) []Arena
	// FrameArenas does the same for a *runtime.Frame.
	FrameArenas func(frame any) []Arena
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
	Times   []int    `json:"times"`
	Buffers []Buffer `json:"buffers"`
}

// Buffer is a part of an arena, from time First to time Last, both included.
type Buffer struct {
	Role Role `json:"role"`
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

// Role says what a step needs a buffer for.
type Role string

// The roles.
const (
	Value   Role = "value"
	Copy    Role = "copy"
	Scratch Role = "scratch"
)
