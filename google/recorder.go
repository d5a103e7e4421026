package google

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/credfresh/credfresh/internal/adc"
	"github.com/credfresh/credfresh/internal/issuer"
	"github.com/credfresh/credfresh/internal/issuer/xoauth2"
	"github.com/credfresh/credfresh/tokensource"
)

// send makes a request to an issuer, and returns the reply whatever its status.
func (f *fetch) send(req *http.Request) (*issuer.Reply, error) {
	base := universeGuard{f.config.transport(), func() string { return f.universe }, "the credentials file must name that universe's addresses"}
	return issuer.Client{
		Cause:     xoauth2.RetrieveError,
		HTTP:      &http.Client{Transport: base},
		AllowHTTP: f.config.AllowHTTP || isMetadataService(req.URL.Hostname()),
		Name:      req.URL.Host,
	}.Do(req)
}

// isMetadataService reports whether host is a cloud's service for the machine
// itself, where a federation may get its assertion. Those speak only plain HTTP.
func isMetadataService(host string) bool {
	address, _ := netip.ParseAddr(host) // a name gives the zero value
	return address.IsLinkLocalUnicast() || host == "fd00:ec2::254" || host == "metadata.google.internal"
}

// A recorder sends x/oauth2's requests for one token and keeps the last exchange.
// x/oauth2 turns most failures into text, with the reply in it, and sends some
// requests without their context.
type recorder struct {
	ctx   context.Context
	fetch *fetch

	request *http.Request // nil until there has been one
	reply   *issuer.Reply
	err     error // why no whole reply came
}

// context returns the context that makes x/oauth2 send through r.
func (r *recorder) context() context.Context {
	return context.WithValue(r.ctx, oauth2.HTTPClient, &http.Client{Transport: r})
}

func (r *recorder) RoundTrip(req *http.Request) (*http.Response, error) {
	r.request = req
	if r.reply, r.err = r.fetch.send(req.WithContext(r.ctx)); r.err != nil {
		return nil, r.err
	}
	if !r.reply.OK() {
		return nil, r.reply.Failure()
	}
	return &http.Response{StatusCode: r.reply.Status, Header: r.reply.Header, Body: io.NopCloser(bytes.NewReader(r.reply.Body)), Request: req}, nil
}

// token gets a token from src, which sends through r and stands for file.
func (r *recorder) token(src oauth2.TokenSource, file *adc.File) (tokensource.Token[string], error) {
	got, err := src.Token()
	switch {
	case err == nil && r.request == nil: // a key has signed its own
		return tokensource.Token[string]{Value: got.AccessToken, Expiry: got.Expiry}, nil
	case err == nil:
		return tokenIn(r.reply, got.AccessToken, got.Expiry)
	case r.err != nil:
		err = r.err
	case r.request == nil && r.ctx.Err() != nil:
		err = r.ctx.Err()
	case r.request == nil:
		err = tokensource.Permanent(unusableFile(file, err))
	case isPerson(file) && r.reply.Failure().SaidNo():
		// gcloud writes the client into the file too, so a new login mends any "no".
		err = &tokensource.ExpiredTokenError{Err: r.reply.Failure(), Hint: loginHint}
	default:
		err = r.reply.Unusable(noToken)
	}
	return tokensource.Token[string]{}, err
}

const noToken = "no usable token"

// tokenIn makes a Token of the value in reply.
func tokenIn(reply *issuer.Reply, value string, expiry time.Time) (tokensource.Token[string], error) {
	if !reply.OK() || value == "" || strings.ContainsFunc(value, func(c rune) bool { return c <= ' ' || c > '~' || c == '<' }) {
		return tokensource.Token[string]{}, reply.Unusable(noToken)
	}
	return tokensource.Token[string]{Value: value, Expiry: expiry}, nil
}
