package session

import "github.com/ortgo/ortgo/runtime"

// What this file declares is for tools such as ortgo inspect, and may change in any release.

// Provenance says which of the model's nodes each of Session.Steps stands for.
type Provenance = runtime.Provenance

// WithProvenance makes the load record a Provenance, which takes time and memory.
func WithProvenance() Option { return Option{func(s *settings) { s.Provenance = true }} }

// Provenance is nil without WithProvenance, and once the session is closed. The caller must not change it.
func (s *Session) Provenance() *Provenance {
	if program := s.loaded(); program != nil {
		return program.Provenance()
	}
	return nil
}

// Arena is the memory plan of one segment of a graph.
type Arena = runtime.Arena

// ArenaBuffer is a part of an Arena, for a range of steps.
type ArenaBuffer = runtime.ArenaBuffer

// BufferRole says what a step needs a buffer for.
type BufferRole = runtime.BufferRole

// The roles of a buffer.
const (
	RoleValue   = runtime.RoleValue
	RoleCopy    = runtime.RoleCopy
	RoleScratch = runtime.RoleScratch
)

// Arenas returns the memory plans as of the last Run.
func (r *Runner) Arenas() []Arena { return report(r, (*runtime.Frame).Arenas) }
