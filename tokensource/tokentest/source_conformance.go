package tokentest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/credfresh/credfresh/tokensource"
)

// A Source is the code that [RunSourceConformance] tests: one that gets its tokens over HTTP.
type Source struct {
	// Connect sets the Source up as its user would, on a Renewer that is given opts.
	// The Source sends its requests through intercept(issuer), where issuer is a fake
	// of yours that works, and whose tokens last an hour at most. token asks the
	// Renewer for a token, and closeAll closes it.
	//
	// It runs under [testing/synctest], so it must use no real socket.
	Connect func(t *testing.T, intercept func(issuer http.RoundTripper) http.RoundTripper, opts ...tokensource.Option) (token func(context.Context) error, closeAll func() error)

	// Secret is one that the Source sends. The issuer's errors repeat it.
	Secret string

	// Person says that the Source spends a person's grant, such as a refresh token,
	// so that a refusal means that the login has ended.
	Person bool

	// ErrorBody writes an error as the issuer does. The default is OAuth 2's JSON.
	ErrorBody func(code, reason string) string
}

// RunSourceConformance checks, in one subtest each, how a Source judges what an
// issuer can do: an outage, a rate limit, a redirect, a web page, an empty or endless
// reply, and a refusal. Each comes at the first fetch, and again once the Source has
// worked. No secret may reach an error or a log line. Hours pass in virtual time.
func RunSourceConformance(t *testing.T, source Source) {
	t.Helper()
	if source.ErrorBody == nil {
		source.ErrorBody = oauthError
	}
	for _, f := range faults {
		run := func(when string, worked bool) {
			t.Run(f.name+" "+when, func(t *testing.T) {
				if err := f.try(t, source, worked); err != nil {
					t.Error(err)
				}
			})
		}
		// A passing refusal is asked about again only if a machine's login has worked.
		if f.lasts == 0 {
			run("at first", false)
		}
		if f.lasts == 0 || !source.Person {
			run("after it has worked", true)
		}
	}
}

func oauthError(code, reason string) string {
	body, _ := json.Marshal(map[string]string{"error": code, "error_description": reason}) // it cannot fail
	return string(body)
}

// try returns the promise that source broke under f, if it broke one.
func (f fault) try(t *testing.T, source Source, worked bool) (err error) {
	synctest.Test(t, func(t *testing.T) {
		r, w := &run{ctx: t.Context()}, &wire{source: source}
		r.send, r.closeAll = source.Connect(t, w.intercept,
			tokensource.WithLogger(slog.New(slog.NewTextHandler(&r.output, &slog.HandlerOptions{Level: slog.LevelDebug}))))
		err = errors.Join(f.play(r, w, worked), r.closeAll())
		synctest.Wait()
		err = errors.Join(err, w.misuse(), r.output.leak())
		if source.Secret != "" && strings.Contains(r.output.text.String(), source.Secret) {
			err = errors.Join(err, errors.New("the secret was shown in an error or a log line"))
		}
	})
	return err
}

func (f fault) play(r *run, w *wire, worked bool) error {
	if worked {
		if _, err := r.request(r.ctx); err != nil {
			return fmt.Errorf("the first request failed: %w", err)
		}
		time.Sleep(105 * time.Minute) // the token is renewed once, and then expires unused
	}
	w.begin(&f)
	took, err := r.request(r.ctx)
	requests := w.end()

	const maxRequests = 6 // of a refusal: it is confirmed twice, perhaps in two styles of authentication
	switch {
	case f.lasts > 0:
		return err
	case err == nil:
		return errors.New("a token came although the issuer gave none")
	case took > 10*time.Minute:
		return fmt.Errorf("the caller waited %v for: %w", took, err)
	case f.reason != "" && !strings.Contains(err.Error(), f.reason):
		return fmt.Errorf("the issuer's reason is missing from: %w", err)
	case f.refusal && (!tokensource.IsFatal(err) || tokensource.IsOutage(err)):
		return fmt.Errorf("want a fatal error that is no outage, but got: %w", err)
	case f.refusal && tokensource.NeedsLogin(err) != (w.source.Person || worked): // an expired token needs a person, whatever the cause
		return fmt.Errorf("want an ended login if the grant is a person's, and else a permanent error, but got: %w", err)
	case f.refusal && requests > maxRequests:
		return fmt.Errorf("a refused request was sent %d times", requests)
	case f.refusal:
		return nil
	case !tokensource.IsOutage(err):
		return fmt.Errorf("want an outage, but got: %w", err)
	case f.pause > 0 && time.Duration(requests-1)*f.pause > took:
		return fmt.Errorf("%d requests came in %v, although each reply asked for a pause of %v", requests, took, f.pause)
	}

	time.Sleep(20 * time.Minute)
	if _, err := r.request(r.ctx); err != nil {
		return fmt.Errorf("the issuer has recovered, and the Source has not: %w", err)
	}
	return nil
}
