package tokensource

import (
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"time"

	"github.com/credfresh/credfresh/internal/lifetime"
	"github.com/credfresh/credfresh/internal/redact"
)

// A Token is a credential and its timetable. It prints without its Value
// through fmt, log/slog and encoding/json.
type Token[T any] struct {
	// Value is the secret. Tokens whose Values are equal under
	// [reflect.DeepEqual] are the same token.
	Value T `json:"-"`

	// Expiry is when the token stops working. A Source may leave it zero, and
	// then a JWT's exp claim is used, or else a lifetime is assumed. A Renewer
	// always sets it, by this machine's clock. Returning the same token again
	// never postpones an expiry that was stated, unless Leased is set.
	Expiry time.Time

	// IssuedAt is optional, and on the same clock as Expiry. It gives the
	// token's whole lifetime, which guards against a slow local clock.
	IssuedAt time.Time

	// RenewAt, from a Source, is the issuer's optional hint, which can bring
	// renewal forward. From a Renewer, it is when the token will be renewed.
	RenewAt time.Time

	// ExpiryAssumed says that Expiry is a guess. The guess starts anew each
	// time the Source returns the token, and if renewal fails the token stays
	// in use until a server refuses it.
	ExpiryAssumed bool

	// Leased says that the issuer extends the token in place, so the same Value
	// may come back with a later Expiry. It then counts as a new token.
	Leased bool `json:",omitempty"`

	// Cached, from a Source, says that the issuer did not make the token for
	// this fetch, as when it comes from a store. It may have been revoked along
	// with the one before, so its refusal earns one more replacement.
	Cached bool `json:",omitempty"`

	// Propagation, from a Source, says for how long after IssuedAt some servers may
	// not know the token yet. Until then a refused request is sent again with the
	// same token, since a new one would fare no better.
	Propagation time.Duration `json:",omitempty"`

	// Hint, from a Source, optionally says what the person should do if a
	// server refuses this token and the Source has no other.
	Hint string `json:",omitempty"`
}

// Format prints the token without its Value, whatever the verb.
func (t Token[T]) Format(f fmt.State, _ rune) {
	_, _ = fmt.Fprintf(f, "Token{%s, expiry %s}", redact.Mask, t.Expiry.UTC().Format(time.RFC3339))
}

// LogValue logs the token without its Value.
func (t Token[T]) LogValue() slog.Value {
	return slog.GroupValue(slog.String("value", redact.Mask), slog.Time("expiry", t.Expiry))
}

func (t Token[T]) sameValue(other Token[T]) bool { return reflect.DeepEqual(t.Value, other.Value) }

// secrets returns the strings in the Value, for masking.
func (t Token[T]) secrets() []string { return redact.Strings(t.Value) }

func (t Token[T]) claim() lifetime.Claim {
	return lifetime.Claim{Expiry: t.Expiry, IssuedAt: t.IssuedAt, RenewAt: t.RenewAt, Assumed: t.ExpiryAssumed, Text: t.text()}
}

// scheduled returns t with the times of plan.
func (t Token[T]) scheduled(plan lifetime.Plan) Token[T] {
	t.Expiry, t.ExpiryAssumed = plan.Expiry(), plan.Assumed
	t.IssuedAt = t.Expiry.Add(-plan.Lifetime)
	t.RenewAt = plan.Renew.Wall().In(t.Expiry.Location())
	return t
}

// waitForPropagation pauses and reports true if t is so new that a server may not know it yet.
func (t Token[T]) waitForPropagation(ctx context.Context) bool {
	const pause = time.Second
	left := min(time.Until(t.IssuedAt.Add(t.Propagation)), t.Propagation)
	if left <= 0 {
		return false
	}
	if left >= 2*pause { // otherwise the next attempt could begin too early and still be the last
		left = pause
	}
	select {
	case <-time.After(left):
		return true
	case <-ctx.Done():
		return false
	}
}

func (t Token[T]) empty() bool {
	switch v := reflect.ValueOf(t.Value); v.Kind() {
	case reflect.Invalid:
		return true
	case reflect.Slice, reflect.Map:
		return v.Len() == 0
	default:
		return v.IsZero()
	}
}

// text returns the Value if it is a string or bytes, and "" otherwise.
func (t Token[T]) text() string {
	switch v := reflect.ValueOf(t.Value); {
	case v.Kind() == reflect.String:
		return v.String()
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		return string(v.Bytes())
	}
	return ""
}

// A Source fetches a token once.
//
// Being asked again means that the caller wants a newer token. A Source with
// a cache behind it goes past that cache, where it can, rather than repeat its
// last answer. One that knows it can never do better fails when asked again,
// which earns the person an early warning.
//
// A Renewer makes one call at a time, unless a call ignores the end of its
// context and has to be abandoned. The error says what happens next:
//
//   - an [*ExpiredTokenError] means that a person must log in again;
//   - a [Permanent] error means that the configuration is wrong;
//   - any other error is transient and is retried, no sooner than [RetryAfter] says.
//
// [IssuerError] marks an error by an HTTP reply. Leave a failed TLS handshake
// unmarked: it is permanent until a fetch has succeeded, and transient after.
//
// A Source with a String method gives the Renewer its name. A Source that
// needs a parent credential uses [Derive] or calls the parent's [Renewer.Do].
type Source[T any] interface {
	Token(context.Context) (Token[T], error)
}

// Func makes a [Source] of a function.
type Func[T any] func(context.Context) (Token[T], error)

// Token calls f.
func (f Func[T]) Token(ctx context.Context) (Token[T], error) { return f(ctx) }
