package tokensource_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
)

// Only one of these looks like a secret; the other is known to be one.
const (
	shapedSecret = "eyJhbGciOiJSUzI1NiJ9.TUFSS0VS.c2lnbmF0dXJl"
	plainSecret  = "correct-horse-battery"
)

// renderings returns v as fmt, slog and encoding/json show it.
func renderings[V any](t *testing.T, v V) string {
	var out strings.Builder
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
		fmt.Fprintf(&out, verb, v)
	}
	slog.New(slog.NewTextHandler(&out, nil)).Info("", "v", v)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "v", v)
	require.NoError(t, json.NewEncoder(&out).Encode(v))
	return out.String()
}

// causes returns the renderings of err and of all that it wraps.
func causes(t *testing.T, err error) string {
	if err == nil {
		return ""
	}
	text := renderings(t, err) + causes(t, errors.Unwrap(err))
	if tree, ok := err.(interface{ Unwrap() []error }); ok {
		for _, branch := range tree.Unwrap() {
			text += causes(t, branch)
		}
	}
	return text
}

func TestTokenPrintsWithoutItsSecret(t *testing.T) {
	tok := token{Value: plainSecret, Expiry: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)}
	for _, text := range []string{renderings(t, tok), renderings(t, &tok), renderings(t, []token{tok}), renderings(t, struct{ T token }{tok})} {
		assert.NotContains(t, text, plainSecret)
		assert.Contains(t, text, "2030-01-02T03:04:05Z")
	}
}

func TestTokenOfBytesIsMaskedToo(t *testing.T) {
	type token = tokensource.Token[[]byte]
	r := tokensource.New(tokensource.Func[[]byte](func(context.Context) (token, error) { return token{Value: []byte(plainSecret)}, nil }))
	defer r.Close()
	err := r.Do(t.Context(), func(_ context.Context, tok token) error {
		return tokensource.Refused(fmt.Errorf("%s expired", tok.Value))
	})
	assert.ErrorContains(t, err, "[redacted] expired")
}

func TestSecretsStayOutOfOutput(t *testing.T) {
	leak := fmt.Errorf("rejected: %w", fmt.Errorf("%s and %s", shapedSecret, plainSecret))
	for name, fail := range map[string]func() error{
		"transient error": func() error { return leak },
		"permanent":       func() error { return tokensource.Permanent(leak) },
		"joined":          func() error { return errors.Join(errUnavailable, leak) },
		"expired":         func() error { return &tokensource.ExpiredTokenError{Err: leak, Hint: leak.Error()} },
		"panic":           func() error { panic(leak) },
	} {
		virtual(t, name, func(t *testing.T) {
			var w *world
			w = worldOf(t, func(context.Context) (token, error) {
				if len(w.fetches()) > 1 {
					return token{}, fail()
				}
				return token{Value: plainSecret, Expiry: time.Now().Add(time.Hour)}, nil
			}, tokensource.WithGrace(time.Minute))
			job, cancel := w.WindDown(t.Context(), time.Minute)
			defer cancel()

			output := causes(t, w.Do(t.Context(), func(context.Context, token) error { return tokensource.Refused(leak) }))
			pass(time.Hour)
			output += causes(t, w.failure()) + causes(t, context.Cause(job)) + renderings(t, w.Status())
			output += fmt.Sprintf("%+[1]v %#[1]v", w.Renewer) + strings.Join(w.lines(), "")
			for _, e := range w.seen() {
				output += renderings(t, e) + causes(t, e.Err)
			}
			assert.Contains(t, output, "rejected: [redacted] and [redacted]")
			assert.NotContains(t, output, shapedSecret)
			assert.NotContains(t, output, plainSecret)
		})
	}
}
