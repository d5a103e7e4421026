package vault

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/credfresh/credfresh/tokensource"
)

// A lease is a token or a secret, with how long Vault has granted it.
type lease[T any] struct {
	value   T
	id      string        // a secret's
	owner   string        // the token that a secret dies with
	fullTTL time.Duration // what it was first granted
	expiry  time.Time     // zero if it has no TTL
}

func newLease[T any](value T, asked time.Time, seconds int) *lease[T] {
	l := &lease[T]{value: value, fullTTL: time.Duration(seconds) * time.Second}
	if seconds > 0 {
		l.expiry = asked.Add(l.fullTTL)
	}
	return l
}

func (l *lease[T]) extended(asked time.Time, seconds int) *lease[T] {
	next := *l
	next.expiry = asked.Add(time.Duration(seconds) * time.Second)
	return &next
}

// nearItsEnd reports whether it is time for a successor. Vault extends a lease
// by less and less as it nears its maximum TTL.
func (l *lease[T]) nearItsEnd() bool { return time.Until(l.expiry) <= l.fullTTL/2 }

// orElse returns successor or, if that could not be had, l for as long as its
// last extension gained anything on before.
func (l *lease[T]) orElse(ctx context.Context, before, successor *lease[T], err error) (*lease[T], error) {
	if err != nil && l != nil && l.expiry.Sub(before.expiry) > time.Second { // Vault rounds down to whole seconds
		tokensource.Logger(ctx).WarnContext(ctx, "credfresh: a Vault lease is at its maximum and has no successor yet", "status", statusOf(err))
		return l, nil
	}
	return successor, err
}

func (l *lease[T]) token() tokensource.Token[T] {
	return tokensource.Token[T]{Value: l.value, Expiry: l.expiry, Leased: !l.expiry.IsZero()}
}

// A oneLineError puts an [api.ResponseError], which takes several lines, on one.
type oneLineError struct {
	text  string
	cause error
}

func (e *oneLineError) Error() string { return e.text }
func (e *oneLineError) Unwrap() error { return e.cause }

// issuerError marks the error of an action by Vault's reply.
func issuerError(action string, err error) error {
	var reply *api.ResponseError
	if !errors.As(err, &reply) {
		return fmt.Errorf("%s: %w", action, err)
	}
	resp := &http.Response{StatusCode: reply.StatusCode, Header: http.Header{}}
	text := fmt.Sprintf("%s: Vault answered %d: %s", action, reply.StatusCode, strings.Join(reply.Errors, "; "))
	text = strings.Join(strings.Fields(text), " ") // one of Vault's errors may be a list itself
	if reply.RawError {
		resp.Header.Set("Content-Type", "text/html")
		text = fmt.Sprintf("%s: something other than Vault answered %d", action, reply.StatusCode)
	}
	if status := reply.StatusCode; status == http.StatusPreconditionFailed || status >= 472 && status <= 474 {
		resp.StatusCode = http.StatusServiceUnavailable // a replica that lags, or a standby
	}
	return tokensource.IssuerError(resp, &oneLineError{text, err})
}
