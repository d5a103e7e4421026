package credential

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"time"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/tokensource"
)

// A Credential is an open [Spec]. Its methods work for either kind.
type Credential struct {
	*Spec
	renewer

	// One of these is set, by Kind.
	Token *tokensource.Renewer[string]
	Keys  *tokensource.Renewer[aws.Keys]

	// The rest is optional.

	Login Login
	// Identify finds out whose a value is. It returns nothing if it cannot.
	Identify func(context.Context, Value) (account, identity string)
	// Refusal returns a server's word that a value is dead, with no I/O. The
	// values go to other programs, so no refusal comes back by itself.
	Refusal func(Value) error
	// Owned is closed with the credential.
	Owned []io.Closer

	// What a cloud's endpoint needs beyond the credential itself.
	AWS    *AWSLogin
	Azure  *AzureLogin
	Google *GoogleLogin
}

// Login is what is known of the login behind a credential. Any of it may be missing.
type Login struct {
	End  time.Time // after which there is no renewal
	Hint string    // how to put that off

	Unrenewable error // why the login itself is never renewed
	Derived     bool  // the credential is made from the login, and so is renewed while that lasts
}

// NeverRenews reports whether the first value is the last.
func (l Login) NeverRenews() bool { return l.Unrenewable != nil && !l.Derived }

// A Secret is a token or a set of keys. Only one field is set.
type Secret struct {
	Token string
	Keys  aws.Keys
}

// A Value is a Secret and its timetable. It prints without the Secret.
type Value = tokensource.Token[Secret]

// With returns a token's timetable around another value.
func With[T, U any](token tokensource.Token[T], value U) tokensource.Token[U] {
	return tokensource.Token[U]{
		Value: value, Expiry: token.Expiry, IssuedAt: token.IssuedAt, RenewAt: token.RenewAt, ExpiryAssumed: token.ExpiryAssumed,
		Leased: token.Leased, Cached: token.Cached, Propagation: token.Propagation, Hint: token.Hint,
	}
}

// AsToken returns a Value of the kind [Token] in the library's form.
func AsToken(v Value) tokensource.Token[string] { return With(v, v.Value.Token) }

// AsKeys returns a Value of the kind [AWSKeys] in the library's form.
func AsKeys(v Value) tokensource.Token[aws.Keys] { return With(v, v.Value.Keys) }

// OfToken returns a credential of the kind [Token].
func OfToken(spec *Spec, r *tokensource.Renewer[string]) *Credential {
	return &Credential{Spec: spec, Token: r, renewer: typed[string]{r, func(token string) Secret { return Secret{Token: token} }, AsToken}}
}

// OfKeys returns a credential of the kind [AWSKeys].
func OfKeys(spec *Spec, r *tokensource.Renewer[aws.Keys]) *Credential {
	return &Credential{Spec: spec, Keys: r, renewer: typed[aws.Keys]{r, func(keys aws.Keys) Secret { return Secret{Keys: keys} }, AsKeys}}
}

// Get returns a value that is not known to be dead. From its first success on,
// the credential counts as having worked, so that a grace applies.
func (c *Credential) Get(ctx context.Context) (Value, error) {
	var got Value
	err := c.do(ctx, func(_ context.Context, value Value) error {
		if c.Refusal != nil {
			if err := c.Refusal(value); err != nil {
				return tokensource.Refused(err)
			}
		}
		got = value
		return nil
	})
	return got, c.explain(ctx, err)
}

// AtHand is Get, but fails where that would wait.
func (c *Credential) AtHand(ctx context.Context) (Value, error) {
	ctx, cancel := context.WithCancel(ctx)
	cancel()
	return c.Get(ctx)
}

// explain gives a client that tired of waiting the trouble that it waited on.
func (c *Credential) explain(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		err = cmp.Or(c.Status().LastError, err)
	}
	return c.Advise(err)
}

// Close closes the Renewer and what the credential owns.
func (c *Credential) Close() error {
	err := c.renewer.Close()
	for _, owned := range c.Owned {
		err = errors.Join(err, owned.Close())
	}
	return err
}

// A renewer is a [tokensource.Renewer] of either kind.
type renewer interface {
	Status() tokensource.Status
	WindDown(context.Context, time.Duration) (context.Context, context.CancelFunc)
	Watch(context.Context) iter.Seq2[Value, error]
	Replace(context.Context, Value) (Value, error)
	Close() error
	do(context.Context, func(context.Context, Value) error) error
}

type typed[T any] struct {
	*tokensource.Renewer[T]
	wrap   func(T) Secret
	unwrap func(Value) tokensource.Token[T]
}

func (r typed[T]) value(token tokensource.Token[T]) Value { return With(token, r.wrap(token.Value)) }

func (r typed[T]) Watch(ctx context.Context) iter.Seq2[Value, error] {
	return func(yield func(Value, error) bool) {
		for token, err := range r.Renewer.Watch(ctx) {
			if !yield(r.value(token), err) {
				return
			}
		}
	}
}

func (r typed[T]) Replace(ctx context.Context, refused Value) (Value, error) {
	token, err := r.Renewer.Replace(ctx, r.unwrap(refused))
	return r.value(token), err
}

func (r typed[T]) do(ctx context.Context, f func(context.Context, Value) error) error {
	return r.Do(ctx, func(ctx context.Context, token tokensource.Token[T]) error { return f(ctx, r.value(token)) })
}
