package libraries

import (
	"errors"

	"github.com/ortgo/ortgo/providers/cuda/internal/driver"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
)

// MaxIdlePlans is how many plans a queue gathers before it drops those that nothing uses.
const MaxIdlePlans = 512

// PlanCache is a queue's cache of a library's plans and refusals. The libraries choose by heuristics and not by
// timing, so a plan that is made again, or by another queue, gives the same bits.
type PlanCache[K comparable, P any] struct {
	Queue   *gpu.Queue
	Make    func(K) (P, error)
	Destroy func(P) error

	entries map[K]*Entry[P]
	// kept is how many entries the last sweep left.
	kept int
}

// Entry is a plan, or the reason that there is none.
type Entry[P any] struct {
	Plan P
	Err  error
	// users counts kernels and CUDA graphs.
	users int
}

// Acquire returns a problem's entry, which lasts until it is released.
func (p *PlanCache[K, P]) Acquire(problem K) *Entry[P] {
	e := p.entries[problem]
	if e == nil {
		if p.entries == nil {
			p.entries = map[K]*Entry[P]{}
		}
		e = &Entry[P]{}
		e.Err = p.sweep()
		if e.Err == nil {
			e.Plan, e.Err = p.Make(problem)
		}
		p.entries[problem] = e
	}
	e.users++
	return e
}

// Release accepts nil.
func (e *Entry[P]) Release() {
	if e != nil {
		e.users--
	}
}

// Running is called with each run of the plan, since a CUDA graph may refer to kernels that the plan owns.
func (e *Entry[P]) Running(q *gpu.Queue) { q.Retain(&e.users) }

func (p *PlanCache[K, P]) sweep() error {
	if len(p.entries) < p.kept+MaxIdlePlans {
		return nil
	}
	// Work that is still on the stream may use any plan.
	if err := p.Queue.Do(driver.StreamSynchronize, p.Queue.Stream); err != nil {
		return err
	}
	return p.drop(false)
}

// Close destroys every plan.
func (p *PlanCache[K, P]) Close() error { return p.drop(true) }

func (p *PlanCache[K, P]) drop(evenIfUsed bool) (err error) {
	for problem, e := range p.entries {
		if e.users > 0 && !evenIfUsed {
			continue
		}
		delete(p.entries, problem)
		if e.Err == nil {
			err = errors.Join(err, p.Destroy(e.Plan))
		}
	}
	p.kept = len(p.entries)
	return err
}
