package tokensource_test

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/credfresh/credfresh/tokensource"
)

// These are whole programs of four kinds of user. None may lose a request.

// job makes a request every 10 seconds for 3 hours on each of 10 goroutines,
// through two revocations and an outage.
func job(w *world, request func() error) {
	time.AfterFunc(25*time.Minute+time.Second, w.issuer.Revoke)
	w.issuer.Outage(time.Hour, 15*time.Minute)
	time.AfterFunc(150*time.Minute+time.Second, w.issuer.Revoke)
	together(10, func(int) {
		for ; time.Since(w.start) < 3*time.Hour; time.Sleep(10 * time.Second) {
			assert.NoError(w.t, request())
		}
	})
	assert.NotZero(w.t, w.api.Refusals())
}

func TestClientWithOneHookForTheTokenAndAnotherForTheAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, ctx := newWorld(t, script{Latency: time.Second}), t.Context()
		connect := func(password func() string, retry func(error) bool) error {
			for {
				if err := w.api.Call(ctx, token{Value: password()}); !retry(err) {
					return err
				}
			}
		}
		job(w, func() error {
			call, err := w.Begin(ctx)
			if err != nil {
				return err
			}
			return connect(
				func() string { return call.Token().Value },
				func(err error) bool { again, _ := call.Report(ctx, tokensource.MaybeRefused(err)); return again })
		})
	})
}

// vaultLike takes the token in a header of its own, and answers 403 to a dead one.
func vaultLike(w *world) roundTripper {
	return func(req *http.Request) (*http.Response, error) {
		if w.api.Call(req.Context(), token{Value: req.Header.Get("X-Token")}) != nil {
			return &http.Response{StatusCode: http.StatusForbidden, Body: http.NoBody}, nil
		}
		return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
	}
}

func TestAPIWithAHeaderAndARefusalOfItsOwn(t *testing.T) {
	for name, s := range map[string]script{"new tokens": {}, "a lease": {MaxLease: 2 * time.Hour}} {
		virtual(t, name, func(t *testing.T) {
			w := newWorld(t, s)
			client := &http.Client{Transport: &tokensource.Transport{
				Renewer:   w.Renewer,
				Base:      vaultLike(w),
				Authorize: func(req *http.Request, token string) { req.Header.Set("X-Token", token) },
				Refusal: func(resp *http.Response) error {
					if resp.StatusCode == http.StatusForbidden {
						return tokensource.MaybeRefused(errDenied)
					}
					return nil
				},
			}}
			job(w, func() error {
				resp, err := client.Get("https://api.test/")
				if err == nil && resp.StatusCode != http.StatusOK {
					return errDenied
				}
				return err
			})
		})
	}
}

func TestServiceWithFiveThousandTenants(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newTenants(t, script{Latency: 200 * time.Millisecond})
		g.issuer.Outage(40*time.Minute, 15*time.Minute)
		together(5000, func(tenant int) {
			for ; time.Since(g.start) < 65*time.Minute; time.Sleep(5 * time.Minute) {
				assert.NoError(t, g.Renewer(tenant).Do(t.Context(), g.api.Call))
			}
		})
		assert.Less(t, g.fetchesBetween(40*time.Minute, 55*time.Minute), 500)
	})
}
