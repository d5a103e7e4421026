package tokensource

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
)

// Transport is an [http.RoundTripper] that sends a Renewer's token as a
// bearer token. It must not be copied after first use.
//
// On a 401 it replaces the token and, if the body can be sent again, replays
// the request once. A 401 that says "expired" ends, if no token will do, in an
// [*ExpiredTokenError]. Any other 401 never waits for grace and comes back
// with its body whole, unless the Source failed fatally, which is the more
// useful answer. A 401 also comes back when the token was replaced but the
// body could not be sent again.
//
// Along a chain of redirects, the token goes only to the scheme, host and
// port that the chain began at.
type Transport struct {
	// Renewer supplies the token. It is required.
	Renewer *Renewer[string]

	// Base sends the requests. If it is nil, [http.DefaultTransport] does.
	Base http.RoundTripper

	// AllowHTTP lets the token travel over plain HTTP to hosts other than
	// loopback, where anyone on the path can read it.
	AllowHTTP bool

	header atomic.Pointer[bearerHeader] // spares each request a copy of the token
}

type bearerHeader struct{ token, value string }

var errNoReplay = errors.New("the body cannot be sent again")

// RoundTrip sends a copy of req with the token, and leaves req as it was.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if !atFirstOrigin(req) {
		return t.roundTrip(req, req)
	}
	if err := t.check(req); err != nil {
		closeBody(req.Body)
		return nil, &finalError{mark: mark{Permanent(err)}}
	}

	var resp *http.Response
	sent := false
	err := t.Renewer.Do(req.Context(), func(_ context.Context, token Token[string]) (err error) {
		body := req.Body
		if sent {
			if body, err = rewind(req); err != nil {
				return err
			}
			closeBody(resp.Body)
		}
		sent = true
		if resp, err = t.roundTrip(req, t.authorize(req, body, token.Value)); err != nil {
			return err
		}
		return refusalIn(resp)
	})
	if err == nil {
		return resp, nil
	}
	if resp != nil && (errors.As(err, new(*refusalError)) || errors.Is(err, errNoReplay)) {
		return resp, nil
	}
	if !sent {
		closeBody(req.Body)
	} else if resp != nil {
		closeBody(resp.Body)
	}
	return nil, err
}

// CloseIdleConnections passes the call on to Base, for [http.Client].
func (t *Transport) CloseIdleConnections() {
	if base, ok := t.base().(interface{ CloseIdleConnections() }); ok {
		base.CloseIdleConnections()
	}
}

func (t *Transport) base() http.RoundTripper {
	if t.Base == nil {
		return http.DefaultTransport
	}
	return t.Base
}

func (t *Transport) check(req *http.Request) error {
	switch {
	case t.Renewer == nil:
		return errors.New("tokensource: Transport has no Renewer")
	case !t.AllowHTTP && !confidential(req.URL):
		return fmt.Errorf("%s: will not send the token to %s over plain HTTP; use https or set Transport.AllowHTTP",
			t.Renewer.name, req.URL.Host)
	}
	return nil
}

// roundTrip sends out in place of req. The response points back to req, which
// holds no token and is the link that atFirstOrigin follows.
func (t *Transport) roundTrip(req, out *http.Request) (*http.Response, error) {
	resp, err := t.base().RoundTrip(out)
	if err != nil {
		return nil, err
	}
	resp.Request = req
	return resp, nil
}

// authorize returns a copy of req with the given body and token.
func (t *Transport) authorize(req *http.Request, body io.ReadCloser, token string) *http.Request {
	header := t.header.Load()
	if header == nil || header.token != token {
		header = &bearerHeader{token, "Bearer " + token}
		t.header.Store(header)
	}
	out := &struct { // one allocation for both
		http.Request
		authorization [1]string
	}{*req, [1]string{header.value}}
	out.Body = body
	out.Header = make(http.Header, len(req.Header)+1)
	for name, values := range req.Header {
		out.Header[name] = values[:len(values):len(values)] // so that an append copies
	}
	out.Header["Authorization"] = out.authorization[:]
	return &out.Request
}

// rewind returns req's body from its start.
func rewind(req *http.Request) (io.ReadCloser, error) {
	if req.Body == nil || req.Body == http.NoBody {
		return req.Body, nil
	}
	if req.GetBody != nil {
		if body, err := req.GetBody(); err == nil {
			return body, nil
		}
	}
	return nil, errNoReplay
}

func closeBody(body io.Closer) {
	if body != nil {
		_ = body.Close() // nothing was written to it, so nothing can be lost
	}
}
