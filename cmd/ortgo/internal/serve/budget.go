package serve

import (
	"context"
	"sync"
	"time"
)

const (
	// A request is small while it holds no more than this part of the budget, or leastSmall bytes.
	smallDivisor, leastSmall = 256, 128 << 10
	// Small requests have this part of the budget in addition, which large ones cannot take.
	reserveDivisor = 4
	// retryEvery is how often a request or a connection that waits for room looks again.
	retryEvery = 10 * time.Millisecond
)

var errNoRoom = refuse(overloaded, "the server holds too many bytes of other requests: try again later")

// budget bounds the bytes that all requests and answers hold. Requests may hold the limit, and twice that with the answers.
type budget struct {
	limit int64

	mutex  sync.Mutex
	used   int64
	leases map[*lease]struct{}
}

// lease is one request's part of the budget. The request may outlive its release, when a client has gone.
type lease struct {
	budget   *budget
	ctx      context.Context
	transfer *transfer
	held     int64
	released bool
}

// take is for a request's memory, before it is allocated. A request that is alone gets whatever it needs.
// If other clients' transfers are in its way, it waits until they have ended or turned out to be stalled.
func (l *lease) take(bytes int64) error {
	for start := time.Now(); ; time.Sleep(retryEvery) {
		granted, worthWaiting := l.try(bytes, false)
		if granted {
			return nil
		}
		if !worthWaiting || time.Since(start) > 2*stallUnderLoad || l.ctx.Err() != nil {
			return errNoRoom
		}
	}
}

// takeForAnswer has the higher limit, since to refuse an answer wastes its run. With none, all the requests that
// were let in while they were small could have huge answers waiting for slow clients. It never waits, as the answer exists already.
func (l *lease) takeForAnswer(bytes int64) error {
	if granted, _ := l.try(bytes, true); !granted {
		return errNoRoom
	}
	return nil
}

// try drops stalled clients if that makes room. worthWaiting says that there would be room without the clients that are being waited for.
func (l *lease) try(bytes int64, forAnswer bool) (granted, worthWaiting bool) {
	b := l.budget
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if l.released {
		return false, false
	}
	if bytes > b.limit-b.used && !l.fits(bytes, forAnswer, func(*lease) bool { return false }) {
		if !l.fits(bytes, forAnswer, (*lease).stalled) {
			return false, l.fits(bytes, forAnswer, func(other *lease) bool { return other.transfer.lag() > 0 })
		}
		for other := range b.leases {
			if other != l && other.stalled() {
				other.transfer.drop(droppedForMemory)
				other.remove()
			}
		}
	}
	l.held, b.used, b.leases[l] = l.held+bytes, b.used+bytes, struct{}{}
	l.transfer.held.Store(l.held)
	return true, false
}

func (l *lease) stalled() bool { return l.transfer.lag() > stallUnderLoad }

// fits tells whether there is room beside the leases that are not ignored.
func (l *lease) fits(bytes int64, forAnswer bool, ignored func(*lease) bool) bool {
	b := l.budget
	smallBytes := max(b.limit/smallDivisor, leastSmall)
	var all, requests, small int64
	for other := range b.leases {
		if other == l || ignored(other) {
			continue
		}
		all += other.held
		if !other.transfer.answering.Load() {
			requests += other.held
		}
		if other.held <= smallBytes {
			small += other.held
		}
	}
	if bytes <= min(smallBytes, b.limit/reserveDivisor-small)-l.held {
		return true
	}
	return all-b.limit <= b.limit && (forAnswer || requests == 0 || bytes <= b.limit-requests-l.held)
}

func (l *lease) release() {
	l.budget.mutex.Lock()
	defer l.budget.mutex.Unlock()
	l.remove()
}

func (l *lease) remove() {
	l.budget.used -= l.held
	l.held, l.released = 0, true
	delete(l.budget.leases, l)
}

func (b *budget) inUse() int64 {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.used
}
