// Package allocs counts allocations for tests. Unlike testing.AllocsPerRun it leaves the workers
// running in parallel, and does not round down.
package allocs

import "runtime"

// Off makes Count call work once and return 0. It is for tests whose instruments allocate.
var Off bool

// Count returns the fewest allocations in several calls of work, of which the first warms it up.
// The count is the whole process's, and Go's own background work adds to it now and then.
func Count(work func()) uint64 {
	const tries = 8
	work()
	if Off {
		return 0
	}
	fewest := ^uint64(0)
	for try := 0; try < tries && fewest > 0; try++ {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		work()
		runtime.ReadMemStats(&after)
		fewest = min(fewest, after.Mallocs-before.Mallocs)
	}
	return fewest
}
