package pool

import (
	"slices"
	"sync"
	"testing"
	"time"
)

// meet returns only if a worker joins the caller.
func meet(team *Team) {
	var both sync.WaitGroup
	both.Add(2)
	team.Run(taskFunc(func(int, int) {
		both.Done()
		both.Wait()
	}), 2)
}

func waitForWorkers(t *testing.T, what string, has func(*worker) bool) {
	t.Helper()
	lacks := func(w *worker) bool { return !has(w) }
	for start := time.Now(); slices.ContainsFunc(allWorkers.Load().workers, lacks); time.Sleep(time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("a worker has not %s", what)
		}
	}
}

func TestWorkersEndUnlessRetainedAndComeBack(t *testing.T) {
	team := NewTeam(2)
	ended := func(w *worker) bool { return !w.alive.Load() }
	for range 5 {
		waitForWorkers(t, "ended", ended)
		first, second := Retain(), Retain()
		meet(team)
		team.End()
		first()
		first()
		waitForWorkers(t, "parked", func(w *worker) bool { return w.index > 0 || w.parked.Load() && w.alive.Load() })
		second()
		waitForWorkers(t, "ended", ended)
		meet(team)
	}
}

func TestWorkersAreUnavailableWhenCallersFillTheProcessors(t *testing.T) {
	teams := []*Team{NewTeam(2)}
	for len(teams) < allWorkers.Load().processors {
		teams = append(teams, NewTeam(2))
	}
	for _, team := range teams {
		if len(availableWorkers()) == 0 {
			t.Error("no worker is available, though a processor is free")
		}
		team.Begin()
		team.Run(taskFunc(func(int, int) {}), 2)
	}
	teams[len(teams)-1].Run(taskFunc(func(int, int) {}), 2)
	if count := len(availableWorkers()); count != 0 {
		t.Errorf("%d workers are available", count)
	}
	for _, team := range teams {
		team.End()
	}
	if count := runs.Load(); count != 0 {
		t.Errorf("%d runs are still counted", count)
	}
}

type recordingTask []int

func (r *recordingTask) Do(chunk, _ int) { *r = append(*r, chunk) }

func TestChunksRunInOrderWhenEveryProcessorIsOccupied(t *testing.T) {
	team := NewTeam(2)
	defer team.End()
	for range allWorkers.Load().processors {
		defer Occupy()()
	}
	var order recordingTask
	team.Run(&order, 8)
	if !slices.Equal(order, recordingTask{0, 1, 2, 3, 4, 5, 6, 7}) {
		t.Errorf("the chunks ran in the order %v", order)
	}
}
