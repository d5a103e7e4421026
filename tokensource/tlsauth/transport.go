package tlsauth

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"sync"

	"github.com/credfresh/credfresh/internal/roundtrip"
	"github.com/credfresh/credfresh/tokensource"
)

// NewTransport returns a transport like base that presents r's certificate to any
// server that asks for one. A nil base means [http.DefaultTransport]. base keeps
// its own settings and connections, and must not have a DialTLSContext.
//
// When the certificate changes, new requests use new connections, under HTTP/2
// too. Running ones finish, and then the old connections close. No TLS session is
// resumed, since that would carry the old certificate over.
//
// A server refuses a certificate by a TLS alert, by nginx's status 495, or by a 401
// with no challenge. It is then replaced and the request is sent again, as
// [tokensource.Call.Report] describes, if the body can be sent again.
func NewTransport(r *tokensource.Renewer[*tls.Certificate], base *http.Transport) http.RoundTripper {
	if base == nil {
		base, _ = http.DefaultTransport.(*http.Transport)
	}
	var wrong string
	switch {
	case r == nil:
		wrong = "the Renewer is nil"
	case base == nil:
		wrong = "http.DefaultTransport has been replaced, so give a base transport"
	case base.DialTLSContext != nil, base.DialTLS != nil: //nolint:staticcheck // it still works
		wrong = "the base transport dials TLS itself, so it would present no certificate"
	default:
		return &transport{renewer: r, newPool: poolsLike(base)}
	}
	return &transport{err: tokensource.Permanent(errors.New("tlsauth: " + wrong))}
}

type transport struct {
	renewer *tokensource.Renewer[*tls.Certificate]
	newPool func(*tls.Certificate) *pool
	err     error // a wrong argument

	mu      sync.Mutex
	current *pool // nil before the first request
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	call, err := tokensource.Call[*tls.Certificate]{}, t.err
	if err == nil {
		call, err = t.renewer.Begin(req.Context())
	}
	if err != nil {
		roundtrip.Close(req.Body)
		return nil, err
	}
	return roundtrip.Replay(req, func(body io.ReadCloser) roundtrip.Attempt {
		out := *req
		out.Body = body
		return classify(roundtrip.Send(t.enter(call.Token()), req, &out))
	}, func(attempt roundtrip.Attempt) roundtrip.Decision {
		again, err := call.Report(req.Context(), attempt.Err)
		if again {
			err = errors.Unwrap(attempt.Err) // for a body that cannot be sent again; it is no refusal to an outer Call
		}
		return roundtrip.Decision{Again: again, Err: err, Fatal: tokensource.IsFatal(err)}
	})
}

// enter returns the pool for token, which stays open for one request.
func (t *transport) enter(token token) *pool {
	var retired *pool
	t.mu.Lock()
	// A request that was slow to get here must not bring the last certificate back.
	if t.current == nil || !slices.EqualFunc(t.current.chain, token.Value.Certificate, bytes.Equal) && t.renewer.Serves(token) {
		retired, t.current = t.current, t.newPool(token.Value)
	}
	current := t.current
	current.enter()
	t.mu.Unlock()

	if retired != nil {
		retired.retire()
	}
	return current
}

// CloseIdleConnections is for [http.Client].
func (t *transport) CloseIdleConnections() {
	t.mu.Lock()
	current := t.current
	t.mu.Unlock()
	if current != nil {
		current.transport.CloseIdleConnections()
	}
}

// statusCertificateError is nginx's.
const statusCertificateError = 495

// certificateAlert goes by the text, since HTTP/2 does not always wrap the alert.
// Under TLS 1.3 it comes after the client's handshake. If it is then ahead of the
// first stream, HTTP/2 has sent nothing, and drops it for words of its own.
var certificateAlert = regexp.MustCompile(`remote error: tls: (expired|bad|revoked|unknown) certificate|http2: client conn could not be established`)

// classify says whether the outcome of a request is a refusal of its certificate.
func classify(resp *http.Response, err error) roundtrip.Attempt {
	if err != nil {
		switch alert := certificateAlert.FindStringSubmatch(err.Error()); {
		case alert == nil:
			return roundtrip.Attempt{Err: err}
		case alert[1] == "expired" || alert[1] == "revoked":
			return roundtrip.Attempt{Err: tokensource.Refused(err), Refused: true, Certain: true}
		}
		return roundtrip.Attempt{Err: tokensource.MaybeRefused(err), Refused: true}
	}
	// A challenge asks for something that goes in a header.
	unchallenged := resp.StatusCode == http.StatusUnauthorized && resp.Header.Get("WWW-Authenticate") == ""
	if resp.TLS != nil && (unchallenged || resp.StatusCode == statusCertificateError) {
		return roundtrip.Attempt{Response: resp, Err: tokensource.MaybeRefused(fmt.Errorf("the server answered %d", resp.StatusCode)), Refused: true}
	}
	return roundtrip.Attempt{Response: resp}
}
