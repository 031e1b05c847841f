package pool

import "errors"

// ErrCancelled is the panic with which Poll and Run leave a kernel, however deep it is. So no kernel
// goes on to read what was never computed. Whoever called Watch recovers it.
var ErrCancelled = errors.New("cancelled")

// Watch makes Run and Poll panic once cancel is closed. Nil watches nothing.
func (t *Team) Watch(cancel <-chan struct{}) {
	t.cancel, t.watching = cancel, cancel != nil || t.counted
}

// LimitPolls also stops the work after so many more polls, which bounds it without a clock. It is for a team of one.
func (t *Team) LimitPolls(polls int64) { t.pollsLeft, t.counted, t.watching = polls, true, true }

// PollsLeft is the part of that number that has not been used.
func (t *Team) PollsLeft() int64 { return t.pollsLeft }

// Watching reports whether a poll can stop the work. A nil team's cannot.
func (t *Team) Watching() bool { return t != nil && t.watching }

// Cancellable reports whether a channel is watched, so that it is worth polling while waiting.
func (t *Team) Cancellable() bool { return t != nil && t.cancel != nil }

// Cancelled reports whether the watched channel is closed.
func (t *Team) Cancelled() bool { return t.Cancellable() && isClosed(t.cancel) }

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
		t.poll()
	}
}

//go:noinline
func (t *Team) poll() {
	if isClosed(t.cancel) || t.counted && t.pollsLeft == 0 {
		panic(ErrCancelled)
	}
	if t.counted {
		t.pollsLeft--
	}
}

// PollAt is Poll for the turns of a loop that take under a microsecond each.
func (t *Team) PollAt(turn int) {
	const mask = 1<<10 - 1
	if turn&mask == mask && t != nil {
		t.poll()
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
		m.team.poll()
	}
}
