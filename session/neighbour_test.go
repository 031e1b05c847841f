package session_test

import (
	"context"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/session"
)

// BenchmarkHost measures how long a program's collections take, and how late its timers fire, beside a caller
// that keeps every processor busy. Goroutines that do nothing but compute are there to compare with.
func BenchmarkHost(b *testing.B) {
	rng := rand.New(rand.NewPCG(1, 1))
	c := mt.Case{Inputs: mt.Tensors{"x": mt.Random(rng, 128, 768)},
		Weights: mt.Tensors{"up": mt.Random(rng, 768, 3072), "down": mt.Random(rng, 3072, 768)},
		Nodes:   nodes{mt.Node("MatMul", "x,up", "a", nil), mt.Node("Softmax", "a", "b", nil), mt.Node("MatMul", "b,down", "y", nil)}}
	r := mt.Must(mt.Must(session.New(c.Model())).NewRunner())
	if err := r.Bind("x", c.Inputs["x"]); err != nil {
		b.Fatal(err)
	}
	type cell struct{ next *cell }
	heap := make([]*cell, 200_000)
	for i := range heap {
		heap[i] = &cell{new(cell)}
	}
	compute := func() {
		for x := range 1 << 20 {
			runtime.KeepAlive(x)
		}
	}
	run := func() {
		if err := r.Run(context.Background()); err != nil {
			b.Error(err)
		}
	}
	b.Run("beside=goroutines", func(b *testing.B) { measureHost(b, runtime.GOMAXPROCS(0), compute) })
	b.Run("beside=caller", func(b *testing.B) { measureHost(b, 1, run) })
	runtime.KeepAlive(heap)
}

func measureHost(b *testing.B, goroutines int, work func()) {
	var busy sync.WaitGroup
	defer busy.Wait()
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	for range goroutines {
		busy.Go(func() {
			for ctx.Err() == nil {
				work()
			}
		})
	}
	const nap = 3 * time.Millisecond
	var collections, delays []time.Duration
	for b.Loop() {
		start := time.Now()
		time.Sleep(nap)
		woken := time.Now()
		runtime.GC()
		collections, delays = append(collections, time.Since(woken)), append(delays, woken.Sub(start)-nap)
	}
	for unit, times := range map[string][]time.Duration{"p90-ms/collection": collections, "p90-ms/timer": delays} {
		slices.Sort(times)
		b.ReportMetric(1e3*times[len(times)*9/10].Seconds(), unit)
	}
}
