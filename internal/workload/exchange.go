// Package workload trades a workload's assertion for a token. It holds the one
// rule for an assertion that has run out, and for the file that a platform keeps one in.
package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/credfresh/credfresh/internal/input"
	"github.com/credfresh/credfresh/internal/jwt"
	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/internal/rewrite"
	"github.com/credfresh/credfresh/tokensource"
)

// An Assertion returns a workload's proof of identity.
type Assertion = func(context.Context) (string, error)

const (
	// rewriteWindow is how late a platform may be with a token, as after a pause.
	rewriteWindow = 20 * time.Second

	// longGone is how old an assertion must be for a program that is only
	// starting not to wait for the next.
	longGone = time.Minute
)

// An Exchanger trades the assertions of one workload. It is safe for concurrent use.
type Exchanger[T any] struct {
	// Hint says what to do once the assertions have run out, unless they come
	// from a file or the issuer's error has advice of its own.
	Hint string

	// Unrelated, if set, tells the refusals that are not about the assertion.
	Unrelated func(error) bool

	retrier rewrite.Retrier[T]
}

// An origin is how an [Assertion] tells its Exchanger, through the context and
// any function in between, that it has read a file.
type origin struct {
	path      string
	rewriting bool        // the file holds no token, and its writer may be at work
	changed   func() bool // since it was read
}

type originKey struct{}

// Do passes an assertion to exchange, whose errors are marked as a Source's.
//
// The assertion is sent even if it has expired by this machine's clock, which may
// be wrong. If it has run out and is refused, the login has ended. But first the
// writer of a file gets time for a new one.
func (x *Exchanger[T]) Do(ctx context.Context, get Assertion, exchange func(context.Context, string) (tokensource.Token[T], error)) (tokensource.Token[T], error) {
	var (
		refused string // the assertion that has run out, which is not sent again
		ended   error
		window  time.Duration
	)
	return x.retrier.Do(ctx, func(ctx context.Context) (token tokensource.Token[T], _ time.Duration, err error) {
		from := new(origin)
		assertion, err := get(context.WithValue(ctx, originKey{}, from))
		switch assertion = input.Trim(assertion); {
		case err != nil && from.rewriting:
			return token, rewriteWindow, &tokensource.ExpiredTokenError{Err: err, Hint: fileHint(from.path)}
		case err != nil:
			return token, 0, err
		case assertion == "":
			return token, 0, errors.New("the assertion is empty") // as a file is while it is rewritten
		case assertion == refused:
			return token, window, ended
		}

		token, err = exchange(ctx, assertion)
		err = redact.Error(err, assertion)
		expiry := jwt.Read(assertion).Expiry
		switch {
		case !tokensource.IsFatal(err):
			return token, 0, err
		case from.changed != nil && from.changed(): // we may have read half of it
			return token, rewriteWindow, err
		case x.Unrelated != nil && x.Unrelated(err), !ranOut(expiry, err):
			return token, 0, err
		}
		refused, ended, window = assertion, x.endedLogin(err, expiry, from.path), 0
		if from.path != "" && (x.retrier.HasWorked() || !expiry.IsZero() && time.Since(expiry) < longGone) {
			window = rewriteWindow
		}
		return token, window, ended
	})
}

// Issuers have no common code for an assertion that has run out, and some list
// expiry among the possible reasons for any refusal.
var (
	saysExpired  = regexp.MustCompile(`(?i)\bstale\b|expired|not within its valid time range`)
	mayBeExpired = regexp.MustCompile(`(?i)(?:,| or)(?: has| is)? expired\b|expired(?:,| or\b)`)
)

func ranOut(expiry time.Time, refusal error) bool {
	text := causeOf(refusal).Error()
	return !expiry.IsZero() && time.Until(expiry) < time.Second || saysExpired.MatchString(text) && !mayBeExpired.MatchString(text)
}

// causeOf returns err without an ExpiredTokenError's own words.
func causeOf(err error) error {
	if expired := new(tokensource.ExpiredTokenError); errors.As(err, &expired) && expired.Err != nil {
		return expired.Err
	}
	return err
}

func (x *Exchanger[T]) endedLogin(refusal error, expiry time.Time, path string) error {
	ended := &tokensource.ExpiredTokenError{Err: causeOf(refusal), Hint: x.Hint}
	if !expiry.IsZero() && expiry.Before(time.Now()) {
		ended.Err = fmt.Errorf("the assertion expired at %s: %w", expiry.UTC().Format("2006-01-02 15:04 UTC"), ended.Err)
	}
	if advised := new(tokensource.ExpiredTokenError); path != "" {
		ended.Hint = fileHint(path)
	} else if errors.As(refusal, &advised) {
		ended.Hint = cmp.Or(advised.Hint, x.Hint)
	}
	return ended
}

func fileHint(path string) string { return "have a new token written to " + path }
