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

// take is for a request's memory, before it is allocated. A request that is alone gets whatever it needs.
func (l *lease) take(bytes int64) error {
	return l.add(bytes, func(others, limit int64) bool { return others == 0 || bytes <= limit-others-l.held })
}

// takeForAnswer has a limit of its own, since to refuse an answer wastes its run. Without one, all the requests that
// were let in while they were small could have huge answers waiting for slow clients.
func (l *lease) takeForAnswer(bytes int64) error {
	return l.add(bytes, func(others, limit int64) bool { return others-limit <= limit })
}

func (l *lease) add(bytes int64, allowed func(others, limit int64) bool) error {
	b := l.budget
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if l.released || !allowed(b.used-l.held, b.limit) {
		return refuse(overloaded, "the server holds too many bytes of other requests: try again later")
	}
	l.held, b.used = l.held+bytes, b.used+bytes
	return nil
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
