package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestSingleItemsRunWithThoseOfTheirSize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := New(Config{Concurrency: 1, Length: 64, Waited: func(time.Duration) {}, Ran: func(int, time.Duration) {}})
		var batches [][]int
		run := func(_ context.Context, sizes []int) ([]int, error) {
			batches = append(batches, sizes)
			time.Sleep(time.Second)
			return sizes, nil
		}
		var clients sync.WaitGroup
		for _, size := range []int{5, 100, 10, 250, 11, 98, 10, 101} {
			clients.Go(func() {
				_, _ = List[int, int]{Kind: "texts", Items: []int{size}, Size: size, Capacity: 1024, Run: run}.Do(t.Context(), q)
			})
			synctest.Wait()
		}
		clients.Wait()
		if got, want := fmt.Sprint(batches), "[[5] [100 98 101] [10 11 10] [250]]"; got != want {
			t.Errorf("got the batches %s, want %s", got, want)
		}
	})
}

func TestListsGetTheirOwnAnswers(t *testing.T) {
	q := New(Config{Concurrency: 2, Length: 64, Waited: func(time.Duration) {}, Ran: func(int, time.Duration) {}})
	const bad, capacity = 13, 10
	errBad := errors.New("bad item")
	run := func(_ context.Context, items []int) ([]int, error) {
		if len(items) > capacity {
			t.Errorf("a batch has %d items", len(items))
		}
		if slices.Contains(items, bad) {
			return nil, errBad
		}
		return slices.Clone(items), nil
	}
	var clients sync.WaitGroup
	for client := range 16 {
		clients.Go(func() {
			for round := range 30 {
				items := slices.Repeat([]int{client}, 1+round%3)
				got, err := List[int, int]{Kind: "items", Items: items, Size: len(items), Capacity: capacity, Run: run}.Do(t.Context(), q)
				if errors.Is(err, errBad) != (client == bad) || client != bad && !slices.Equal(got, items) {
					t.Errorf("client %d: got %v, %v", client, got, err)
				}
			}
		})
	}
	clients.Wait()
	if waiting, running := q.Load(); waiting != 0 || running != 0 || q.served != 0 {
		t.Errorf("%d wait, and %d runs serve %d", waiting, running, q.served)
	}
}
