package google

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/credfresh/credfresh/internal/adc"
	"github.com/credfresh/credfresh/internal/date"
	"github.com/credfresh/credfresh/internal/peek"
	"github.com/credfresh/credfresh/tokensource"
)

const maxReply = 1 << 20 // as in x/oauth2

// A recorder sends the requests for one token and keeps the last exchange.
// x/oauth2 turns most failures into text, with the reply in it, and sends some
// requests without their context.
type recorder struct {
	ctx  context.Context
	base http.RoundTripper
	file *adc.File // that x/oauth2 is working from, if it is

	secrets []string // of every request
	exchange
}

// An exchange is one request and what came of it.
type exchange struct {
	host  string
	form  url.Values
	err   error          // why no whole reply came
	resp  *http.Response // its body has been read
	body  []byte
	reply reply
}

// A reply has the fields that Google's issuers send.
type reply struct {
	AccessToken  string      `json:"access_token"`
	ExpiresIn    json.Number `json:"expires_in"`
	RefreshToken string      `json:"refresh_token"`
	IDToken      string      `json:"id_token"`

	IAMAccessToken string `json:"accessToken"`
	IAMIDToken     string `json:"token"`
	ExpireTime     string `json:"expireTime"`

	Error       json.RawMessage `json:"error"` // OAuth's code, or an API's object
	Description string          `json:"error_description"`
}

func (r *recorder) client() *http.Client {
	return &http.Client{Transport: r, CheckRedirect: func(_ *http.Request, via []*http.Request) error {
		// Only a bare GET of an assertion is sure to carry no secret.
		if first := via[0]; first.Method != http.MethodGet || len(first.Header) > 0 || first.URL.RawQuery != "" || first.URL.User != nil || len(via) >= 10 {
			return http.ErrUseLastResponse
		}
		return nil
	}}
}

// send makes a request of our own, and returns nil if the reply is a success.
func (r *recorder) send(method, address string, header http.Header, body io.Reader) error {
	req, err := http.NewRequestWithContext(r.ctx, method, address, body)
	if err != nil {
		return tokensource.Permanent(err)
	}
	req.Header = header
	resp, err := r.client().Do(req)
	if err == nil {
		_ = resp.Body.Close() // it is in memory
	}
	if err != nil || resp.StatusCode/100 != 2 {
		return r.failure(err)
	}
	return nil
}

func (r *recorder) RoundTrip(req *http.Request) (*http.Response, error) {
	r.exchange = exchange{host: req.URL.Host, form: peek.Form(req)}
	for _, name := range []string{"assertion", "client_secret", "refresh_token", "subject_token"} {
		r.secrets = append(r.secrets, r.form.Get(name))
	}
	for name := range req.Header {
		if value := req.Header.Get(name); name != "Content-Type" {
			r.secrets = append(r.secrets, value, value[strings.LastIndex(value, " ")+1:])
		}
	}

	resp, err := r.base.RoundTrip(req.WithContext(r.ctx))
	if err == nil {
		defer resp.Body.Close()
		r.body, err = io.ReadAll(io.LimitReader(resp.Body, maxReply+1))
	}
	if err == nil && len(r.body) > maxReply {
		err = errors.New("the reply is larger than 1 MiB")
	}
	if r.err = err; err != nil {
		return nil, err
	}
	_ = json.Unmarshal(r.body, &r.reply) // a field that does not fit stays empty
	r.secrets = append(r.secrets, r.reply.AccessToken, r.reply.RefreshToken, r.reply.IDToken, r.reply.IAMAccessToken, r.reply.IAMIDToken)
	r.resp = &http.Response{StatusCode: resp.StatusCode, Status: resp.Status, Header: resp.Header, Body: io.NopCloser(bytes.NewReader(r.body)), Request: req}
	return r.resp, nil
}

// token makes a Token of what the last reply granted.
func (r *recorder) token(value string, expiry time.Time) (tokensource.Token[string], error) {
	if value == "" || strings.ContainsFunc(value, func(c rune) bool { return c <= ' ' || c > '~' || c == '<' }) {
		return tokensource.Token[string]{}, r.failure(nil)
	}
	if stated, err := date.Parse(r.reply.ExpireTime); err == nil {
		// That is by Google's clock, and so is the Date, which is rounded down.
		expiry = date.Next(stated.In(time.UTC), time.Now())
		if sent, err := http.ParseTime(r.resp.Header.Get("Date")); err == nil {
			expiry = time.Now().Add(expiry.Sub(sent) - time.Second)
		}
	}
	return tokensource.Token[string]{Value: value, Expiry: expiry}, nil
}
