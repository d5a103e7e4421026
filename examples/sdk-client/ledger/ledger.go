// Package ledger is the SDK of an imaginary bookkeeping service. All that it
// does about tokens is in LogIn, New and LoggedOut.
package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oauth"
	"github.com/credfresh/credfresh/tokensource/share"
)

// LoggedOut reports whether err means that the login no longer works. A token
// that ran out while the service was out of reach does not mean that.
func LoggedOut(err error) bool {
	var expired *tokensource.ExpiredTokenError
	return errors.As(err, &expired) && !expired.Outage
}

// Config says where the service and the login are.
type Config struct {
	URL       string
	LoginDir  string            // every process that names this folder shares the login
	Transport http.RoundTripper // optional
}

// LogIn saves the refresh token that a person got from the service.
func LogIn(ctx context.Context, c Config, refreshToken string) error {
	return oauth.SaveLogin(ctx, share.Dir(c.LoginDir), c.URL, refreshToken)
}

// A Client calls the service. It is safe for concurrent use.
type Client struct {
	url     string
	http    *http.Client
	renewer *tokensource.Renewer[string]
}

// New returns a Client that uses the saved login.
func New(c Config, opts ...tokensource.Option) *Client {
	source := oauth.StoredLogin(oauth.Config{
		TokenURL:   c.URL + "/token",
		ClientID:   "ledger-sdk",
		Hint:       `run "ledger login"`,
		HTTPClient: &http.Client{Transport: c.Transport},
	}, share.Dir(c.LoginDir), c.URL)
	renewer := tokensource.New(source, append([]tokensource.Option{tokensource.WithName("ledger")}, opts...)...)
	return &Client{
		url:     c.URL,
		http:    &http.Client{Transport: &tokensource.Transport{Renewer: renewer, Base: c.Transport}},
		renewer: renewer,
	}
}

// Close waits until any refresh under way has been saved.
func (c *Client) Close() error { return c.renewer.Close() }

// An Invoice is one entry in the ledger.
type Invoice struct {
	Number int `json:"number"`
	Cents  int `json:"cents"`
}

// Invoices lists every invoice, however long the caller takes over each. The
// sequence ends at the first error.
func (c *Client) Invoices(ctx context.Context) iter.Seq2[Invoice, error] {
	return func(yield func(Invoice, error) bool) {
		for cursor, more := "", true; more; more = cursor != "" {
			p, err := c.page(ctx, cursor)
			if err != nil {
				yield(Invoice{}, err)
				return
			}
			for _, invoice := range p.Invoices {
				if !yield(invoice, nil) {
					return
				}
			}
			cursor = p.Next
		}
	}
}

type page struct {
	Invoices []Invoice `json:"invoices"`
	Next     string    `json:"next"`
}

func (c *Client) page(ctx context.Context, cursor string) (page, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.url+"/invoices?cursor="+url.QueryEscape(cursor), nil)
	if err != nil {
		return page{}, err
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return page{}, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return page{}, fmt.Errorf("listing invoices: %s", resp.Status)
	}
	var p page
	err = json.NewDecoder(resp.Body).Decode(&p)
	return p, err
}
