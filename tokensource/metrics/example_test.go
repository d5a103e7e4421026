package metrics_test

import (
	"context"
	"fmt"
	"log"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/metrics"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

func ExampleObserver() {
	ctx := context.Background()
	src := tokentest.NewIssuer(tokentest.Script{})
	reader := sdkmetric.NewManualReader() // in a service, an exporter
	provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))

	observe, err := metrics.Observer(provider)
	if err != nil {
		log.Fatal(err)
	}
	renewer := tokensource.New(src, tokensource.WithName("billing"), tokensource.WithObserver(observe))

	if _, err := renewer.Token(ctx); err != nil {
		log.Fatal(err)
	}
	var collected metricdata.ResourceMetrics
	if err := reader.Collect(ctx, &collected); err != nil {
		log.Fatal(err)
	}
	for _, m := range collected.ScopeMetrics[0].Metrics {
		fmt.Println(m.Name)
	}
	// Unordered output:
	// credfresh.fetches
	// credfresh.fetch.duration
	// credfresh.refusals
	// credfresh.outages
	// credfresh.token.time_left
	// credfresh.renewal.failing
}
