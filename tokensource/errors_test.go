package tokensource_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
)

// everyError makes each kind of error that a Renewer returns.
var everyError = map[string]func(*testing.T) error{
	"transient": func(t *testing.T) error { return newWorld(t, script{Err: errUnavailable}).failure() },
	"permanent": func(t *testing.T) error { return newWorld(t, script{Err: errBadScope}).failure() },
	"expired":   func(t *testing.T) error { return newWorld(t, script{Lifetime: -time.Hour}).failure() },
	"refused":   func(t *testing.T) error { return newWorld(t, script{}).Do(t.Context(), refuse) },
	"closed": func(t *testing.T) error {
		w := newWorld(t, script{})
		require.NoError(t, w.Close())
		return w.failure()
	},
}

func TestErrorsStopTheSDKsRetryLoops(t *testing.T) {
	for name, provoke := range everyError {
		virtual(t, name, func(t *testing.T) {
			err := fmt.Errorf("operation failed: %w", provoke(t))
			var aws interface{ RetryableError() bool }
			require.ErrorAs(t, err, &aws)
			assert.False(t, aws.RetryableError())
			var azure interface{ NonRetriable() }
			assert.ErrorAs(t, err, &azure)
			assert.ErrorContains(t, err, "operation failed: test login: ")
		})
	}
}

func TestErrorTextStandsAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{}, tokensource.WithName("azure cli"))
		w.token()
		w.issuer.SetScript(script{Err: &tokensource.ExpiredTokenError{
			Err: errors.New("AADSTS700082 (login lapsed)"), Hint: `run "az login"`,
		}})
		pass(time.Hour)
		assert.EqualError(t, w.failure(),
			`azure cli: token expired at 01:00 UTC and cannot be renewed: AADSTS700082 (login lapsed); run "az login"`)
		pass(24 * time.Hour)
		assert.ErrorContains(t, w.failure(), "expired at 2000-01-01 01:00 UTC")
	})
}

func TestErrorSaysExpiredOnlyOnceTheTokenIsOutOfUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{Lifetime: 10 * time.Second})
		w.token()
		w.issuer.LogOut()
		pass(8 * time.Second)
		assert.ErrorContains(t, w.Status().LastError, "token expires at")
		pass(time.Second)
		assert.ErrorContains(t, w.failure(), "token expired at")
	})
}

func TestIsFatal(t *testing.T) {
	plain := errors.New("no")
	for err, want := range map[error]bool{
		nil:                              false,
		plain:                            false,
		tokensource.Refused(plain):       false,
		tokensource.RetryAfter(plain, 1): false,
		tokensource.Permanent(plain):     true,
		&tokensource.ExpiredTokenError{}: true,
		fmt.Errorf("poll: %w", &tokensource.ExpiredTokenError{Outage: true}): true,
	} {
		assert.Equal(t, want, tokensource.IsFatal(err), "%#v", err)
	}
}

func TestMarkingNoErrorIsNoError(t *testing.T) {
	assert.NoError(t, tokensource.Permanent(nil))
	assert.NoError(t, tokensource.Refused(nil))
	assert.NoError(t, tokensource.MaybeRefused(nil))
	assert.NoError(t, tokensource.RetryAfter(nil, time.Second))
}

func TestIsOutageAndNeedsLogin(t *testing.T) {
	afterAToken := func(t *testing.T, cause error) error {
		w := newWorld(t, script{})
		w.token()
		w.issuer.SetScript(script{Err: cause})
		pass(time.Hour)
		return w.failure()
	}
	for name, c := range map[string]struct {
		provoke            func(*testing.T) error
		outage, needsLogin bool
	}{
		"down at the start":   {everyError["transient"], true, false},
		"down after a token":  {func(t *testing.T) error { return afterAToken(t, errUnavailable) }, true, false},
		"wrong at the start":  {everyError["permanent"], false, false},
		"wrong after a token": {func(t *testing.T) error { return afterAToken(t, errBadScope) }, false, true},
		"expired":             {everyError["expired"], false, true},
		"refused":             {everyError["refused"], false, true},
		"closed":              {everyError["closed"], false, false},
		"the caller's own":    {func(*testing.T) error { return errUnavailable }, false, false},
		"the caller's context": {func(t *testing.T) error {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			return newWorld(t, script{Err: errUnavailable}).Do(ctx, accept)
		}, false, false},
	} {
		virtual(t, name, func(t *testing.T) {
			for _, around := range []string{"polling", shapedSecret} {
				err := tokensource.IssuerError(nil, fmt.Errorf("%s: %w", around, c.provoke(t))) // masks the second
				assert.Equal(t, []bool{c.outage, c.needsLogin}, []bool{tokensource.IsOutage(err), tokensource.NeedsLogin(err)}, "%v", err)
			}
		})
	}
}
