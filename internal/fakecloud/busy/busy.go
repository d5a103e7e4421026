// Package busy is an issuer with limits, and the many tenants that ask it for
// tokens. It uses no network, and is meant for virtual time.
package busy

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/credfresh/credfresh/tokensource"
)

// A Script says how an [Issuer] behaves.
type Script struct {
	Latency  time.Duration // of a fetch
	Uneven   bool          // Latency is the mean of an exponential distribution
	Lifetime time.Duration // of a token; zero means an hour
	Down     bool          // every fetch fails with a 503

	// Cores, if set, is how many fetches can run before all slow down in proportion.
	Cores int

	// Rate, if set, is how many fetches are allowed a second. The rest get a 429
	// with a Retry-After if Pause is set, in a tenth of the latency. The limit is a
	// token bucket of size Burst, by default a second's worth, unless Window is
	// set: then it is a quota that starts anew with each window.
	Rate   float64
	Burst  float64
	Window time.Duration
	Pause  time.Duration

	// Fault, if set, returns the error of a tenant that gets no token.
	Fault func(tenant int) error
}

// Faults of a tenant.
var (
	ErrHangs       = errors.New("the fetch hangs until its context ends")
	ErrUnknown     = tokensource.Permanent(errors.New("400 Bad Request: no such tenant"))
	ErrUnavailable = errors.New("503 Service Unavailable")
)

// Counts are what an [Issuer] has seen.
type Counts struct {
	Calls, Tokens, Limited int
	Peak                   int // fetches at once
}

// An Issuer serves tenants by number. It is safe for concurrent use.
type Issuer struct {
	mu      sync.Mutex
	script  Script
	counts  Counts
	running int
	rng     *rand.Rand

	spent   float64 // of the bucket or the window's quota
	spentAt time.Time
}

// NewIssuer returns an Issuer that follows script.
func NewIssuer(script Script) *Issuer {
	return &Issuer{script: script, rng: rand.New(rand.NewPCG(1, 0))}
}

// SetScript changes how the Issuer behaves from now on.
func (i *Issuer) SetScript(script Script) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.script = script
}

// TakeCounts returns the counts since it was last called.
func (i *Issuer) TakeCounts() Counts {
	i.mu.Lock()
	defer i.mu.Unlock()
	counts := i.counts
	i.counts = Counts{}
	return counts
}

// Source returns the tenant's Source.
func (i *Issuer) Source(tenant int) tokensource.Source[string] {
	return tokensource.Func[string](func(ctx context.Context) (tokensource.Token[string], error) {
		latency, err := i.begin(tenant)
		select {
		case <-time.After(latency):
		case <-ctx.Done():
			err = ctx.Err()
		}
		return i.end(err)
	})
}

// begin returns how long a fetch will take, and how it will end.
func (i *Issuer) begin(tenant int) (latency time.Duration, err error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	s := i.script
	i.running++
	i.counts.Calls++
	i.counts.Peak = max(i.counts.Peak, i.running)

	if latency = s.Latency; s.Uneven {
		latency = time.Duration(float64(latency) * i.rng.ExpFloat64())
	}
	if s.Cores > 0 && i.running > s.Cores {
		latency = latency * time.Duration(i.running) / time.Duration(s.Cores)
	}
	if s.Fault != nil {
		err = s.Fault(tenant)
	}
	switch {
	case s.Down:
		return latency, ErrUnavailable
	case s.Rate > 0 && !i.allow(time.Now()):
		i.counts.Limited++
		return latency / 10, tooManyRequests(s.Pause)
	case errors.Is(err, ErrHangs):
		return time.Hour, err
	default:
		return latency, err
	}
}

func tooManyRequests(pause time.Duration) error {
	header := http.Header{}
	if pause > 0 {
		header.Set("Retry-After", strconv.Itoa(int(pause.Seconds())))
	}
	return tokensource.IssuerStatusError(http.StatusTooManyRequests, header, nil)
}

func (i *Issuer) allow(now time.Time) bool {
	s, most := i.script, cmp.Or(i.script.Burst, i.script.Rate)
	if s.Window == 0 {
		i.spent = max(0, i.spent-s.Rate*now.Sub(i.spentAt).Seconds())
	} else if most = s.Rate * s.Window.Seconds(); now.Truncate(s.Window).After(i.spentAt) {
		i.spent = 0
	}
	if i.spentAt = now; i.spent+1 > most {
		return false
	}
	i.spent++
	return true
}

func (i *Issuer) end(err error) (tokensource.Token[string], error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.running--; err != nil {
		return tokensource.Token[string]{}, err
	}
	i.counts.Tokens++
	return tokensource.Token[string]{
		Value:  strconv.FormatUint(i.rng.Uint64(), 36),
		Expiry: time.Now().Add(cmp.Or(i.script.Lifetime, time.Hour)),
	}, nil
}
