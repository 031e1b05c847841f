package serve

import "sync"

// budget bounds the bytes that all requests and answers hold.
type budget struct {
	limit int64
	mutex sync.Mutex
	used  int64
}

// lease is one request's part of the budget. The request may outlive its release, when a client has gone.
type lease struct {
	budget   *budget
	held     int64
	released bool
}

// take is for memory that is about to be allocated. A request that is alone gets whatever it needs.
func (l *lease) take(bytes int64) error {
	if !l.add(bytes, false) {
		return refuse(overloaded, "the server holds too many bytes of other requests: try again later")
	}
	return nil
}

// note is for memory that is already allocated, or is no longer.
func (l *lease) note(bytes int64) { l.add(bytes, true) }

func (l *lease) add(bytes int64, regardless bool) bool {
	b := l.budget
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if l.released || !regardless && bytes > b.limit-b.used && b.used > l.held {
		return false
	}
	l.held, b.used = l.held+bytes, b.used+bytes
	return true
}

func (l *lease) release() {
	l.budget.mutex.Lock()
	defer l.budget.mutex.Unlock()
	l.budget.used -= l.held
	l.held, l.released = 0, true
}

func (b *budget) inUse() int64 {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.used
}
