package rules_test

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"database/sql"
	"database/sql/driver"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/hashicorp/go-azure-sdk/sdk/auth"
	"github.com/hashicorp/go-azure-sdk/sdk/environments"
	vaultapi "github.com/hashicorp/vault/api"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/azure/authorizer"
	"github.com/credfresh/credfresh/cli"
	"github.com/credfresh/credfresh/google"
	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
	"github.com/credfresh/credfresh/internal/fakecloud/fakegithub"
	"github.com/credfresh/credfresh/internal/fakecloud/fakegoogle"
	"github.com/credfresh/credfresh/internal/issuertest"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/github"
	"github.com/credfresh/credfresh/tokensource/grpcauth"
	"github.com/credfresh/credfresh/tokensource/oauth"
	"github.com/credfresh/credfresh/tokensource/oidc"
	"github.com/credfresh/credfresh/tokensource/pgxauth"
	"github.com/credfresh/credfresh/tokensource/redisauth"
	"github.com/credfresh/credfresh/tokensource/share"
	"github.com/credfresh/credfresh/tokensource/share/redisstore"
	"github.com/credfresh/credfresh/tokensource/sqlauth"
	"github.com/credfresh/credfresh/tokensource/tlsauth"
	"github.com/credfresh/credfresh/tokensource/vault"
)

// holdNoSecret lists what is never given a secret, or whose job is to return one.
const holdNoSecret = `
	aws.Identity aws.CallerIdentity
	cli.AzureAccount cli.AzureDeveloperOptions cli.AzureOptions cli.GCloudOptions cli.Azure cli.AzureDeveloper cli.GCloud
	github.ParsePrivateKey metrics.Observer oauth.DeleteLogin oauth.SaveLogin sqlauth.MarkRefusal tokensource.ForRefusal
	tokensource.DelayClose tokensource.IsFatal tokensource.IsOutage tokensource.NeedsLogin tokensource.Logger tokensource.Schedule
	tokensource.MaybeRefused tokensource.Permanent tokensource.Refused tokensource.RetryAfter tokensource.IssuerError tokensource.IssuerStatusError`

type token = tokensource.Token[string]

var keys = aws.Keys{AccessKeyID: "ASIAEXAMPLE", SecretAccessKey: secret, SessionToken: secret}

func must[V any](v V, err error) V {
	if err != nil {
		panic(err)
	}
	return v
}

// A leakySource shows its secret to anything that can see it.
type leakySource[T any] struct{ Value T }

func (s leakySource[T]) Token(context.Context) (tokensource.Token[T], error) {
	return tokensource.Token[T]{Value: s.Value, Expiry: time.Now().Add(time.Hour)}, nil
}

func (s leakySource[T]) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: secret, ExpiresOn: time.Now().Add(time.Hour)}, nil
}

func (s leakySource[T]) Login(context.Context, *vaultapi.Client) (*vaultapi.Secret, error) {
	return &vaultapi.Secret{Auth: &vaultapi.SecretAuth{ClientToken: secret, LeaseDuration: 3600}}, nil
}

// holding returns a Renewer that holds value.
func holding[T any](t *testing.T, value T) *tokensource.Renewer[T] {
	r := tokensource.New(leakySource[T]{value})
	t.Cleanup(func() { _ = r.Close() })
	must(r.Token(t.Context()))
	return r
}

// used prints sources once each has fetched.
func used[T any](t *testing.T, sources ...tokensource.Source[T]) (text string) {
	for _, source := range sources {
		_, err := source.Token(t.Context())
		require.NoError(t, err)
		text += anywhere(source)
	}
	return text
}

// granting answers any request with the secret, in each issuer's field.
var granting = issuertest.Client(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = fmt.Fprintf(w, `{"id":1,"token":%[1]q,"access_token":%[1]q,"refresh_token":%[1]q,"expires_in":3600,"data":{"password":%[1]q}}`, secret)
}))

func planted(context.Context) (string, error) { return secret, nil }

func sent(t *testing.T, transport http.RoundTripper) http.RoundTripper {
	require.NoError(t, issuertest.Get(&http.Client{Transport: transport})(t.Context()))
	return transport
}

// exported prints each exported type and the result of each constructor, with secrets in them.
var exported = map[string]func(*testing.T) string{
	"tokensource.Token": func(*testing.T) string { return asData(token{Value: secret}) },
	"tokensource.New tokensource.Renewer tokensource.Call": func(t *testing.T) string {
		r := holding(t, secret)
		return anywhere(r) + anywhere(must(r.Begin(t.Context())))
	},
	"tokensource.Event tokensource.Status tokensource.ExpiredTokenError": func(t *testing.T) string {
		events := make(chan tokensource.Event, 100)
		r := tokensource.New(leakySource[string]{secret}, tokensource.WithRetryBudget(time.Millisecond), tokensource.WithObserver(func(e tokensource.Event) { events <- e }))
		err := r.Do(t.Context(), func(_ context.Context, refused token) error { return tokensource.Refused(errors.New(refused.Value)) })
		var expired *tokensource.ExpiredTokenError
		require.ErrorAs(t, err, &expired)
		text := anywhere(expired) + anywhere(r.Status()) + anywhere(r)
		require.NoError(t, r.Close())
		for len(events) > 0 {
			text += anywhere(<-events)
		}
		return text
	},
	"tokensource.NewGroup tokensource.Group": func(t *testing.T) string {
		g := tokensource.NewGroup(func(string) tokensource.Source[string] { return leakySource[string]{secret} })
		defer g.Close()
		must(g.Renewer("tenant").Token(t.Context()))
		return anywhere(g) + anywhere(g.Renewer("tenant"))
	},
	"tokensource.Derive": func(t *testing.T) string {
		return used(t, tokensource.Derive(holding(t, secret), func(_ context.Context, parent token) (token, error) { return parent, nil }))
	},
	"tokensource.Transport": func(t *testing.T) string {
		return anywhere(sent(t, &tokensource.Transport{Renewer: holding(t, secret), Base: granting.Transport}))
	},
	"tokensource.PasswordGuard": func(t *testing.T) string {
		guard := new(tokensource.PasswordGuard)
		must(guard.Begin(t.Context(), secret))(tokensource.Permanent(errors.New("refused")))
		return anywhere(guard)
	},

	"aws.Keys": func(*testing.T) string { return asData(keys) },
	"aws.Default aws.LoadConfig": func(t *testing.T) string {
		isolateAWS(t, "AWS_ACCESS_KEY_ID", "AKIAEXAMPLE", "AWS_SECRET_ACCESS_KEY", secret)
		provider := must(aws.LoadConfig(t.Context())).Credentials // the rest of a Config is the SDK's
		must(provider.Retrieve(t.Context()))
		return used(t, aws.Default()) + anywhere(provider)
	},
	"aws.FromProvider aws.FromLoader aws.AssumeRole aws.WebIdentity": func(t *testing.T) string {
		cloud := fakeaws.New()
		cfg, issued := cloud.Config(), cloud.Issue(0)
		cfg.Credentials = credentials.NewStaticCredentialsProvider("AKIAEXAMPLE", secret, "")
		return used(t, aws.FromProvider(cfg.Credentials), aws.FromLoader(func(context.Context) (awssdk.Config, error) { return cfg, nil }),
			aws.AssumeRole(cfg, holding(t, aws.Keys{AccessKeyID: issued.AccessKeyID, SecretAccessKey: secret}), role), aws.WebIdentity(cfg, role, planted))
	},
	"aws.EKSToken aws.RDSToken": func(t *testing.T) string {
		return used(t, aws.EKSToken(holding(t, keys), "eu-west-1", "prod"), aws.RDSToken(holding(t, keys), "db.test:5432", "eu-west-1", "app"))
	},
	"aws.Transport": func(t *testing.T) string {
		return anywhere(sent(t, &aws.Transport{Renewer: holding(t, keys), Service: "es", Region: "eu-west-1", Base: granting.Transport}))
	},

	"azure.Config azure.ConfigFromEnv": func(t *testing.T) string {
		t.Setenv("ARM_CLIENT_SECRET", secret)
		return asData(must(azure.ConfigFromEnv())) + asData(azure.Config{
			Certificate: []byte(secret), CertificatePassword: secret, OIDCToken: secret, OIDCRequestToken: secret, OIDCRequestURL: "https://job:" + secret + "@ci.test/",
		})
	},
	"azure.Credential azure.NewCredential azure.Wrap azure.WrapManagedIdentity authorizer.Authorizer authorizer.New authorizer.Wrap": func(t *testing.T) (text string) {
		cloud := fakecloud.New(fakecloud.Options{})
		cloud.Issuer.SetSecret(secret)
		for _, cred := range []*azure.Credential{
			azure.Wrap(leakySource[string]{secret}), azure.WrapManagedIdentity(leakySource[string]{secret}),
			must(azure.NewCredential(azure.Config{
				TenantID: fakecloud.TenantID, ClientID: fakecloud.ClientID, ClientSecret: secret,
				ClientOptions: azcore.ClientOptions{Transport: cloud}, DisableInstanceDiscovery: true,
			})),
		} {
			inner := must(authorizer.New(cred, environments.AzurePublic().ResourceManager))
			outer := must(authorizer.Wrap(struct{ auth.Authorizer }{inner}))
			must(outer.Token(t.Context(), nil))
			text += anywhere(cred) + anywhere(cred.Policy()) + anywhere(inner) + anywhere(outer)
			require.NoError(t, errors.Join(outer.Close(), cred.Close()))
		}
		return text
	},
	"azure.Refusal": func(*testing.T) string {
		return anywhere(azure.Refusal(&http.Response{StatusCode: http.StatusUnauthorized, Body: http.NoBody, Header: http.Header{"Www-Authenticate": {"Bearer " + secret}}}))
	},

	"cli.Program cli.Command cli.Parsed": func(*testing.T) string {
		p := cli.Program{Path: "login", Args: []string{"--password", secret}, Env: []string{"PASSWORD=" + secret}}
		return asData(p) + anywhere(p.Source()) + anywhere(cli.Command("login", secret)) + anywhere(cli.Parsed[string](p, nil))
	},

	"google.Config google.Credential google.NewCredential": func(t *testing.T) string {
		c := google.Config{CredentialsJSON: fakegoogle.New(time.Hour).User("ann").With("refresh_token", secret).JSON(), Transport: granting.Transport}
		cred := must(google.NewCredential(c))
		defer cred.Close()
		return asData(google.Config{CredentialsJSON: []byte(secret)}) + anywhere(sent(t, cred.Client().Transport)) + anywhere(cred)
	},

	"github.Config github.App": func(t *testing.T) string {
		c := github.Config{AppID: "1", Owner: "acme", PrivateKey: fakegithub.Key(), APIURL: "https://app:" + secret + "@ghe.test", HTTPClient: granting}
		return asData(c) + used(t, github.App(c))
	},

	"oauth.Config oauth.ClientCredentials oauth.RefreshToken oauth.StoredLogin oauth.TokenExchange oauth.JWTBearer": func(t *testing.T) string {
		c := oauth.Config{TokenURL: "https://app:" + secret + "@issuer.test/token", ClientID: "app", ClientSecret: secret, Params: url.Values{"key": {secret}}, HTTPClient: granting}
		store := share.Dir(t.TempDir())
		require.NoError(t, oauth.SaveLogin(t.Context(), store, "login", secret))
		return asData(c) + asData(oauth.Config{PrivateKey: fakegithub.Key()}) + used(t, oauth.ClientCredentials(c), oauth.RefreshToken(c, secret),
			oauth.StoredLogin(c, store, "login"), oauth.TokenExchange(c, "jwt", planted), oauth.JWTBearer(c, planted))
	},
	"oauth.FromFunc oauth.FromTokenSource oauth.NewClient oauth.TokenSource": func(t *testing.T) string {
		theirs := &oauth2.Token{AccessToken: secret, RefreshToken: secret}
		return anywhere(oauth.NewClient(holding(t, secret))) + anywhere(oauth.TokenSource(holding(t, secret))) +
			used(t, oauth.FromTokenSource(oauth2.StaticTokenSource(theirs)), oauth.FromFunc(func(context.Context) (*oauth2.Token, error) { return theirs, nil }))
	},
	"oidc.File oidc.GitHubActions": func(t *testing.T) string {
		t.Setenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN", secret)
		return anywhere(oidc.File(secret)) + anywhere(oidc.GitHubActions(""))
	},

	"share.Dir share.NewStore share.Source redisstore.New": func(t *testing.T) string {
		client := redis.NewClient(&redis.Options{Addr: "127.0.0.1:1", Password: secret})
		defer client.Close()
		store := share.Dir(t.TempDir())
		return used(t, share.Source(leakySource[string]{secret}, store, "key")) + anywhere(store) + anywhere(must(redisstore.New(client, []byte(secret + secret)[:32])))
	},
	"grpcauth.DialOptions": func(t *testing.T) string { return anywhere(grpcauth.DialOptions(holding(t, secret))) },
	"sqlauth.Connector": func(t *testing.T) (text string) {
		synctest.Test(t, func(t *testing.T) {
			connector := sqlauth.Connector(holding(t, secret), func(string) (driver.Connector, error) { return nil, errors.New("no database") })
			defer sql.OpenDB(connector).Close()
			_, err := connector.Connect(t.Context())
			synctest.Wait() // for its goroutine, since fmt reads fields without a lock
			text = anywhere(connector) + anywhere(err)
		})
		return text
	},
	"pgxauth.NewPool pgxauth.Pool": func(t *testing.T) string {
		pool := must(pgxauth.NewPool(t.Context(), must(pgxpool.ParseConfig("postgres://app@127.0.0.1:1/app")), holding(t, secret), pgxauth.Password))
		defer pool.Close()
		require.Error(t, pool.Ping(t.Context()))
		return anywhere(pool)
	},
	"redisauth.NewProvider": func(t *testing.T) string {
		return anywhere(redisauth.NewProvider(holding(t, secret), func(password string) (string, string) { return "app", password }))
	},
	"vault.Credential vault.NewCredential vault.Secret vault.Issue": func(t *testing.T) string {
		cred := vault.NewCredential(must(vaultapi.NewClient(&vaultapi.Config{Address: "https://vault.test", HttpClient: granting})), leakySource[string]{secret})
		defer cred.Close()
		return used(t, vault.Secret[struct{ Password string }](cred, "kv/app"),
			vault.Issue[struct{ Password string }](cred, "pki/issue/app", map[string]any{"private_key": secret})) + anywhere(cred)
	},
	"vault.Token": func(t *testing.T) string {
		method, lookup := vault.Token(planted), issuertest.Client(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, `{"data":{"ttl":60}}`) }))
		must(method.Login(t.Context(), must(vaultapi.NewClient(&vaultapi.Config{Address: "https://vault.test", HttpClient: lookup}))))
		return anywhere(method)
	},
	"tlsauth.Files tlsauth.NewTransport": func(t *testing.T) string {
		key, file, template := fakegithub.Key(), filepath.Join(t.TempDir(), "pair.pem"), &x509.Certificate{NotAfter: time.Now().Add(time.Hour)}
		require.NoError(t, os.WriteFile(file, append(
			pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))}),
			pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})...), 0o600))
		source := tlsauth.Files(file, file)
		transport := tlsauth.NewTransport(holding(t, must(source.Token(t.Context())).Value), &http.Transport{
			DialContext: func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("no network") },
		})
		require.ErrorContains(t, issuertest.Get(&http.Client{Transport: transport})(t.Context()), "no network")
		return used(t, source) + anywhere(transport)
	},
}
