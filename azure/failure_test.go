package azure_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/tokensource"
)

func kindOf(err error) string {
	switch {
	case err == nil:
		return "none"
	case errors.Is(err, tokensource.ErrExpiredToken):
		return "log in"
	case tokensource.IsFatal(err):
		return "configuration"
	default:
		return "transient"
	}
}

func assertHides(t testing.TB, err error, secret string) {
	t.Helper()
	for ; err != nil; err = errors.Unwrap(err) {
		assert.NotContains(t, fmt.Sprintf("%v %+[1]v %#[1]v", err), secret)
	}
}

func TestEntrasErrorsAreSortedByStatusAndThenByCode(t *testing.T) {
	for _, tc := range []struct {
		status int
		oauth  string
		aadsts int
		want   string
	}{
		{400, "invalid_grant", 700082, "log in"},
		{400, "invalid_grant", 1234567, "configuration"}, // an application has no login to repeat
		{400, "invalid_grant", 53003, "configuration"},
		{400, "invalid_grant", 501051, "configuration"},
		{400, "invalid_request", 50166, "transient"},
		{400, "invalid_request", 70021, "transient"},
		{400, "invalid_request", 90033, "transient"},
		{404, "new_error", 1234567, "configuration"},
		{422, "new_error", 1234567, "configuration"},
		{400, "interaction_required", 50076, "log in"},
		{401, "invalid_client", 7000222, "log in"},
		{401, "invalid_client", 700024, "log in"},
		{401, "invalid_client", 7000215, "configuration"},
		{401, "invalid_client", 90033, "transient"},
		{401, "invalid_client", 70021, "transient"},
		{400, "invalid_request", 90061, "transient"}, // as in azure-workload-identity's issue 605
		{401, "invalid_client", 501661, "transient"},
		{400, "unauthorized_client", 700016, "configuration"},
		{400, "invalid_scope", 70011, "configuration"},
		{400, "invalid_resource", 500011, "configuration"},
		{400, "invalid_request", 90002, "configuration"},
		{400, "new_error", 1234567, "configuration"},
		{400, "new_error", 70008, "log in"},
		{400, "new_error", 90033, "transient"},
		{400, "temporarily_unavailable", 700082, "transient"},
		{400, "invalid_grant", 50196, "transient"},
		{429, "invalid_request", 1234567, "transient"},
		{503, "temporarily_unavailable", 90033, "transient"},
	} {
		t.Run(fmt.Sprint(tc), func(t *testing.T) {
			eitherLogin(t, func(w *world, cred *azure.Credential) {
				w.Issuer.Fail(fakecloud.Failure{Status: tc.status, Error: tc.oauth, AADSTS: tc.aadsts, Description: "Because.\r\n"})
				_, err := cred.GetToken(w.Context(), armRequest)
				require.Equal(w, tc.want, kindOf(err), err)
				assert.ErrorContains(w, err, fmt.Sprintf("%s (AADSTS%d: Because.)", tc.oauth, tc.aadsts))
				assert.NotContains(w, err.Error(), "\n")
				assert.Equal(w, tc.want == "transient" && tc.aadsts != 50196, len(w.Issuer.Requests()) > 1, "only what is transient is retried")

				var original *azidentity.AuthenticationFailedError
				require.ErrorAs(w, err, &original)
				assert.Equal(w, tc.status, original.RawResponse.StatusCode)
			})
		})
	}
}

// The texts are those of the default credential's steps.
func TestAChainThatFoundNoLoginIsSortedByTheStepThatCouldHaveWorked(t *testing.T) {
	const (
		noMetadata = "ManagedIdentityCredential: managed identity timed out. See https://aka.ms/azsdk/go/identity/troubleshoot#dac for more information"
		link       = ". To troubleshoot, visit https://aka.ms/azsdk/go/identity/troubleshoot#azure-cli"
		noAzd      = "AzureDeveloperCLICredential: executable not found on path"
	)
	for _, tc := range []struct {
		want  string
		steps []string
	}{
		{"log in", []string{noMetadata, "AzureCLICredential: ERROR: Please run 'az login' to setup account.\n", noAzd}},
		{"log in", []string{"AzureCLICredential: ERROR: no" + link, `AzureDeveloperCLICredential: please run "azd auth login"`}},
		{"transient", []string{noMetadata, "AzureCLICredential: ERROR: Max retries exceeded\nPlease run:\naz login", noAzd}},
		{"transient", []string{noMetadata, "AzureCLICredential: executable not found on path", noAzd}},
		{"configuration", []string{"AzureCLICredential: executable not found on path", noAzd}},
	} {
		inWorld(t, func(w *world) {
			var steps []azcore.TokenCredential
			for _, text := range tc.steps {
				steps = append(steps, credentialFunc(func(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
					return azcore.AccessToken{}, azidentity.NewCredentialUnavailableError(text)
				}))
			}
			_, err := azure.Wrap(must(azidentity.NewChainedTokenCredential(steps, nil))).GetToken(w.Context(), armRequest)
			assert.Equal(w, tc.want, kindOf(err), err)
		})
	}
}

func TestARetryAfterIsObeyedOnce(t *testing.T) {
	eitherLogin(t, func(w *world, cred *azure.Credential) {
		w.Issuer.Fail(fakecloud.Failure{Status: http.StatusTooManyRequests, RetryAfter: 20 * time.Second})
		w.at(time.Second, w.Issuer.Restore)
		w.token(cred, armRequest)
		assert.Equal(w, 20*time.Second, time.Since(w.start))
		assert.Len(w, w.Issuer.Requests(), 2)
	})
}

func TestThrottlingPausesForAsLongAsEntraAsks(t *testing.T) {
	for _, status := range []int{http.StatusBadRequest, http.StatusTooManyRequests} {
		eitherLogin(t, func(w *world, cred *azure.Credential) {
			w.Issuer.Fail(fakecloud.Failure{Status: status, Error: "invalid_grant", AADSTS: 50196, RetryAfter: 7 * time.Second})
			w.at(time.Second, w.Issuer.Restore)
			w.token(cred, armRequest)
			assert.Equal(w, 7*time.Second, time.Since(w.start))
		})
	}
}

func TestAnApplicationIsNeverToldToLogInAgain(t *testing.T) {
	for advice, failure := range map[string]fakecloud.Failure{
		"register a new certificate": {Status: 401, Error: "invalid_client", AADSTS: 700027, Description: "[Reason - The key used is expired.]"},
		"which access policy":        {Status: 400, Error: "invalid_grant", AADSTS: 53003},
		"assign an app role":         {Status: 400, Error: "invalid_grant", AADSTS: 501051},
		"sign-in log":                {Status: 400, Error: "invalid_grant", AADSTS: 50131},
	} {
		eitherLogin(t, func(w *world, cred *azure.Credential) {
			w.Issuer.Fail(failure)
			_, err := cred.GetToken(w.Context(), armRequest)
			require.ErrorContains(w, err, advice)
			assert.True(w, tokensource.IsFatal(err))
			assert.NotContains(w, err.Error(), "log in again")
		})
	}
}

func TestAnApplicationInAChainIsNotToldToLogInAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		w.Issuer.EndLogin()
		chain := must(azidentity.NewChainedTokenCredential([]azcore.TokenCredential{w.plainSecret()}, nil))
		_, err := w.closing(azure.Wrap(chain)).GetToken(w.Context(), armRequest)
		var expired *tokensource.ExpiredTokenError
		require.ErrorAs(w, err, &expired)
		assert.Equal(w, "create a new client secret for the application", expired.Hint)
	})
}

func TestAGrantThatMayBeAPersonsEndsWhateverTheNumber(t *testing.T) {
	inWorld(t, func(w *world) {
		w.Issuer.Fail(fakecloud.Failure{Status: 400, Error: "invalid_grant", AADSTS: 1234567})
		_, err := w.closing(azure.Wrap(credentialFunc(w.plainSecret().GetToken))).GetToken(w.Context(), armRequest)
		assert.Equal(w, "log in", kindOf(err))
	})
}

func TestAPageInEntrasPlaceIsTransient(t *testing.T) {
	inWorld(t, func(w *world) {
		_, err := w.failWith(replying(403, "<html>Blocked</html>", "Content-Type", "text/html"))
		assert.Equal(w, "transient", kindOf(err))
	})
}

func TestOnlyAFaultOfTheNetworkIsBlamedOnIt(t *testing.T) {
	for _, unreachable := range []bool{true, false} {
		inWorld(t, func(w *world) {
			config := w.config()
			config.ClientSecret = fakecloud.ClientSecret
			config.ClientOptions.Transport = &http.Client{Transport: roundTripperFunc(func(req *http.Request) (*http.Response, error) {
				switch {
				case time.Since(w.start) == 0:
					return w.Do(req)
				case unreachable:
					return nil, io.ErrUnexpectedEOF
				default:
					return replying(503, "")(req)
				}
			})}
			cred := w.login(config)
			w.token(cred, armRequest)
			time.Sleep(61 * time.Minute)
			_, err := cred.GetToken(w.Context(), armRequest)
			require.True(w, tokensource.IsOutage(err), err)
			assert.Equal(w, unreachable, strings.Contains(err.Error(), "network"), err)
		})
	}
}

// failWith returns the error of a login whose token request gets this outcome,
// and all that was logged.
func (w *world) failWith(answer transportFunc) (log string, err error) {
	config := w.config()
	config.ClientSecret = "plain-words-secret"
	config.ClientOptions.Transport = transportFunc(func(req *http.Request) (*http.Response, error) {
		if req.Method == http.MethodPost {
			return answer(req)
		}
		return w.Do(req)
	})
	var out bytes.Buffer
	logger := slog.New(slog.NewTextHandler(&out, &slog.HandlerOptions{Level: slog.LevelDebug}))
	_, err = w.login(config, tokensource.WithLogger(logger), tokensource.WithRetryBudget(0)).GetToken(w.Context(), armRequest)
	return out.String(), err
}

func replying(status int, body string, header ...string) transportFunc {
	return func(req *http.Request) (*http.Response, error) {
		resp := &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body)), Request: req}
		for i := 0; i < len(header); i += 2 {
			resp.Header.Add(header[i], header[i+1])
		}
		return resp, nil
	}
}

func TestANetworkFaultIsTransientAndAnUntrustedCertificateIsNot(t *testing.T) {
	for text, want := range map[string]string{
		"dial tcp: connection refused":                  "transient",
		"x509: certificate signed by unknown authority": "configuration",
	} {
		inWorld(t, func(w *world) {
			_, err := w.failWith(func(*http.Request) (*http.Response, error) { return nil, errors.New(text) })
			assert.Equal(w, want, kindOf(err))
			assert.ErrorContains(w, err, text)
		})
	}
}

func TestAnIssuersReplyGivesAwayNoSecret(t *testing.T) {
	for _, answer := range []transportFunc{
		replying(200, `{"access_token":"`+marker),
		replying(200, `<html>plain-words-token</html>`),
		replying(502, `<html>plain-words-token</html>`),
		replying(401, `{"error":"invalid_client","error_description":"plain-words-secret and `+marker+`"}`),
		replying(400, `{"error_description":"`+strings.Repeat("long ", 100_000)+`"}`),
		replying(400, `{"error_description":"`+strings.Repeat("long ", 300_000)+`"}`),
	} {
		inWorld(t, func(w *world) {
			log, err := w.failWith(answer)
			require.Error(w, err)
			assert.Less(w, len(err.Error()), 1200)
			assert.Contains(w, log, "could not renew")
			for _, secret := range []string{marker, "plain-words"} {
				assertHides(w, err, secret)
				assert.NotContains(w, log, secret)
			}
		})
	}
}

func FuzzIssuersError(f *testing.F) {
	f.Add(`{"error":"invalid_client","error_description":"AADSTS7000215: plain-words-secret","error_codes":[7000215]}`, "1")
	f.Add(`{"error":{"code":1},"error_codes":[-1]}`, "Fri, 31 Dec 1999 23:59:59 GMT")
	f.Fuzz(func(t *testing.T, body, retryAfter string) {
		inWorld(t, func(w *world) {
			_, err := w.failWith(replying(http.StatusBadRequest, body, "Retry-After", retryAfter))
			require.ErrorContains(w, err, "400")
			assert.NotContains(w, err.Error(), "\n")
			assertHides(w, err, "plain-words-secret")
		})
	})
}
