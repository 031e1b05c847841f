package soak

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"hash/maphash"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

var duration = flag.Duration("duration", time.Second, "the least time that the callers keep going")

const (
	callers = 64
	// fewestShapes have been answered before the callers stop, however slow the machine.
	fewestShapes = 2000
)

var threads = session.WithThreads(4)

// A server has two sessions for each model. The even ones last, and the odd ones are replaced under their callers.
type server struct {
	folder   string
	sessions []atomic.Pointer[session.Session]
	// answers has the digest of the first answer for each model and shape, or 0.
	answers [][shapes]atomic.Uint64
	// victim cancels a run that may be under way.
	victim atomic.Pointer[context.CancelFunc]

	answered, distinct, cancelled, refused, closed, reopened atomic.Int64
}

func TestSoak(t *testing.T) {
	s := &server{folder: writeModels(t)}
	s.sessions, s.answers = make([]atomic.Pointer[session.Session], 2*len(models)), make([][shapes]atomic.Uint64, len(models))
	before := snapshot()
	for i := range s.sessions {
		s.sessions[i].Store(mt.Must(models[i/2].open(s.folder, threads)))
	}

	var running sync.WaitGroup
	start, seed := time.Now(), rand.Uint64()
	for i := range uint64(callers) {
		running.Go(func() {
			c := caller{server: s, rng: rand.New(rand.NewPCG(seed, i)), runners: make([]runner, len(s.sessions))}
			for !t.Failed() && (time.Since(start) < *duration || s.distinct.Load() < fewestShapes) {
				if err := c.call(); err != nil {
					t.Error(err)
				}
			}
		})
	}
	if *duration >= time.Minute {
		checkMemoryIsFlat(t, *duration)
	}
	running.Wait()
	t.Logf("in %v: %d answers for %d shapes, %d calls cancelled, %d refused, %d met a closed session, %d sessions replaced",
		time.Since(start).Round(time.Second), s.answered.Load(), s.distinct.Load(), s.cancelled.Load(), s.refused.Load(),
		s.closed.Load(), s.reopened.Load())
	if s.cancelled.Load() == 0 || s.refused.Load() == 0 || s.reopened.Load() == 0 {
		t.Error("a kind of call never happened")
	}

	eventually(t, busyGoroutines)
	s.compareWithSerial(t)
	for i := range s.sessions {
		if err := s.sessions[i].Load().Close(); err != nil {
			t.Error(err)
		}
	}
	eventually(t, func() error { return before.leftBehind(s.folder) })
	// The closed sessions are still reachable, so it was not the collector that cleaned up after them.
	for i := range s.sessions {
		if _, err := s.sessions[i].Load().NewRunner(); !errors.Is(err, session.ErrClosed) {
			t.Errorf("after Close: %v", err)
		}
	}
}

func TestSessionsThatAreNeverClosedLeaveNothing(t *testing.T) {
	folder := writeModels(t)
	before := snapshot()
	// A Runner, because Session.Run keeps the session until its idle runners have been swept.
	m := &models[0]
	mt.Must(m.askRunner(t.Context(), mt.Must(mt.Must(m.open(folder, threads)).NewRunner()), m.inputs(shapes-1)))
	eventually(t, func() error { return before.leftBehind(folder) })
}

// compareWithSerial asks every question again, of a new Runner and with nothing else running.
func (s *server) compareWithSerial(t *testing.T) {
	for i := range models {
		m := &models[i]
		serial := mt.Must(m.open(s.folder, threads))
		defer serial.Close()
		for shape := range shapes {
			got := s.answers[i][shape].Load()
			if got == 0 {
				continue
			}
			if want, err := m.askRunner(t.Context(), mt.Must(serial.NewRunner(m.state...)), m.inputs(shape)); err != nil || got != want {
				t.Fatalf("%s, shape %d: the serial answer differs (error: %v)", m.name, shape, err)
			}
		}
	}
}

type runner struct {
	*session.Runner
	of *session.Session
}

type caller struct {
	*server
	rng     *rand.Rand
	runners []runner
}

func (c *caller) oneIn(n int) bool { return c.rng.IntN(n) == 0 }

// call asks a random session about a random shape, perhaps badly, and checks what comes of it.
func (c *caller) call() error {
	slot, shape := c.rng.IntN(len(c.sessions)), c.rng.IntN(shapes)
	m := &models[slot/2]
	if slot%2 == 1 && c.oneIn(40) {
		c.reopened.Add(1)
		return c.sessions[slot].Swap(mt.Must(m.open(c.folder, threads))).Close()
	}
	if cancel := c.victim.Swap(nil); cancel != nil {
		(*cancel)()
	}
	ctx, inputs, spoiled := context.Background(), m.inputs(shape), c.oneIn(16)
	if spoiled {
		m.spoil(inputs)
	} else if c.oneIn(4) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(c.rng.IntN(500))*time.Microsecond)
		defer cancel()
		c.victim.Store(&cancel)
		if m.stall != nil && c.oneIn(8) {
			m.stall(inputs)
		}
	}

	s := c.sessions[slot].Load()
	answer, err := c.ask(ctx, s, slot, inputs)
	switch {
	case errors.Is(err, session.ErrClosed) && c.sessions[slot].Load() != s:
		c.closed.Add(1)
	case spoiled && errors.Is(err, session.ErrInvalidInput):
		c.refused.Add(1)
	case spoiled:
		return fmt.Errorf("%s, shape %d: bad inputs gave the error %w", m.name, shape, err)
	case err != nil && errors.Is(err, ctx.Err()):
		c.cancelled.Add(1)
	case err != nil:
		return fmt.Errorf("%s, shape %d: %w", m.name, shape, err)
	default:
		c.answered.Add(1)
		if first := &c.answers[slot/2][shape]; first.CompareAndSwap(0, answer) {
			c.distinct.Add(1)
		} else if first.Load() != answer {
			return fmt.Errorf("%s, shape %d: two answers differ", m.name, shape)
		}
	}
	return nil
}

// ask goes through Session.Run, or through a Runner that the caller keeps for as long as the session lasts.
func (c *caller) ask(ctx context.Context, s *session.Session, slot int, inputs session.Values) (uint64, error) {
	m, r := &models[slot/2], &c.runners[slot]
	if m.state == nil && c.oneIn(2) {
		outputs, err := s.Run(ctx, inputs)
		if err != nil {
			return 0, err
		}
		return m.digest(func(name string) (tensor.Value, error) { return outputs[name], nil })
	}
	if r.of != s {
		if err := r.Close(); err != nil {
			return 0, err
		}
		made, err := s.NewRunner(m.state...)
		if err != nil {
			return 0, err
		}
		*r = runner{made, s}
	}
	return m.askRunner(ctx, r.Runner, inputs)
}

func (m *model) askRunner(ctx context.Context, r *session.Runner, inputs session.Values) (uint64, error) {
	for name, value := range inputs {
		if err := r.Bind(name, value); err != nil {
			return 0, err
		}
	}
	for range 1 + 2*len(m.state) {
		if err := r.Run(ctx); err != nil {
			return 0, err
		}
	}
	return m.digest(r.Output)
}

var digestSeed = maphash.MakeSeed()

// digest hashes the shapes and the bits of all outputs. It is never 0.
func (m *model) digest(output func(string) (tensor.Value, error)) (uint64, error) {
	var h maphash.Hash
	h.SetSeed(digestSeed)
	for _, name := range m.outputs {
		got, err := output(name)
		if err != nil {
			return 0, err
		}
		dense := got.(*tensor.Tensor)
		if !dense.IsDense() {
			dense = mt.Must(dense.Clone())
		}
		mt.Must(h.WriteString(dense.String()))
		mt.Must(h.Write(mt.Must(dense.Bytes())))
	}
	return h.Sum64() | 1, nil
}

// BenchmarkCallers gives the time for each answer of one session, as the callers come to outnumber the cores.
func BenchmarkCallers(b *testing.B) {
	folder := writeModels(b)
	for _, m := range models[:2] {
		s, inputs := mt.Must(m.open(folder)), m.inputs(shapes-1)
		defer s.Close()
		for _, count := range []int{1, 2, 8, callers} {
			b.Run(fmt.Sprint(m.name, "/", count), func(b *testing.B) {
				var running sync.WaitGroup
				var begun atomic.Int64
				for range count {
					running.Go(func() {
						for begun.Add(1) <= int64(b.N) {
							mt.Must(s.Run(b.Context(), inputs))
						}
					})
				}
				running.Wait()
			})
		}
	}
}
