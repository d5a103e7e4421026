package google_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/google"
	"github.com/credfresh/credfresh/internal/fakecloud/fakegoogle"
	"github.com/credfresh/credfresh/internal/issuertest"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

func TestClientConforms(t *testing.T) {
	tokentest.RunConformance(t, tokentest.Adapter{
		Connect: func(t *testing.T, issuer *tokentest.Issuer, api *tokentest.API, opts ...tokensource.Option) (func(context.Context) error, func() error) {
			hosts := http.NewServeMux()
			hosts.Handle("/token", issuertest.Endpoint(issuer, "Token has been expired or revoked."))
			hosts.Handle("api.test/", api)
			login := fakegoogle.New(time.Hour).User(ann)
			credential, err := google.NewCredential(google.Config{CredentialsFile: login.Save(t), Transport: issuertest.Client(hosts).Transport}, opts...)
			require.NoError(t, err)
			return issuertest.Get(credential.Client()), credential.Close
		},
	})
}

func TestEachKindOfFileJudgesItsIssuer(t *testing.T) {
	for name, kind := range kinds {
		t.Run(name, func(t *testing.T) {
			tokentest.RunSourceConformance(t, tokentest.Source{Person: strings.Contains(name, "user"),
				Connect: func(t *testing.T, intercept func(http.RoundTripper) http.RoundTripper, opts ...tokensource.Option) (func(context.Context) error, func() error) {
					w := world{t, fakegoogle.New(time.Hour)}
					file, _ := kind(w)
					return issuertest.Ask(w.credential(google.Config{CredentialsJSON: file.JSON(), Transport: intercept(w.Cloud)}, opts...).Renewer())
				},
			})
		})
	}
}
