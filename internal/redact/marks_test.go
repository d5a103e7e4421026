package redact_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/tokensource"
)

// plain does not look like a secret, so each masker has to be told of it.
const plain = "correct-horse-battery-staple"

var (
	errLeak = fmt.Errorf("cannot read %s: %w", plain, fs.ErrInvalid)

	maskers = map[string]func(error) error{
		"Error":      func(err error) error { return redact.Error(err, plain) },
		"Reword":     func(err error) error { return redact.Reword(err, err.Error(), 500, plain) },
		"ParseError": func(err error) error { return redact.ParseError(err, "key: "+plain, 500) },
		"twice":      func(err error) error { return redact.Error(redact.Error(err, "cannot read"), plain) },
	}
)

func assertHidden(t *testing.T, err error) {
	t.Helper()
	for ; err != nil; err = errors.Unwrap(err) {
		assert.NotContains(t, fmt.Sprintf("%v %+[1]v %#[1]v", err), plain)
	}
}

func eachMasker(t *testing.T, test func(t *testing.T, mask func(error) error)) {
	for name, mask := range maskers {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, mask) }) })
	}
}

func TestAMaskedExpiryKeepsItsFieldsAndLosesTheSecret(t *testing.T) {
	eachMasker(t, func(t *testing.T, mask func(error) error) {
		original := &tokensource.ExpiredTokenError{Source: "vault", Expiry: time.Now(), Outage: true, Hint: "renew " + plain, Err: errLeak}
		for _, err := range []error{original, fmt.Errorf("login: %w", original), errors.Join(fs.ErrClosed, tokensource.Permanent(original))} {
			err = mask(err)
			var found *tokensource.ExpiredTokenError
			require.ErrorAs(t, err, &found)
			assertHidden(t, err)
			assertHidden(t, found)
			assert.Equal(t, &tokensource.ExpiredTokenError{Source: "vault", Expiry: time.Now(), Outage: true, Hint: "renew [redacted]", Err: found.Err}, found)
			assert.ErrorIs(t, err, tokensource.ErrExpiredToken)
			assert.ErrorIs(t, found, fs.ErrInvalid)
		}
		assert.Contains(t, original.Hint, plain, "the original is left alone")
	})
}

func TestAMaskedMarkShowsNoSecretThroughAnInterface(t *testing.T) {
	eachMasker(t, func(t *testing.T, mask func(error) error) {
		for _, marked := range []error{tokensource.Permanent(errLeak), tokensource.RetryAfter(errLeak, time.Minute), tokensource.Refused(errLeak)} {
			var found interface {
				error
				Unwrap() error
			}
			require.ErrorAs(t, mask(marked), &found)
			assertHidden(t, found)
			assert.Equal(t, tokensource.IsFatal(marked), tokensource.IsFatal(mask(marked)))
		}
	})
}

func TestARenewerObeysAMaskedPauseAndRefusal(t *testing.T) {
	eachMasker(t, func(t *testing.T, mask func(error) error) {
		began, fetches := time.Now(), 0
		renewer := tokensource.New(tokensource.Func[int](func(context.Context) (tokensource.Token[int], error) {
			if fetches++; fetches == 1 {
				return tokensource.Token[int]{}, mask(tokensource.RetryAfter(errLeak, 7*time.Second))
			}
			return tokensource.Token[int]{Value: fetches, Expiry: time.Now().Add(time.Hour)}, nil
		}))
		defer renewer.Close()

		_, err := renewer.Token(t.Context())
		require.NoError(t, err)
		assert.Equal(t, 7*time.Second, time.Since(began))

		assert.NoError(t, renewer.Do(t.Context(), func(_ context.Context, token tokensource.Token[int]) error {
			if token.Value == 2 {
				return mask(tokensource.Refused(errLeak))
			}
			return nil
		}))
		assert.Equal(t, 3, fetches)
	})
}

func TestALongCauseIsCutAndTheHintIsKept(t *testing.T) {
	stdout := strings.Repeat(plain+"\n", 10_000)
	err := redact.ParseError(&tokensource.ExpiredTokenError{Err: errors.New(stdout), Hint: "log in"}, stdout, 100)
	var found *tokensource.ExpiredTokenError
	require.ErrorAs(t, err, &found)
	assert.EqualError(t, err, found.Error())
	assert.Regexp(t, `^.{100,200}\.\.\.; log in$`, err.Error())
}
