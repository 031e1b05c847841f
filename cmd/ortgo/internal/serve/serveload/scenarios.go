package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"time"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/servetest"
)

// withServer calls measure with a fresh server for each protocol.
func withServer(w *workload, measure func(s *server, protocol string, client servetest.Client) error) error {
	for _, protocol := range protocols {
		s, err := startServer(w, nil)
		if err != nil {
			return err
		}
		client, err := connect(protocol, s.addresses[protocol])
		if err == nil {
			err = measure(s, protocol, client)
		}
		if err := errors.Join(err, stop(s.Cmd)); err != nil {
			return err
		}
	}
	return nil
}

func answersPerSecond(w *workload, client servetest.Client, length time.Duration) (float64, error) {
	ctx, cancel := context.WithTimeout(context.Background(), length)
	defer cancel()
	var t tally
	rate := t.closedLoop(ctx, w, client)
	return rate, t.fault()
}

// throughput takes turns with ortgo bench, so that a change in the machine's speed falls on both.
func throughput(w *workload) error {
	return withServer(w, func(_ *server, protocol string, client servetest.Client) error {
		var served, ratios []float64
		for range *rounds {
			text, err := exec.Command(*ortgo, "bench", w.model, "--inputs", w.dataSet, "--json", "--duration", duration.String(),
				"--threads", strconv.Itoa(*threads), "--concurrency", strconv.Itoa(*concurrency)).Output()
			var report struct {
				Rate float64 `json:"runs_per_second"`
			}
			if err := errors.Join(err, json.Unmarshal(text, &report)); err != nil {
				return fmt.Errorf("ortgo bench: %w", err)
			}
			rate, err := answersPerSecond(w, client, *duration)
			if err != nil {
				return err
			}
			served, ratios = append(served, rate), append(ratios, rate/report.Rate)
		}
		fmt.Printf("%s: %.1f answers/s, %.3f of ortgo bench (%.3f to %.3f)\n",
			protocol, quantile(served, 0.5), quantile(ratios, 0.5), slices.Min(ratios), slices.Max(ratios))
		return nil
	})
}

// overload sends ten times what the server can carry, three times over, to show whether its memory goes on growing.
func overload(w *workload) error {
	return withServer(w, func(s *server, protocol string, client servetest.Client) error {
		capacity, err := answersPerSecond(w, client, 2*time.Second)
		if err != nil {
			return err
		}
		var t tally
		start, peaks := time.Now(), []int{s.peakMiB()}
		for range 3 {
			t.openLoop(w, client, 10*capacity)
			peaks = append(peaks, s.peakMiB())
		}
		fmt.Printf("%s: carries %.0f/s; under ten times that, answered %d (%.0f/s, p99 %v), refused %d (p50 %v, p99 %v); peak RSS before and after each third %v MiB\n",
			protocol, capacity, len(t.answered), float64(len(t.answered))/time.Since(start).Seconds(), quantile(t.answered, 0.99).Round(time.Millisecond),
			len(t.refused), quantile(t.refused, 0.5).Round(100*time.Microsecond), quantile(t.refused, 0.99).Round(100*time.Microsecond), peaks)
		return t.fault()
	})
}
