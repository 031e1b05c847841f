package serve

import (
	"sync"
	"time"
)

// calm is how long calls must not have overlapped for a server to count as uncrowded again.
const calm = time.Second

// crowd calls begin when calls start to overlap, and its result once they have stopped.
type crowd struct {
	begin func() (end func())

	mutex sync.Mutex
	calls int
	last  time.Time // when two calls were last under way
	end   func()
}

func (c *crowd) add(calls int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	before := c.calls
	c.calls += calls
	if max(before, c.calls) < 2 || c.begin == nil {
		return
	}
	c.last = time.Now()
	if c.end == nil {
		c.end = c.begin()
		time.AfterFunc(calm, c.check)
	}
}

func (c *crowd) check() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.calls > 1 || time.Since(c.last) < calm {
		time.AfterFunc(calm, c.check)
		return
	}
	c.end()
	c.end = nil
}
