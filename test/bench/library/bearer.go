package library

import (
	"context"
	"net/http"

	googleauth "cloud.google.com/go/auth"
	"cloud.google.com/go/auth/httptransport"
	hashicorpauth "github.com/hashicorp/go-azure-sdk/sdk/auth"
	"golang.org/x/oauth2"
	"k8s.io/client-go/transport"

	"github.com/credfresh/credfresh/test/bench/cloud"
	"github.com/credfresh/credfresh/tokensource"
)

// These libraries cache any source of bearer tokens. Each is given the same
// one: a single call to the issuer, which yields a token and its expiry.
var (
	Credfresh = Library{Name: "credfresh", Ours: true, Connect: func(c *cloud.Cloud) (Client, error) {
		renewer := NewRenewer(c)
		return Client{Call: get((&tokensource.Transport{Renewer: renewer, Base: c}).RoundTrip), Close: renewer.Close}, nil
	}}

	OAuth2 = Library{Name: "x/oauth2", Connect: func(c *cloud.Cloud) (Client, error) {
		return Client{Call: get((&oauth2.Transport{Source: NewOAuth2Cache(c), Base: c}).RoundTrip)}, nil
	}}

	Google = Library{Name: "Google auth", Connect: func(c *cloud.Cloud) (Client, error) {
		client := c.Client()
		credentials := googleauth.NewCredentials(&googleauth.CredentialsOptions{TokenProvider: NewGoogleCache(c)})
		err := httptransport.AddAuthorizationMiddleware(client, credentials)
		return Client{Call: get(client.Do)}, err
	}}

	ClientGo = Library{Name: "client-go", Connect: func(c *cloud.Cloud) (Client, error) {
		return Client{Call: get(transport.ResettableTokenSourceWrapTransport(NewClientGoCache(c))(c).RoundTrip)}, nil
	}}

	HashiCorp = Library{Name: "go-azure-sdk", Connect: func(c *cloud.Cloud) (Client, error) {
		authorizer, err := NewHashiCorpCache(c)
		return Client{Call: get(func(req *http.Request) (*http.Response, error) {
			if err := hashicorpauth.SetAuthHeader(req.Context(), req, authorizer); err != nil {
				return nil, err
			}
			return c.RoundTrip(req)
		})}, err
	}}
)

// NewRenewer returns credfresh's cache of c's tokens.
func NewRenewer(c *cloud.Cloud) *tokensource.Renewer[string] {
	return tokensource.New(tokensource.Func[string](func(context.Context) (tokensource.Token[string], error) {
		token, err := c.Issue()
		return tokensource.Token[string]{Value: token.Value, Expiry: token.Expiry}, err
	}))
}

// NewOAuth2Cache returns x/oauth2's cache of c's tokens.
func NewOAuth2Cache(c *cloud.Cloud) oauth2.TokenSource {
	return oauth2.ReuseTokenSource(nil, oauth2Source{c})
}

// NewGoogleCache returns cloud.google.com/go/auth's cache of c's tokens.
func NewGoogleCache(c *cloud.Cloud) googleauth.TokenProvider {
	return googleauth.NewCachedTokenProvider(googleSource{c}, nil)
}

// NewClientGoCache returns client-go's cache of c's tokens.
func NewClientGoCache(c *cloud.Cloud) transport.ResettableTokenSource {
	return transport.NewCachedTokenSource(oauth2Source{c})
}

// NewHashiCorpCache returns go-azure-sdk's cache of c's tokens.
func NewHashiCorpCache(c *cloud.Cloud) (hashicorpauth.Authorizer, error) {
	return hashicorpauth.NewCachedAuthorizer(hashicorpSource{c})
}

type oauth2Source struct{ *cloud.Cloud }

func (s oauth2Source) Token() (*oauth2.Token, error) {
	token, err := s.Issue()
	if err != nil {
		return nil, err
	}
	return &oauth2.Token{AccessToken: token.Value, TokenType: "Bearer", Expiry: token.Expiry}, nil
}

type googleSource struct{ *cloud.Cloud }

func (s googleSource) Token(context.Context) (*googleauth.Token, error) {
	token, err := s.Issue()
	if err != nil {
		return nil, err
	}
	return &googleauth.Token{Value: token.Value, Expiry: token.Expiry}, nil
}

type hashicorpSource struct{ *cloud.Cloud }

func (s hashicorpSource) Token(context.Context, *http.Request) (*oauth2.Token, error) {
	return oauth2Source(s).Token()
}

func (hashicorpSource) AuxiliaryTokens(context.Context, *http.Request) ([]*oauth2.Token, error) {
	return nil, nil
}
