package pool

import (
	"errors"
	"testing"
)

func stops(work func()) (stopped bool) {
	defer func() { stopped = recover() == any(ErrCancelled) }()
	work()
	return false
}

func TestWorkStopsAfterSoManyPolls(t *testing.T) {
	team, done := NewTeam(1), 0
	task := taskFunc(func(int, int) { done++ })
	team.LimitPolls(10)
	team.Watch(nil)
	if stops(func() { team.Run(task, 4) }) || team.PollsLeft() != 6 {
		t.Fatalf("%d polls are left after 4 of 10", team.PollsLeft())
	}
	if !stops(func() { team.Run(task, 100) }) || done != 10 {
		t.Errorf("%d chunks ran, want 10", done)
	}
}

func TestRefusedMemoryIsAnErrorAndIsNeverUsed(t *testing.T) {
	team, tooMuch := NewTeam(2), errors.New("too much")
	team.Limit = func(count, size int) error {
		if count*size > 1000 {
			return tooMuch
		}
		return nil
	}
	team.Reserve(600)
	if !stops(func() { team.Local(0) }) {
		t.Error("memory that was refused is handed out")
	}
	if err := team.TakeRefusal(); !errors.Is(err, tooMuch) {
		t.Errorf("got %v", err)
	}
	team.Reserve(400)
	if err := team.TakeRefusal(); err != nil || team.Local(1) == nil {
		t.Errorf("a smaller request after a refusal: %v", err)
	}
}
