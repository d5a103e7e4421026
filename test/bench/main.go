// Command bench measures credfresh beside its peers, and writes the figures
// into docs/benchmarks.md. Run it from its own folder:
//
//	go run .          # everything
//	go run . virtual  # the scenarios in virtual time, and the chart
//	go run . tenants  # a Group beside a map of x/oauth2 sources, in virtual time
//	go run . real     # the ratios in real time, which need a quiet machine
package main

import (
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/bench/library"
	"github.com/credfresh/credfresh/test/bench/page"
	"github.com/credfresh/credfresh/test/bench/realtime"
	"github.com/credfresh/credfresh/test/bench/virtual"
)

const (
	pagePath  = "../../docs/benchmarks.md"
	chartPath = "../../docs/outages.svg"
)

func main() {
	inReal := testing.InternalTest{Name: "real", F: publishReal}
	inVirtual := testing.InternalTest{Name: "virtual", F: publishVirtual}
	ofTenants := testing.InternalTest{Name: "tenants", F: publishTenants}
	parts, known := map[string][]testing.InternalTest{
		"":        {inReal, inVirtual, ofTenants},
		"tenants": {ofTenants},
		"real":    {inReal},
		"virtual": {inVirtual},
	}[strings.Join(os.Args[1:], " ")]
	if _, err := os.Stat(pagePath); err != nil || !known {
		fmt.Fprintln(os.Stderr, "usage, in test/bench: go run . [virtual | tenants | real]")
		os.Exit(2)
	}

	library.Silence()
	// Virtual time needs a *testing.T, and outside go test only this gives one.
	testing.Main(func(_, _ string) (bool, error) { return true, nil }, parts, nil, nil)
}

func publishReal(t *testing.T) {
	fmt.Println("Measuring in real time.")
	results, err := realtime.Run()
	require.NoError(t, err)
	publish(t, "real", page.Machine()+page.Real(results))
}

func publishVirtual(t *testing.T) {
	fmt.Println("Running the scenarios in virtual time.")
	debug.SetGCPercent(1000) // the heap is small and the SDKs allocate much, so this saves time
	results := make([]virtual.Result, len(library.All))
	passed := t.Run("libraries", func(t *testing.T) {
		for i, lib := range library.All {
			t.Run(lib.Name, func(t *testing.T) {
				t.Parallel()
				results[i] = virtual.Run(t, lib)
			})
		}
	})
	require.True(t, passed, "nothing was written")
	require.NoError(t, os.WriteFile(chartPath, []byte(page.Chart(results)), 0o644))
	publish(t, "virtual", page.Virtual(results))
	debug.SetGCPercent(100)
	publish(t, "github", page.GitHub(virtual.RunGitHub(t)))
}

func publishTenants(t *testing.T) {
	fmt.Println("Running many tenants in virtual time.")
	pace := page.Pace(virtual.PaceCases, func(c virtual.PaceCase) (group, oauth2Map virtual.Pace) { return c.Run(t) })
	var tenants []virtual.Tenants
	for _, count := range virtual.TenantCounts {
		tenants = append(tenants, virtual.RunTenants(t, count)...)
	}
	publish(t, "tenants", pace+page.Tenants(tenants))
}

func publish(t *testing.T, section, text string) {
	fmt.Println(text)
	require.NoError(t, page.Fill(pagePath, section, text))
	require.NoError(t, page.Fill(pagePath, "versions", page.Versions()))
}
