package serve

import (
	"sync"
	"time"
)

const (
	// quietPeriod is how long calls must not have overlapped for the overlap to be over.
	quietPeriod = time.Second
	// An overlap that lasts is ended and begun again at this interval, so that a busy server also sees a new CPU limit.
	renewEvery = 10 * time.Second
)

// overlap calls begin when calls start to overlap, and its result once they have stopped.
type overlap struct {
	begin func() (end func())

	mutex sync.Mutex
	calls int
	// last is when two calls were last under way.
	began, last time.Time
	end         func()
}

func (o *overlap) add(calls int) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	before := o.calls
	o.calls += calls
	if max(before, o.calls) < 2 || o.begin == nil {
		return
	}
	o.last = time.Now()
	if o.end == nil {
		o.end, o.began = o.begin(), o.last
		time.AfterFunc(quietPeriod, o.check)
	}
}

func (o *overlap) check() {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.calls < 2 && time.Since(o.last) >= quietPeriod {
		o.end()
		o.end = nil
		return
	}
	if time.Since(o.began) >= renewEvery {
		o.end()
		o.end, o.began = o.begin(), time.Now()
	}
	time.AfterFunc(quietPeriod, o.check)
}
