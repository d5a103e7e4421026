package login

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"golang.org/x/oauth2"

	"github.com/credfresh/credfresh/internal/issuer"
)

// A poster answers one of x/oauth2's requests with the fields of a reply.
type poster func(address string, form url.Values) (fields, error)

// fields are all that x/oauth2 is shown of a reply. It reads fewer forms of one than
// [issuer.Reply] does, and quotes whatever it cannot read.
type fields struct {
	Error string `json:"error,omitempty"`

	AccessToken  string `json:"access_token,omitempty"`
	RefreshToken string `json:"refresh_token,omitempty"`
	IDToken      string `json:"id_token,omitempty"`

	DeviceCode  string `json:"device_code,omitempty"`
	UserCode    string `json:"user_code,omitempty"`
	URL         string `json:"verification_uri,omitempty"`
	URLWithCode string `json:"verification_uri_complete,omitempty"`
	ExpiresIn   uint64 `json:"expires_in,omitempty"`
	Interval    uint64 `json:"interval,omitempty"`
}

// in returns a context under which x/oauth2 sends its requests to p.
func (p poster) in(ctx context.Context) context.Context {
	return context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Transport: p})
}

func (p poster) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := req.ParseForm(); err != nil {
		return nil, err
	}
	reply, err := p(req.URL.String(), req.PostForm)
	if err != nil {
		return nil, err
	}
	body, err := json.Marshal(reply)
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(body))}, err
}

// posterError takes off what net/http has put around a poster's error.
func posterError(err error) error {
	if wrapper := new(url.Error); errors.As(err, &wrapper) {
		return wrapper.Err
	}
	return err
}

// redeem trades a code for tokens.
func (c *client) redeem(ctx context.Context, address string, form url.Values) (fields, error) {
	reply, err := c.post(ctx, address, form)
	if err != nil {
		return fields{}, err
	}
	if reply.Field("access_token") == "" {
		return fields{}, reply.Unusable("no token")
	}
	return fields{AccessToken: reply.Field("access_token"), RefreshToken: reply.Field("refresh_token"), IDToken: reply.Field("id_token")}, nil
}

// seconds returns zero for a number that would overflow x/oauth2's timer, or make it panic.
func seconds(reply *issuer.Reply, name string) uint64 {
	n, err := strconv.ParseUint(reply.Field(name), 10, 24)
	if err != nil {
		return 0
	}
	return n
}
