package mapped

import (
	"os"
	"time"
)

// A Stamp is what the system knows of one version of a file. Writing the file changes it, whatever time the writer then sets.
type Stamp struct {
	device, inode           uint64
	size, modified, changed int64 // the times are in nanoseconds
}

// Settled reports whether any later write would change the stamp. File systems' clocks move in steps.
func (s Stamp) Settled() bool {
	step := 50 * time.Millisecond
	if s.changed%int64(time.Second) == 0 {
		step = 3 * time.Second
	}
	return time.Since(time.Unix(0, s.changed)) > step
}

// Changed reports whether a mapped file has been written or replaced since it was mapped.
func (f *File) Changed() bool {
	now, err := os.OpenFile(f.name, OpenFlags, 0)
	if err != nil {
		return true
	}
	defer func() { _ = now.Close() }() // it was not even read
	stamp, err := stampOf(now)
	return err != nil || stamp != f.Stamp
}

// Locate returns the live mapping that holds b and the offset in it, or nil.
func Locate(b []byte) (*File, int) {
	live.RLock()
	defer live.RUnlock()
	return find(address(b), len(b))
}
