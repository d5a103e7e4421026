package virtual

import (
	"cmp"
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"github.com/credfresh/credfresh/test/bench/library"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

// TenantCounts are the sizes of the services that are compared.
var TenantCounts = [2]int{5_000, 100_000}

// Tenants is what one way of keeping a token for each tenant did, with each
// token used once a minute and an issuer that takes 200 ms.
type Tenants struct {
	Name  string
	Count int
	Ours  bool

	PeakFetches      int
	LongestStart     time.Duration // the wait for a first token, when all ask at once
	FailedIn15       int           // requests, in a 15-minute outage
	FailedIn25       int
	CallsDuring25    int // to the issuer
	WarningsDuring25 int
}

// tenantTokens returns a function that gets a tenant's token, and one that closes it.
type tenantTokens func(source tenantSource, log *slog.Logger) (get func(context.Context, int) error, closeAll func() error)

type tenantSource = func(tenant int) tokensource.Source[string]

func groupTokens(source tenantSource, log *slog.Logger) (func(context.Context, int) error, func() error) {
	group := tokensource.NewGroup(source, tokensource.WithLogger(log))
	return func(ctx context.Context, tenant int) error {
		_, err := group.Renewer(tenant).Token(ctx)
		return err
	}, group.Close
}

// oauth2Tokens gives a fetch a minute, as a Group does. x/oauth2 takes no context
// from a caller, so a token that comes after the caller's deadline counts as a failure.
func oauth2Tokens(source tenantSource, _ *slog.Logger) (func(context.Context, int) error, func() error) {
	sources := library.NewOAuth2Map(func(tenant int) (*oauth2.Token, error) {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		token, err := source(tenant).Token(ctx)
		return &oauth2.Token{AccessToken: token.Value, Expiry: token.Expiry}, err
	})
	return func(ctx context.Context, tenant int) error {
		_, err := sources.Get(tenant).Token()
		return cmp.Or(err, ctx.Err())
	}, func() error { return nil }
}

// RunTenants measures a Group and then a map of x/oauth2 sources.
func RunTenants(t *testing.T, count int) []Tenants {
	return []Tenants{
		runTenants(t, Tenants{Name: "`Group`", Count: count, Ours: true}, groupTokens),
		runTenants(t, Tenants{Name: "A map of x/oauth2 sources", Count: count}, oauth2Tokens),
	}
}

// runTenants begins the outages when the first tokens fall due for renewal,
// which is the worst time for each: at minute 40 for ours and 59 for x/oauth2.
func runTenants(t *testing.T, r Tenants, open tenantTokens) Tenants {
	from := 59 * time.Minute
	if r.Ours {
		from = 40 * time.Minute
	}
	short, long := outageOfTenants(t, r.Count, open, from, 15*time.Minute), outageOfTenants(t, r.Count, open, from, 25*time.Minute)
	r.PeakFetches, r.LongestStart = max(short.peak, long.peak), short.start
	r.FailedIn15, r.FailedIn25, r.CallsDuring25, r.WarningsDuring25 = short.failed, long.failed, long.calls, long.warnings
	return r
}

type tenantOutage struct {
	peak, failed, calls, warnings int
	start                         time.Duration
}

// A lineCounter counts the lines of a log.
type lineCounter struct{ atomic.Int64 }

func (c *lineCounter) Write(p []byte) (int, error) {
	c.Add(1)
	return len(p), nil
}

func outageOfTenants(t *testing.T, count int, open tenantTokens, from, length time.Duration) (o tenantOutage) {
	synctest.Test(t, func(t *testing.T) {
		var (
			failed   atomic.Int64
			warnings lineCounter
		)
		issuer, began := tokentest.NewIssuer(tokentest.Script{Latency: issuerLatency}), time.Now()
		issuer.Outage(from, length)
		get, closeAll := open(func(int) tokensource.Source[string] { return issuer }, slog.New(slog.NewTextHandler(&warnings, nil)))

		together(count, func(tenant int) {
			if get(t.Context(), tenant) != nil {
				failed.Add(1)
			}
		})
		o.start = time.Since(began)
		together(count, func(tenant int) {
			time.Sleep(time.Minute * time.Duration(tenant) / time.Duration(count))
			for tick := time.Tick(time.Minute); time.Since(began) < from+length+5*time.Minute; <-tick {
				if get(t.Context(), tenant) != nil {
					failed.Add(1)
				}
			}
		})
		require.NoError(t, closeAll())

		for _, at := range issuer.Fetches() {
			if age := at.Sub(began); from <= age && age < from+length {
				o.calls++
			}
		}
		o.peak, o.failed, o.warnings = issuer.PeakFetches(), int(failed.Load()), int(warnings.Load())
	})
	return o
}

// OnTarget reports, for a Group of 5,000, which of its targets it meets: for
// FailedIn15, CallsDuring25 and WarningsDuring25.
func (r Tenants) OnTarget() [3]bool {
	if !r.Ours || r.Count != TenantCounts[0] {
		return [3]bool{true, true, true}
	}
	return [3]bool{r.FailedIn15 == 0, r.CallsDuring25 <= 500, r.WarningsDuring25 <= 50}
}
