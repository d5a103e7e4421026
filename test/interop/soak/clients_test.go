//go:build linux

package soak_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/cli"
	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oauth"
	"github.com/credfresh/credfresh/tokensource/share"
)

// A call makes one request.
type call func(context.Context) error

// clients returns a call through each Source and adapter, and a function that closes all.
func clients(t *testing.T, s servers, b backends, e endpoint, observe tokensource.Option) (map[string]call, func()) {
	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM(s.Certificate))
	base := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	scopes := []string{s.Azure + "/.default"}

	calls, closers := connections(t, b, observe)
	bearer := func(src tokensource.Source[string]) call {
		r := tokensource.New(src, observe)
		closers = append(closers, r)
		client := &http.Client{Transport: &tokensource.Transport{Renewer: r, Base: base.Transport}}
		return func(context.Context) error { return succeeded(client.Get(s.Azure + "/ping")) }
	}
	issuer := oauth.ClientCredentials(oauth.Config{
		TokenURL: s.Azure + "/" + fakecloud.TenantID + "/oauth2/v2.0/token",
		ClientID: fakecloud.ClientID, ClientSecret: fakecloud.ClientSecret, Scopes: scopes, HTTPClient: base,
	})
	store := share.Dir(filepath.Join(t.TempDir(), "tokens"))

	// Each of this Source's tokens passes through a child process.
	file := filepath.Join(t.TempDir(), "token")
	command := tokensource.Func[string](func(ctx context.Context) (tokensource.Token[string], error) {
		token, err := issuer.Token(ctx)
		if err = errors.Join(err, os.WriteFile(file, []byte(token.Value), 0o600)); err != nil {
			return token, err
		}
		printed, err := cli.Command("cat", file).Token(ctx)
		token.Value = printed.Value
		return token, err
	})

	config := azure.Config{TenantID: fakecloud.TenantID, ClientID: fakecloud.ClientID, ClientSecret: fakecloud.ClientSecret}
	config.ClientOptions.Cloud.ActiveDirectoryAuthorityHost, config.ClientOptions.Transport = s.Azure, base
	cred, err := azure.NewCredential(config, observe)
	require.NoError(t, err)
	pipeline := runtime.NewPipeline("soak", "v0.0.0",
		runtime.PipelineOptions{PerRetry: []policy.Policy{runtime.NewBearerTokenPolicy(cred, scopes, nil)}},
		&policy.ClientOptions{Transport: base, PerRetryPolicies: []policy.Policy{cred.Policy()}})

	signed := func(url, secret string) call {
		keys := tokensource.New(aws.FromProvider(endpointcreds.New(url, func(o *endpointcreds.Options) {
			o.HTTPClient, o.AuthorizationToken = base, secret
		})), observe)
		closers = append(closers, keys)
		cfg := awssdk.Config{Region: fakeaws.Region, BaseEndpoint: &s.AWS, HTTPClient: base}
		aws.Configure(&cfg, keys)
		return func(ctx context.Context) error { _, err := aws.CallerIdentity(ctx, cfg); return err }
	}
	closers = append(closers, cred)

	maps.Copy(calls, map[string]call{
		"oauth":    bearer(issuer),
		"shared 1": bearer(share.Source(issuer, store, "soak")),
		"shared 2": bearer(share.Source(issuer, store, "soak")),
		"command":  bearer(command),
		"azure": func(ctx context.Context) error {
			req, err := runtime.NewRequest(ctx, http.MethodGet, s.Azure+"/ping")
			if err != nil {
				return err
			}
			return succeeded(pipeline.Do(req))
		},
		"aws":             signed(s.AWS+fakeaws.ContainerPath, ""),
		"credfresh serve": signed(e.url, e.secret),
	})
	return calls, func() {
		for _, c := range closers {
			require.NoError(t, c.Close())
		}
		base.CloseIdleConnections()
	}
}

func succeeded(resp *http.Response, err error) error {
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return errors.New(resp.Status)
	}
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}
