package pool

import "errors"

// ErrCancelled is the panic with which Poll and Run leave a kernel, however deep it is. So no kernel
// goes on to read what was never computed. Whoever called Watch recovers it.
var ErrCancelled = errors.New("cancelled")

// Watch makes Run and Poll panic once cancel is closed. Nil watches nothing.
func (t *Team) Watch(cancel <-chan struct{}) { t.cancel = cancel }

// Watching reports whether the work can be cancelled. A nil team's cannot.
func (t *Team) Watching() bool { return t != nil && t.cancel != nil }

// Cancelled reports whether the watched channel is closed.
func (t *Team) Cancelled() bool { return t.Watching() && isClosed(t.cancel) }

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Poll panics with ErrCancelled if the watched channel is closed. Work that may take more than a
// millisecond between two chunks calls it, from any thread. It takes a few nanoseconds.
func (t *Team) Poll() {
	if t.Watching() {
		poll(t.cancel)
	}
}

//go:noinline
func poll(cancel <-chan struct{}) {
	if isClosed(cancel) {
		panic(ErrCancelled)
	}
}

// PollAt is Poll for the turns of a loop that take under a microsecond each.
func (t *Team) PollAt(turn int) {
	const mask = 1<<10 - 1
	if turn&mask == mask && t != nil {
		poll(t.cancel)
	}
}

// A Meter polls for loops whose turns differ in length. It belongs to one goroutine.
type Meter struct {
	team  *Team
	spent int
}

// Meter returns a meter that has counted nothing.
func (t *Team) Meter() Meter { return Meter{team: t} }

// Advance counts work, and polls once there has been a chunk's worth.
func (m *Meter) Advance(nanoseconds int) {
	m.spent += nanoseconds
	if m.spent > largestChunk && m.team != nil {
		m.spent = 0
		poll(m.team.cancel)
	}
}
