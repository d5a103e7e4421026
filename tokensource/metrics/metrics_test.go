package metrics_test

import (
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/metrics"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

// A dashboard is the real OpenTelemetry SDK with one Observer.
type dashboard struct {
	t       *testing.T
	reader  *sdkmetric.ManualReader
	observe func(tokensource.Event)
}

func newDashboard(t *testing.T) *dashboard {
	reader := sdkmetric.NewManualReader()
	observe, err := metrics.Observer(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)))
	require.NoError(t, err)
	return &dashboard{t, reader, observe}
}

func (d *dashboard) renewer(name string, src tokensource.Source[string]) *tokensource.Renewer[string] {
	r := tokensource.New(src, tokensource.WithName(name), tokensource.WithObserver(d.observe),
		tokensource.WithLogger(slog.New(slog.DiscardHandler)))
	d.t.Cleanup(func() { _ = r.Close() })
	return r
}

// read returns every series by name and attributes. A histogram gives its sum.
func (d *dashboard) read() map[string]float64 {
	synctest.Wait()
	var collected metricdata.ResourceMetrics
	require.NoError(d.t, d.reader.Collect(d.t.Context(), &collected))
	series := map[string]float64{}
	for _, m := range collected.ScopeMetrics[0].Metrics {
		add := func(attrs attribute.Set, value float64) {
			series[m.Name+" "+attrs.Encoded(attribute.DefaultEncoder())] = value
		}
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			addPoints(data.DataPoints, add)
		case metricdata.Gauge[int64]:
			addPoints(data.DataPoints, add)
		case metricdata.Gauge[float64]:
			addPoints(data.DataPoints, add)
		case metricdata.Histogram[float64]:
			for _, p := range data.DataPoints {
				add(p.Attributes, p.Sum)
			}
		}
	}
	return series
}

func addPoints[N int64 | float64](points []metricdata.DataPoint[N], add func(attribute.Set, float64)) {
	for _, p := range points {
		add(p.Attributes, float64(p.Value))
	}
}

func TestFetchesAndRefusalsAreCountedByCredential(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDashboard(t)
		slow := tokentest.NewIssuer(tokentest.Script{Latency: 2 * time.Second})
		cached := tokentest.NewIssuer(tokentest.Script{RepeatUntil: time.Minute})
		a, b := d.renewer("a", slow), d.renewer("b", cached)

		require.NoError(t, a.Do(t.Context(), tokentest.NewAPI(slow).Call))
		slow.Revoke()
		require.NoError(t, a.Do(t.Context(), tokentest.NewAPI(slow).Call))
		token, err := b.Token(t.Context())
		require.NoError(t, err)
		_, err = b.Replace(t.Context(), token)
		require.NoError(t, err)
		time.Sleep(10 * time.Minute)

		assert.Equal(t, map[string]float64{
			"credfresh.fetches credential=a,outcome=renewed":         2,
			"credfresh.fetches credential=b,outcome=renewed":         1,
			"credfresh.fetches credential=b,outcome=repeated":        1,
			"credfresh.fetch.duration credential=a,outcome=renewed":  4,
			"credfresh.fetch.duration credential=b,outcome=renewed":  0,
			"credfresh.fetch.duration credential=b,outcome=repeated": 0,
			"credfresh.refusals credential=a":                        1,
			"credfresh.refusals credential=b":                        1,
			"credfresh.outages credential=a":                         0,
			"credfresh.outages credential=b":                         0,
			"credfresh.renewal.failing credential=a":                 0,
			"credfresh.renewal.failing credential=b":                 0,
			"credfresh.token.time_left credential=a":                 3000,
			"credfresh.token.time_left credential=b":                 3000,
		}, d.read())
	})
}

func TestFailingRisesWhileTheTokenWorksAndFallsOnRecovery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, issuer := newDashboard(t), tokentest.NewIssuer(tokentest.Script{})
		r, api := d.renewer("a", issuer), tokentest.NewAPI(issuer)
		require.NoError(t, r.Do(t.Context(), api.Call))
		issuer.LogOut()

		time.Sleep(41 * time.Minute)
		require.NoError(t, r.Do(t.Context(), api.Call))
		assert.Subset(t, d.read(), map[string]float64{
			"credfresh.renewal.failing credential=a":        1,
			"credfresh.token.time_left credential=a":        19 * 60,
			"credfresh.outages credential=a":                0,
			"credfresh.fetches credential=a,outcome=failed": float64(len(issuer.Fetches()) - 1),
		})

		time.Sleep(20 * time.Minute)
		for range 3 {
			require.ErrorIs(t, r.Do(t.Context(), api.Call), tokensource.ErrExpiredToken)
		}
		assert.Subset(t, d.read(), map[string]float64{
			"credfresh.token.time_left credential=a": -60,
			"credfresh.outages credential=a":         1,
		})

		issuer.LogIn()
		time.Sleep(time.Minute)
		require.NoError(t, r.Do(t.Context(), api.Call))
		assert.Subset(t, d.read(), map[string]float64{"credfresh.renewal.failing credential=a": 0})
	})
}

func TestGaugesNeedATokenAndEndAtClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDashboard(t)
		r := d.renewer("a", tokentest.NewIssuer(tokentest.Script{Err: tokensource.Permanent(errors.New("wrong scope"))}))
		_, err := r.Token(t.Context())
		require.Error(t, err)
		assert.Subset(t, d.read(), map[string]float64{"credfresh.renewal.failing credential=a": 1})
		assert.NotContains(t, d.read(), "credfresh.token.time_left credential=a")

		require.NoError(t, r.Close())
		assert.NotContains(t, d.read(), "credfresh.renewal.failing credential=a")
	})
}

func TestNilProviderIsAnError(t *testing.T) {
	_, err := metrics.Observer(nil)
	assert.ErrorContains(t, err, "nil")
}

func TestAHealthyRenewerHidesNoFailingOneOfItsName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const failing = "credfresh.renewal.failing credential=api"
		d := newDashboard(t)
		broken := d.renewer("api", tokentest.NewIssuer(tokentest.Script{Err: tokensource.Permanent(assert.AnError)}))
		closed, healthy := d.renewer("api", tokentest.NewIssuer(tokentest.Script{})), d.renewer("api", tokentest.NewIssuer(tokentest.Script{}))
		for _, r := range []*tokensource.Renewer[string]{broken, closed, healthy} {
			_, _ = r.Token(t.Context())
		}
		require.NoError(t, closed.Close())
		assert.InDelta(t, 1, d.read()[failing], 0)

		time.Sleep(time.Hour)
		require.Contains(t, d.read(), failing)
		assert.Zero(t, d.read()[failing], "one that was dropped without Close does not alert for ever")
	})
}

func TestNamesThatComeAndGoLeaveABoundedNumberOfSeries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDashboard(t)
		for i := range 1200 {
			status := tokensource.Status{Name: fmt.Sprint("tenant-", i)}
			d.observe(tokensource.Event{Kind: tokensource.EventRenewed, Status: status})
			d.observe(tokensource.Event{Kind: tokensource.EventDropped, Status: status})
		}
		series := d.read()
		assert.Len(t, series, 4*1001)
		assert.InDelta(t, 200, series["credfresh.fetches credential=other,outcome=renewed"], 0)
	})
}
