package tokensource_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
)

func TestAStalePasswordLocksNoAccountAndAChangedOneGoesAtOnce(t *testing.T) {
	wrong := errors.New("invalid username or password")
	for name, refusal := range map[string]error{
		"a machine's": tokensource.IssuerStatusError(http.StatusBadRequest, nil, wrong),
		"a person's":  &tokensource.ExpiredTokenError{Hint: "correct the password", Err: wrong},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var guard tokensource.PasswordGuard
				var sent []time.Time
				password := "stale"
				r := tokensource.New(tokensource.Func[string](func(ctx context.Context) (token tokensource.Token[string], err error) {
					report, err := guard.Begin(ctx, password)
					if err != nil {
						return token, err
					}
					if password == "stale" {
						sent, err = append(sent, time.Now()), refusal
					}
					report(err)
					return tokensource.Token[string]{Value: "token"}, err
				}), tokensource.WithLogger(slog.New(slog.DiscardHandler)))
				defer r.Close()

				var err error
				for range 3600 {
					_, err = r.Token(t.Context())
					require.True(t, tokensource.IsFatal(err))
					time.Sleep(time.Second)
				}
				assert.ErrorIs(t, err, wrong)
				assert.ErrorContains(t, err, "so as not to lock the account")
				require.Len(t, sent, 16)
				for i := 4; i < len(sent); i += 4 {
					assert.GreaterOrEqual(t, sent[i].Sub(sent[i-1]), 16*time.Minute, "the issuer's count must lapse")
				}

				password = "new"
				time.Sleep(5 * time.Second)
				_, err = r.Token(t.Context())
				assert.NoError(t, err)
			})
		})
	}
}

func TestOnlyRefusalsInARowCountAgainstAPassword(t *testing.T) {
	var guard tokensource.PasswordGuard
	refusal := tokensource.Permanent(errors.New("no"))
	send := func(password string, result error) error {
		report, err := guard.Begin(t.Context(), password)
		if err == nil {
			report(result)
		}
		return err
	}
	for _, result := range []error{refusal, refusal, nil, refusal, refusal, errors.New("an outage"), errors.New("an outage"), refusal} {
		require.NoError(t, send("password", result))
	}
	require.NoError(t, send("another", nil))
	assert.ErrorIs(t, send("password", nil), refusal)
}

func TestSourcesThatStartTogetherShareOneCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var guard tokensource.PasswordGuard
		var sent atomic.Int32
		var sources sync.WaitGroup
		for range 20 {
			sources.Go(func() {
				if report, err := guard.Begin(t.Context(), "stale"); err == nil {
					sent.Add(1)
					time.Sleep(time.Second)
					report(tokensource.Permanent(assert.AnError))
				}
			})
		}
		time.Sleep(time.Millisecond)
		impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		_, err := guard.Begin(impatient, "stale")
		assert.ErrorIs(t, err, context.DeadlineExceeded)

		sources.Wait()
		assert.EqualValues(t, 3, sent.Load())
	})
}
