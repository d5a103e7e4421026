package aws

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/internal/roundtrip"
	"github.com/credfresh/credfresh/tokensource"
)

// Transport is an [http.RoundTripper] that signs each request with Signature
// Version 4, for a service that the SDK has no client for, such as OpenSearch,
// Prometheus or an API Gateway. It must not be copied after first use.
//
// It knows a refusal of the keys as [Configure] does, and then replaces them and
// replays the request. If expired keys cannot be replaced, the error is a
// [*tokensource.ExpiredTokenError]. Any other refusal that stands comes back whole.
//
// A signature covers the body, so a body with no GetBody is held in memory, up
// to 100 MiB. For S3 and VPC Lattice the body is not signed, and one of known
// length streams. So does that of a request whose X-Amz-Content-Sha256 is set
// already. A stream is replayed only if the server refuses it before reading it.
//
// Along a chain of redirects, requests are signed only until the chain leaves the
// scheme, host and port that it began at.
type Transport struct {
	// Renewer supplies the keys. It is required.
	Renewer *tokensource.Renewer[Keys]

	// Service is the service's signing name, such as "es", "aps", "execute-api" or
	// "s3", and Region is its region. Both are required.
	Service, Region string

	// Base sends the requests. If it is nil, [http.DefaultTransport] does.
	Base http.RoundTripper

	// AllowHTTP lets signed requests travel over plain HTTP to hosts other than
	// loopback, where anyone on the path can read and repeat them.
	AllowHTTP bool

	tidy            sync.Once
	service, region string // as they are signed
	signer          atomic.Pointer[requestSigner]
}

// RoundTrip sends a signed copy of req, and leaves req as it was.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if !roundtrip.AtFirstOrigin(req) {
		return roundtrip.Send(t.Base, req, req)
	}
	if err := t.check(req); err != nil {
		roundtrip.Close(req.Body)
		return nil, tokensource.Permanent(fmt.Errorf("aws: %w", err))
	}
	t.tidy.Do(func() { t.service, t.region = normalName(t.Service), normalName(t.Region) })
	payload, err := readPayload(req, t.service)
	if err != nil {
		return nil, fmt.Errorf("aws: %w", err)
	}
	defer payload.release()

	ctx := req.Context()
	call, err := t.Renewer.Begin(ctx) // after the body, which may have been slow
	if err != nil {
		roundtrip.Close(payload.request.Body)
		return nil, err
	}
	return roundtrip.Replay(payload.request, func(body io.ReadCloser) roundtrip.Attempt {
		return t.send(req, payload, body, call.Token())
	}, func(attempt roundtrip.Attempt) roundtrip.Decision {
		if attempt.Err == nil && attempt.Response.StatusCode == http.StatusForbidden {
			return roundtrip.Decision{} // which does not show that the keys work
		}
		again, err := call.Report(ctx, attempt.Err)
		return roundtrip.Decision{Again: again, Err: err, Fatal: err != nil && tokensource.IsFatal(err)}
	})
}

// CloseIdleConnections passes the call on to Base, for [http.Client].
func (t *Transport) CloseIdleConnections() { roundtrip.CloseIdleConnections(t.Base) }

func (t *Transport) check(req *http.Request) error {
	switch {
	case t.Renewer == nil || t.Service == "" || t.Region == "":
		return errors.New("a Transport needs a Renewer, a Service and a Region")
	case t.AllowHTTP:
		return nil
	}
	return roundtrip.CheckPrivate(req, "a signed request")
}

func (t *Transport) send(req *http.Request, p payload, body io.ReadCloser, keys token) roundtrip.Attempt {
	signer := t.signer.Load()
	if signer == nil || signer.keys != keys.Value {
		signer = newRequestSigner(keys.Value, t.service, t.region)
		t.signer.Store(signer)
	}
	out, err := signer.sign(p, body)
	if err != nil {
		roundtrip.Close(body)
		return roundtrip.Attempt{Err: maskKeys(err, keys.Value)}
	}
	resp, err := roundtrip.Send(t.Base, req, out)
	if err != nil {
		return roundtrip.Attempt{Err: err}
	}
	if resp.StatusCode != http.StatusBadRequest && resp.StatusCode != http.StatusUnauthorized && resp.StatusCode != http.StatusForbidden {
		return roundtrip.Attempt{Response: resp}
	}

	said := evidence{readReply(resp), req.Method == http.MethodHead, out.Header.Get("X-Amz-Date"), keys}
	if said.head && said.code == "" {
		said.code = strings.ReplaceAll(http.StatusText(resp.StatusCode), " ", "") // as the SDK does
	}
	kind := said.kind()
	if kind == expired && said.code == "ExpiredTokenException" && said.message != "" && !strings.Contains(said.message, "security token") {
		kind = maybeRefused // with no model of the service, it may be about a token in the input
	}
	if kind == notRefused {
		return roundtrip.Attempt{Response: resp}
	}
	const longestQuote = 300
	reason := redact.FirstLine(said.reason(), longestQuote, keys.Value.SecretAccessKey, keys.Value.SessionToken)
	return roundtrip.Attempt{Response: resp, Err: kind.mark(errors.New(reason)), Refused: true, Certain: kind == expired}
}
