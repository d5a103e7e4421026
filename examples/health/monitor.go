package main

import (
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/metrics"
)

// monitor returns a Renewer of src, and the endpoints that report on it.
func monitor(src tokensource.Source[string]) (*tokensource.Renewer[string], http.Handler, error) {
	registry := prometheus.NewRegistry()
	exporter, err := otelprometheus.New(otelprometheus.WithRegisterer(registry))
	if err != nil {
		return nil, nil, err
	}
	observe, err := metrics.Observer(sdkmetric.NewMeterProvider(sdkmetric.WithReader(exporter)))
	if err != nil {
		return nil, nil, err
	}
	renewer := tokensource.New(src, tokensource.WithObserver(observe))

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		code, text := health(renewer.Status())
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.WriteHeader(code)
		fmt.Fprintln(w, text)
	})
	return renewer, mux, nil
}

// health fails only when there is no token and none can be had. A token that
// has run out is no fault by itself: an idle Renewer fetches when next asked.
func health(s tokensource.Status) (code int, text string) {
	switch left := time.Until(s.Expiry).Round(time.Second); {
	case s.LastError == nil && s.Expiry.IsZero():
		return http.StatusServiceUnavailable, "starting"
	case s.LastError == nil:
		return http.StatusOK, "ok"
	case s.ExpiryAssumed:
		return http.StatusOK, fmt.Sprintf("renewal is failing, expiry unknown: %v", s.LastError)
	case left > 0:
		return http.StatusOK, fmt.Sprintf("renewal is failing, %v left: %v", left, s.LastError)
	default:
		return http.StatusServiceUnavailable, s.LastError.Error()
	}
}
