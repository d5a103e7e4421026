package azure_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/tokensource"
)

const armExpired = `{"error":{"code":"ExpiredAuthenticationToken","message":"` + marker + `"}}`

// The words are from azure-sdk-for-js's issue 22620.
const cosmosExpired = `{"code":"Unauthorized","message":"Request blocked by Auth db : Provided AAD token has been expired since [7/17/2022]."}`

var accepted = replying(http.StatusOK, "")

// A script answers requests in turn, repeats its last answer, and records them.
type script struct {
	answers        []transportFunc
	tokens, bodies []string
}

func (s *script) Do(req *http.Request) (*http.Response, error) {
	var body []byte
	if req.Body != nil {
		defer req.Body.Close()
		var err error
		if body, err = io.ReadAll(req.Body); err != nil {
			return nil, err
		}
	}
	s.tokens, s.bodies = append(s.tokens, req.Header.Get("Authorization")), append(s.bodies, string(body))
	return s.answers[min(len(s.tokens), len(s.answers))-1](req)
}

// send sends req through azcore's pipeline to a server that gives answers.
func send(cred azcore.TokenCredential, p policy.Policy, req *policy.Request, answers ...transportFunc) (*script, *http.Response, error) {
	server := &script{answers: answers}
	resp, err := runtime.NewPipeline("test", "v1",
		runtime.PipelineOptions{PerRetry: []policy.Policy{runtime.NewBearerTokenPolicy(cred, armRequest.Scopes, nil)}},
		&policy.ClientOptions{Transport: server, PerRetryPolicies: []policy.Policy{p}},
	).Do(req)
	return server, resp, err
}

func (w *world) request(method string) *policy.Request {
	return must(runtime.NewRequest(w.Context(), method, fakecloud.MemoryURL))
}

func TestEachServicesExpiryEarnsOneReplay(t *testing.T) {
	const storage = `<Error><Code>%</Code><AuthenticationErrorDetail>Lifetime validation failed. The token is expired.</AuthenticationErrorDetail></Error>`
	for name, refusal := range map[string]transportFunc{
		"Resource Manager":       replying(401, armExpired),
		"Resource Manager, HEAD": replying(401, "", "WWW-Authenticate", `Bearer error="invalid_token", error_description="The access token has expired."`),
		"Graph":                  replying(401, `{"error":{"code":"InvalidAuthenticationToken","message":"Access token has expired or is not yet valid."}}`),
		"Graph, newer":           replying(401, `{"error":{"code":"InvalidAuthenticationToken","message":"Lifetime validation failed"}}`),
		"Key Vault":              replying(401, `{"error":{"code":"Unauthorized","message":"Error validating token: IDX10223"}}`),
		"Key Vault, newer":       replying(401, `{"error":{"code":"Unauthorized","message":"[TokenExpired] Error validating token: 'S2S12086'."}}`),
		"Cosmos DB":              replying(401, cosmosExpired),
		"Storage":                replying(401, strings.Replace(storage, "%", "InvalidAuthenticationInfo", 1)),
		"Storage, 403":           replying(403, strings.Replace(storage, "%", "AuthenticationFailed", 1)),
		"Log Analytics":          replying(403, `{"error":{"code":"InvalidTokenError","innererror":{"message":"Could not validate the request. Challenge failed: TokenExpired"}}}`),
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				cred := w.secretLogin()
				server, resp, err := send(cred, cred.Policy(), w.request(http.MethodGet), refusal, accepted)
				require.NoError(w, err)
				assert.Equal(w, http.StatusOK, resp.StatusCode)
				require.Len(w, server.tokens, 2)
				assert.NotEqual(w, server.tokens[0], server.tokens[1])

				server, _, err = send(cred, cred.Policy(), w.request(http.MethodGet), refusal)
				assert.ErrorIs(w, err, tokensource.ErrExpiredToken)
				assert.Len(w, server.tokens, 2, "azcore must not retry")
				assertHides(w, err, marker)
			})
		})
	}
}

func TestOtherRefusalsComeBackWhole(t *testing.T) {
	for body, status := range map[string]int{
		`{"error":{"code":"InvalidAuthenticationTokenTenant","message":"wrong issuer"}}`:  401,
		`{"error":{"code":"Unauthorized","message":"AKV10022: Invalid audience."}}`:       401,
		`{"error":{"code":"AuthorizationFailed","message":"The assignment has expired"}}`: 403,
		`<Error><Code>AuthenticationFailed</Code>Signature did not match.</Error>`:        403,
		strings.Repeat("long ", 10_000):                                                   403,
		armExpired:                                                                        400,
	} {
		inWorld(t, func(w *world) {
			cred := w.secretLogin()
			server, resp, err := send(cred, cred.Policy(), w.request(http.MethodGet), replying(status, body))
			require.NoError(w, err)
			assert.Equal(w, status, resp.StatusCode)
			assert.Equal(w, body, string(must(runtime.Payload(resp))))
			tries := 1
			if status == http.StatusUnauthorized {
				tries = 2 // it may have been about the token
			}
			assert.Len(w, server.tokens, tries)
			assert.Len(w, w.Issuer.Requests(), tries)
		})
	}
}

func TestARefusalInUnknownWordsEarnsAReplay(t *testing.T) {
	for _, refusal := range []transportFunc{
		replying(401, ""),
		replying(401, `{"message":"No."}`),
		replying(403, `{"message":"The token has expired."}`),
		replying(403, `{"code":"Forbidden"}`, "x-ms-substatus", "5300"), // Cosmos DB, in azure-sdk-for-python's issue 45886
	} {
		inWorld(t, func(w *world) {
			cred := w.secretLogin()
			server, resp, err := send(cred, cred.Policy(), w.request(http.MethodGet), refusal, accepted)
			require.NoError(w, err)
			assert.Equal(w, http.StatusOK, resp.StatusCode)
			assert.NotEqual(w, server.tokens[0], server.tokens[1])
		})
	}
}

func TestABare401StandsDuringAnOutage(t *testing.T) {
	inWorld(t, func(w *world) {
		cred := w.secretLogin(tokensource.WithGrace(time.Hour))
		w.token(cred, armRequest)
		w.Issuer.Outage(time.Hour)
		_, resp, err := send(cred, cred.Policy(), w.request(http.MethodGet), replying(401, "no"))
		require.NoError(w, err)
		assert.Equal(w, "no", string(must(runtime.Payload(resp))))
		assert.Zero(w, time.Since(w.start))
	})
}

type policyFunc func(*policy.Request) (*http.Response, error)

func (f policyFunc) Do(req *policy.Request) (*http.Response, error) { return f(req) }

func TestCosmosDBsHeaderIsReplayedInItsOwnForm(t *testing.T) {
	for _, form := range []string{"type=aad&ver=1.0&sig=", url.QueryEscape("type=aad&ver=1.0&sig=")} {
		inWorld(t, func(w *world) {
			cred := w.secretLogin()
			cosmos := policyFunc(func(req *policy.Request) (*http.Response, error) {
				header := req.Raw().Header
				header.Set("Authorization", strings.Replace(header.Get("Authorization"), "Bearer ", form, 1))
				return cred.Policy().Do(req)
			})
			server, resp, err := send(cred, cosmos, w.request(http.MethodGet), replying(401, cosmosExpired), accepted)
			require.NoError(w, err)
			assert.Equal(w, http.StatusOK, resp.StatusCode)
			assert.NotEqual(w, server.tokens[0], server.tokens[1])
			assert.Equal(w, form+w.token(cred, armRequest).Token, server.tokens[1])
		})
	}
}

func TestAHeadThatHidesItsReasonIsTriedWithANewTokenButProvesNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		bare := replying(403, "", "x-ms-error-code", "AuthenticationFailed")
		for want, second := range map[int]transportFunc{200: accepted, 403: bare} {
			cred := w.secretLogin() // one each, since a refused replacement puts off the next
			server, resp, err := send(cred, cred.Policy(), w.request(http.MethodHead), bare, second)
			require.NoError(w, err)
			assert.Equal(w, want, resp.StatusCode)
			require.Len(w, server.tokens, 2)
			assert.NotEqual(w, server.tokens[0], server.tokens[1])
		}
	})
}

func TestAReplayRewindsAFileAndLeavesItOpenForARetry(t *testing.T) {
	inWorld(t, func(w *world) {
		cred, req, content := w.secretLogin(), w.request(http.MethodPut), strings.Repeat("k", 1024)
		require.NoError(w, req.SetBody(must(os.Open(writeFile(w, content))), "text/plain"))
		server, resp, err := send(cred, cred.Policy(), req, replying(401, armExpired), replying(503, ""), accepted)
		require.NoError(w, err)
		assert.Equal(w, http.StatusOK, resp.StatusCode)
		assert.Equal(w, []string{content, content, content}, server.bodies)
	})
}

func TestABodyThatCannotBeRewoundIsNotReplayedButTheTokenIsDropped(t *testing.T) {
	inWorld(t, func(w *world) {
		cred, req := w.secretLogin(), w.request(http.MethodPut)
		req.Raw().Body = io.NopCloser(strings.NewReader("once"))
		server, resp, err := send(cred, cred.Policy(), req, replying(401, armExpired), accepted)
		require.NoError(w, err)
		assert.Equal(w, armExpired, string(must(runtime.Payload(resp))))
		assert.NotEqual(w, server.tokens[0], "Bearer "+w.token(cred, armRequest).Token)
	})
}

func TestAnotherCredentialsRequestIsLeftAlone(t *testing.T) {
	inWorld(t, func(w *world) {
		ours := w.secretLogin()
		w.token(ours, armRequest)
		server, resp, err := send(w.plainSecret(), ours.Policy(), w.request(http.MethodGet), replying(401, armExpired))
		require.NoError(w, err)
		assert.Equal(w, http.StatusUnauthorized, resp.StatusCode)
		assert.Len(w, server.tokens, 1)
	})
}

func TestARefusalFromAHostThatGotNoTokenComesBackWhole(t *testing.T) {
	inWorld(t, func(w *world) {
		w.Handle("GET /moved", http.RedirectHandler("https://elsewhere.invalid/there", http.StatusTemporaryRedirect))
		w.Handle("GET /there", http.HandlerFunc(func(out http.ResponseWriter, req *http.Request) {
			assert.Empty(w, req.Header.Get("Authorization"))
			http.Error(out, armExpired, http.StatusUnauthorized)
		}))
		cred, req := w.secretLogin(), must(runtime.NewRequest(w.Context(), http.MethodGet, fakecloud.MemoryURL+"/moved"))
		_, resp, err := send(cred, cred.Policy(), req, (&http.Client{Transport: w.Cloud}).Do)
		require.NoError(w, err)
		assert.Equal(w, http.StatusUnauthorized, resp.StatusCode)
		assert.Len(w, w.Issuer.Requests(), 1)
	})
}

func TestManyClientsShareOneReplacement(t *testing.T) {
	eitherLogin(t, func(w *world, cred *azure.Credential) {
		w.token(cred, armRequest)
		w.Issuer.Revoke()
		w.Issuer.SetLatency(time.Second)
		var wg sync.WaitGroup
		for range 50 {
			client := w.client(cred, cred.Policy())
			wg.Go(func() {
				err := client.checkExistence(w.Context(), fakecloud.ResourceID)
				assert.NoError(w, err)
			})
		}
		wg.Wait()
		assert.Len(w, w.Issuer.Requests(), 2)
	})
}

func TestEachOfManyRevocationsCostsOneRefusal(t *testing.T) {
	eitherLogin(t, func(w *world, cred *azure.Credential) {
		for i := range 80 {
			w.at(time.Duration(2*i+1)*time.Minute+time.Second, w.Issuer.Revoke)
		}
		require.NoError(w, w.create(cred, cred.Policy()))
		assert.Equal(w, 80, w.ARM.Refusals())
	})
}

func FuzzRefusal(f *testing.F) {
	f.Add(armExpired, "", false)
	f.Add("AuthenticationFailed: token expired", `Bearer error="invalid_token"`, true)
	f.Add("no", "Bearer", false)
	f.Add("", `Bearer error="insufficient_claims", claims="e30="`, false)
	f.Fuzz(func(t *testing.T, body, challenge string, forbidden bool) {
		status := http.StatusUnauthorized
		if forbidden {
			status = http.StatusForbidden
		}
		inWorld(t, func(w *world) {
			cred := w.secretLogin()
			_, resp, err := send(cred, cred.Policy(), w.request(http.MethodGet), replying(status, body, "WWW-Authenticate", challenge))
			if err != nil {
				// Claims that cannot be decoded are left for azcore to report.
				assert.True(w, errors.Is(err, tokensource.ErrExpiredToken) || strings.Contains(err.Error(), "invalid claims"), err)
				assertHides(w, err, marker)
				return
			}
			assert.Equal(w, body, string(must(runtime.Payload(resp))))
		})
	})
}

func TestPolicyAndGetTokenShareARenewerWhenATokenComesBackAfterAnIdleSpell(t *testing.T) {
	inWorld(t, func(w *world) {
		var fetches atomic.Int32
		cred := w.closing(azure.Wrap(credentialFunc(func(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
			fetches.Add(1)
			return azcore.AccessToken{Token: "the-only-token", ExpiresOn: time.Now().Add(time.Hour)}, nil
		})))
		for range 2 {
			fetches.Store(0)
			_, _, err := send(cred, cred.Policy(), w.request(http.MethodGet), accepted)
			require.NoError(w, err)
			assert.EqualValues(w, 1, fetches.Load())
			time.Sleep(24 * time.Hour) // the Group drops the Renewer
		}
	})
}
