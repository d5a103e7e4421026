package oauth

import (
	"context"
	"net/http"
	"time"

	"golang.org/x/oauth2"

	"github.com/credfresh/credfresh/tokensource"
)

// NewClient returns a client that sends r's token with each request and, on a
// 401, replaces the token and replays the request: once, or twice if the first
// replacement came from a store. For a base transport of your own, build the
// client from a [tokensource.Transport].
func NewClient(r *tokensource.Renewer[string]) *http.Client {
	return &http.Client{Transport: &tokensource.Transport{Renewer: r}}
}

// TokenSource returns r as an [oauth2.TokenSource], for libraries that take
// one. Prefer [NewClient] where they take a client, since this interface has
// no context and cannot report a refused token. A call that must wait ends
// when r gives up or is closed.
//
// A token's Expiry is brought forward so that a cache in front, such as the
// one that [oauth2.NewClient] adds, asks again when r renews.
func TokenSource(r *tokensource.Renewer[string]) oauth2.TokenSource { return tokenSource{r} }

type tokenSource struct{ renewer *tokensource.Renewer[string] }

const (
	// cacheMargin is how long before Expiry x/oauth2 drops a token.
	cacheMargin = 10 * time.Second
	// recheck is how long a cache may keep a token whose renewal is overdue.
	recheck = time.Second
)

func (s tokenSource) Token() (*oauth2.Token, error) {
	token, err := s.renewer.Token(context.Background())
	if err != nil {
		return nil, err
	}
	expiry := time.Now().Add(max(time.Until(token.RenewAt), recheck) + cacheMargin)
	if token.Expiry.Before(expiry) && !token.ExpiryAssumed {
		expiry = token.Expiry
	}
	return &oauth2.Token{AccessToken: token.Value, TokenType: "Bearer", Expiry: expiry}, nil
}
