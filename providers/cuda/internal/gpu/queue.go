package gpu

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver"
	"github.com/ortgo/ortgo/providers/cuda/internal/native"
	"github.com/ortgo/ortgo/providers/cuda/internal/param"
)

// Queue is one runner's stream. It implements backend.Queue.
type Queue struct {
	*Session
	driver.Caller
	Stream uintptr

	newCopy func(*Queue) backend.Copy
	owned   Resources
	// arrival marks the point in other code's stream that a run waits for.
	arrival    uintptr
	staging    staging
	recordings map[*recording]bool
	making     *recording
	fault      *param.FaultRecord
	sites      []site
	// params is as large as CUDA allows a kernel's to be.
	params    [512]uint64
	paramList [1]uintptr
}

type site struct {
	call    *backend.Call
	explain func(value int64) error
}

// QueueOf returns the queue of a kernel's call.
func QueueOf(c *backend.Call) *Queue { return c.Queue.(*Queue) }

// Scratch returns the memory that the kernel reserved, during Run.
func Scratch(c *backend.Call) param.Pointer { return param.Pointer(uintptr(c.Scratch())) }

// NewQueue takes the maker of copies, whose kernels are in a package above this one.
func (s *Session) NewQueue(newCopy func(*Queue) backend.Copy) (*Queue, error) {
	q := &Queue{Session: s, newCopy: newCopy, recordings: map[*recording]bool{}}
	if err := s.Within(q.create); err != nil {
		return nil, errors.Join(err, q.Close())
	}
	return q, nil
}

func (q *Queue) create(*driver.Caller) (err error) {
	// A stream that blocks would fail to record whenever any thread used the default one.
	q.Stream, err = q.Handle(driver.StreamCreate, driver.StreamDestroy, driver.StreamNonBlocking)
	if err != nil {
		return err
	}
	q.arrival, err = q.Handle(driver.EventCreate, driver.EventDestroy, driver.EventDisableTiming)
	if err != nil {
		return err
	}
	block, err := q.AllocPinned(int(unsafe.Sizeof(*q.fault)))
	if err != nil {
		return err
	}
	q.owned.Add(block.Close)
	q.fault = (*param.FaultRecord)(block.Base)
	*q.fault = param.FaultRecord{}
	return nil
}

// Handle makes an object of the driver's that lasts as long as the queue.
func (q *Queue) Handle(create, destroy *native.Function, args ...uintptr) (uintptr, error) {
	handle, err := q.Get(create, args...)
	if err == nil {
		q.owned.Add(func() error { return q.Do(destroy, handle) })
	}
	return handle, err
}

// Owned returns what is released when the queue closes.
func (q *Queue) Owned() *Resources { return &q.owned }

// Fault returns what a call's kernel needs to report a bad value, which explain turns into the run's error.
// A kernel asks once, and keeps it.
func (q *Queue) Fault(c *backend.Call, explain func(value int64) error) param.Fault {
	q.sites = append(q.sites, site{c, explain})
	return param.Fault{Record: param.Pointer(uintptr(unsafe.Pointer(q.fault))), Site: int32(len(q.sites))}
}

func (q *Queue) Begin() error {
	if err := q.enter(&q.Caller); err != nil || q.After == 0 && q.foreign.Load() == 0 {
		return err
	}
	err := q.Do(driver.EventRecord, q.arrival, q.After)
	if err == nil {
		err = q.Do(driver.StreamWaitEvent, q.Stream, q.arrival, 0)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("cannot wait for stream %#x, which must be one of the primary context: %w", q.After, err), q.End())
	}
	return nil
}

func (q *Queue) End() error { return q.leave(&q.Caller) }

func (q *Queue) NewCopy() backend.Copy { return q.newCopy(q) }

func (q *Queue) Fill(dst unsafe.Pointer, value byte, bytes int) error {
	return q.Do(driver.MemsetD8Async, uintptr(dst), uintptr(value), uintptr(bytes), q.Stream)
}

func (q *Queue) Wait() error {
	err := q.drain()
	record := *q.fault
	*q.fault = (param.FaultRecord{})
	if err != nil || record.Site == 0 {
		return err
	}
	site := q.sites[record.Site-1]
	return &backend.Fault{Call: site.call, Err: site.explain(record.Value)}
}

func (q *Queue) Close() error {
	return q.Within(func(*driver.Caller) (err error) {
		for r := range q.recordings {
			err = errors.Join(err, r.Close())
		}
		return errors.Join(err, q.staging.block.Close(), q.owned.close())
	})
}
