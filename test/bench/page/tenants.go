package page

import (
	"fmt"

	"github.com/credfresh/credfresh/test/bench/realtime"
	"github.com/credfresh/credfresh/test/bench/virtual"
)

// Tenants returns the table of services with many tenants.
func Tenants(results []virtual.Tenants) string {
	var s sheet
	s.heading("Many tenants")
	s.columns("Tokens kept by", "Tenants", "Fetches at once", "Cold start", "15-minute outage: failed", "25-minute outage: failed", "Its issuer calls", "Its warnings")
	s.row("*Target*", "*5000*", "", "", "*0*", "", "*500*", "*50*")
	for _, r := range results {
		met := r.OnTarget()
		s.row(r.Name, fmt.Sprint(r.Count), fmt.Sprint(r.PeakFetches), span(float64(r.LongestStart)),
			judged(fmt.Sprint(r.FailedIn15), met[0]), fmt.Sprint(r.FailedIn25),
			judged(fmt.Sprint(r.CallsDuring25), met[1]), judged(fmt.Sprint(r.WarningsDuring25), met[2]))
	}
	return s.String()
}

// Pace returns the table of loads on an issuer with limits. run measures a case.
func Pace(cases []virtual.PaceCase, run func(virtual.PaceCase) (group, oauth2Map virtual.Pace)) string {
	var s sheet
	s.heading("A Group's pace")
	s.columns("Case", "Measure", "Target", "`Group`", "A map of x/oauth2 sources")
	for _, c := range cases {
		group, oauth2Map := run(c)
		name := c.Name
		for _, m := range c.Measures {
			ours := m.Of(group)
			s.row(name, m.Unit, "*"+m.Target+"*", judged(ours.Text, ours.OnTarget), m.Of(oauth2Map).Text)
			name = ""
		}
	}
	return s.String()
}

// asAtTenThousand is how much more a member may cost among 100,000 and count as the same.
const asAtTenThousand = 1.25

func (s *sheet) tenantCosts(r realtime.Results) {
	counts := realtime.TenantCounts
	s.columns("Each tenant", fmt.Sprint(counts[0]), fmt.Sprint(counts[1]), fmt.Sprint(counts[2]), "Growth from 10000 to 100000")
	for _, measure := range []struct {
		name  string
		value func(realtime.TenantCost) float64
		print func(float64) string
	}{
		{"bytes", func(c realtime.TenantCost) float64 { return c.Bytes }, func(n float64) string { return fmt.Sprintf("%.0f", n) }},
		{"first token", func(c realtime.TenantCost) float64 { return float64(c.First) }, span},
		{"cached token", func(c realtime.TenantCost) float64 { return float64(c.Cached) }, span},
	} {
		row := func(name string, costs [3]realtime.TenantCost, ours bool) {
			a, b, c := measure.value(costs[0]), measure.value(costs[1]), measure.value(costs[2])
			s.row(name+", "+measure.name, measure.print(a), measure.print(b), measure.print(c),
				judged(fmt.Sprintf("%.2f", c/b), !ours || c/b <= asAtTenThousand))
		}
		row("`Group`", r.Group, true)
		row("x/oauth2", r.OAuth2Map, false)
	}
}
