package runtime

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/failure"
	"github.com/ortgo/ortgo/internal/base/header"
)

// A hold is a program's use of an accelerator. The device is closed after the last lane, so that
// closing a program waits for no run and breaks none.
type hold struct {
	backend.Device
	// mu guards the fields below, and the states of the lanes.
	mu     sync.Mutex
	lanes  map[*lane]bool
	closed bool
}

// A lane is a frame's use of an accelerator: a queue, and the memory to free with it.
type lane struct {
	backend.Queue
	hold   *hold
	blocks []*header.Block
	// generation rises when an allocation may have the address of one that the lane had before.
	generation int64
	// busy is set while the queue may hold work.
	busy            bool
	running, closed bool
	replays         int64
}

func (h *hold) newLane() (*lane, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return nil, ErrClosed
	}
	queue, err := h.NewQueue()
	if err != nil {
		return nil, err
	}
	l := &lane{Queue: queue, hold: h}
	h.lanes[l] = true
	return l, nil
}

func (h *hold) shut() (err error) {
	if h == nil {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return nil
	}
	h.closed = true
	if len(h.lanes) == 0 {
		return h.Close()
	}
	for l := range h.lanes {
		l.closed = true
		err = errors.Join(err, l.releaseIfDone())
	}
	return err
}

func (l *lane) shut() error {
	if l == nil {
		return nil
	}
	l.hold.mu.Lock()
	defer l.hold.mu.Unlock()
	l.closed = true
	return l.releaseIfDone()
}

func (l *lane) releaseIfDone() error {
	h := l.hold
	if !l.closed || l.running || !h.lanes[l] {
		return nil
	}
	delete(h.lanes, l)
	err := l.Close()
	for _, b := range l.blocks {
		if !b.Adopted() {
			err = errors.Join(err, b.Close())
		}
	}
	if h.closed && len(h.lanes) == 0 {
		err = errors.Join(err, h.Close())
	}
	return err
}

// setRunning reports whether the lane is still open.
func (l *lane) setRunning(running bool) bool {
	l.hold.mu.Lock()
	defer l.hold.mu.Unlock()
	l.running = running && !l.closed
	_ = l.releaseIfDone() // the caller of Close has gone, and the run has no stake in it
	return !l.closed
}

func (l *lane) begin() error {
	if !l.setRunning(true) {
		return ErrClosed
	}
	err := l.Begin()
	if err != nil {
		l.setRunning(false)
	}
	return err
}

// end drains what a failed run has left on the queue, since that may read the caller's memory.
func (l *lane) end() error {
	_ = l.wait() // the run already has an error
	defer l.setRunning(false)
	return l.End()
}

func (l *lane) wait() error {
	if l == nil || !l.busy {
		return nil
	}
	l.busy = false
	return failure.Foreign(l.Wait())
}

// free first waits for the work that may use the block.
func (l *lane) free(b *header.Block) error {
	if b == nil {
		return nil
	}
	return failure.Foreign(errors.Join(l.wait(), b.Close()))
}

func (l *lane) alloc(bytes int) (*header.Block, error) {
	b, err := l.hold.Alloc(bytes)
	if err != nil {
		return nil, failure.Foreign(err)
	}
	kept := slices.DeleteFunc(l.blocks, func(old *header.Block) bool { return old.Closed() || old.Adopted() })
	if len(kept) < len(l.blocks) {
		l.generation++
	}
	l.blocks = append(kept, b)
	return b, nil
}

// admits checks that a caller's tensor is in memory that the lane, which may be nil, can reach.
func (l *lane) admits(b *header.Block) error {
	if b.OnDevice() && (l == nil || l.hold.Space() != b.Space) {
		return fmt.Errorf("the tensor is on %s, which this session does not use", b.Space.Name())
	}
	return nil
}
