package soak

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// eventually waits for a check to pass. Only a failure takes long.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	start := time.Now()
	for err := check(); err != nil; err = check() {
		if time.Since(start) > 30*time.Second {
			t.Fatal(err)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

var startedByOrtgo = regexp.MustCompile(`(?m)^created by \S+/ortgo/`)

// goroutines returns the stacks of those that this module has started.
func goroutines() []string {
	dump := make([]byte, 1<<20)
	all := strings.Split(string(dump[:runtime.Stack(dump, true)]), "\n\n")
	return slices.DeleteFunc(all, func(stack string) bool { return !startedByOrtgo.MatchString(stack) })
}

// busyGoroutines reports those that are not parked without a deadline, and so could use the CPU.
func busyGoroutines() error {
	for _, stack := range goroutines() {
		if state, _, _ := strings.Cut(stack, "\n"); !strings.Contains(state, "[chan receive") {
			return fmt.Errorf("the sessions are idle, but this is not:\n%s", stack)
		}
	}
	return nil
}

// holdings are what the process has. Descriptors, mappings and resident memory are seen only where there is a /proc.
type holdings struct {
	goroutines, descriptors int
	heap                    uint64
}

func snapshot() holdings {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	descriptors, _ := os.ReadDir("/proc/self/fd")
	return holdings{runtime.NumGoroutine(), len(descriptors), stats.HeapAlloc}
}

// leftBehind reports what the process has gained, and any mapping of a file in the folder.
func (before holdings) leftBehind(folder string) error {
	const slack = 1 << 20 // Go keeps the records of goroutines, and the closed sessions their free lists
	now := snapshot()
	if now.goroutines > before.goroutines || now.descriptors > before.descriptors || now.heap > before.heap+slack || len(goroutines()) > 0 {
		return fmt.Errorf("the process had %+v, and has %+v\n%s", before, now, strings.Join(goroutines(), "\n\n"))
	}
	if mappings, _ := os.ReadFile("/proc/self/maps"); strings.Contains(string(mappings), folder) {
		return fmt.Errorf("a model is still mapped:\n%s", mappings)
	}
	return nil
}

func residentMB() int {
	statm, _ := os.ReadFile("/proc/self/statm")
	fields := strings.Fields(string(statm))
	if len(fields) < 2 {
		return 0
	}
	pages, _ := strconv.Atoi(fields[1])
	return pages * os.Getpagesize() >> 20
}

// checkMemoryIsFlat watches the peak of resident memory in each tenth of a time. In the first half the
// runners are still meeting their largest shapes.
func checkMemoryIsFlat(t *testing.T, length time.Duration) {
	start, peaks := time.Now(), make([]int, 10)
	for since := time.Duration(0); since < length && !t.Failed(); since = time.Since(start) {
		peak := &peaks[since*10/length]
		*peak = max(*peak, residentMB())
		time.Sleep(100 * time.Millisecond)
	}
	t.Logf("resident MB, the peak in each tenth of the time: %v", peaks)
	if early, late := slices.Max(peaks[:5]), slices.Max(peaks[5:]); late > early+early/8 {
		t.Errorf("resident memory grew from %d MB to %d MB", early, late)
	}
}
