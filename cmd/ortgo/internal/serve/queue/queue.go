// Package queue decides when a model's requests run, and which of them run together.
package queue

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/tensor"
)

// ErrFull is the error for a request that can neither run nor wait.
var ErrFull = errors.New("the model's queue is full: try again later")

// Run computes a model's outputs. Inputs and outputs are in a fixed order, and dense.
type Run func(ctx context.Context, inputs []*tensor.Tensor) ([]*tensor.Tensor, error)

// Config describes a Queue.
type Config struct {
	Run Run
	// Concurrency is the most runs under way, and Length the most requests that wait.
	Concurrency, Length int
	// MaxRows is the largest batch that is made by joining requests along their first axis. Below 2, none are joined.
	MaxRows int
	// MaxDelay is how long a request that could run waits for others.
	MaxDelay time.Duration
	// Waited is told how long each request waited, and Ran of each run and the requests that it served.
	Waited func(time.Duration)
	Ran    func(requests int, took time.Duration)
}

// Queue runs requests in the order in which they came, except that a full batch passes one that is still growing.
type Queue struct {
	config Config

	mutex   sync.Mutex
	waiting []*job
	running int
	// served counts the requests in runs, and demand those in runs or waiting when a run last ended.
	served, demand int
	alarm          *time.Timer
}

type job struct {
	ctx     context.Context
	request any
	arrived time.Time
	// Jobs of one kind can be joined, until their sizes add up to the capacity. One of no kind runs alone.
	kind           string
	size, capacity int
	// padded is set for a job of one item, which is padded to the largest size in its batch.
	padded bool
	// delay is how long the job may wait for others. An adaptive one waits only for its run's share of the demand.
	delay    time.Duration
	adaptive bool
	// run sets the answer of each job in a batch of this one's kind.
	run func(ctx context.Context, batch []*job) error

	done   chan struct{}
	answer any
	err    error
}

// New returns an empty queue. It holds no goroutine while idle, and needs no closing.
func New(config Config) *Queue { return &Queue{config: config} }

// Do waits for a request's turn and returns its outputs. If ctx ends first, the request leaves the queue,
// and a run that nobody else waits for is cancelled.
func (q *Queue) Do(ctx context.Context, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	j := &job{request: inputs, capacity: q.config.MaxRows, run: q.runTensors}
	j.kind, j.size = classify(inputs, q.config.MaxRows)
	j.delay = q.config.MaxDelay
	return await[[]*tensor.Tensor](ctx, q, j)
}

func await[T any](ctx context.Context, q *Queue, j *job) (answer T, _ error) {
	j.ctx, j.arrived, j.done = ctx, time.Now(), make(chan struct{})
	if !q.add(j) {
		return answer, ErrFull
	}
	select {
	case <-j.done:
		answer, _ = j.answer.(T)
		return answer, j.err
	case <-ctx.Done():
		q.mutex.Lock()
		defer q.mutex.Unlock()
		q.waiting = slices.DeleteFunc(q.waiting, func(other *job) bool { return other == j })
		return answer, ctx.Err()
	}
}

// Load returns the numbers of requests that wait and of runs under way.
func (q *Queue) Load() (waiting, running int) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	return len(q.waiting), q.running
}

// Full reports whether Do would now return ErrFull.
func (q *Queue) Full() bool { return q.isFull(q.Load()) }

func (q *Queue) isFull(waiting, running int) bool {
	return waiting >= q.config.Length && running == q.config.Concurrency
}

func (q *Queue) add(j *job) bool {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.isFull(len(q.waiting), q.running) {
		return false
	}
	q.waiting = append(q.waiting, j)
	q.dispatch()
	return true
}

// dispatch starts all that can start. The caller holds the lock.
func (q *Queue) dispatch() {
	for batch := q.next(); batch != nil; batch = q.next() {
		go q.work(batch)
	}
}

// next takes a slot and the batch for it, or returns nil if none can start now.
func (q *Queue) next() []*job {
	if q.running == q.config.Concurrency || len(q.waiting) == 0 {
		return nil
	}
	wait := q.waiting[0].delay - time.Since(q.waiting[0].arrived)
	first := 0
	if wait > 0 && q.waiting[0].kind != "" && len(q.waiting) <= q.config.Length {
		first = q.firstComplete()
	}
	if first < 0 {
		q.wakeAfter(wait)
		return nil
	}
	batch := q.take(first)
	q.running, q.served = q.running+1, q.served+len(batch)
	return batch
}

// firstComplete returns the index of the first job that has no reason to wait for others, or -1.
func (q *Queue) firstComplete() int {
	sizes, counts := map[string]int{}, map[string]int{}
	for _, j := range q.waiting {
		sizes[j.kind] += j.size
		counts[j.kind]++
	}
	return slices.IndexFunc(q.waiting, func(j *job) bool {
		return j.kind == "" || sizes[j.kind] >= j.capacity || j.adaptive && counts[j.kind] >= q.demand/q.config.Concurrency
	})
}

// take removes a job, and the later ones that fit into its batch.
func (q *Queue) take(first int) []*job {
	leader := q.waiting[first]
	batch, size := []*job{leader}, leader.size
	q.waiting = slices.Delete(q.waiting, first, first+1)
	if leader.kind != "" {
		least, most := sizeBucket(leader, q.waiting)
		q.waiting = slices.DeleteFunc(q.waiting, func(j *job) bool {
			fits := j.kind == leader.kind && j.size >= least && j.size <= most && size+j.size <= leader.capacity
			if fits {
				batch, size = append(batch, j), size+j.size
			}
			return fits
		})
	}
	return batch
}

func (q *Queue) wakeAfter(wait time.Duration) {
	if q.alarm != nil {
		q.alarm.Reset(wait)
		return
	}
	q.alarm = time.AfterFunc(wait, func() {
		q.mutex.Lock()
		defer q.mutex.Unlock()
		q.dispatch()
	})
}

// work goes on with the next batch itself, so that a busy slot keeps its thread, and that its core.
func (q *Queue) work(batch []*job) {
	batch = q.answer(batch)
	if batch == nil {
		return
	}
	// Otherwise Go moves the goroutine to another thread each time that it interrupts it, and the system often wakes that on a busy core.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer pool.Occupy()()
	for batch != nil {
		batch = q.answer(batch)
	}
}

func (q *Queue) answer(batch []*job) (next []*job) {
	taken := len(batch)
	for _, j := range batch {
		q.config.Waited(time.Since(j.arrived))
	}
	// There is no telling whose fault a batch's failure is, so each request then runs alone.
	if len(batch) > 1 && q.runTogether(batch) != nil {
		for _, j := range batch[:len(batch)-1] {
			q.runAlone(j)
			close(j.done)
		}
		batch = batch[len(batch)-1:]
	}
	if len(batch) == 1 {
		q.runAlone(batch[0])
	}
	// The slot is freed first, or a client that sends its next request at once could find it taken by its last.
	q.mutex.Lock()
	q.running, q.served, q.demand = q.running-1, q.served-taken, q.served+len(q.waiting)
	next = q.next()
	q.dispatch()
	q.mutex.Unlock()
	for _, j := range batch {
		close(j.done)
	}
	return next
}

func (q *Queue) runAlone(j *job) { j.err = q.run(j.ctx, []*job{j}) }

// runTogether goes on for as long as any of the jobs is waited for.
func (q *Queue) runTogether(batch []*job) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var gone atomic.Int64
	for _, j := range batch {
		defer context.AfterFunc(j.ctx, func() {
			if gone.Add(1) == int64(len(batch)) {
				cancel()
			}
		})()
	}
	return q.run(ctx, batch)
}

func (q *Queue) run(ctx context.Context, batch []*job) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	start := time.Now()
	defer func() { q.config.Ran(len(batch), time.Since(start)) }()
	return batch[0].run(ctx, batch)
}
