package vault_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/tokentest"
	"github.com/credfresh/credfresh/tokensource/vault"
)

type interceptor = func(http.RoundTripper) http.RoundTripper

const planted = "planted-secret-value"

func errorBody(_, reason string) string { return fmt.Sprintf(`{"errors":[%q]}`, reason) }

func TestLoginsConform(t *testing.T) {
	for name, method := range map[string]func(*fakeVault) api.AuthMethod{
		"password": func(*fakeVault) api.AuthMethod { return newPasswordLogin(planted) },
		"token": func(v *fakeVault) api.AuthMethod {
			return vault.Token(func(context.Context) (string, error) {
				v.revoke(planted)
				return v.create(planted), nil
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			tokentest.RunSourceConformance(t, tokentest.Source{
				Secret: planted, ErrorBody: errorBody,
				Connect: func(_ *testing.T, intercept interceptor, opts ...tokensource.Option) (func(context.Context) error, func() error) {
					v, _ := newFake()
					faulty := intercept(v)
					cred := vault.NewCredential(clientOf(roundTripFunc(func(req *http.Request) (*http.Response, error) {
						if token := req.Header.Get("X-Vault-Token"); token != "" && token != planted { // a fault would quote a secret that was not sent
							return v.RoundTrip(req)
						}
						return faulty.RoundTrip(req)
					}), "https://vault.test"), method(v), opts...)
					return func(ctx context.Context) error { _, err := cred.Renewer().Token(ctx); return err }, cred.Close
				},
			})
		})
	}
}

func TestSecretsConform(t *testing.T) {
	for name, source := range map[string]func(*vault.Credential) tokensource.Source[user]{
		"Secret": func(c *vault.Credential) tokensource.Source[user] { return vault.Secret[user](c, "database/creds/app") },
		"Issue": func(c *vault.Credential) tokensource.Source[user] {
			return vault.Issue[user](c, "engine/issue/app", nil)
		},
	} {
		t.Run(name, func(t *testing.T) {
			tokentest.RunSourceConformance(t, tokentest.Source{
				Secret: planted, ErrorBody: errorBody,
				Connect: func(_ *testing.T, intercept interceptor, opts ...tokensource.Option) (func(context.Context) error, func() error) {
					v, _ := newFake()
					v.reply("engine/issue/app", func(w http.ResponseWriter, _ *http.Request) {
						fmt.Fprintf(w, `{"data":{"username":"user-%d","expiration":%[1]d}}`, time.Now().Add(time.Hour).Unix())
					})
					engines := intercept(v)
					client := clientOf(roundTripFunc(func(req *http.Request) (*http.Response, error) {
						if strings.HasPrefix(req.URL.Path, "/v1/auth/") { // the login works throughout
							return v.RoundTrip(req)
						}
						return engines.RoundTrip(req)
					}), "https://vault.test")
					cred := vault.NewCredential(client, vault.Token(func(context.Context) (string, error) {
						v.revoke(planted)
						return v.create(planted), nil
					}), opts...)
					r := tokensource.New(source(cred), opts...)
					return func(ctx context.Context) error { _, err := r.Token(ctx); return err },
						func() error { return errors.Join(r.Close(), cred.Close()) }
				},
			})
		})
	}
}
