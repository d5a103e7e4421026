package authorizer_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/hashicorp/go-azure-sdk/sdk/client/resourcemanager"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/tokensource"
)

const expiredChallenge = `Bearer error="invalid_token", error_description="The access token has expired."`

// A handlerTransport answers azcore's requests in memory.
type handlerTransport http.HandlerFunc

func (h handlerTransport) Do(req *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	h(reply, req)
	return reply.Result(), nil
}

func TestAResponseIsClassifiedAsByPackageAzure(t *testing.T) {
	type outcome struct {
		attempts int
		fatal    bool
	}
	const storage = `<AuthenticationErrorDetail>Lifetime validation failed. The token is expired.</AuthenticationErrorDetail>`
	for name, c := range map[string]struct{ body, header, value string }{
		"Resource Manager":       {body: tokenExpired},
		"Resource Manager, HEAD": {"", "WWW-Authenticate", expiredChallenge},
		"Graph":                  {body: `{"error":{"code":"InvalidAuthenticationToken","message":"Access token has expired or is not yet valid."}}`},
		"Key Vault":              {body: `{"error":{"code":"Unauthorized","message":"Error validating token: IDX10223"}}`},
		"Key Vault, newer":       {body: `{"error":{"code":"Unauthorized","message":"[TokenExpired] Error validating token: 'S2S12086'."}}`},
		"Cosmos DB":              {body: `{"code":"Unauthorized","message":"Provided AAD token has been expired since [7/17/2022]."}`},
		"Cosmos DB, substatus":   {`{"code":"Forbidden"}`, "X-Ms-Substatus", "5300"},
		"Storage":                {body: `<Code>InvalidAuthenticationInfo</Code>` + storage},
		"Storage, older":         {body: `<Code>AuthenticationFailed</Code>` + storage},
		"Storage, HEAD":          {"", "X-Ms-Error-Code", "AuthenticationFailed"},
		"Storage, signature":     {"<Code>AuthenticationFailed</Code>Signature did not match.", "X-Ms-Error-Code", "AuthenticationFailed"},
		"Log Analytics":          {body: `{"error":{"code":"InvalidTokenError","innererror":{"message":"Challenge failed: TokenExpired"}}}`},
		"wrong tenant":           {body: `{"error":{"code":"InvalidAuthenticationTokenTenant"}}`},
		"another token":          {body: `{"message":"The repository's access token has expired."}`},
		"no token":               {body: `{"error":{"code":"AuthorizationFailed","message":"The assignment has expired."}}`},
		"past the limit":         {body: strings.Repeat(" ", 16<<10) + tokenExpired},
	} {
		for _, status := range []int{http.StatusUnauthorized, http.StatusForbidden} {
			t.Run(name+"/"+http.StatusText(status), func(t *testing.T) {
				inWorld(t, func(t *testing.T, w *world) {
					classify := func(request func() error) (got outcome) {
						w.service = func(reply http.ResponseWriter, req *http.Request) {
							got.attempts++
							if c.header != "" {
								reply.Header().Set(c.header, c.value)
							}
							answer(status, c.body)(reply, req)
						}
						got.fatal = tokensource.IsFatal(request())
						return got
					}
					want := classify(func() error {
						cred := azure.Wrap(w)
						defer cred.Close()
						req, err := runtime.NewRequest(w.ctx, http.MethodGet, "https://api.invalid")
						require.NoError(t, err)
						_, err = runtime.NewPipeline("test", "v1", runtime.PipelineOptions{ //nolint:bodyclose // it is in memory
							PerRetry: []policy.Policy{runtime.NewBearerTokenPolicy(cred, []string{"scope"}, nil), cred.Policy()},
						}, &policy.ClientOptions{Transport: handlerTransport(w.service)}).Do(req)
						return err
					})
					assert.Equal(t, want, classify(func() error { return get(w.ctx, w.client(w.wrap(w.plain()))) }))
				})
			})
		}
	}
}

// refuseWith returns a client whose first response is a 401 with the challenge and
// the body. The body is in memory, so that virtual time passes while it is awaited.
func (w *world) refuseWith(challenge string, body io.ReadCloser) *resourcemanager.Client {
	w.service = answer(http.StatusOK, "{}")
	return w.client(w.wrap(w.plain()), func(_ *http.Request, resp *http.Response) (*http.Response, error) {
		if body != nil {
			_ = resp.Body.Close()
			resp.StatusCode, resp.Header, resp.Body = http.StatusUnauthorized, http.Header{"Www-Authenticate": {challenge}}, body
			body = nil
		}
		return resp, nil
	})
}

func TestABodyThatStaysOpenIsNotWaitedForLong(t *testing.T) {
	for challenge, wait := range map[string]time.Duration{expiredChallenge: 0, "Bearer": time.Second} {
		inWorld(t, func(t *testing.T, w *world) {
			body, server := io.Pipe()
			require.NoError(t, get(w.ctx, w.refuseWith(challenge, body)))
			assert.Equal(t, wait, time.Since(w.began))
			_, err := server.Write([]byte("more"))
			assert.ErrorIs(t, err, io.ErrClosedPipe, "the refusal is closed")
		})
	}
}

func TestOnlyTheStartOfALongBodyIsRead(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		body := strings.NewReader(strings.Repeat(" ", 1<<20))
		require.NoError(t, get(w.ctx, w.refuseWith("Bearer", io.NopCloser(body))))
		assert.Equal(t, 1<<20-16<<10, body.Len())
	})
}

func TestARefusalThatStandsKeepsItsWholeBody(t *testing.T) {
	for _, pause := range []time.Duration{0, time.Minute} {
		inWorld(t, func(t *testing.T, w *world) {
			body, server := io.Pipe()
			rest := strings.Repeat("more ", 10_000) + "end"
			go func() {
				_, _ = io.WriteString(server, "start ")
				time.Sleep(pause)
				_, _ = io.WriteString(server, rest)
				_ = server.Close()
			}()
			w.entra = answer(http.StatusOK, `{"access_token":"always-the-same","expires_in":3600}`)
			assert.ErrorContains(t, get(w.ctx, w.refuseWith("Bearer", body)), "response: start "+rest)
		})
	}
}
