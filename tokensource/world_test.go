package tokensource_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	token  = tokensource.Token[string]
	source = tokensource.Func[string]
	script = tokentest.Script
)

var errUnavailable = errors.New("503 Service Unavailable")

// virtual runs f as a subtest in virtual time.
func virtual(t *testing.T, name string, f func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, f) })
}

// pass lets d go by, and whatever it set off come to rest.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// timed returns how long f took.
func timed(f func()) time.Duration {
	began := time.Now()
	f()
	return time.Since(began)
}

// together runs f on n goroutines and waits for them all.
func together(n int, f func(i int)) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { f(i) })
	}
	wg.Wait()
}

// A record is what a Renewer has logged and told its observer.
type record struct {
	mu     sync.Mutex
	log    strings.Builder
	events []tokensource.Event
}

func (r *record) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(p)
}

func (r *record) observe(e tokensource.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, e)
}

func (r *record) lines() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(strings.Lines(r.log.String()))
}

func (r *record) warnings() []string {
	return slices.DeleteFunc(r.lines(), func(line string) bool { return strings.Contains(line, "level=DEBUG") })
}

func (r *record) seen() []tokensource.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.events)
}

func (r *record) kinds() (kinds []tokensource.EventKind) {
	for _, e := range r.seen() {
		kinds = append(kinds, e.Kind)
	}
	return kinds
}

// A world is a Renewer under test and all that surrounds it.
type world struct {
	*tokensource.Renewer[string]
	record
	t      *testing.T
	issuer *tokentest.Issuer // nil if the test brought its own Source
	api    *tokentest.API
	start  time.Time

	asked []time.Duration // when each fetch began, since start; covered by record.mu
}

// newWorld returns a Renewer of a scripted issuer's tokens.
func newWorld(t *testing.T, s script, opts ...tokensource.Option) *world {
	issuer := tokentest.NewIssuer(s)
	w := worldOf(t, issuer.Token, opts...)
	w.issuer, w.api = issuer, tokentest.NewAPI(issuer)
	return w
}

// worldOf returns a Renewer of src's tokens.
func worldOf(t *testing.T, src source, opts ...tokensource.Option) *world {
	w := &world{t: t, start: time.Now()}
	src, opts = w.wire(src, opts...)
	w.Renewer = tokensource.New(src, opts...)
	t.Cleanup(func() { require.NoError(t, w.Close()) })
	return w
}

// wire returns the Source and options of a Renewer that w keeps a record of.
func (w *world) wire(src source, opts ...tokensource.Option) (source, []tokensource.Option) {
	counted := source(func(ctx context.Context) (token, error) {
		w.mu.Lock()
		w.asked = append(w.asked, time.Since(w.start))
		w.mu.Unlock()
		return src(ctx)
	})
	return counted, append([]tokensource.Option{
		tokensource.WithName("test login"),
		tokensource.WithLogger(slog.New(slog.NewTextHandler(&w.record, &slog.HandlerOptions{Level: slog.LevelDebug}))),
		tokensource.WithObserver(w.observe),
	}, opts...)
}

// fetches returns when each fetch began.
func (w *world) fetches() []time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.asked)
}

// token returns a token, and fails the test if there is none.
func (w *world) token() token {
	w.t.Helper()
	tok, err := w.Token(w.t.Context())
	require.NoError(w.t, err)
	return tok
}

// failure returns Token's error, and fails the test if there is none.
func (w *world) failure() error {
	w.t.Helper()
	_, err := w.Token(w.t.Context())
	require.Error(w.t, err)
	return err
}

// call makes one request to the API.
func (w *world) call() error { return w.Do(w.t.Context(), w.api.Call) }

// use asks for a token every 10 seconds for d, and fails the test if one
// cannot be had.
func (w *world) use(d time.Duration) {
	w.t.Helper()
	for end := time.Now().Add(d); time.Now().Before(end); pass(min(10*time.Second, time.Until(end))) {
		w.token()
	}
}

// expired returns the ExpiredTokenError in err, and fails the test if there is none.
func expired(t *testing.T, err error) *tokensource.ExpiredTokenError {
	t.Helper()
	var e *tokensource.ExpiredTokenError
	require.ErrorAs(t, err, &e)
	return e
}

// always is a Source that has one answer.
func always(tok token, err error) source {
	return func(context.Context) (token, error) { return tok, err }
}

// jwt returns an unsigned token with the given claims. A zero time is left out.
func jwt(iat, exp time.Time) string {
	claims := fmt.Sprintf(`{"exp":%d}`, exp.Unix())
	if !iat.IsZero() {
		claims = fmt.Sprintf(`{"exp":%d,"iat":%d}`, exp.Unix(), iat.Unix())
	}
	return "eyJhbGciOiJub25lIn0." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".c2ln"
}

func minutes(counts ...float64) (times []time.Duration) {
	for _, n := range counts {
		times = append(times, time.Duration(n*float64(time.Minute)))
	}
	return times
}
