package gpu

import (
	"errors"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/native"
)

// A cudaGraph is one that is ready to launch.
type cudaGraph struct {
	queue      *Queue
	executable uintptr
	held       []*int
}

// Retain counts the graph that is being captured, if there is one, among something's users until it closes.
func (q *Queue) Retain(users *int) {
	if r := q.capturing; r != nil {
		r.held = append(r.held, users)
	}
}

func (q *Queue) Record(enqueue func() error) (_ backend.Recording, err error) {
	r := &cudaGraph{queue: q}
	q.capturing = r
	defer func() { q.capturing = nil }()
	graph, err := q.capture(enqueue)
	if err != nil {
		return nil, err
	}
	r.executable, err = q.Get(driver.GraphInstantiateWithFlags, graph, 0)
	if err == nil {
		q.graphs[r] = true
		r.countAsUser(1)
	}
	if err := errors.Join(err, q.Do(driver.GraphDestroy, graph)); err != nil {
		return nil, err
	}
	return r, nil
}

// BetweenCaptures is for a call that synchronises the whole device. While any thread captures, whatever
// the mode, such a call would fail and ruin the capture.
func (x *Context) BetweenCaptures(call func() error) error {
	x.captures.Lock()
	defer x.captures.Unlock()
	return call()
}

func (q *Queue) capture(enqueue func() error) (graph uintptr, err error) {
	q.captures.RLock()
	defer q.captures.RUnlock()
	// In the global mode, other threads could not allocate meanwhile.
	if err := q.Do(driver.StreamBeginCapture, q.Stream, driver.CaptureThreadLocal); err != nil {
		return 0, err
	}
	whole := false
	defer func() {
		ending := q.Do(driver.StreamEndCapture, q.Stream, native.Address(&q.Out[0]))
		graph = uintptr(q.Out[0])
		if ending == nil && !whole {
			ending = q.Do(driver.GraphDestroy, graph)
		}
		err = errors.Join(err, ending)
	}()
	err = enqueue()
	whole = err == nil
	return 0, err
}

func (r *cudaGraph) countAsUser(change int) {
	for _, users := range r.held {
		*users += change
	}
}

func (r *cudaGraph) Replay() error {
	return r.queue.Do(driver.GraphLaunch, r.executable, r.queue.Stream)
}

func (r *cudaGraph) Close() error {
	delete(r.queue.graphs, r)
	r.countAsUser(-1)
	return r.queue.Do(driver.GraphExecDestroy, r.executable)
}
