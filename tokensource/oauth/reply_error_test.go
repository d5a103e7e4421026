package oauth_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oauth"
)

func kind(err error) string {
	switch {
	case errors.Is(err, tokensource.ErrExpiredToken):
		return "expired"
	case tokensource.IsFatal(err):
		return "permanent"
	default:
		return "transient"
	}
}

func TestEachErrorCodeHasItsMeaning(t *testing.T) {
	for want, codes := range map[string]string{
		"expired":   "invalid_grant INVALID_GRANT consent_required interaction_required login_required bad_refresh_token invalid_refresh_token",
		"permanent": "access_denied invalid_resource invalid_scope invalid_target unsupported_grant_type incorrect_client_credentials invalid_client invalid_request unauthorized_client unauthorized Forbidden session_timeout account_unavailable",
		"transient": "server_error temporarily_unavailable slow_down ratelimited timeout request_timeout ServiceUnavailable",
	} {
		for code := range strings.FieldsSeq(codes) {
			for status, want := range map[int]string{200: want, 400: want, 401: want, 403: want, 408: "transient", 429: "transient", 500: "transient", 503: "transient"} {
				for _, body := range []string{`{"error":"` + code + `"}`, "error=" + code} {
					config := served(answer(status, body))
					if want == "expired" { // which only a person's login can be
						assert.Equal(t, want, kind(failure(t, oauth.RefreshToken(config, "R"))), "%d %s", status, body)
					}
					err := failure(t, oauth.ClientCredentials(config))
					assert.Equal(t, strings.Replace(want, "expired", "permanent", 1), kind(err), "%d %s", status, body)
					assert.ErrorContains(t, err, code)
				}
			}
		}
	}
}

func TestTheStatusDecidesWhateverTheBody(t *testing.T) {
	const page = `<a href="/login?a=b&error=invalid_grant&access_token=A&c">`
	for status, saidNo := range map[int]bool{200: false, 204: false, 302: false, 400: true, 401: true, 403: true, 404: true, 407: false, 502: false} {
		for _, body := range []string{
			"", "null", "[]", "{}", "invalid_grant", `{"error":"invalid_gr`, `{"error":{"code":401}}`, page, `{"access_token":"A","expires_in":-1}`,
		} {
			config := served(answer(status, body))
			for want, source := range map[string]tokensource.Source[string]{"permanent": oauth.ClientCredentials(config), "expired": oauth.RefreshToken(config, "R")} {
				if !saidNo || body == page {
					want = "transient"
				}
				err := failure(t, source)
				assert.Equal(t, want, kind(err), "%d %s", status, body)
				assert.ErrorContains(t, err, fmt.Sprint(status))
			}
		}
	}
}

func TestANoToARefreshEndsTheLoginAndGivesTheReason(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, says string
	}{
		{401, `{"error":"invalid_token"}`, "invalid_token"},
		{403, `{"error":"unauthorized_client","error_description":"Refresh token is invalid"}`, "unauthorized_client (Refresh token is invalid)"},
		{400, `{"error":"invalid_client","error_description":"Unknown refresh token"}`, "Unknown refresh token"},
		{400, `{"status":400,"message":"No such session"}`, "Bad Request: No such session"},
		{401, `{"error":{"code":401,"message":"Session over"}}`, "Unauthorized: Session over"},
		{400, `{"errors":[{"errorType":"gone","message":"Session over"}]}`, "gone (Session over)"},
		{400, `{"title":"Bad Request","detail":"Session over"}`, "Session over"},
		{403, "Session over\r\n", "Forbidden: Session over"},
		// As reported in https://github.com/supabase/auth/issues/2829.
		{400, `{"code":400,"error_code":"refresh_token_not_found","msg":"Invalid Refresh Token: Refresh Token Not Found"}`, "refresh_token_not_found (Invalid"},
		// As reported in https://github.com/lelylan/simple-oauth2/issues/459.
		{200, `{"error":"bad_refresh_token","error_description":"The refresh token passed is incorrect or expired."}`, "bad_refresh_token"},
	} {
		config := served(answer(c.status, c.body))
		config.ClientSecret, config.Hint = "s", `run "acme login"`
		err := failure(t, start(t, oauth.RefreshToken(config, "R")))
		assert.True(t, tokensource.NeedsLogin(err), "%v", err)
		assert.ErrorContains(t, err, c.says)
		assert.ErrorContains(t, err, config.Hint)
	}
}

func TestANewLoginIsNotAdvisedForAWrongConfiguration(t *testing.T) {
	for code := range strings.FieldsSeq("invalid_client invalid_scope invalid_resource invalid_target unsupported_grant_type") {
		assert.Equal(t, "permanent", kind(failure(t, oauth.RefreshToken(served(answer(400, `{"error":"`+code+`"}`)), "R"))), code)
	}
}

func TestAnErrorThatCallsItselfAPageIsStillTheIssuers(t *testing.T) {
	for body, want := range map[string]string{
		`{"error":"invalid_grant"}`: "expired", `{"message":"Unauthorized"}`: "expired", "Invalid refresh token": "expired",
		"Blocked by policy": "transient", "<p>Invalid refresh token</p>": "transient",
	} {
		assert.Equal(t, want, kind(failure(t, oauth.RefreshToken(served(func(w http.ResponseWriter, req *http.Request) {
			w.Header().Set("Content-Type", "text/html; charset=utf-8")
			answer(400, body)(w, req)
		}), "R"))), body)
	}
}

func TestEntrasOwnFaultsAreRetriedDespiteTheirStatus(t *testing.T) {
	config := served(answer(400, `{"error":"invalid_request","error_description":"AADSTS90033: A transient error has occurred."}`))
	assert.Equal(t, "transient", kind(failure(t, oauth.RefreshToken(config, "R"))))
}

func TestAHerdHonoursRetryAfter(t *testing.T) {
	for _, header := range []http.Header{
		{"Retry-After": {"7"}},
		{"Retry-After": {"Sat, 01 Jan 2000 00:00:07 GMT"}},
		{"Retry-After": {"Sat, 01 Jan 2000 02:00:07 GMT"}, "Date": {"Sat, 01 Jan 2000 02:00:00 GMT"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			i, began := newIssuer(), time.Now()
			i.answerWith(func(w http.ResponseWriter, _ *http.Request) {
				i.answerWith(nil)
				for name := range header {
					w.Header().Set(name, header.Get(name))
				}
				w.WriteHeader(http.StatusTooManyRequests)
			})
			p := start(t, oauth.ClientCredentials(i.config()))
			var wg sync.WaitGroup
			for range 500 {
				wg.Go(func() { assert.NoError(t, p.call(i)) })
			}
			wg.Wait()
			assert.Equal(t, 2, i.requests())
			assert.Equal(t, 7*time.Second, time.Since(began))
		})
	}
}

func TestTheIssuersCodeIsARetrieveError(t *testing.T) {
	body := `{"error":"invalid_grant","error_description":"AADSTS700082: The refresh token has expired.\r\nTrace ID: 1"}`
	err := failure(t, start(t, oauth.RefreshToken(served(answer(400, body)), "R")))
	var retrieve *oauth2.RetrieveError
	require.True(t, errors.As(err, &retrieve))
	assert.Equal(t, "invalid_grant", retrieve.ErrorCode)
	assert.Equal(t, "AADSTS700082: The refresh token has expired.", retrieve.ErrorDescription)
	assert.Equal(t, 400, retrieve.Response.StatusCode)
	assert.Empty(t, retrieve.Body)
}
