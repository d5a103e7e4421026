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
		return "passing"
	}
}

func TestEachErrorCodeHasItsMeaning(t *testing.T) {
	for want, codes := range map[string]string{
		"expired":   "invalid_grant INVALID_GRANT consent_required interaction_required login_required bad_refresh_token invalid_refresh_token",
		"permanent": "access_denied invalid_resource invalid_scope invalid_target unsupported_grant_type incorrect_client_credentials invalid_client invalid_request unauthorized_client",
		"passing":   "server_error temporarily_unavailable slow_down Forbidden",
	} {
		for code := range strings.FieldsSeq(codes) {
			for status, want := range map[int]string{200: want, 400: want, 401: want, 403: want, 408: "passing", 429: "passing", 500: "passing", 503: "passing"} {
				for _, body := range []string{`{"error":"` + code + `"}`, "error=" + code} {
					err := failure(t, oauth.ClientCredentials(served(answer(status, body))))
					assert.Equal(t, want, kind(err), "%d %s", status, body)
					assert.ErrorContains(t, err, code)
				}
			}
		}
	}
}

func TestWhatIsNoTokenReplyIsPassing(t *testing.T) {
	for _, status := range []int{200, 204, 302, 400, 401, 403, 404, 407, 502} {
		for _, body := range []string{
			"", "null", "[]", "{}", "invalid_grant", `{"error":"invalid_gr`, `{"error":{"code":401}}`,
			`<a href="/login?a=b&error=invalid_grant&access_token=A&c">`, `{"access_token":"A","expires_in":-1}`,
		} {
			err := failure(t, oauth.ClientCredentials(served(answer(status, body))))
			assert.Equal(t, "passing", kind(err), "%d %s", status, body)
			assert.ErrorContains(t, err, fmt.Sprint(status))
		}
	}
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
