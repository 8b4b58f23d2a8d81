package server

import (
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/grpc/codes"

	"github.com/tenure-dev/tenure/internal/engine"
	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

var (
	latencyBuckets = []float64{.00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5}
	waitBuckets    = []float64{.001, .005, .025, .1, .5, 1, 5, 15, 60, 300, 1800}
)

// metrics have no label that a caller chooses, so their number is fixed and no name or secret reaches them.
type metrics struct {
	registry      *prometheus.Registry
	calls, errors *prometheus.CounterVec
	latency, wait *prometheus.HistogramVec
	open          *prometheus.GaugeVec
	leasesLost    prometheus.Counter
	recipeRedisUp *prometheus.GaugeVec
}

func (s *Server) newMetrics() *metrics {
	m := &metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add, byMethod := promauto.With(m.registry), []string{"method"}

	m.calls = add.NewCounterVec(prometheus.CounterOpts{Name: "tenure_calls_total",
		Help: "Calls that have ended, by gRPC code."}, []string{"method", "code"})
	m.errors = add.NewCounterVec(prometheus.CounterOpts{Name: "tenure_errors_total",
		Help: "Calls that have failed, by ErrorReason."}, []string{"reason"})
	m.latency = add.NewHistogramVec(prometheus.HistogramOpts{Name: "tenure_call_seconds", Buckets: latencyBuckets,
		Help: "Duration of calls that did not ask to wait."}, byMethod)
	m.wait = add.NewHistogramVec(prometheus.HistogramOpts{Name: "tenure_wait_seconds", Buckets: waitBuckets,
		Help: "Duration of calls that asked to wait."}, byMethod)
	m.open = add.NewGaugeVec(prometheus.GaugeOpts{Name: "tenure_open_calls",
		Help: "Open streams, and running calls that asked to wait."}, byMethod)
	m.leasesLost = add.NewCounter(prometheus.CounterOpts{Name: "tenure_leases_lost_total",
		Help: "Renewals that found their lease lapsed, ended or revoked."})
	m.recipeRedisUp = add.NewGaugeVec(prometheus.GaugeOpts{Name: "tenure_recipe_redis_up",
		Help: "1 if the Redis that a recipe has of its own is usable."}, []string{"recipe"})
	// A series that first appears at 1 shows no increase, and so would fire no alert.
	for reason := range tenurev1.ErrorReason_name {
		if reason := tenurev1.ErrorReason(reason); reason != noReason {
			m.errors.WithLabelValues(reasonLabel(reason))
		}
	}
	s.addReadings(add)
	return m
}

// addReadings adds the figures that other parts keep, and that are read at each scrape.
func (s *Server) addReadings(add promauto.Factory) {
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "tenure_lock_waiters", Help: "Calls in a lock's queue through this instance."},
		func() float64 { return float64(s.locks.Waiters()) })
	add.NewCounterFunc(prometheus.CounterOpts{Name: "tenure_replays_total", Help: "Repeated requests answered from a receipt."},
		func() float64 { return s.sumOfEngines(func(e *engine.Engine) int64 { return e.Store().Replays() }) })
	add.NewCounterFunc(prometheus.CounterOpts{Name: "tenure_redis_errors_total", Help: "Sends to Redis that failed."},
		func() float64 { return s.sumOfEngines((*engine.Engine).Failures) })
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "tenure_bad_files", Help: "Keys, certificates and passwords that failed to reload."},
		func() float64 { return float64(s.files.bad.Load()) })
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "tenure_ready", Help: "1 if this instance can serve, as /readyz says."},
		func() float64 {
			if s.health.problem() != nil {
				return 0
			}
			return 1
		})
}

// meters are one method's series, found ahead so that a call that succeeds looks nothing up.
type meters struct {
	succeeded prometheus.Counter
	// Each method uses only some of these, so each is made at its first use.
	latency, wait func() prometheus.Observer
	open          func() prometheus.Gauge
}

func (m *metrics) meters(method string) meters {
	return meters{
		succeeded: m.calls.WithLabelValues(method, codes.OK.String()),
		latency:   sync.OnceValue(func() prometheus.Observer { return m.latency.WithLabelValues(method) }),
		wait:      sync.OnceValue(func() prometheus.Observer { return m.wait.WithLabelValues(method) }),
		open:      sync.OnceValue(func() prometheus.Gauge { return m.open.WithLabelValues(method) }),
	}
}

func (m *metrics) failed(method string, code codes.Code, reason tenurev1.ErrorReason) {
	m.calls.WithLabelValues(method, code.String()).Inc()
	if reason != noReason {
		m.errors.WithLabelValues(reasonLabel(reason)).Inc()
	}
	if reason == tenurev1.ErrorReason_ERROR_REASON_LEASE_LOST {
		m.leasesLost.Inc()
	}
}

func reasonLabel(reason tenurev1.ErrorReason) string {
	return strings.TrimPrefix(reason.String(), "ERROR_REASON_")
}
