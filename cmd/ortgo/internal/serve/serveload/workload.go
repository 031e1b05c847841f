package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/oip"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/servetest"
	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/elements"
	"github.com/ortgo/ortgo/models"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

const modelName = "case"

// workload is a request and its answer.
type workload struct {
	model, dataSet string
	serveFlags     []string
	inputs         []servetest.Tensor
	outputs        []*tensor.Tensor
	// verified saves comparing the same bytes again, since the client takes its time from the server.
	verified atomic.Pointer[[]servetest.Tensor]
}

func readWorkload(folder string, serveFlags []string) (*workload, error) {
	w := &workload{model: filepath.Join(folder, "model.onnx"), dataSet: filepath.Join(folder, "test_data_set_0"), serveFlags: serveFlags}
	s, err := session.Open(w.model)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	for k, info := range s.Inputs() {
		t, err := w.read("input", k)
		if err != nil {
			return nil, err
		}
		data, err := t.Bytes()
		if err != nil {
			return nil, err
		}
		w.inputs = append(w.inputs, servetest.Tensor{Name: info.Name, Datatype: oip.Datatype(t.DType()), Shape: t.Shape().Dims(), Data: data})
	}
	w.outputs = make([]*tensor.Tensor, len(s.Outputs()))
	for k := range w.outputs {
		w.outputs[k], err = w.read("output", k)
		if err != nil {
			return nil, err
		}
	}
	return w, nil
}

func (w *workload) read(kind string, k int) (*tensor.Tensor, error) {
	data, err := os.ReadFile(filepath.Join(w.dataSet, fmt.Sprintf("%s_%d.pb", kind, k)))
	if err != nil {
		return nil, err
	}
	value, err := models.DecodeValue(data, graph.Type{})
	t, _ := value.(*tensor.Tensor)
	return t, err
}

func (w *workload) isRight(answer []servetest.Tensor) bool {
	sameData := func(a, b servetest.Tensor) bool { return bytes.Equal(a.Data, b.Data) }
	if known := w.verified.Load(); known != nil && slices.EqualFunc(answer, *known, sameData) {
		return true
	}
	right := slices.EqualFunc(answer, w.outputs, func(got servetest.Tensor, recorded *tensor.Tensor) bool {
		want, err := elements.Of(recorded)
		if err != nil || !slices.Equal(got.Shape, recorded.Shape().Dims()) || len(got.Data) != len(want.Bytes) {
			return false
		}
		have := *want
		have.Bytes = got.Data
		for i := range want.Len {
			if !(math.Abs(have.Float(i)-want.Float(i)) <= 1e-3*(1+math.Abs(want.Float(i)))) {
				return false
			}
		}
		return true
	})
	if right {
		w.verified.Store(&answer)
	}
	return right
}

// tally has the times of the requests that were answered or refused, and the errors of all others.
type tally struct {
	mutex             sync.Mutex
	answered, refused []time.Duration
	// early counts those that nginx, which has no probes, gave to a replica that was still loading.
	early  int
	faults []error
}

func (t *tally) request(w *workload, client servetest.Client) {
	start := time.Now()
	answer, err := client.Infer(context.Background(), modelName, w.inputs...)
	took := time.Since(start)
	if err == nil && !w.isRight(answer) {
		err = errors.New("the answer is wrong")
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	switch refusal := new(servetest.Refusal); {
	case err == nil:
		t.answered = append(t.answered, took)
	case errors.As(err, &refusal) && (refusal.Status == "429" || refusal.Status == "ResourceExhausted"):
		t.refused = append(t.refused, took)
	case errors.As(err, &refusal) && strings.HasSuffix(refusal.Message, "is still loading"):
		t.early++
	default:
		t.faults = append(t.faults, err)
	}
}

func (t *tally) fault() error {
	if len(t.faults) == 0 {
		return nil
	}
	return fmt.Errorf("%d requests were lost or wrong, the first so: %w", len(t.faults), t.faults[0])
}

// closedLoop keeps each client busy until ctx ends, and returns the answers per second.
func (t *tally) closedLoop(ctx context.Context, w *workload, client servetest.Client) float64 {
	start := time.Now()
	var clients sync.WaitGroup
	for range *concurrency {
		clients.Go(func() {
			for ctx.Err() == nil {
				t.request(w, client)
			}
		})
	}
	clients.Wait()
	return float64(len(t.answered)) / time.Since(start).Seconds()
}

// openLoop sends at a rate, however the server fares.
func (t *tally) openLoop(w *workload, client servetest.Client, perSecond float64) {
	start := time.Now()
	var clients sync.WaitGroup
	for i := range int(perSecond * duration.Seconds()) {
		time.Sleep(time.Until(start.Add(time.Duration(float64(i) / perSecond * float64(time.Second)))))
		clients.Go(func() { t.request(w, client) })
	}
	clients.Wait()
}

func quantile[T time.Duration | float64](values []T, q float64) (value T) {
	if len(values) > 0 {
		value = slices.Sorted(slices.Values(values))[int(q*float64(len(values)-1))]
	}
	return value
}
