package libraries_test

import (
	"errors"
	"testing"
	"time"

	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/providers/cuda"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/libraries"
	"github.com/ortgo/ortgo/providers/cuda/internal/testing/cudatest"
)

func TestPlansOutliveTheirKernelsAndRecordings(t *testing.T) {
	cudatest.Need(t)
	q := mt.Must((&gpu.Session{Context: mt.Must(gpu.Open(0))}).NewQueue(nil))
	if err := q.Begin(); err != nil {
		t.Fatal(err)
	}
	alive, next := map[int]bool{}, 0
	plans := libraries.PlanCache[int, int]{
		Queue:   q,
		Make:    func(n int) (int, error) { alive[n] = true; return n, nil },
		Destroy: func(n int) error { delete(alive, n); return nil },
	}
	flood := func() {
		for range 3 * libraries.MaxIdlePlans {
			next++
			plans.Acquire(next).Release()
			if len(alive) > libraries.MaxIdlePlans+2 {
				t.Fatalf("%d plans are alive", len(alive))
			}
		}
	}
	const ofKernel, ofRecording = -1, -2
	kernel, recorded := plans.Acquire(ofKernel), plans.Acquire(ofRecording)
	recording := mt.Must(q.Record(func() error { recorded.Running(q); return nil }))
	recorded.Release()
	flood()
	if !alive[ofKernel] || !alive[ofRecording] {
		t.Error("a plan that is in use was destroyed")
	}
	kernel.Release()
	err := recording.Close()
	flood()
	if alive[ofKernel] || alive[ofRecording] {
		t.Error("an idle plan was kept")
	}
	if err := errors.Join(err, plans.Close(), q.End(), q.Close()); err != nil || len(alive) > 0 {
		t.Errorf("closing gave %v and left %d plans", err, len(alive))
	}
}

func TestClosingARunnerSparesAnothersRecording(t *testing.T) {
	for _, c := range []mt.Case{denseBlock(), convolutionBlock()} {
		s := setup(cuda.Float32).Open(t, c, 0)
		mt.Must(s.Run(t.Context(), c.Values()))
		q := mt.Must((&gpu.Session{Context: mt.Must(gpu.Open(0))}).NewQueue(nil))
		if err := q.Begin(); err != nil {
			t.Fatal(err)
		}
		closed := make(chan error, 1)
		_, err := q.Record(func() error {
			go func() { closed <- s.Close() }()
			// Close must wait for the recording, so this can only give it the time not to.
			time.Sleep(50 * time.Millisecond)
			return nil
		})
		if err := errors.Join(err, <-closed, q.End(), q.Close()); err != nil {
			t.Error(err)
		}
	}
}
