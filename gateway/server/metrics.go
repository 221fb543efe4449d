package server

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/toolgate/toolgate/gateway/audit"
)

// Metrics counts calls for Prometheus.
type Metrics struct {
	Registry  *prometheus.Registry
	calls     *prometheus.CounterVec
	durations *prometheus.HistogramVec
}

// NewMetrics returns a registry with the process's metrics and the gateway's.
func NewMetrics() *Metrics {
	m := &Metrics{
		Registry: prometheus.NewRegistry(),
		calls: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "toolgate_calls_total", Help: "Finished tool calls.",
		}, []string{"tool", "decision", "outcome"}),
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "toolgate_call_duration_seconds", Help: "Time from a call's arrival to its result.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 4, 11),
		}, []string{"tool"}),
	}
	m.Registry.MustRegister(m.calls, m.durations, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// Observe counts a finished call.
func (m *Metrics) Observe(record *audit.Record) {
	name := record.Tool
	if record.Outcome == audit.Invalid {
		name = "(invalid)" // a client must not be able to invent labels
	}
	m.calls.WithLabelValues(name, record.Decision, string(record.Outcome)).Inc()
	m.durations.WithLabelValues(name).Observe(record.DurationMS / 1000)
}

// Gauge adds a gauge whose value is read at each scrape.
func (m *Metrics) Gauge(name, help string, read func() int) {
	m.Registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(read()) }))
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.Registry, promhttp.HandlerOpts{})
}
