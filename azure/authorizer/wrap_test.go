package authorizer_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/hashicorp/go-azure-sdk/sdk/auth"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/azure/authorizer"
	"github.com/credfresh/credfresh/tokensource"
)

func TestEntrasReplyIsJudgedByItsStructure(t *testing.T) {
	permanent := func(err error) bool { return tokensource.IsFatal(err) && !tokensource.NeedsLogin(err) }
	page := func(reply http.ResponseWriter, _ *http.Request) {
		reply.WriteHeader(http.StatusForbidden)
		_, _ = io.WriteString(reply, "<html><body>Blocked by policy</body></html>")
	}
	for name, c := range map[string]struct {
		entra http.HandlerFunc
		is    func(error) bool
		says  string
	}{
		"expired secret": {answer(401, secretExpired), tokensource.NeedsLogin, "create a new client secret"},
		"wrong secret":   {answer(401, `{"error":"invalid_client","error_description":"AADSTS7000215: Invalid client secret provided."}`), permanent, "AADSTS7000215"},
		"unknown no":     {answer(400, `{"error":"novel","error_description":"Not today."}`), permanent, "Not today"},
		"wrong address":  {answer(404, ""), permanent, "404"},
		"try again":      {answer(400, `{"error":"temporarily_unavailable"}`), tokensource.IsOutage, "temporarily_unavailable"},
		"proxy's page":   {page, tokensource.IsOutage, "403"},
		"server error":   {answer(503, ""), tokensource.IsOutage, "giving up"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.entra = c.entra
				_, err := w.wrap(w.plain()).Token(w.ctx, nil)
				t.Log(err)
				assert.True(t, c.is(err), err)
				assert.ErrorContains(t, err, c.says)
				assert.ErrorContains(t, err, "azure ClientSecretAuthorizer")
			})
		})
	}
}

func TestAFirstTokenWaitsAsLongAsTheSDKWould(t *testing.T) {
	for name, build := range map[string]func(*world) auth.Authorizer{
		"plain": (*world).plain,
		"Wrap":  func(w *world) auth.Authorizer { return w.wrap(w.plain()) },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.entra = func(reply http.ResponseWriter, _ *http.Request) {
					if time.Since(w.began) >= 3*70*time.Second {
						w.entra = nil
					}
					reply.Header().Set("Retry-After", "70")
					reply.WriteHeader(http.StatusTooManyRequests)
				}
				assert.NoError(t, get(w.ctx, w.client(build(w))))
			})
		})
	}
}

// A funcAuthorizer gives whatever auxiliary tokens its function does, and the first as its own.
type funcAuthorizer func() []*oauth2.Token

func (f funcAuthorizer) Token(context.Context, *http.Request) (*oauth2.Token, error) {
	return f()[0], nil
}

func (f funcAuthorizer) AuxiliaryTokens(context.Context, *http.Request) ([]*oauth2.Token, error) {
	return f(), nil
}

func TestAuxiliaryTokensThatStateNoExpiryGoByTheirClaims(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		jwt := func(lifetime time.Duration) *oauth2.Token {
			claims := fmt.Appendf(nil, `{"exp":%d}`, time.Now().Add(lifetime).Unix())
			return &oauth2.Token{AccessToken: "e30." + base64.RawURLEncoding.EncodeToString(claims) + ".c2ln"}
		}
		a := w.wrap(funcAuthorizer(func() []*oauth2.Token { return []*oauth2.Token{jwt(2 * time.Hour), jwt(time.Hour)} }))
		tokens, err := a.AuxiliaryTokens(w.ctx, nil)
		require.NoError(t, err)
		require.Len(t, tokens, 2)
		assert.WithinDuration(t, w.began.Add(time.Hour), tokens[0].Expiry, 0)
	})
}

func TestWhatCannotBeRenewedIsAnError(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		for says, inner := range map[string]auth.Authorizer{
			"is nil":          nil,
			"shared key":      &auth.SharedKeyAuthorizer{},
			"already renewed": w.wrap(w.plain()),
		} {
			_, err := authorizer.Wrap(inner)
			assert.ErrorContains(t, err, says)
		}
		for says, token := range map[string]*oauth2.Token{
			"no token":           nil,
			"not a bearer token": {AccessToken: "account:signature", TokenType: "SharedKey"},
		} {
			_, err := w.wrap(funcAuthorizer(func() []*oauth2.Token { return []*oauth2.Token{token} })).Token(w.ctx, nil)
			assert.ErrorContains(t, err, says)
		}
	})
}

func TestCloseLeavesAGivenCredentialOpen(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		cred := azure.Wrap(w)
		require.NoError(t, w.over(cred).Close())
		_, err := w.over(cred).Token(w.ctx, nil)
		assert.NoError(t, err)
	})
}
