package serve

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	registry                      *prometheus.Registry
	requests                      *prometheus.CounterVec
	latency, waited, ran, batched *prometheus.HistogramVec
}

// modelGauges are 0 for a model that is not ready.
var modelGauges = []struct {
	name, help string
	value      func(l *loadedModel, waiting, running int) int
}{
	{"model_ready", "1 if the model is loaded and warm.", func(*loadedModel, int, int) int { return 1 }},
	{"model_max_batch", "The most rows that are joined; 1 if batching is off or was refused.", func(l *loadedModel, _, _ int) int { return l.maxBatch }},
	{"queued_requests", "Requests that wait for a run.", func(_ *loadedModel, waiting, _ int) int { return waiting }},
	{"active_runs", "Runs under way.", func(_ *loadedModel, _, running int) int { return running }},
}

func newMetrics(s *Server) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(prometheus.WrapRegistererWithPrefix("ortgo_", registry))
	histogram := func(name, help string, buckets []float64) *prometheus.HistogramVec {
		return factory.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, []string{"model", "version"})
	}
	seconds := []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30}

	factory.NewGaugeFunc(prometheus.GaugeOpts{Name: "buffered_bytes", Help: "Memory that requests and answers hold."},
		func() float64 { return float64(s.budget.inUse()) })
	for _, m := range s.models {
		for _, gauge := range modelGauges {
			options := prometheus.GaugeOpts{Name: gauge.name, Help: gauge.help, ConstLabels: prometheus.Labels{"model": m.name, "version": m.version}}
			factory.NewGaugeFunc(options, func() float64 {
				l := m.working()
				if l == nil {
					return 0
				}
				waiting, running := l.queue.Load()
				return float64(gauge.value(l, waiting, running))
			})
		}
	}
	return &metrics{
		registry: registry,
		requests: factory.NewCounterVec(prometheus.CounterOpts{Name: "requests_total", Help: "Inference requests that have ended."},
			[]string{"model", "version", "protocol", "outcome"}),
		latency: histogram("request_duration_seconds", "Time from a successful request's arrival until its answer is ready to send.", seconds),
		waited:  histogram("queue_duration_seconds", "Time that a request waited for its run.", seconds),
		ran:     histogram("run_duration_seconds", "Time of a run, for one request or for a batch.", seconds),
		batched: histogram("run_requests", "Requests that one run served.", prometheus.ExponentialBuckets(1, 2, 9)),
	}
}

func (ms *metrics) observers(m *model) (waited func(time.Duration), ran func(requests int, took time.Duration)) {
	waits, runs, sizes := ms.waited.WithLabelValues(m.name, m.version), ms.ran.WithLabelValues(m.name, m.version), ms.batched.WithLabelValues(m.name, m.version)
	return func(wait time.Duration) { waits.Observe(wait.Seconds()) }, func(requests int, took time.Duration) {
		runs.Observe(took.Seconds())
		sizes.Observe(float64(requests))
	}
}
