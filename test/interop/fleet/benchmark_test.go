package fleet_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/interop/redisserver"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/share"
	"github.com/credfresh/credfresh/tokensource/share/redisstore"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

// BenchmarkRedisRenewal has many Renewers on one key ask for a new token at
// the same moment. Each has a client and a store of its own, as it would on a
// machine of its own. The issuer takes 50 ms.
//
// An op is one renewal by the whole fleet, so ns/op is the slowest Renewer's
// wait, and median-ms the typical one's.
func BenchmarkRedisRenewal(b *testing.B) {
	for _, size := range []int{10, 100, 1000} {
		b.Run(fmt.Sprintf("renewers=%d", size), func(b *testing.B) {
			server := redisserver.Start(b)
			issuer := tokentest.NewIssuer(tokentest.Script{Latency: 50 * time.Millisecond})
			sources := make([]tokensource.Source[string], size)
			for i := range sources {
				store, err := redisstore.New(server.Client(), secret)
				require.NoError(b, err)
				sources[i] = share.Source(issuer, store, key)
			}
			renew(b, sources) // connects them all

			var waits []time.Duration
			before := len(issuer.Fetches())
			for b.Loop() {
				waits = append(waits, renew(b, sources)...)
			}
			calls := len(issuer.Fetches()) - before
			assert.Equal(b, b.N, calls, "issuer calls")
			slices.Sort(waits)
			b.ReportMetric(float64(calls)/float64(b.N), "issuer-calls/op")
			b.ReportMetric(waits[len(waits)/2].Seconds()*1000, "median-ms")
		})
	}
}

// renew has a Renewer of each source fetch, and returns how long each waited.
// A source remembers its last answer, so it takes that as a renewal.
func renew(b *testing.B, sources []tokensource.Source[string]) []time.Duration {
	var (
		wg     sync.WaitGroup
		start  = time.Now()
		waits  = make([]time.Duration, len(sources))
		tokens = make([]string, len(sources))
	)
	for i, src := range sources {
		wg.Go(func() {
			r := tokensource.New(src)
			defer r.Close()
			token, err := r.Token(b.Context())
			assert.NoError(b, err)
			waits[i], tokens[i] = time.Since(start), token.Value
		})
	}
	wg.Wait()
	assert.Len(b, slices.Compact(tokens), 1, "all hold the same token")
	return waits
}
