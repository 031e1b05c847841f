package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/tensor"
)

const runTime = 10 * time.Millisecond

var errNegative = errors.New("negative")

// bench is a queue whose model takes runTime to give back its input, and refuses a negative element. Its clock is synctest's.
type bench struct {
	*Queue
	t       *testing.T
	start   time.Time
	clients sync.WaitGroup
	mutex   sync.Mutex
	runs    []string
}

func scenario(t *testing.T, config Config, wantRuns string, play func(b *bench)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		b := &bench{t: t, start: time.Now()}
		config.Run, config.Waited, config.Ran = b.run, func(time.Duration) {}, func(int, time.Duration) {}
		b.Queue = New(config)
		play(b)
		b.clients.Wait()
		synctest.Wait()
		if got := strings.Join(b.runs, " "); got != wantRuns {
			t.Errorf("the runs were %s, want %s", got, wantRuns)
		}
		if waiting, running := b.Load(); waiting+running != 0 {
			t.Errorf("%d requests still wait, and %d run", waiting, running)
		}
	})
}

func (b *bench) run(ctx context.Context, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	data := modeltest.Must(tensor.Data[int64](inputs[0]))
	b.mutex.Lock()
	b.runs = append(b.runs, fmt.Sprintf("%v@%d", data, time.Since(b.start).Milliseconds()))
	b.mutex.Unlock()
	select {
	case <-time.After(runTime):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if slices.Min(data) < 0 {
		return nil, errNegative
	}
	return inputs, nil
}

// send starts a request with rows of the given width, and returns once it waits or runs.
func (b *bench) send(ctx context.Context, wantErr error, width int, data ...int64) {
	b.clients.Go(func() {
		x := modeltest.Of(data, len(data)/width, width)
		outputs, err := b.Do(ctx, []*tensor.Tensor{x})
		if !errors.Is(err, wantErr) {
			b.t.Errorf("%v: got %v, want %v", data, err, wantErr)
		} else if err == nil {
			modeltest.Close(b.t, "the answer", outputs[0], x)
		}
	})
	synctest.Wait()
}

func (b *bench) sendEach(wantErr error, values ...int64) {
	for _, value := range values {
		b.send(b.t.Context(), wantErr, 1, value)
	}
}

func TestRequestsTakeTurnsAndTheRestAreRefused(t *testing.T) {
	scenario(t, Config{Concurrency: 1, Length: 2}, "[1]@0 [2]@10 [3]@20", func(b *bench) {
		b.sendEach(nil, 1, 2, 3)
		b.sendEach(ErrFull, 4)
	})
	scenario(t, Config{Concurrency: 2}, "[1]@0 [2]@0", func(b *bench) {
		b.sendEach(nil, 1, 2)
		b.sendEach(ErrFull, 3)
	})
}

func TestBatches(t *testing.T) {
	config := Config{Concurrency: 1, Length: 10, MaxRows: 3, MaxDelay: 5 * time.Millisecond}
	t.Run("one that is full does not wait", func(t *testing.T) {
		scenario(t, config, "[1 2 3]@0 [4]@10", func(b *bench) { b.sendEach(nil, 1, 2, 3, 4) })
	})
	t.Run("the delay counts from the first request", func(t *testing.T) {
		scenario(t, config, "[1 2]@5", func(b *bench) {
			b.sendEach(nil, 1)
			time.Sleep(4 * time.Millisecond)
			b.sendEach(nil, 2)
		})
	})
	t.Run("other dimensions must be equal", func(t *testing.T) {
		scenario(t, config, "[1 4]@5 [2 3 5 6]@15", func(b *bench) {
			b.sendEach(nil, 1)
			b.send(b.t.Context(), nil, 2, 2, 3)
			b.sendEach(nil, 4)
			b.send(b.t.Context(), nil, 2, 5, 6)
		})
	})
	t.Run("rows are counted, and a large request runs whole", func(t *testing.T) {
		scenario(t, config, "[1 2 3 4]@0 [5 6 9]@10 [7 8]@20", func(b *bench) {
			for _, data := range [][]int64{{1, 2, 3, 4}, {5, 6}, {7, 8}, {9}} {
				b.send(b.t.Context(), nil, 1, data...)
			}
		})
	})
	t.Run("a bad request fails alone", func(t *testing.T) {
		scenario(t, config, "[1 -2 3]@0 [1]@10 [-2]@20 [3]@30", func(b *bench) {
			b.sendEach(nil, 1)
			b.sendEach(errNegative, -2)
			b.sendEach(nil, 3)
		})
	})
	t.Run("a short queue starts a batch early", func(t *testing.T) {
		short := config
		short.Length = 1
		scenario(t, short, "[1 2]@0", func(b *bench) { b.sendEach(nil, 1, 2) })
	})
}

func TestClientsThatGoAway(t *testing.T) {
	leaving := func(b *bench) context.Context {
		ctx, cancel := context.WithTimeout(b.t.Context(), 3*time.Millisecond)
		b.t.Cleanup(cancel)
		return ctx
	}
	scenario(t, Config{Concurrency: 1, Length: 5}, "[1]@0 [3]@10", func(b *bench) {
		b.sendEach(nil, 1)
		b.send(leaving(b), context.DeadlineExceeded, 1, 2)
		b.sendEach(nil, 3)
	})
	batching := Config{Concurrency: 1, Length: 5, MaxRows: 2, MaxDelay: time.Millisecond}
	scenario(t, batching, "[1 2]@0 [3]@10", func(b *bench) {
		b.send(leaving(b), context.DeadlineExceeded, 1, 1)
		b.sendEach(nil, 2, 3)
	})
	scenario(t, batching, "[1 2]@0 [3]@3", func(b *bench) {
		b.send(leaving(b), context.DeadlineExceeded, 1, 1)
		b.send(leaving(b), context.DeadlineExceeded, 1, 2)
		b.sendEach(nil, 3)
	})
}

func TestInputsThatDisagreeOnTheRowsRunAlone(t *testing.T) {
	if kind, _ := classify([]*tensor.Tensor{modeltest.Ints(1, 2), modeltest.Ints(1)}, 8); kind != "" {
		t.Errorf("they are of the kind %q", kind)
	}
}
