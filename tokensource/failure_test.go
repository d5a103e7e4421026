package tokensource_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
)

var errBadScope = tokensource.Permanent(errors.New("invalid_scope"))

func TestFailedRenewalKeepsAUsableTokenAndWarns(t *testing.T) {
	for name, err := range map[string]error{
		"transient":      errUnavailable,
		"permanent":      errBadScope,
		"login ended":    &tokensource.ExpiredTokenError{Hint: "log in"},
		"asked to pause": tokensource.RetryAfter(errUnavailable, 24*time.Hour),
	} {
		virtual(t, name, func(t *testing.T) {
			w := newWorld(t, script{})
			first := w.token()
			w.issuer.SetScript(script{Err: err})
			w.use(59*time.Minute + 45*time.Second)
			assert.Equal(t, first.Value, w.token().Value)
			assert.Error(t, w.Status().LastError)

			require.NotEmpty(t, w.warnings())
			assert.Contains(t, w.warnings()[0], "time_left=20m0s")
			assert.LessOrEqual(t, len(w.warnings()), 20, "at most one a minute")

			fetches := w.fetches()
			assert.Less(t, len(fetches), 50)
			assert.GreaterOrEqual(t, fetches[len(fetches)-1], 59*time.Minute+40*time.Second, "once more just before expiry")
		})
	}
}

func TestRetriesBackOffWithJitter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := newWorld(t, script{}), newWorld(t, script{})
		for _, w := range []*world{a, b} {
			w.token()
			w.issuer.Outage(0, time.Hour)
		}
		pass(55 * time.Minute)
		assert.NotEqual(t, a.fetches(), b.fetches())
		at := a.fetches()
		assert.Less(t, at[2]-at[1], time.Second)
		assert.GreaterOrEqual(t, at[10]-at[9], 30*time.Second)
	})
}

func TestGivesUpAtOnceOnAFatalError(t *testing.T) {
	virtual(t, "at the start", func(t *testing.T) {
		w := newWorld(t, script{Err: errBadScope})
		err := w.failure()
		assert.ErrorIs(t, err, errBadScope)
		assert.True(t, tokensource.IsFatal(err))
		assert.NotErrorIs(t, err, tokensource.ErrExpiredToken)
		assert.Equal(t, minutes(0), w.fetches())
		assert.Zero(t, time.Since(w.start))
	})
	virtual(t, "after a token was held", func(t *testing.T) {
		w := newWorld(t, script{})
		last := w.token()
		w.issuer.SetScript(script{Err: errBadScope})
		pass(time.Hour)
		err := w.failure()
		assert.Equal(t, time.Hour, time.Since(w.start))
		assert.ErrorIs(t, err, errBadScope)
		assert.Equal(t, last.Expiry, expired(t, err).Expiry)
		assert.False(t, expired(t, err).Outage)
	})
}

func TestGivesUpOnATransientErrorAfterTheRetryBudget(t *testing.T) {
	virtual(t, "at the start", func(t *testing.T) {
		w := newWorld(t, script{Err: errUnavailable})
		err := w.failure()
		assert.Equal(t, 30*time.Second, time.Since(w.start))
		assert.ErrorIs(t, err, errUnavailable)
		assert.False(t, tokensource.IsFatal(err))
		assert.Greater(t, len(w.fetches()), 4)
	})
	virtual(t, "after a token was held", func(t *testing.T) {
		w := newWorld(t, script{}, tokensource.WithRetryBudget(time.Minute))
		w.token()
		w.issuer.SetScript(script{Err: errUnavailable})
		pass(time.Hour)
		err := w.failure()
		assert.Equal(t, 61*time.Minute, time.Since(w.start))
		assert.ErrorIs(t, err, errUnavailable)
		assert.True(t, expired(t, err).Outage)
	})
	virtual(t, "at once if the issuer asks for a longer pause", func(t *testing.T) {
		w := newWorld(t, script{Err: tokensource.RetryAfter(errUnavailable, time.Minute)})
		assert.Zero(t, timed(func() { assert.Error(t, w.call()) }))
		pass(59 * time.Second)
		assert.Error(t, w.call())
		assert.Len(t, w.fetches(), 1)
	})
}

func TestFailedHandshakeIsPermanent(t *testing.T) {
	for name, mismatch := range map[string]func(client, server *tls.Config){
		"untrusted certificate": func(client, _ *tls.Config) { client.RootCAs = nil },
		"wrong host name":       func(client, _ *tls.Config) { client.ServerName = "other.test" },
		"no common version": func(client, server *tls.Config) {
			client.MaxVersion, server.MinVersion = tls.VersionTLS12, tls.VersionTLS13
		},
		"client certificate required": func(_, server *tls.Config) { server.ClientAuth = tls.RequireAnyClientCert },
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewUnstartedServer(http.NotFoundHandler())
			server.Config.ErrorLog = log.New(io.Discard, "", 0)
			server.StartTLS()
			defer server.Close()
			config := server.Client().Transport.(*http.Transport).TLSClientConfig
			mismatch(config, server.TLS)

			err := worldOf(t, func(context.Context) (token, error) {
				conn, err := tls.Dial("tcp", server.Listener.Addr().String(), config)
				if err == nil {
					defer conn.Close()
					_, err = conn.Read(make([]byte, 1))
				}
				return token{}, err
			}, tokensource.WithRetryBudget(0)).failure()
			assert.True(t, tokensource.IsFatal(err), "%v", err)
		})
	}
}

func TestFatalEndsTheCallAndNotTheRenewer(t *testing.T) {
	for name, cause := range map[string]error{"permanent": errBadScope, "transient": errUnavailable} {
		virtual(t, name, func(t *testing.T) {
			w := newWorld(t, script{Err: cause})
			first := w.failure()
			before := len(w.fetches())
			for range 600 {
				assert.Zero(t, timed(func() { assert.EqualError(t, w.failure(), first.Error()) }))
				pass(100 * time.Millisecond)
			}
			assert.InDelta(t, 12, len(w.fetches())-before, 1, "one attempt every 5 seconds")

			w.issuer.SetScript(script{})
			pass(5 * time.Second)
			assert.NoError(t, w.call())
			assert.NoError(t, w.Status().LastError)
		})
	}
}

func TestSlowFailuresHoldUpOnlyTheCallerWhoAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{Latency: 30 * time.Second, Err: errUnavailable})
		require.Error(t, w.call())
		pass(5 * time.Second)
		together(2, func(i int) {
			time.Sleep(time.Duration(i) * time.Second)
			assert.Equal(t, []time.Duration{30 * time.Second, 4 * time.Second}[i], timed(func() { assert.Error(t, w.call()) }))
		})
	})
}

func TestCallAfterALongSilenceStartsAfresh(t *testing.T) {
	for name, before := range map[string]script{
		"an outage":      {Err: errUnavailable},
		"a lapsed login": {Err: &tokensource.ExpiredTokenError{}},
		"a hang":         {Latency: time.Hour},
	} {
		virtual(t, name, func(t *testing.T) {
			w := newWorld(t, before)
			require.Error(t, w.call())
			pass(6 * time.Hour)
			w.issuer.SetScript(script{Latency: 8 * time.Second})
			w.issuer.Outage(0, 10*time.Second)
			assert.NoError(t, w.call())
		})
	}
}

func TestTokenThatRunsOutIsNoOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := worldOf(t, always(token{Value: "a", Expiry: time.Now().Add(time.Hour), Hint: "renew the file"}, nil), tokensource.WithRetryBudget(0))
		w.use(time.Hour - 10*time.Second)
		e := expired(t, w.failure())
		assert.False(t, e.Outage)
		assert.Equal(t, "renew the file", e.Hint)
	})
}

func TestErrorKeepsTheFirstCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, last := errors.New("proxy demands a login"), errors.New("connection refused")
		w := newWorld(t, script{Err: first})
		time.AfterFunc(time.Millisecond, func() { w.issuer.SetScript(script{Err: last}) })
		err := w.failure()
		assert.ErrorIs(t, err, first)
		assert.ErrorIs(t, err, last)
		assert.ErrorContains(t, err, "proxy demands a login; later: connection refused")
	})
}

func TestErrorTellsARecurringCauseOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		attempts := 0
		w := worldOf(t, tokensource.Func[string](func(context.Context) (token, error) {
			attempts++
			return token{}, fmt.Errorf("busy. Trace ID: %08x-0000-4000-8000-00000000abcd Timestamp: %s, read tcp 10.0.0.1:%d->10.0.0.2:443",
				attempts, time.Now().Format(time.DateTime), 40000+attempts)
		}))
		assert.Equal(t, 1, strings.Count(w.failure().Error(), "busy"))
		assert.Greater(t, attempts, 1)
	})
}

func TestLapsedLoginIsNotHiddenByALaterOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{})
		w.token()
		w.issuer.LogOut()
		w.issuer.Outage(50*time.Minute, time.Hour)
		pass(time.Hour)
		e := expired(t, w.failure())
		assert.Equal(t, "log in again", e.Hint)
		assert.False(t, e.Outage)
	})
}

func TestParentsEndReachesTheChildsCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		parent := newWorld(t, script{}, tokensource.WithName("parent"))
		child := worldOf(t, func(ctx context.Context) (token, error) {
			return token{Value: time.Now().String(), Expiry: time.Now().Add(15 * time.Minute)}, parent.Do(ctx, parent.api.Call)
		}, tokensource.WithName("child"))
		child.token()
		parent.issuer.LogOut()
		child.use(time.Hour)
		pass(15 * time.Minute)
		e := expired(t, child.failure())
		assert.Equal(t, "child", e.Source)
		assert.Equal(t, "parent", expired(t, e.Err).Source)
		assert.Equal(t, "log in again", e.Hint)
	})
}

func TestFailedHandshakeAfterASuccessIsAnOutage(t *testing.T) {
	portal := errors.New("tls: failed to verify certificate: x509: certificate is valid for portal.test")
	for name, then := range map[string]error{"and then 503s": errUnavailable, "for good": portal} {
		virtual(t, name, func(t *testing.T) {
			w := newWorld(t, script{})
			w.token()
			w.issuer.SetScript(script{Err: portal})
			pass(40 * time.Minute)
			w.issuer.SetScript(script{Err: then})
			w.use(19*time.Minute + 50*time.Second)
			err := w.failure()
			assert.True(t, tokensource.IsOutage(err), "%v", err)
			assert.ErrorIs(t, err, portal)
			assert.ErrorIs(t, err, then)
		})
	}
}

func TestChangedPasswordIsTriedAtMostEightTimesBeforeACallerKnows(t *testing.T) {
	for _, buffer := range []time.Duration{20 * time.Minute, 12 * time.Hour} {
		virtual(t, buffer.String(), func(t *testing.T) {
			w := newWorld(t, script{Lifetime: 24 * time.Hour}, tokensource.WithBuffer(buffer))
			w.token()
			w.issuer.SetScript(script{Err: errBadScope})
			w.use(24*time.Hour - 10*time.Second)
			assert.ErrorIs(t, w.failure(), errBadScope)
			assert.Len(t, w.fetches()[1:], 8)
			assert.Equal(t, 24*time.Hour-buffer/2, w.fetches()[2], "at half of what is left")
		})
	}
}

func TestPasswordSourceCanStayQuietAfterExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{Err: tokensource.RetryAfter(errBadScope, 15*time.Minute)})
		for range 3600 {
			assert.ErrorIs(t, w.failure(), errBadScope)
			pass(time.Second)
		}
		assert.Equal(t, minutes(0, 15, 30, 45), w.fetches())
	})
}

func TestOnlyANetworkFaultIsBlamedOnTheNetwork(t *testing.T) {
	for cause, blamed := range map[error]bool{errors.New("exit status 3"): false, &net.DNSError{Err: "no such host"}: true} {
		virtual(t, cause.Error(), func(t *testing.T) {
			w := newWorld(t, script{})
			w.token()
			w.issuer.SetScript(script{Err: cause})
			pass(time.Hour)
			assert.Equal(t, blamed, strings.Contains(w.failure().Error(), "network"))
		})
	}
}
