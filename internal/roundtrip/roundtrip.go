// Package roundtrip holds what every RoundTripper that sends a credential does
// alike: where the credential may go, and how a refused request is replayed.
package roundtrip

import (
	"io"
	"net/http"
	"slices"

	"github.com/credfresh/credfresh/internal/peek"
)

// An Attempt is the outcome of sending a request once.
type Attempt struct {
	Response *http.Response // nil if none came
	Err      error          // the refusal, or why no response came
	Refused  bool           // Err is about the credential
	Certain  bool           // and leaves no doubt
}

// A Decision is a Renewer's answer to an [Attempt].
type Decision struct {
	Again bool  // there is another credential to try
	Err   error // the outcome, unless the request is sent again
	Fatal bool  // Err says more than the response does
}

// Replay sends req, and sends it again for as long as report says so and the body
// can be had again. A refusal that stands comes back as its response.
func Replay(req *http.Request, send func(body io.ReadCloser) Attempt, report func(Attempt) Decision) (*http.Response, error) {
	for body := req.Body; ; {
		attempt, rewound := send(body), false
		resp := attempt.Response
		if attempt.Refused {
			body, rewound = rewind(req)
			freeConnection(resp, attempt.Certain && rewound)
		}
		decision := report(attempt)
		if decision.Again && rewound {
			discard(resp)
			continue
		}
		if rewound {
			Close(body)
		}
		stands := attempt.Refused && (decision.Again || !decision.Fatal && req.Context().Err() == nil)
		if attempt.Err == nil || stands && resp != nil {
			return resp, nil
		}
		discard(resp)
		return nil, decision.Err
	}
}

// Send sends out in place of req. The response points back to req, which holds
// no credential and is the link that [AtFirstOrigin] follows. base may be nil.
func Send(base http.RoundTripper, req, out *http.Request) (*http.Response, error) {
	resp, err := orDefault(base).RoundTrip(out)
	if err != nil {
		return nil, err
	}
	resp.Request = req
	return resp, nil
}

// CloseIdleConnections passes the call on to base, which may be nil.
func CloseIdleConnections(base http.RoundTripper) {
	if base, ok := orDefault(base).(interface{ CloseIdleConnections() }); ok {
		base.CloseIdleConnections()
	}
}

// CopyHeader returns a header that can be added to, with room for more names,
// and leaves header as it was.
func CopyHeader(header http.Header, more int) http.Header {
	out := make(http.Header, len(header)+more)
	for name, values := range header {
		out[name] = slices.Clip(values) // so that an append copies
	}
	return out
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
		Close(resp.Body)
	}
}

// Close closes a body, which may be nil.
func Close(body io.Closer) {
	if body != nil {
		_ = body.Close() // nothing was written to it, so nothing can be lost
	}
}

func orDefault(base http.RoundTripper) http.RoundTripper {
	if base == nil {
		return http.DefaultTransport
	}
	return base
}
