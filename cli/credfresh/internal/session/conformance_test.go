package session

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/smithy-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/endpoint"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

// A pipeListener is a network in memory, on which virtual time can pass.
type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (l *pipeListener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1} }

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	select {
	case l.conns <- server:
		return client, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// serveInMemory returns a Session with no credential yet, and a client that reaches it.
func serveInMemory(t *testing.T) (*Session, *http.Client) {
	listener := &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
	s := newSession(t.Context(), Plan{}, listener)
	s.opener = &Opener{}
	t.Cleanup(s.Close)
	return s, &http.Client{Transport: &http.Transport{DialContext: listener.dial}}
}

// keep gets cred's first value, and has s renew it and close it.
func keep(t *testing.T, s *Session, cred *credential.Credential) *credential.Credential {
	s.opener.opened = append(s.opener.opened, cred)
	_, err := cred.Get(t.Context())
	require.NoError(t, err)
	s.guard.Keep(cred)
	return cred
}

func get[T any](ctx context.Context, cred *credential.Credential, convert func(credential.Value) tokensource.Token[T]) (tokensource.Token[T], error) {
	value, err := cred.Get(ctx)
	return convert(value), err
}

var quiet = tokensource.WithLogger(slog.New(slog.DiscardHandler))

// A route serves issuer's tokens, and returns how a program with no cache gets one.
type route func(t *testing.T, s *Session, client *http.Client, issuer *tokentest.Issuer, opts ...tokensource.Option) func(context.Context) (string, error)

var routes = map[string]route{"aws": awsRoute, "azure": azureRoute, "google": googleRoute}

func awsRoute(t *testing.T, s *Session, client *http.Client, issuer *tokentest.Issuer, opts ...tokensource.Option) func(context.Context) (string, error) {
	cred := keep(t, s, credential.OfKeys(&credential.Spec{}, tokensource.New(tokensource.Func[aws.Keys](func(ctx context.Context) (tokensource.Token[aws.Keys], error) {
		token, err := issuer.Token(ctx)
		return tokensource.Token[aws.Keys]{Value: aws.Keys{AccessKeyID: "ASIA1", SecretAccessKey: "secret", SessionToken: token.Value}, Expiry: token.Expiry}, err
	}), opts...)))

	address, secret := s.host.Server.ServeAWS(func(ctx context.Context) (tokensource.Token[aws.Keys], error) {
		return get(ctx, cred, credential.AsKeys)
	}, nil)
	provider := endpointcreds.New(address, func(o *endpointcreds.Options) {
		o.AuthorizationToken, o.HTTPClient, o.Retryer = secret, client, awssdk.NopRetryer{}
	})
	return func(ctx context.Context) (string, error) {
		keys, err := provider.Retrieve(ctx)
		var said smithy.APIError
		if errors.As(err, &said) {
			err = refusalOf(said.ErrorCode(), said.ErrorMessage())
		}
		return keys.SessionToken, err
	}
}

func azureRoute(t *testing.T, s *Session, client *http.Client, issuer *tokentest.Issuer, opts ...tokensource.Option) func(context.Context) (string, error) {
	cred := keep(t, s, credential.OfToken(&credential.Spec{}, tokensource.New(issuer, opts...)))
	_, _, address := s.host.Server.ServeAzure(func(ctx context.Context, _ endpoint.AzureRequest) (tokensource.Token[string], error) {
		return get(ctx, cred, credential.AsToken)
	})
	return func(ctx context.Context) (string, error) {
		return askForToken(ctx, client, http.MethodGet, address+"?resource=api://app", nil)
	}
}

func googleRoute(t *testing.T, s *Session, client *http.Client, issuer *tokentest.Issuer, opts ...tokensource.Option) func(context.Context) (string, error) {
	cred := keep(t, s, credential.OfToken(&credential.Spec{}, tokensource.New(issuer, opts...)))
	account := s.host.Server.ServeGoogle(func(ctx context.Context, _ []string) (tokensource.Token[string], error) {
		return get(ctx, cred, credential.AsToken)
	})
	return func(ctx context.Context) (string, error) {
		return askForToken(ctx, client, http.MethodPost, account.TokenURL, url.Values{"subject_token": {account.Source.Headers["X-Credfresh-Secret"]}})
	}
}

func askForToken(ctx context.Context, client *http.Client, method, address string, form url.Values) (string, error) {
	req, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(form.Encode()))
	if err != nil {
		return "", err
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	resp, err := client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	var body struct {
		Token   string `json:"access_token"`
		Code    string `json:"error"`
		Message string `json:"error_description"`
	}
	if err := json.NewDecoder(resp.Body).Decode(&body); err != nil || resp.StatusCode == http.StatusOK {
		return body.Token, err
	}
	return "", refusalOf(body.Code, body.Message)
}

// refusalOf reads a refusal as a program would, since no Go type crosses the wire.
func refusalOf(code, message string) error {
	switch cause := errors.New(message); code {
	case "LoginNeeded", "invalid_grant":
		advice, _, _ := strings.Cut(strings.TrimPrefix(message, "credfresh: "), " (")
		return &tokensource.ExpiredTokenError{Err: cause, Hint: advice}
	case "IssuerUnavailable", "temporarily_unavailable":
		return &tokensource.ExpiredTokenError{Err: cause, Outage: true}
	default:
		return fmt.Errorf("%s: %w", code, cause)
	}
}

func TestTheEndpointConforms(t *testing.T) {
	for name, serve := range routes {
		t.Run(name, func(t *testing.T) {
			tokentest.RunConformance(t, tokentest.Adapter{
				NoReplay: true,
				Connect: func(t *testing.T, issuer *tokentest.Issuer, api *tokentest.API, opts ...tokensource.Option) (func(context.Context) error, func() error) {
					s, client := serveInMemory(t)
					get := serve(t, s, client, issuer, opts...)
					request := func(ctx context.Context) error {
						token, err := get(ctx)
						if err != nil {
							return err
						}
						return api.Call(ctx, tokensource.Token[string]{Value: token})
					}
					return request, func() error { s.Close(); return nil }
				},
			})
		})
	}
}

func TestTwoHundredClientsCostOneFetchForEachRenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer := tokentest.NewIssuer(tokentest.Script{Latency: 2 * time.Second})
		s, client := serveInMemory(t)
		get := awsRoute(t, s, client, issuer)
		for renewals := range 4 {
			var clients sync.WaitGroup
			for range 200 {
				clients.Go(func() {
					_, err := get(t.Context())
					assert.NoError(t, err)
				})
			}
			clients.Wait()
			time.Sleep(time.Minute)
			assert.Len(t, issuer.Fetches(), 1+renewals)
			time.Sleep(time.Until(issuer.Fetches()[renewals].Add(40*time.Minute + 3*time.Second))) // the next fetch is under way
		}
	})
}

func TestATokenStaysFreshForAProgramThatNeverAsks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer := tokentest.NewIssuer(tokentest.Script{Latency: 2 * time.Second})
		s, client := serveInMemory(t)
		get := awsRoute(t, s, client, issuer, quiet)
		time.Sleep(12 * time.Hour)

		issuer.Outage(0, time.Hour) // so that only a token at hand will do
		_, err := get(t.Context())
		assert.NoError(t, err)
	})
}

func TestARefusalIsForgottenOnceTheProgramIsServedAgain(t *testing.T) {
	for name, serve := range routes {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				issuer := tokentest.NewIssuer(tokentest.Script{})
				s, client := serveInMemory(t)
				get := serve(t, s, client, issuer, quiet)
				issuer.LogOut()
				time.Sleep(2 * time.Hour)
				_, err := get(t.Context())
				assert.ErrorContains(t, err, "credfresh: ")
				assert.True(t, tokensource.NeedsLogin(s.host.Server.Refusal()))

				issuer.LogIn()
				time.Sleep(time.Minute)
				_, err = get(t.Context())
				assert.NoError(t, err)
				assert.NoError(t, s.host.Server.Refusal())
			})
		})
	}
}
