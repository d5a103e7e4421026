// Package metrics turns the events of Renewers into OpenTelemetry metrics.
//
// Each metric has the attribute credential, which is the Renewer's name:
//
//	credfresh.fetches          counter    fetches, by outcome: renewed, repeated or failed
//	credfresh.fetch.duration   histogram  their length in seconds, by outcome
//	credfresh.refusals         counter    requests whose token a server refused
//	credfresh.outages          counter    times that callers began to get errors
//	credfresh.token.time_left  gauge      seconds to expiry; negative after it
//	credfresh.renewal.failing  gauge      1 if the last fetch failed, else 0
//
// Alert on credfresh.renewal.failing, which rises while the token still works.
// The time left is no alarm by itself, since a Renewer that nobody uses lets
// its token run out.
package metrics

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/credfresh/credfresh/tokensource"
)

const scope = "github.com/credfresh/credfresh/tokensource/metrics"

// Observer returns a function for [tokensource.WithObserver] that records
// metrics with provider.
//
// Make one and give it to every Renewer. Renewers of one name add to the same
// counters, and the gauges show the worst of them. A Renewer's gauges begin at its
// first fetch and end at Close, or when its Group drops it.
//
// A counter's series never ends. So once 1,000 names have been counted, any
// further ones are counted together, as "other".
func Observer(provider metric.MeterProvider) (func(tokensource.Event), error) {
	if provider == nil {
		return nil, errors.New("metrics: the MeterProvider is nil")
	}
	r := &recorder{latest: map[renewerKey]reading{}, counted: map[string]bool{}}
	if err := r.register(provider.Meter(scope)); err != nil {
		return nil, fmt.Errorf("metrics: %w", err)
	}
	return r.observe, nil
}

type recorder struct {
	fetches, refusals, outages metric.Int64Counter
	duration                   metric.Float64Histogram
	timeLeft                   metric.Float64ObservableGauge
	failing                    metric.Int64ObservableGauge

	mu      sync.Mutex // covers the rest
	latest  map[renewerKey]reading
	sweptAt time.Time
	counted map[string]bool // the names that have counters of their own
}

type renewerKey struct {
	name string
	id   uintptr
}

// A reading is a Renewer's status after its last fetch.
type reading struct {
	tokensource.Status
	at time.Time
}

func (r *recorder) register(meter metric.Meter) error {
	var errs [6]error
	r.fetches, errs[0] = meter.Int64Counter("credfresh.fetches",
		metric.WithUnit("{fetch}"), metric.WithDescription("Calls to the credential's source."))
	r.duration, errs[1] = meter.Float64Histogram("credfresh.fetch.duration",
		metric.WithUnit("s"), metric.WithDescription("How long calls to the credential's source took."),
		// From a cache hit to the default fetch timeout.
		metric.WithExplicitBucketBoundaries(0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60))
	r.refusals, errs[2] = meter.Int64Counter("credfresh.refusals",
		metric.WithUnit("{request}"), metric.WithDescription("Requests whose token a server refused."))
	r.outages, errs[3] = meter.Int64Counter("credfresh.outages",
		metric.WithUnit("{outage}"), metric.WithDescription("Times that callers began to get errors for want of a token."))
	r.timeLeft, errs[4] = meter.Float64ObservableGauge("credfresh.token.time_left",
		metric.WithUnit("s"), metric.WithDescription("Time until the token expires; negative once it has."))
	r.failing, errs[5] = meter.Int64ObservableGauge("credfresh.renewal.failing",
		metric.WithDescription("1 if the last fetch failed, and 0 if it succeeded."))
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	_, err := meter.RegisterCallback(r.collect, r.timeLeft, r.failing)
	return err
}

func (r *recorder) observe(e tokensource.Event) {
	ctx, name, key := context.Background(), r.counterName(e.Status.Name), renewerKey{e.Status.Name, e.RenewerID}
	switch e.Kind {
	case tokensource.EventRenewed, tokensource.EventRepeated, tokensource.EventFailed:
		outcome := metric.WithAttributes(attribute.String("outcome", string(e.Kind)))
		r.fetches.Add(ctx, 1, name, outcome)
		r.duration.Record(ctx, e.Duration.Seconds(), name, outcome)
		// A counter that first appears at 1 shows no increase, and so fires no alert.
		r.refusals.Add(ctx, 0, name)
		r.outages.Add(ctx, 0, name)

		r.mu.Lock()
		defer r.mu.Unlock()
		r.latest[key] = reading{e.Status, time.Now()}
		r.sweep()
	case tokensource.EventRefused:
		r.refusals.Add(ctx, 1, name)
	case tokensource.EventGaveUp:
		r.outages.Add(ctx, 1, name)
	case tokensource.EventClosed, tokensource.EventDropped:
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.latest, key)
	}
}

const maxCountedNames = 1000

func (r *recorder) counterName(name string) metric.MeasurementOption {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.counted) >= maxCountedNames && !r.counted[name] {
		return credential("other")
	}
	r.counted[name] = true
	return credential(name)
}

// quietAfter is longer than any pause between the fetches of a Renewer that is in use.
const quietAfter = 20 * time.Minute

// sweep forgets a Renewer that has gone quiet, if another of its name has fetched
// since. One that is dropped without Close sends no last event. It needs r.mu.
func (r *recorder) sweep() {
	if time.Since(r.sweptAt) < time.Minute {
		return
	}
	r.sweptAt = time.Now()
	newest := map[string]time.Time{}
	for key, last := range r.latest {
		if last.at.After(newest[key.name]) {
			newest[key.name] = last.at
		}
	}
	maps.DeleteFunc(r.latest, func(key renewerKey, last reading) bool {
		return last.at.Before(newest[key.name]) && time.Since(last.at) > quietAfter && time.Since(last.RenewAt) > quietAfter
	})
}

// worstByName has, for each name, any failure and the earliest expiry.
func (r *recorder) worstByName() map[string]tokensource.Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	worst := map[string]tokensource.Status{}
	for key, last := range r.latest {
		status := worst[key.name]
		if last.LastError != nil {
			status.LastError = last.LastError
		}
		if !last.Expiry.IsZero() && (status.Expiry.IsZero() || last.Expiry.Before(status.Expiry)) {
			status.Expiry = last.Expiry
		}
		worst[key.name] = status
	}
	return worst
}

// collect reads the gauges, so that the time left falls between events.
func (r *recorder) collect(_ context.Context, o metric.Observer) error {
	for name, status := range r.worstByName() {
		var failing int64
		if status.LastError != nil {
			failing = 1
		}
		o.ObserveInt64(r.failing, failing, credential(name))
		if !status.Expiry.IsZero() {
			o.ObserveFloat64(r.timeLeft, time.Until(status.Expiry).Seconds(), credential(name))
		}
	}
	return nil
}

func credential(name string) metric.MeasurementOption {
	return metric.WithAttributes(attribute.String("credential", name))
}
