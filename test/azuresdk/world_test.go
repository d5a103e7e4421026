// Package azuresdk_test tries package azure, and the fake Azure, on generated
// clients, which the root module does not require.
package azuresdk_test

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/tokensource"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// plainSecret returns azidentity's own credential.
func plainSecret(c *fakecloud.Cloud) azcore.TokenCredential {
	return must(azidentity.NewClientSecretCredential(fakecloud.TenantID, fakecloud.ClientID, fakecloud.ClientSecret,
		&azidentity.ClientSecretCredentialOptions{ClientOptions: azcore.ClientOptions{Transport: c}, DisableInstanceDiscovery: true}))
}

// eitherLogin runs test in virtual time with a Credential from each
// constructor, on one-hour tokens and a create that takes three hours.
func eitherLogin(t *testing.T, test func(*testing.T, *fakecloud.Cloud, *azure.Credential)) {
	quiet := tokensource.WithLogger(slog.New(slog.DiscardHandler))
	for name, login := range map[string]func(*fakecloud.Cloud) *azure.Credential{
		"Wrap": func(c *fakecloud.Cloud) *azure.Credential { return azure.Wrap(plainSecret(c), quiet) },
		"NewCredential": func(c *fakecloud.Cloud) *azure.Credential {
			return must(azure.NewCredential(azure.Config{
				TenantID: fakecloud.TenantID, ClientID: fakecloud.ClientID, ClientSecret: fakecloud.ClientSecret,
				ClientOptions: azcore.ClientOptions{Transport: c}, DisableInstanceDiscovery: true,
			}, quiet))
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := fakecloud.New(fakecloud.Options{OperationTime: 3 * time.Hour, PollInterval: 45 * time.Second})
				cred := login(c)
				defer cred.Close()
				test(t, c, cred)
			})
		})
	}
}

type credentialFunc func(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error)

func (f credentialFunc) GetToken(ctx context.Context, request policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return f(ctx, request)
}

// A transportFunc answers a client's requests in memory.
type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) Do(req *http.Request) (*http.Response, error) { return f(req) }

func replying(status int, body string, header ...string) transportFunc {
	return func(req *http.Request) (*http.Response, error) {
		resp := &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body)), Request: req}
		for i := 0; i < len(header); i += 2 {
			resp.Header.Add(header[i], header[i+1])
		}
		return resp, nil
	}
}
