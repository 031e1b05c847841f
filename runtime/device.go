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

// An accelerator is a program's use of an accelerator. The device is closed after the last stream, so that
// closing a program waits for no run and breaks none.
type accelerator struct {
	backend.Device
	// mu guards the fields below, and the states of the streams.
	mu      sync.Mutex
	streams map[*stream]bool
	closed  bool
}

// A stream is a frame's use of an accelerator: a queue, and the memory to free with it.
type stream struct {
	backend.Queue
	accelerator *accelerator
	blocks      []*header.Block
	// generation rises when an allocation may have the address of one that the stream had before.
	generation int64
	// busy is set while the queue may hold work.
	busy            bool
	running, closed bool
	replays         int64
}

func (a *accelerator) newStream() (*stream, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return nil, ErrClosed
	}
	queue, err := a.NewQueue()
	if err != nil {
		return nil, err
	}
	s := &stream{Queue: queue, accelerator: a}
	a.streams[s] = true
	return s, nil
}

func (a *accelerator) close() (err error) {
	if a == nil {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return nil
	}
	a.closed = true
	if len(a.streams) == 0 {
		return a.Close()
	}
	for s := range a.streams {
		s.closed = true
		err = errors.Join(err, s.releaseIfDone())
	}
	return err
}

func (s *stream) close() error {
	if s == nil {
		return nil
	}
	s.accelerator.mu.Lock()
	defer s.accelerator.mu.Unlock()
	s.closed = true
	return s.releaseIfDone()
}

func (s *stream) releaseIfDone() error {
	a := s.accelerator
	if !s.closed || s.running || !a.streams[s] {
		return nil
	}
	delete(a.streams, s)
	err := s.Close()
	for _, b := range s.blocks {
		if !b.Adopted() {
			err = errors.Join(err, b.Close())
		}
	}
	if a.closed && len(a.streams) == 0 {
		err = errors.Join(err, a.Close())
	}
	return err
}

// setRunning reports whether the stream is still open.
func (s *stream) setRunning(running bool) bool {
	s.accelerator.mu.Lock()
	defer s.accelerator.mu.Unlock()
	s.running = running && !s.closed
	_ = s.releaseIfDone() // Close has returned, and its error must not fail the run
	return !s.closed
}

func (s *stream) begin() error {
	if !s.setRunning(true) {
		return ErrClosed
	}
	err := s.Begin()
	if err != nil {
		s.setRunning(false)
	}
	return err
}

// end drains what a failed run has left on the queue, since that may read the caller's memory.
func (s *stream) end() error {
	_ = s.wait() // the run already has an error
	defer s.setRunning(false)
	return s.End()
}

func (s *stream) wait() error {
	if s == nil || !s.busy {
		return nil
	}
	s.busy = false
	return failure.External(s.Wait())
}

// free first waits for the work that may use the block.
func (s *stream) free(b *header.Block) error {
	if b == nil {
		return nil
	}
	return failure.External(errors.Join(s.wait(), b.Close()))
}

func (s *stream) alloc(bytes int) (*header.Block, error) {
	b, err := s.accelerator.Alloc(bytes)
	if err != nil {
		return nil, failure.External(err)
	}
	kept := slices.DeleteFunc(s.blocks, func(old *header.Block) bool { return old.Closed() || old.Adopted() })
	if len(kept) < len(s.blocks) {
		s.generation++
	}
	s.blocks = append(kept, b)
	return b, nil
}

// checkAccess checks that a caller's tensor is in memory that the stream, which may be nil, can reach.
func (s *stream) checkAccess(b *header.Block) error {
	if b.OnDevice() && (s == nil || s.accelerator.Space() != b.Space) {
		return fmt.Errorf("the tensor is on %s, which this session does not use", b.Space.Name())
	}
	return nil
}
