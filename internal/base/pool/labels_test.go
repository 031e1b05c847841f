package pool

import (
	"context"
	"runtime/pprof"
	"strings"
	"sync"
	"testing"
)

// workersLabels returns the labels of the workers' goroutines, as the goroutine profile shows them.
func workersLabels() (labels string) {
	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1) // a Builder does not fail
	for stack := range strings.SplitSeq(profile.String(), "\n\n") {
		if _, rest, ok := strings.Cut(stack, "# labels: "); ok && strings.Contains(stack, "(*worker).loop") {
			line, _, _ := strings.Cut(rest, "\n")
			labels += line
		}
	}
	return labels
}

// meeting has two chunks, which wait for each other so that a worker must take one.
type meeting struct {
	both    sync.WaitGroup
	onVisit func()
}

func (m *meeting) Do(_, thread int) {
	m.both.Done()
	m.both.Wait()
	if thread != 0 {
		m.onVisit()
	}
}

func TestWorkersHaveLabelsOnlyDuringATask(t *testing.T) {
	team := NewTeam(2)
	waitForWorkers(t, "become idle", func(w *worker) bool { return !w.claimed.Load() })
	visit := func(then func()) (seen string) {
		defer func() { _ = recover() }()
		m := &meeting{onVisit: func() { seen = workersLabels(); then() }}
		m.both.Add(2)
		team.Run(m, 2)
		return seen
	}
	pprof.Do(t.Context(), pprof.Labels("who", "caller"), func(context.Context) {
		if seen := visit(func() {}); seen != "" {
			t.Errorf("a worker has inherited %s", seen)
		}
	})
	team.Label(pprof.WithLabels(t.Context(), pprof.Labels("who", "task")))
	for name, then := range map[string]func(){"returns": func() {}, "panics": func() { panic("boom") }} {
		if seen := visit(then); seen != `{"who":"task"}` {
			t.Errorf("in a task that %s, a worker has the labels %q", name, seen)
		}
		if left := workersLabels(); left != "" {
			t.Errorf("after a task that %s, a worker still has %s", name, left)
		}
	}
}
