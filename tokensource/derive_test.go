package tokensource_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

func TestLeaseIsExtendedInPlaceAndDiesOnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{MaxLease: 24 * time.Hour})
		first := w.token()
		w.use(3 * time.Hour)
		last := w.token()
		assert.Equal(t, first.Value, last.Value)
		assert.Equal(t, minutes(0, 40, 80, 120, 160), w.fetches())
		assert.True(t, last.Leased && !last.ExpiryAssumed)

		job := w.windDown(5 * time.Minute)
		w.issuer.LogOut()
		<-job.Done()
		assert.Equal(t, 5*time.Minute, time.Until(last.Expiry))
		pass(5 * time.Minute)
		assert.ErrorIs(t, w.failure(), tokensource.ErrExpiredToken)
	})
}

func TestLeaseThatIsNoLongerExtendedIsATokenThatRepeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		end := time.Now().Add(time.Hour)
		w := worldOf(t, always(token{Value: "a", Expiry: end, Leased: true}, nil))
		<-w.windDown(10 * time.Minute).Done()
		assert.Equal(t, 30*time.Second, time.Until(end))
		assert.Equal(t, tokensource.EventRepeated, w.kinds()[1])
	})
}

func TestExtendedLeaseIsANewTokenForAReplay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{MaxLease: 24 * time.Hour})
		call := w.begin()
		before := call.Token()
		pass(time.Minute)
		again, err := call.Report(t.Context(), tokensource.Refused(errTooOld))
		require.NoError(t, err)
		assert.True(t, again)
		assert.Equal(t, before.Value, call.Token().Value)
		assert.Equal(t, time.Minute, call.Token().Expiry.Sub(before.Expiry))
	})
}

// signed derives 15-minute tokens that name the parent token they came from.
func signed(t *testing.T, parent *world, opts ...tokensource.Option) *world {
	return worldOf(t, tokensource.Derive(parent.Renewer, func(_ context.Context, from token) (token, error) {
		return token{Value: from.Value + " " + rand.Text(), Expiry: time.Now().Add(15 * time.Minute)}, nil
	}).Token, opts...)
}

// callSigned makes a request to a server that checks the signing token, and
// does not say why it refuses.
func callSigned(child, parent *world) error {
	return child.Do(child.t.Context(), func(ctx context.Context, tok token) error {
		if signer, _, _ := strings.Cut(tok.Value, " "); parent.api.Call(ctx, token{Value: signer}) != nil {
			return tokensource.MaybeRefused(errDenied)
		}
		return nil
	})
}

func TestDerivedTokenDiesWithItsParent(t *testing.T) {
	for name, c := range map[string]struct {
		parent script
		left   time.Duration
		leased bool
	}{
		"a parent that outlasts it": {script{}, 15 * time.Minute, false},
		"a shorter parent":          {script{Lifetime: 4 * time.Minute}, 4 * time.Minute, false},
		"a shorter lease":           {script{Lifetime: 4 * time.Minute, MaxLease: time.Hour}, 4 * time.Minute, true},
		"an assumed expiry":         {script{OmitExpiry: true}, 15 * time.Minute, false},
	} {
		virtual(t, name, func(t *testing.T) {
			parent := newWorld(t, c.parent)
			child := signed(t, parent)
			assert.Equal(t, c.left, time.Until(child.token().Expiry))
			assert.Equal(t, c.leased, child.token().Leased)
			for range 1000 {
				require.NoError(t, callSigned(child, parent))
				pass(10 * time.Second)
			}
			assert.Zero(t, parent.api.Refusals())
		})
	}
}

func TestDerivedValueThatNeverChangesLivesAsLongAsThereIsAParent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		parent := newWorld(t, script{})
		child := worldOf(t, tokensource.Derive(parent.Renewer, func(context.Context, token) (token, error) {
			return token{Value: "a stored password"}, nil
		}).Token)
		first := child.token()
		assert.Equal(t, parent.token().Expiry, first.Expiry)
		assert.Equal(t, 5*time.Minute, time.Until(first.RenewAt), "it is read again as often as any token with no expiry")
		child.use(5 * time.Hour)
	})
}

func TestDeriveWaitsForAParentsRenewalThatIsDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		parent := newWorld(t, script{Latency: time.Second})
		parent.token()
		pass(98 * time.Minute) // one renewal, and then it went quiet
		assert.Equal(t, 15*time.Minute, time.Until(signed(t, parent).token().Expiry))
	})
}

func TestRefusalOfADerivedTokenReachesItsParent(t *testing.T) {
	virtual(t, "which is replaced", func(t *testing.T) {
		parent := newWorld(t, script{Latency: time.Second})
		child := signed(t, parent)
		child.token()
		parent.issuer.Revoke()
		together(50, func(int) { assert.NoError(t, callSigned(child, parent)) })
		assert.Len(t, parent.fetches(), 2)
	})
	virtual(t, "or used again if it has no other", func(t *testing.T) {
		parent := newWorld(t, script{RepeatUntil: time.Minute})
		child, calls := signed(t, parent), 0
		assert.Same(t, errDenied, child.Do(t.Context(), func(ctx context.Context, tok token) error { calls++; return deny(ctx, tok) }))
		assert.Equal(t, 2, calls)
	})
	virtual(t, "whose ended login is the answer", func(t *testing.T) {
		parent := newWorld(t, script{})
		child := signed(t, parent)
		child.token()
		parent.issuer.Revoke()
		parent.issuer.LogOut()
		assert.Equal(t, "log in again", expired(t, callSigned(child, parent)).Hint)
	})
	virtual(t, "unless that has moved on", func(t *testing.T) {
		parent := newWorld(t, script{})
		child := signed(t, parent)
		child.token()
		parent.issuer.Revoke()
		require.NoError(t, parent.call())
		assert.NoError(t, callSigned(child, parent))
		assert.Len(t, parent.fetches(), 2)
	})
	virtual(t, "even if it moved on before both were revoked", func(t *testing.T) {
		parent := newWorld(t, script{})
		child := signed(t, parent)
		child.token()
		_, err := parent.Replace(t.Context(), parent.token())
		require.NoError(t, err)
		parent.issuer.Revoke()
		together(50, func(int) { assert.NoError(t, callSigned(child, parent)) })
		assert.Len(t, parent.fetches(), 3)
	})
}

func TestParentsFailureKeepsItsKindWhateverItsGrace(t *testing.T) {
	for name, c := range map[string]struct {
		cause  error
		outage bool
		hint   string
	}{
		"an ended login": {&tokensource.ExpiredTokenError{Hint: `run "acme login"`}, false, `run "acme login"`},
		"a wrong secret": {errBadScope, false, "correct that, then try again"},
		"an outage":      {errUnavailable, true, "try again later"},
	} {
		virtual(t, name, func(t *testing.T) {
			parent := newWorld(t, script{}, tenMinutesGrace)
			child := signed(t, parent)
			child.token()
			parent.issuer.SetScript(script{Err: c.cause})
			pass(2 * time.Hour)
			var err error
			assert.LessOrEqual(t, timed(func() { err = child.failure() }), 30*time.Second)
			assert.Equal(t, c.hint, expired(t, err).Hint)
			assert.Equal(t, []bool{c.outage, !c.outage}, []bool{tokensource.IsOutage(err), tokensource.NeedsLogin(err)})
			assert.Greater(t, timed(func() { _ = parent.failure() }), 9*time.Minute, "the parent's own callers still have the grace")
		})
	}
}

func TestChildWithAGraceWaitsForItsParentsLogin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		parent := newWorld(t, script{})
		child := signed(t, parent, tenMinutesGrace)
		require.NoError(t, callSigned(child, parent))
		parent.issuer.LogOut()
		pass(2 * time.Hour)
		time.AfterFunc(3*time.Minute, parent.issuer.LogIn)
		assert.NoError(t, callSigned(child, parent))
	})
}

func TestDerivingDoesNotRestoreAParentsSpentGrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		parent := newWorld(t, script{}, tenMinutesGrace)
		require.NoError(t, parent.call())
		parent.issuer.Revoke()
		parent.issuer.LogOut()
		require.Equal(t, 10*time.Minute, timed(func() { assert.ErrorIs(t, parent.call(), tokensource.ErrExpiredToken) }))
		signed(t, parent).token()
		assert.Zero(t, timed(func() { assert.ErrorIs(t, parent.call(), tokensource.ErrExpiredToken) }))
	})
}

func TestDerivesErrorDoesNotShowTheParentToken(t *testing.T) {
	parent := worldOf(t, always(token{Value: plainSecret}, nil))
	child := worldOf(t, tokensource.Derive(parent.Renewer, func(_ context.Context, from token) (token, error) {
		return token{}, tokensource.Permanent(fmt.Errorf("%s may not", from.Value))
	}).Token)
	assert.ErrorContains(t, child.failure(), "[redacted] may not")
	assert.True(t, tokensource.IsFatal(child.failure()))
}

func TestAParentThatHasEndedIsSaidToHaveExpiredOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer := tokentest.NewIssuer(tokentest.Script{})
		parent := tokensource.New(issuer)
		defer parent.Close()
		child := tokensource.New(tokensource.Derive(parent, func(_ context.Context, from token) (token, error) {
			return token{Value: "from " + from.Value, Expiry: from.Expiry}, nil
		}))
		defer child.Close()
		_, err := child.Token(t.Context())
		require.NoError(t, err)

		issuer.LogOut()
		time.Sleep(3 * time.Hour)
		_, err = child.Token(t.Context())
		require.True(t, tokensource.NeedsLogin(err))
		assert.Equal(t, 1, strings.Count(err.Error(), "cannot be renewed"), "%v", err)
	})
}
