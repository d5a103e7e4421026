package tokensource

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/credfresh/credfresh/internal/peek"
	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/internal/roundtrip"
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
// port that the chain began at, and no longer once the chain has left them.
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

	// Refusal sees every response to a request that had the token, but for an
	// upgrade. It returns an error marked [Refused] or [MaybeRefused], or nil.
	// If it is nil, the rule for a 401 applies.
	//
	// It may read the first 16 KiB of the body, which are put back for the
	// caller. The body of a 4xx or 5xx is waited for up to a second.
	Refusal func(*http.Response) error

	header atomic.Pointer[bearerHeader] // spares each request a copy of the token
}

type bearerHeader struct{ token, value string }

// RoundTrip sends a copy of req with the token, and leaves req as it was.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if !roundtrip.AtFirstOrigin(req) {
		return roundtrip.Send(t.Base, req, req)
	}
	ctx := req.Context()
	call, err := t.begin(req)
	if err != nil {
		roundtrip.Close(req.Body)
		return nil, err
	}
	return roundtrip.Replay(req, func(body io.ReadCloser) roundtrip.Attempt {
		resp, result := t.send(req, body, call.Token().Value)
		refusal := refusalIn(result)
		return roundtrip.Attempt{Response: resp, Err: result, Refused: refusal != nil, Certain: refusal != nil && refusal.certain}
	}, func(attempt roundtrip.Attempt) roundtrip.Decision {
		token := call.Token().Value
		again, err := call.Report(ctx, attempt.Err)
		if again {
			err = reported(attempt.Err, refusalIn(attempt.Err), []string{token})
		}
		return roundtrip.Decision{Again: again, Err: err, Fatal: err != nil && IsFatal(err)}
	})
}

func (t *Transport) begin(req *http.Request) (Call[string], error) {
	if t.Renewer == nil {
		return Call[string]{}, &renewerError{mark: mark{Permanent(errors.New("tokensource: Transport has no Renewer"))}}
	}
	if err := roundtrip.CheckPrivate(req, "the token"); err != nil && !t.AllowHTTP {
		return Call[string]{}, &renewerError{mark: mark{Permanent(fmt.Errorf("%s: %w", t.Renewer.machine.name, err))}}
	}
	return t.Renewer.Begin(req.Context())
}

// send makes one attempt, and returns its response, if any, and what to report.
func (t *Transport) send(req *http.Request, body io.ReadCloser, token string) (*http.Response, error) {
	resp, err := roundtrip.Send(t.Base, req, t.authorize(req, body, token))
	switch {
	case err != nil && redact.Contains(err.Error(), token):
		return nil, redact.Error(err, token)
	case err != nil:
		return nil, err
	case resp.StatusCode == http.StatusSwitchingProtocols: // its body is the connection
		return resp, nil
	case t.Refusal != nil:
		return resp, peek.Lend(resp, t.Refusal)
	case resp.StatusCode == http.StatusUnauthorized:
		return resp, peek.Lend(resp, refusalOf401)
	default:
		return resp, nil
	}
}

// CloseIdleConnections passes the call on to Base, for [http.Client].
func (t *Transport) CloseIdleConnections() { roundtrip.CloseIdleConnections(t.Base) }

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
	out.Header = roundtrip.CopyHeader(req.Header, 1)
	out.Header["Authorization"] = out.authorization[:]
	return &out.Request
}
