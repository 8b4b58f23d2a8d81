package telemetry

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/tenure-dev/tenure/internal/engine"
)

// Redis is the state of one deployment.
type Redis struct {
	// Name is "main", or the recipes that have it as their own.
	Name string
	engine.Status
	// Problems counts the findings that would keep a server from starting.
	Problems int64
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{"redis"}, labels...), nil)
}

var (
	acksMode = describe("tenure_acks_mode", "1 for the mode of --acks, or fixed for --min-replicas alone.", "mode")
	problems = describe("tenure_redis_problems", "Findings that would keep this instance from starting again.")
	losses   = describe("tenure_redis_losses_total", "Times that this instance found Redis to have lost writes.", "kind")
	steps    = describe("tenure_redis_clock_steps_total", "Steps of over a second in a Redis node's clock.", "direction")
	whole    = describe("tenure_shard_whole", "1 if every replica has acknowledged every probe for 6 s. Only in sync.", "primary")
	waived   = describe("tenure_shard_waiver", "1 while answers do not wait for a silent replica. Only in sync.", "primary")
	hold     = describe("tenure_recovery_hold_seconds", "What is left of a recovery hold.", "primary")
)

// redisCollector makes its series anew at each scrape, because primaries come and go.
type redisCollector func() []Redis

func (redisCollector) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{acksMode, problems, losses, steps, whole, waived, hold} {
		out <- d
	}
}

func (c redisCollector) Collect(out chan<- prometheus.Metric) {
	for _, r := range c() {
		gauge := func(d *prometheus.Desc, value float64, labels ...string) {
			out <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value, append([]string{r.Name}, labels...)...)
		}
		counter := func(d *prometheus.Desc, value int64, label string) {
			out <- prometheus.MustNewConstMetric(d, prometheus.CounterValue, float64(value), r.Name, label)
		}
		gauge(acksMode, 1, string(r.Acks))
		gauge(problems, float64(r.Problems))
		counter(losses, r.ProvenLosses, "proven")
		counter(losses, r.PossibleLosses, "possible")
		counter(steps, r.ForwardSteps, "forward")
		counter(steps, r.BackwardSteps, "back")
		for _, shard := range r.Shards {
			if gauge(hold, shard.Hold.Seconds(), shard.Primary); shard.InSync {
				gauge(whole, oneIf(shard.Whole), shard.Primary)
				gauge(waived, oneIf(shard.Waived), shard.Primary)
			}
		}
	}
}
