package gpu

import (
	"errors"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver"
	"github.com/ortgo/ortgo/providers/cuda/internal/native"
)

// A recording is a CUDA graph that is ready to launch.
type recording struct {
	queue      *Queue
	executable uintptr
	held       []*int
}

// Retain counts the recording that is being made, if there is one, among something's users until it closes.
func (q *Queue) Retain(users *int) {
	if r := q.making; r != nil {
		r.held = append(r.held, users)
	}
}

func (q *Queue) Record(enqueue func() error) (_ backend.Recording, err error) {
	r := &recording{queue: q}
	q.making = r
	defer func() { q.making = nil }()
	graph, err := q.capture(enqueue)
	if err != nil {
		return nil, err
	}
	r.executable, err = q.Get(driver.GraphInstantiateWithFlags, graph, 0)
	if err == nil {
		q.recordings[r] = true
		r.countAsUser(1)
	}
	if err := errors.Join(err, q.Do(driver.GraphDestroy, graph)); err != nil {
		return nil, err
	}
	return r, nil
}

// BetweenRecordings is for a call that synchronises the whole device. While any thread records, whatever
// the mode, such a call would fail and ruin the recording.
func (x *Context) BetweenRecordings(call func() error) error {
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

func (r *recording) countAsUser(change int) {
	for _, users := range r.held {
		*users += change
	}
}

func (r *recording) Replay() error {
	return r.queue.Do(driver.GraphLaunch, r.executable, r.queue.Stream)
}

func (r *recording) Close() error {
	delete(r.queue.recordings, r)
	r.countAsUser(-1)
	return r.queue.Do(driver.GraphExecDestroy, r.executable)
}
