package tokentest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/credfresh/credfresh/tokensource"
)

// An Adapter is the code that [RunConformance] tests.
type Adapter struct {
	// Connect sets the adapter up as its user would, on tokens that come from
	// issuer and on a Renewer that is given opts. request makes one request, to a
	// server that asks api whether the token is good, and returns an error unless
	// it went through. closeAll closes the Renewer, and whatever else needs it.
	//
	// It runs under [testing/synctest], so it must use no real socket.
	Connect func(t *testing.T, issuer *Issuer, api *API, opts ...tokensource.Option) (request func(context.Context) error, closeAll func() error)

	// NoReplay says that the adapter only hands tokens on and never sees the
	// server's answer, so it is not expected to survive a revocation.
	NoReplay bool
}

// RunConformance checks, in one subtest each, that an adapter keeps the
// Renewer's promises: through renewal, an outage, a revocation, an ended login
// with and without grace, cancellation and Close, with no token in any error,
// log line or event. Hours pass in virtual time.
func RunConformance(t *testing.T, adapter Adapter) {
	t.Helper()
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			if s.needsReplay && adapter.NoReplay {
				t.Skip("the adapter never sees a refusal")
			}
			if err := s.try(t, adapter); err != nil {
				t.Error(err)
			}
		})
	}
}

// try returns the promise that adapter broke in s, if it broke one.
func (s scenario) try(t *testing.T, adapter Adapter) (err error) {
	synctest.Test(t, func(t *testing.T) {
		r := &run{ctx: t.Context(), issuer: NewIssuer(Script{Latency: latency})}
		r.api = &API{issuer: r.issuer, echoes: true}
		r.send, r.closeAll = adapter.Connect(t, r.issuer, r.api,
			tokensource.WithGrace(s.grace),
			tokensource.WithLogger(slog.New(slog.NewTextHandler(&r.output, &slog.HandlerOptions{Level: slog.LevelDebug}))),
			tokensource.WithObserver(func(e tokensource.Event) { r.output.addError(e.Err); r.output.addError(e.Status.LastError) }))

		if _, err = r.request(r.ctx); err != nil {
			err = fmt.Errorf("the first request failed: %w", err)
		} else {
			err = s.play(r)
		}
		if !r.closed {
			err = errors.Join(err, r.closeAll())
		}
		synctest.Wait()
		err = errors.Join(err, r.output.leak())
	})
	return err
}

// A run is one adapter in one scenario.
type run struct {
	ctx      context.Context
	issuer   *Issuer
	api      *API
	send     func(context.Context) error
	closeAll func() error
	closed   bool
	output   output
}

func (r *run) request(ctx context.Context) (took time.Duration, err error) {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, 6*time.Hour) // so that endless retries fail the test
	defer cancel()
	err = r.send(ctx)
	r.output.addError(err)
	return time.Since(began), err
}

// poll makes a request each minute for d. None may fail or wait for the issuer.
func (r *run) poll(d time.Duration) error {
	for began := time.Now(); time.Since(began) < d; time.Sleep(time.Minute) {
		if took, err := r.request(r.ctx); err != nil {
			return fmt.Errorf("a request failed after %v: %w", time.Since(began), err)
		} else if took >= latency {
			return fmt.Errorf("a request waited %v although a usable token was cached", took)
		}
	}
	return nil
}

// output collects all that a run logged or returned.
type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) addError(err error) {
	for ; err != nil; err = errors.Unwrap(err) {
		_, _ = fmt.Fprintf(o, "%v\n%+[1]v\n", err)
		if tree, ok := err.(interface{ Unwrap() []error }); ok {
			for _, branch := range tree.Unwrap() {
				o.addError(branch)
			}
		}
	}
}

var anyToken = regexp.MustCompile(`.*` + regexp.QuoteMeta(tokenPrefix) + `[A-Z2-7]{26}.*`)

func (o *output) leak() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if line := anyToken.FindString(o.text.String()); line != "" {
		return fmt.Errorf("a token was shown in: %s", line)
	}
	return nil
}
