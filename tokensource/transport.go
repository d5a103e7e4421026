package tokensource

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/credfresh/credfresh/internal/loopback"
	"github.com/credfresh/credfresh/internal/peek"
	"github.com/credfresh/credfresh/internal/redact"
)

// Transport is an [http.RoundTripper] that sends a Renewer's token, by default
// as a bearer token. It must not be copied after first use.
//
// When a response is a refusal, Transport replaces the token and replays the
// request as [Call.Report] describes, if the body can be sent again. By default
// a 401 that says "expired" is [Refused] and any other 401 is [MaybeRefused]. A
// MaybeRefused response that stands comes back whole. So does any refusal of a
// request whose body cannot be sent again, once the token has been replaced.
//
// Along a chain of redirects, the token goes only to the scheme, host and
// port that the chain began at.
type Transport struct {
	// Renewer supplies the token. It is required.
	Renewer *Renewer[string]

	// Base sends the requests. If it is nil, [http.DefaultTransport] does. It
	// may mark its error as a refusal.
	Base http.RoundTripper

	// AllowHTTP lets the token travel over plain HTTP to hosts other than
	// loopback, where anyone on the path can read it.
	AllowHTTP bool

	// Authorize puts the token on a copy of the request, in a header or the
	// URL. If it is nil, the token goes in a bearer header.
	Authorize func(req *http.Request, token string)

	// Refusal sees every response to a request that had the token, and returns
	// an error marked [Refused] or [MaybeRefused], or nil. If it is nil, the
	// rule for a 401 applies.
	//
	// It may read the first 16 KiB of the body, which are put back for the
	// caller. The body of a 4xx or 5xx is waited for up to a second.
	Refusal func(*http.Response) error

	header atomic.Pointer[bearerHeader] // spares each request a copy of the token
}

type bearerHeader struct{ token, value string }

// RoundTrip sends a copy of req with the token, and leaves req as it was.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if !atFirstOrigin(req) {
		return t.roundTrip(req, req)
	}
	if err := t.check(req); err != nil {
		closeBody(req.Body)
		return nil, &renewerError{mark: mark{Permanent(err)}}
	}
	ctx := req.Context()
	call, err := t.Renewer.Begin(ctx)
	if err != nil {
		closeBody(req.Body)
		return nil, err
	}

	for body := req.Body; ; {
		token := call.Token().Value
		resp, result := t.send(req, body, token)
		refusal, rewound := refusalIn(result), false
		if refusal != nil {
			body, rewound = rewind(req)
			freeConnection(resp, refusal.certain && rewound)
		}
		again, err := call.Report(ctx, result)
		if again && rewound {
			discard(resp)
			continue
		}
		if rewound {
			closeBody(body)
		}

		switch stands := refusal != nil && (again || !IsFatal(err) && ctx.Err() == nil); {
		case result == nil, stands && resp != nil:
			return resp, nil
		case again:
			err = reported(result, refusal, []string{token})
		}
		discard(resp)
		return nil, err
	}
}

// send makes one attempt, and returns its response, if any, and what to report.
func (t *Transport) send(req *http.Request, body io.ReadCloser, token string) (*http.Response, error) {
	resp, err := t.roundTrip(req, t.authorize(req, body, token))
	switch {
	case err != nil && redact.Contains(err.Error(), token):
		return nil, redact.Error(err, token)
	case err != nil:
		return nil, err
	case t.Refusal != nil:
		return resp, peek.Lend(resp, t.Refusal)
	case resp.StatusCode == http.StatusUnauthorized:
		return resp, peek.Lend(resp, refusalOf401)
	default:
		return resp, nil
	}
}

// freeConnection lets go of the connection behind a refusal, since the fetch
// of the replacement may need it. The body is kept unless nobody can come to read it.
func freeConnection(resp *http.Response, unwanted bool) {
	switch {
	case resp == nil:
	case unwanted:
		discard(resp)
		resp.Body = http.NoBody
	default:
		peek.Buffer(resp)
	}
}

func discard(resp *http.Response) {
	if resp != nil {
		closeBody(resp.Body)
	}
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
	case !t.AllowHTTP && !loopback.Private(req.URL):
		return fmt.Errorf("%s: will not send the token to %s over plain HTTP; use https or set Transport.AllowHTTP",
			t.Renewer.machine.name, req.URL.Host)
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
	if t.Authorize != nil {
		out := req.Clone(req.Context())
		if out.Body = body; out.Header == nil {
			out.Header = http.Header{}
		}
		t.Authorize(out, token)
		return out
	}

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

// rewind returns req's body from its start, if that can be had.
func rewind(req *http.Request) (body io.ReadCloser, ok bool) {
	if req.Body == nil || req.Body == http.NoBody {
		return req.Body, true
	}
	if req.GetBody == nil {
		return nil, false
	}
	body, err := req.GetBody()
	return body, err == nil
}

func closeBody(body io.Closer) {
	if body != nil {
		_ = body.Close() // nothing was written to it, so nothing can be lost
	}
}
