package vault_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/vault/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/vault"
)

func TestCredentialsWithOneStalePasswordLockNoAccount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v, _ := newFake()
		sent, method := 0, newPasswordLogin("stale")
		client := clientOf(roundTripFunc(func(req *http.Request) (*http.Response, error) { sent++; return v.RoundTrip(req) }), "https://vault.test")
		v.fail("auth/approle/login", http.StatusBadRequest, "invalid role or secret ID")
		for range 90 {
			require.ErrorContains(t, vault.NewCredential(client, method, quiet).Do(t.Context(), read), "invalid role or secret ID")
			time.Sleep(10 * time.Second)
		}
		assert.Equal(t, 4, sent)

		v.fail("auth/approle/login", 0, "")
		method.secretID = "changed"
		assert.NoError(t, vault.NewCredential(client, method, quiet).Do(t.Context(), read))
	})
}

func TestATokenWithoutTheDefaultPolicyIsNotReplacedForEachDenial(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v, cred := newCredential()
		for _, path := range []string{"secret/app", "auth/token/lookup-self", "auth/token/renew-self"} {
			v.fail(path, http.StatusForbidden, "permission denied")
		}
		for range 10 {
			require.ErrorContains(t, cred.Do(t.Context(), read), "permission denied")
			time.Sleep(10 * time.Second)
		}
		logins, _ := v.counts()
		assert.Equal(t, 2, logins)
	})
}

func TestALoginThatCannotFetchKeysIsAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v, cred := newCredential()
		v.fail("auth/approle/login", http.StatusBadRequest, "error validating token: error verifying token signature: fetching keys oidc: get keys failed")
		assert.True(t, tokensource.IsOutage(cred.Do(t.Context(), read)))
	})
}

func TestPlainHTTPIsOnlyForLoopbackUnlessAllowed(t *testing.T) {
	for address, works := range map[string]bool{
		"http://127.0.0.1:8200": true, "http://LocalHost:8200": true, "http://[::1]": true,
		"http://vault.test:8200": false, "HTTP://localhost.vault.test": false,
	} {
		synctest.Test(t, func(t *testing.T) {
			v, _ := newFake()
			err := vault.NewCredential(clientOf(v, address), appRole{}, quiet).Do(t.Context(), read)
			logins, _ := v.counts()
			assert.Equal(t, []bool{works, !works}, []bool{logins == 1, tokensource.IsFatal(err)}, address)

			allowed := vault.NewCredential(clientOf(v, address), appRole{}, quiet)
			allowed.AllowHTTP = true
			assert.NoError(t, allowed.Do(t.Context(), read))
		})
	}
}

func TestOnlyAStandbysRedirectIsFollowed(t *testing.T) {
	const same = "https://active.test/v1/auth/approle/login"
	for _, c := range []struct {
		status             int
		to                 string
		disabled, followed bool
	}{
		{307, same, false, true}, {307, same, true, false}, {302, same, false, false},
		{307, "https://active.test/sign-in", false, false}, {307, "http://active.test/v1/auth/approle/login", false, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			v, _ := newFake()
			followed := false
			client, err := api.NewClient(&api.Config{Address: "https://standby.test", DisableRedirects: c.disabled, HttpClient: &http.Client{
				CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }, // as in api.DefaultConfig
				Transport: roundTripFunc(func(req *http.Request) (*http.Response, error) {
					if req.URL.Host == "active.test" {
						followed = true
						return v.RoundTrip(req)
					}
					w := httptest.NewRecorder()
					http.Redirect(w, req, c.to, c.status)
					return w.Result(), nil
				}),
			}})
			require.NoError(t, err)
			_, err = vault.NewCredential(client, appRole{}, quiet).Renewer().Token(t.Context())
			assert.Equal(t, []bool{c.followed, c.followed}, []bool{followed, err == nil}, c)
		})
	}
}

func TestALoginHasTheClientsNamespaceAndHeadersButNotItsToken(t *testing.T) {
	v, _ := newFake()
	var header http.Header
	client := clientOf(roundTripFunc(func(req *http.Request) (*http.Response, error) { header = req.Header; return v.RoundTrip(req) }), "https://vault.test")
	client.SetNamespace("team")
	client.AddHeader("Gateway-Key", "example")
	client.SetMFACreds([]string{"totp:1"})
	client.SetToken("the program's")
	cred := vault.NewCredential(client, appRole{}, quiet)
	defer cred.Close()
	_, err := cred.Renewer().Token(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"team", "example", "totp:1", ""},
		[]string{header.Get("X-Vault-Namespace"), header.Get("Gateway-Key"), header.Get("X-Vault-Mfa"), header.Get("X-Vault-Token")})
	assert.Equal(t, "the program's", client.Token())
}

func tokenOf(text string) api.AuthMethod {
	return vault.Token(func(context.Context) (string, error) { return text, nil })
}

func TestTokenReadsTheSameHoweverItWasSaved(t *testing.T) {
	for _, text := range []string{"hvs.a", "hvs.a\r\n", " \"hvs.a\"\n", "\ufeffhvs.a", "\xff\xfeh\x00v\x00s\x00.\x00a\x00\r\x00\n\x00"} {
		synctest.Test(t, func(t *testing.T) {
			v, client := newFake()
			v.create("hvs.a")
			assert.NoError(t, vault.NewCredential(client, tokenOf(text), quiet).Do(t.Context(), read), "%q", text)
		})
	}
}

func TestTokenNamesWhatIsWrongWithIt(t *testing.T) {
	for text, want := range map[string]string{"\n": "the token is empty", "token " + planted: "not one word", planted: "invalid token"} {
		synctest.Test(t, func(t *testing.T) {
			_, client := newFake()
			err := vault.NewCredential(client, tokenOf(text), quiet).Do(t.Context(), read)
			require.ErrorContains(t, err, want)
			assert.True(t, tokensource.IsFatal(err))
			assert.NotContains(t, err.Error(), planted)
		})
	}
}

func TestTokenIsExtendedToItsMaximumAndThenTheLoginHasEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v, client := newFake()
		cred, began := vault.NewCredential(client, tokenOf(v.create("hvs.a")), quiet), time.Now()
		for time.Since(began) < 179*time.Minute {
			require.NoError(t, cred.Do(t.Context(), read), time.Since(began))
			time.Sleep(time.Minute)
		}
		time.Sleep(2 * time.Minute)
		err := cred.Do(t.Context(), read)
		assert.True(t, tokensource.NeedsLogin(err))
		assert.ErrorContains(t, err, "vault login")
	})
}

func TestTokenIsReadAgainWhenItEndsOrIsRevoked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v, client := newFake()
		reads := 0
		cred := vault.NewCredential(client, vault.Token(func(context.Context) (string, error) {
			if reads++; reads == 2 {
				return "", errors.New("the agent is writing the file")
			}
			return v.create(fmt.Sprint("hvs.", reads)), nil
		}), quiet)
		for range 4 * 60 {
			require.NoError(t, cred.Do(t.Context(), read))
			time.Sleep(time.Minute)
		}
		token, err := cred.Renewer().Token(t.Context())
		require.NoError(t, err)
		assert.Equal(t, "3", strings.TrimPrefix(token.Value, "hvs."))
		v.revoke(token.Value)
		assert.NoError(t, cred.Do(t.Context(), read))
	})
}
