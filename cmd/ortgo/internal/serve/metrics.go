package serve

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	registry                      *prometheus.Registry
	requests, dropped             *prometheus.CounterVec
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

// modelCollector gives the gauges of the models that are in the catalog at the time.
type modelCollector struct{ server *Server }

// Describe leaves the collector unchecked, since its series come and go.
func (modelCollector) Describe(chan<- *prometheus.Desc) {}

func (c modelCollector) Collect(out chan<- prometheus.Metric) {
	for _, gauge := range modelGauges {
		description := prometheus.NewDesc("ortgo_"+gauge.name, gauge.help, []string{"model", "version"}, nil)
		for _, m := range c.server.catalog().models {
			value := 0
			if l := m.working(); l != nil {
				waiting, running := l.queue.Load()
				value = gauge.value(l, waiting, running)
			}
			out <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, float64(value), m.name, m.version)
		}
	}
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
	factory.NewGaugeFunc(prometheus.GaugeOpts{Name: "open_connections", Help: "Connections on all addresses."},
		func() float64 { return float64(s.connections.count()) })
	registry.MustRegister(modelCollector{s})
	return &metrics{
		registry: registry,
		requests: factory.NewCounterVec(prometheus.CounterOpts{Name: "requests_total", Help: "Inference requests that have ended."},
			[]string{"model", "version", "protocol", "outcome"}),
		dropped: factory.NewCounterVec(prometheus.CounterOpts{Name: "dropped_clients_total", Help: "Requests and connections that were ended to make room, or for stalling."},
			[]string{"reason"}),
		latency: histogram("request_duration_seconds", "Time from a successful request's arrival until its answer is ready to send.", seconds),
		waited:  histogram("queue_duration_seconds", "Time that a request waited for its run.", seconds),
		ran:     histogram("run_duration_seconds", "Time of a run, for one request or for a batch.", seconds),
		batched: histogram("run_requests", "Requests that one run served.", prometheus.ExponentialBuckets(1, 2, 9)),
	}
}

// forget deletes the series of a version.
func (ms *metrics) forget(key versionKey) {
	for _, series := range []*prometheus.MetricVec{ms.requests.MetricVec, ms.latency.MetricVec, ms.waited.MetricVec, ms.ran.MetricVec, ms.batched.MetricVec} {
		series.DeletePartialMatch(prometheus.Labels{"model": key.name, "version": key.version})
	}
}

func (ms *metrics) observers(m *model) (waited func(time.Duration), ran func(requests int, took time.Duration)) {
	waits, runs, sizes := ms.waited.WithLabelValues(m.name, m.version), ms.ran.WithLabelValues(m.name, m.version), ms.batched.WithLabelValues(m.name, m.version)
	return func(wait time.Duration) { waits.Observe(wait.Seconds()) }, func(requests int, took time.Duration) {
		runs.Observe(took.Seconds())
		sizes.Observe(float64(requests))
	}
}
