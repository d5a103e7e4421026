package tokensource_test

import (
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/credfresh/credfresh/tokensource"
)

func TestIssuerErrorGoesByTheStructureOfTheReply(t *testing.T) {
	cause := errors.New("no token for " + shapedSecret)
	for contentType, statuses := range map[string]map[int]bool{
		"application/json":         {200: false, 302: false, 400: true, 401: true, 403: true, 404: true, 407: false, 408: false, 429: false, 500: false, 502: false},
		"":                         {400: true, 503: false},
		"Text/HTML; charset=utf-8": {200: false, 403: false, 404: false},
	} {
		for status, permanent := range statuses {
			err := tokensource.IssuerError(&http.Response{StatusCode: status, Header: http.Header{"Content-Type": {contentType}}}, cause)
			assert.Equal(t, permanent, tokensource.IsFatal(err), "%d %s", status, contentType)
			assert.ErrorIs(t, err, cause)
			assert.EqualError(t, err, "no token for [redacted]")
		}
	}
	assert.False(t, tokensource.IsFatal(tokensource.IssuerError(nil, cause)))
	assert.EqualError(t, tokensource.IssuerError(&http.Response{StatusCode: http.StatusForbidden}, nil), "the issuer answered 403 Forbidden")
}

func TestACodeAloneCanSayThatTheIssuerIsBusy(t *testing.T) {
	for _, code := range []string{"temporarily_unavailable", "server_error", "internal_failure", "slow_down"} {
		assert.False(t, tokensource.IsFatal(tokensource.IssuerStatusError(http.StatusBadRequest, nil, errors.New(code))), code)
	}
}

func TestANameThatTheIssuerRepeatsDoesNotMakeItBusy(t *testing.T) {
	for reason, permanent := range map[string]bool{
		"Not found; Gaia id not found for email rate-limiter@acme.iam.gserviceaccount.com": true,
		`no handler for route "kv/data/throttler". route entry not found.`:                 true,
		"Permission denied on projects/-/serviceAccounts/throttler":                        true,
		"rate limit exceeded for app@acme.iam.gserviceaccount.com":                         false,
		`request path "kv/data/app": rate limit quota exceeded`:                            false,
		"auth/too-many-requests":              false,
		"read tcp 192.0.2.1:443: i/o timeout": false,
	} {
		assert.Equal(t, permanent, tokensource.IsFatal(tokensource.IssuerStatusError(http.StatusBadRequest, nil, errors.New(reason))), reason)
	}
}

// pauseFor returns how long a Renewer waits after a 429 with the header.
func pauseFor(t *testing.T, header http.Header) time.Duration {
	w := newWorld(t, script{})
	w.token()
	w.issuer.SetScript(script{Err: tokensource.IssuerError(&http.Response{StatusCode: http.StatusTooManyRequests, Header: header}, nil)})
	pass(40 * time.Minute)
	return time.Until(w.Status().RenewAt).Truncate(time.Second)
}

func TestIssuerErrorPassesOnTheRequestedPause(t *testing.T) {
	for name, c := range map[string]struct {
		header http.Header
		want   time.Duration
	}{
		"seconds":           {http.Header{"Retry-After": {" 120 "}}, 2 * time.Minute},
		"milliseconds":      {http.Header{"X-Ms-Retry-After-Ms": {"7000"}, "Retry-After": {"9"}}, 7 * time.Second},
		"a date":            {http.Header{"Retry-After": {"Sat, 01 Jan 2000 00:03:00 GMT"}}, 3 * time.Minute},
		"by another clock":  {http.Header{"Retry-After": {"Mon, 04 Mar 2030 10:01:00 GMT"}, "Date": {"Mon, 04 Mar 2030 10:00:00 GMT"}}, time.Minute},
		"too long":          {http.Header{"Retry-After": {"1e300"}}, 15 * time.Minute},
		"nothing of sense":  {http.Header{"Retry-After": {"NaN"}}, 0},
		"a negative number": {http.Header{"Retry-After": {"-5"}}, 0},
	} {
		virtual(t, name, func(t *testing.T) { assert.Equal(t, c.want, pauseFor(t, c.header)) })
	}
}

func FuzzRetryAfter(f *testing.F) {
	f.Add("120", "Mon, 04 Mar 2030 10:00:00 GMT")
	f.Add("Mon, 04 Mar 9999 10:01:00 GMT", "")
	f.Fuzz(func(t *testing.T, retryAfter, date string) {
		synctest.Test(t, func(t *testing.T) {
			pause := pauseFor(t, http.Header{"Retry-After": {retryAfter}, "Date": {date}})
			assert.True(t, 0 <= pause && pause <= 15*time.Minute, "%v", pause)
		})
	})
}
