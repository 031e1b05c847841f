package session

import "sync/atomic"

// tryLock is a readers' and writer's lock that is never waited for. It takes half the atomic operations
// of a sync.RWMutex, which shows in the run of a tiny model.
type tryLock struct {
	readers atomic.Int32 // or -1 for the writer
}

func (l *tryLock) TryLock() bool { return l.readers.CompareAndSwap(0, -1) }

func (l *tryLock) Unlock() { l.readers.Store(0) }

func (l *tryLock) TryRLock() bool {
	for readers := l.readers.Load(); readers >= 0; readers = l.readers.Load() {
		if l.readers.CompareAndSwap(readers, readers+1) {
			return true
		}
	}
	return false
}

func (l *tryLock) RUnlock() { l.readers.Add(-1) }
