package tokentest_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"testing"

	"github.com/credfresh/credfresh/internal/issuertest"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oauth"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

func TestTheManualsSourceConforms(t *testing.T) {
	fakeIssuer := issuertest.Client(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"access_token":%q,"expires_in":3600}`, rand.Text())
	})).Transport
	newSource := func(transport http.RoundTripper, secret string) tokensource.Source[string] {
		return oauth.ClientCredentials(oauth.Config{
			TokenURL: "https://issuer.test/token", ClientID: "reports", ClientSecret: secret, HTTPClient: &http.Client{Transport: transport},
		})
	}

	tokentest.RunSourceConformance(t, tokentest.Source{
		Secret: "the client's secret",
		Connect: func(_ *testing.T, intercept func(http.RoundTripper) http.RoundTripper, opts ...tokensource.Option) (func(context.Context) error, func() error) {
			renewer := tokensource.New(newSource(intercept(fakeIssuer), "the client's secret"), opts...)
			return func(ctx context.Context) error { _, err := renewer.Token(ctx); return err }, renewer.Close
		},
	})
}
