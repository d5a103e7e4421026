package authorizer_test

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/hashicorp/go-azure-sdk/sdk/auth"
	"github.com/hashicorp/go-azure-sdk/sdk/client"
	"github.com/hashicorp/go-azure-sdk/sdk/client/resourcemanager"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

// An issuerAuthorizer is an authorizer of a provider's own.
type issuerAuthorizer struct{ issuer *tokentest.Issuer }

func (a issuerAuthorizer) Token(ctx context.Context, _ *http.Request) (*oauth2.Token, error) {
	token, err := a.issuer.Token(ctx)
	return &oauth2.Token{AccessToken: token.Value, Expiry: token.Expiry}, err
}

func (issuerAuthorizer) AuxiliaryTokens(context.Context, *http.Request) ([]*oauth2.Token, error) {
	return nil, nil
}

func TestConformance(t *testing.T) {
	for name, build := range map[string]func(*world, []tokensource.Option) (auth.Authorizer, func() error){
		"New": func(w *world, options []tokensource.Option) (auth.Authorizer, func() error) {
			cred := azure.Wrap(w, options...)
			return w.over(cred), cred.Close
		},
		"Wrap": func(w *world, options []tokensource.Option) (auth.Authorizer, func() error) {
			a := w.wrap(&auth.CachedAuthorizer{Source: issuerAuthorizer{w.issuer}}, options...)
			return a, a.Close
		},
	} {
		t.Run(name, func(t *testing.T) {
			tokentest.RunConformance(t, tokentest.Adapter{
				Connect: func(t *testing.T, issuer *tokentest.Issuer, api *tokentest.API, options ...tokensource.Option) (func(context.Context) error, func() error) {
					w := newWorld(t, issuer)
					w.service = api.ServeHTTP
					a, closeAll := build(w, options)
					c := w.client(a)
					return func(ctx context.Context) error { return get(ctx, c) }, closeAll
				},
			})
		})
	}
}

// A check is given a client that has made one request, and so holds its first tokens.
type check func(t *testing.T, w *world, c *resourcemanager.Client)

// compare runs ours on each kind of Authorizer and plain on the SDK alone, with
// and without auxiliary tenants.
func compare(t *testing.T, ours, plain check) {
	for name, kind := range map[string]struct {
		build func(*world) auth.Authorizer
		check check
	}{
		"New":   {func(w *world) auth.Authorizer { return w.over(azure.Wrap(w)) }, ours},
		"Wrap":  {func(w *world) auth.Authorizer { return w.wrap(w.plain()) }, ours},
		"plain": {(*world).plain, plain},
	} {
		for count, tenants := range map[string][]string{"one tenant": nil, "three tenants": {"second", "third"}} {
			t.Run(name+"/"+count, func(t *testing.T) {
				inWorld(t, func(t *testing.T, w *world) {
					w.tenants = tenants
					c := w.client(kind.build(w))
					require.NoError(t, get(w.ctx, c))
					kind.check(t, w, c)
				})
			})
		}
	}
}

func TestACreateOutlastsSeveralTokens(t *testing.T) {
	both := func(t *testing.T, w *world, c *resourcemanager.Client) {
		require.NoError(t, create(w.ctx, c))
		assert.GreaterOrEqual(t, time.Since(w.began), createTime)
		assert.Zero(t, w.api.Refusals())
		assert.Len(t, w.issuer.Fetches(), 5*(1+len(w.tenants)))
	}
	compare(t, both, both)
}

func TestARefusedPutAndARefusedPollAreReplayed(t *testing.T) {
	compare(t, func(t *testing.T, w *world, c *resourcemanager.Client) {
		w.issuer.Revoke()
		time.AfterFunc(100*time.Minute, w.issuer.Revoke)
		require.NoError(t, create(w.ctx, c))
		assert.Equal(t, 2, w.api.Refusals())
		assert.Equal(t, []string{resource, resource}, w.sent())
	}, func(t *testing.T, w *world, c *resourcemanager.Client) {
		time.AfterFunc(100*time.Minute, w.issuer.Revoke)
		assert.ErrorContains(t, create(w.ctx, c), "ExpiredAuthenticationToken")
	})
}

func TestACreateRidesOutAnOutageOfEntra(t *testing.T) {
	compare(t, func(t *testing.T, w *world, c *resourcemanager.Client) {
		w.issuer.Outage(39*time.Minute, 18*time.Minute)
		assert.NoError(t, create(w.ctx, c))
	}, func(t *testing.T, w *world, c *resourcemanager.Client) {
		w.issuer.Outage(39*time.Minute, 18*time.Minute)
		assert.ErrorContains(t, create(w.ctx, c), "giving up")
	})
}

func TestAnEndedLoginStopsThePollerWhenItsTokenDies(t *testing.T) {
	compare(t, func(t *testing.T, w *world, c *resourcemanager.Client) {
		w.issuer.LogOut()
		err := create(w.ctx, c)
		assert.True(t, tokensource.NeedsLogin(err), err)
		assert.InDelta(t, 61.5, time.Since(w.began).Minutes(), 1.5)
	}, func(t *testing.T, w *world, c *resourcemanager.Client) {
		w.issuer.LogOut()
		assert.ErrorContains(t, create(w.ctx, c), "AADSTS7000222")
		assert.InDelta(t, 41.5, time.Since(w.began).Minutes(), 1.5, "with a token that still works")
	})
}

// The SDK authorizes a request once, and retries it with the same token until the deadline.
func throttleFor(w *world, d time.Duration) {
	w.service = func(reply http.ResponseWriter, req *http.Request) {
		if w.admit(reply, req) && time.Since(w.began) < d {
			reply.WriteHeader(http.StatusTooManyRequests)
		}
	}
}

func TestTheRetryLoopOutlastsSeveralTokens(t *testing.T) {
	compare(t, func(t *testing.T, w *world, c *resourcemanager.Client) {
		throttleFor(w, 4*time.Hour)
		assert.NoError(t, get(w.ctx, c))
	}, func(t *testing.T, w *world, c *resourcemanager.Client) {
		throttleFor(w, 4*time.Hour)
		assert.ErrorContains(t, get(w.ctx, c), "ExpiredAuthenticationToken")
	})
}

func TestTheRetryLoopStopsOnAFatalError(t *testing.T) {
	compare(t, func(t *testing.T, w *world, c *resourcemanager.Client) {
		throttleFor(w, 6*time.Hour)
		w.issuer.LogOut()
		err := get(w.ctx, c)
		assert.True(t, tokensource.NeedsLogin(err), err)
		assert.InDelta(t, 61, time.Since(w.began).Minutes(), 1)
	}, func(t *testing.T, w *world, c *resourcemanager.Client) {
		throttleFor(w, 6*time.Hour)
		w.issuer.LogOut()
		err := get(w.ctx, c)
		assert.ErrorContains(t, err, "unexpected status 401")
		assert.NotContains(t, err.Error(), "AADSTS", "nothing says why")
	})
}

func TestAnotherTenantsRevokedTokenIsReplaced(t *testing.T) {
	compare(t, func(t *testing.T, w *world, c *resourcemanager.Client) {
		w.issuer.Tenant("third").Revoke()
		assert.NoError(t, get(w.ctx, c))
	}, func(t *testing.T, w *world, c *resourcemanager.Client) {
		w.issuer.Tenant("third").Revoke()
		assert.Equal(t, w.tenants != nil, get(w.ctx, c) != nil)
	})
}

func TestAnotherTenantsEndedLoginKeepsItsType(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.tenants = []string{"second"}
		w.issuer.Tenant("second").LogOut()
		err := get(w.ctx, w.client(w.wrap(w.plain())))
		assert.True(t, tokensource.NeedsLogin(err), err)
		assert.Zero(t, w.api.Requests())
	})
}

func TestInvalidatingReplacesEveryToken(t *testing.T) {
	both := func(t *testing.T, w *world, c *resourcemanager.Client) {
		require.NoError(t, c.Authorizer.(auth.CachingAuthorizer).InvalidateCachedTokens())
		require.NoError(t, get(w.ctx, c))
		assert.Len(t, w.issuer.Fetches(), 2*(1+len(w.tenants)))
	}
	compare(t, both, both)
}

func TestAnAnswerThatIsNotAboutTheTokenStands(t *testing.T) {
	for name, c := range map[string]struct {
		status, attempts int
		body             string
	}{
		"no role":           {http.StatusForbidden, 1, `{"error":{"code":"AuthorizationFailed"}}`},
		"expired key":       {http.StatusForbidden, 1, `{"error":{"code":"KeyExpired"}}`},
		"403 about a token": {http.StatusForbidden, 2, `{"error":{"code":"Forbidden","message":"The token is expired."}}`},
		"expired trial":     {http.StatusUnauthorized, 2, `{"error":{"code":"Unauthorized","message":"The trial has expired."}}`},
		"wrong tenant":      {http.StatusUnauthorized, 2, `{"error":{"code":"InvalidAuthenticationTokenTenant"}}`},
		"not found":         {http.StatusNotFound, 1, `{"error":{"code":"ResourceNotFound"}}`},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.service = answer(c.status, c.body)
				resp, err := send(w.ctx, w.client(w.wrap(w.plain())), http.MethodPut)
				assert.Len(t, w.sent(), c.attempts)
				assert.Equal(t, c.status, resp.StatusCode)

				_, plain := send(w.ctx, w.client(w.plain()), http.MethodPut)
				assert.EqualError(t, err, plain.Error())
			})
		})
	}
}

func TestARedirectedRequestIsNotReplayed(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.service = func(reply http.ResponseWriter, req *http.Request) {
			if req.Method == http.MethodPost {
				http.Redirect(reply, req, "/result", http.StatusSeeOther)
			} else {
				answer(http.StatusUnauthorized, tokenExpired)(reply, req)
			}
		}
		_, err := send(w.ctx, w.client(w.wrap(w.plain())), http.MethodPost)
		require.ErrorContains(t, err, "401")
		assert.Len(t, w.sent(), 1)
	})
}

func TestAReplayPassesRequestMiddlewareOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.client(w.wrap(w.plain()))
		require.NoError(t, get(w.ctx, c))
		var seen [][]string
		c.AppendRequestMiddleware(func(req *http.Request) (*http.Request, error) {
			req.Header.Add("X-Trace", "id")
			seen = append(seen, req.Header.Values("X-Trace"))
			return req, nil
		})
		w.issuer.Revoke()
		require.NoError(t, get(w.ctx, c))
		assert.Equal(t, [][]string{{"id"}, {"id"}}, seen)
	})
}

func TestEachPageGetsItsOwnReplay(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.service = func(reply http.ResponseWriter, req *http.Request) {
			if !w.admit(reply, req) {
				return
			}
			page := `{"value":[1],"@odata.nextLink":"` + w.url + req.URL.Path + `/next"}`
			if req.URL.Path == "/list/next/next/next" {
				page = `{"value":[1]}`
			}
			answer(http.StatusOK, page)(reply, req)
			w.issuer.Revoke()
		}
		req, err := w.client(w.wrap(w.plain())).NewRequest(w.ctx, client.RequestOptions{
			ContentType: "application/json", ExpectedStatusCodes: []int{http.StatusOK}, HttpMethod: http.MethodGet, Path: "/list",
		})
		require.NoError(t, err)
		resp, err := req.ExecutePaged(w.ctx)
		require.NoError(t, err)
		var list struct{ Value []int }
		require.NoError(t, resp.Unmarshal(&list))
		assert.Len(t, list.Value, 4)
		assert.Equal(t, 3, w.api.Refusals())
	})
}

func TestThePollerDoesNotTakeAnUnreachableIssuerForADroppedConnection(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.client(w.over(azure.Wrap(w)))
		require.NoError(t, get(w.ctx, c))
		unreachable := errors.New("connection refused")
		w.issuer.SetScript(tokentest.Script{Err: &url.Error{Op: "Post", URL: "https://entra.invalid", Err: unreachable}})
		err := create(w.ctx, c)
		assert.True(t, tokensource.IsOutage(err), err)
		assert.ErrorIs(t, err, unreachable)
	})
}

func TestAClientsAuthorizerStillGivesTokensAndErrors(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.tenants = []string{"second"}
		a := w.client(w.wrap(w.plain())).Authorizer
		token, err := a.Token(w.ctx, &http.Request{})
		require.NoError(t, err)
		assert.NoError(t, w.api.Call(w.ctx, tokensource.Token[string]{Value: token.AccessToken}))
		others, err := a.AuxiliaryTokens(w.ctx, nil)
		require.NoError(t, err)
		assert.Len(t, others, 1)

		w.issuer.LogOut()
		time.Sleep(time.Hour)
		_, err = a.Token(w.ctx, nil)
		assert.True(t, tokensource.NeedsLogin(err), err)
	})
}
