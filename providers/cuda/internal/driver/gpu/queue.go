package gpu

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/native"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
)

// Queue is one runner's stream. It implements backend.Queue.
type Queue struct {
	*Session
	driver.Caller
	Stream uintptr

	newCopy func(*Queue) backend.Copy
	owned   Resources
	// ready is an event that marks the point in other code's stream that a run waits for.
	ready      uintptr
	staging    staging
	graphs     map[*cudaGraph]bool
	capturing  *cudaGraph
	fault      *param.FaultRecord
	faultSites []faultSite
	// params is as large as CUDA allows a kernel's to be.
	params    [512]uint64
	paramList [1]uintptr
}

type faultSite struct {
	call    *backend.Call
	explain func(value int64) error
}

// NewQueue takes the maker of copies, whose kernels are in a package above this one.
func (s *Session) NewQueue(newCopy func(*Queue) backend.Copy) (*Queue, error) {
	q := &Queue{Session: s, newCopy: newCopy, graphs: map[*cudaGraph]bool{}}
	if err := s.WithCurrent(q.create); err != nil {
		return nil, errors.Join(err, q.Close())
	}
	return q, nil
}

func (q *Queue) create(*driver.Caller) (err error) {
	// A stream that blocks would fail to be captured whenever any thread used the default one.
	q.Stream, err = q.Handle(driver.StreamCreate, driver.StreamDestroy, driver.StreamNonBlocking)
	if err != nil {
		return err
	}
	q.ready, err = q.Handle(driver.EventCreate, driver.EventDestroy, driver.EventDisableTiming)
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
	q.faultSites = append(q.faultSites, faultSite{c, explain})
	return param.Fault{Record: param.Pointer(uintptr(unsafe.Pointer(q.fault))), Site: int32(len(q.faultSites))}
}

func (q *Queue) Begin() error {
	if err := q.push(&q.Caller); err != nil || q.After == 0 && q.external.Load() == 0 {
		return err
	}
	err := q.Do(driver.EventRecord, q.ready, q.After)
	if err == nil {
		err = q.Do(driver.StreamWaitEvent, q.Stream, q.ready, 0)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("cannot wait for stream %#x, which must be one of the primary context: %w", q.After, err), q.End())
	}
	return nil
}

func (q *Queue) End() error { return q.pop(&q.Caller) }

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
	faultSite := q.faultSites[record.Site-1]
	return &backend.Fault{Call: faultSite.call, Err: faultSite.explain(record.Value)}
}

func (q *Queue) Close() error {
	return q.WithCurrent(func(*driver.Caller) (err error) {
		for r := range q.graphs {
			err = errors.Join(err, r.Close())
		}
		return errors.Join(err, q.staging.block.Close(), q.owned.close())
	})
}
