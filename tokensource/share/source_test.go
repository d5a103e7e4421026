package share_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/storetest"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/share"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

func TestAFleetFetchesAsOftenAsOneProcess(t *testing.T) {
	for name, tc := range map[string]struct {
		script tokentest.Script
		opts   []tokensource.Option
	}{
		"hourly tokens":      {script: tokentest.Script{Latency: time.Second}},
		"short tokens":       {script: tokentest.Script{Lifetime: 14 * time.Minute}},
		"no stated expiry":   {script: tokentest.Script{OmitExpiry: true}},
		"a caching issuer":   {script: tokentest.Script{RepeatUntil: 4 * time.Minute, Latency: time.Second}},
		"a long buffer":      {opts: []tokensource.Option{tokensource.WithBuffer(29 * time.Minute)}},
		"a short buffer":     {opts: []tokensource.Option{tokensource.WithBuffer(5 * time.Minute)}},
		"jitter of a minute": {opts: []tokensource.Option{tokensource.WithJitter(time.Minute)}},
		"a short assumption": {tokentest.Script{OmitExpiry: true, Lifetime: 8 * time.Minute}, []tokensource.Option{tokensource.WithAssumedLifetime(8 * time.Minute)}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const run = 131 * time.Minute // no renewal falls on its end
				alone := newFleet(t, 0, tc.script)
				alone.members = append(alone.members, tokensource.New(alone.issuer, tc.opts...))
				alone.poll(run)
				want := alone.fetches()

				f := newFleet(t, 10, tc.script, tc.opts...)
				f.poll(run)
				assert.Equal(t, want, f.fetches())
				assert.Zero(t, f.api.Refusals())
				assert.Empty(t, f.warnings())
			})
		})
	}
}

func TestAHeldTokenNeverTouchesTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFleet(t, 1, tokentest.Script{})
		f.poll(39 * time.Minute)
		assert.EqualValues(t, 1, f.updates.Load())
	})
}

func TestANewcomerTakesTheStoredTokenAndItsTimetable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFleet(t, 1, tokentest.Script{})
		f.call()
		time.Sleep(35 * time.Minute)
		f.call(f.join())
		assert.Equal(t, 1, f.fetches())
		assert.WithinDuration(t, f.members[0].Status().RenewAt, f.members[1].Status().RenewAt, 0)
	})
}

func TestANewcomerRenewsAStoredTokenThatIsDue(t *testing.T) {
	for name, tc := range map[string]struct {
		script tokentest.Script
		opts   []tokensource.Option
		due    time.Duration
	}{
		"stated expiry":      {due: 40 * time.Minute},
		"a short buffer":     {opts: []tokensource.Option{tokensource.WithBuffer(5 * time.Minute)}, due: 55 * time.Minute},
		"assumed expiry":     {script: tokentest.Script{OmitExpiry: true}, due: 5 * time.Minute},
		"a short assumption": {tokentest.Script{OmitExpiry: true}, []tokensource.Option{tokensource.WithAssumedLifetime(time.Minute)}, 30 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFleet(t, 0, tc.script)
				runOnce := func() {
					r := f.join(tc.opts...)
					f.call(r)
					require.NoError(t, r.Close())
				}
				runOnce()
				time.Sleep(tc.due - time.Second)
				runOnce()
				assert.Equal(t, 1, f.fetches())
				time.Sleep(time.Second)
				runOnce()
				assert.Equal(t, 2, f.fetches())
			})
		})
	}
}

func TestARefusedTokenIsReplacedOnceForAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFleet(t, 10, tokentest.Script{})
		f.call()
		for revocations := 1; revocations <= 3; revocations++ {
			f.issuer.Revoke()
			f.call(f.members[:9]...)
			time.Sleep(5 * time.Minute)
			f.call(f.members[9])
			assert.Equal(t, 1+revocations, f.fetches())
		}
	})
}

func TestAStoredReplacementThatIsDeadTooCostsNoRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFleet(t, 2, tokentest.Script{})
		f.call()
		for _, r := range f.members { // the second sleeps through the first revocation
			f.issuer.Revoke()
			f.call(r)
		}
		assert.Equal(t, 3, f.fetches())
	})
}

func TestAGuessedExpiryDoesNotStartAnewForANewcomer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFleet(t, 1, tokentest.Script{OmitExpiry: true})
		f.call()
		time.Sleep(4 * time.Minute)
		f.call(f.join())
		status := f.members[1].Status()
		assert.True(t, status.ExpiryAssumed)
		assert.Equal(t, 6*time.Minute, time.Until(status.Expiry))
	})
}

func TestAnOldRepeatDoesNotAnswerARefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFleet(t, 2, tokentest.Script{RepeatUntil: time.Minute})
		f.call()
		token, err := f.members[0].Token(t.Context())
		require.NoError(t, err)
		_, err = f.members[0].Replace(t.Context(), token) // stores the same token anew
		require.NoError(t, err)

		time.Sleep(time.Minute)
		f.issuer.Revoke()
		f.call(f.members[1])
	})
}

func TestAReplacementIsNewerEvenIfTheClockHasNotMoved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFleet(t, 2, tokentest.Script{})
		f.call(f.members[0])
		f.call(f.members[1])
		f.issuer.Revoke()
		f.call()
		assert.Equal(t, 2, f.fetches())
	})
}

func TestARepeatedTokenIsNoYounger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, start := share.Dir(t.TempDir()), time.Now()
		for range 2 {
			countdown := fixed(tokensource.Token[string]{Value: "same", Expiry: time.Now().Add(time.Hour)})
			token, err := share.Source(countdown, store, "key").Token(t.Context())
			require.NoError(t, err)
			assert.WithinDuration(t, start, token.IssuedAt, 0)
			assert.WithinDuration(t, start.Add(time.Hour), token.Expiry, 0)
			time.Sleep(45 * time.Minute)
		}
	})
}

func TestDeletingTheKeyForcesAFetch(t *testing.T) {
	f := newFleet(t, 1, tokentest.Script{})
	f.call()
	storetest.Set(t, f.dir, "key", "")
	f.call(f.join())
	assert.Equal(t, 2, f.fetches())
}

func TestTheIssuersHintIsShared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, start := share.Dir(t.TempDir()), time.Now()
		// The issuer's clock is two hours ahead of this machine's.
		src := tokensource.Func[string](func(context.Context) (tokensource.Token[string], error) {
			now := time.Now().Add(2 * time.Hour)
			return tokensource.Token[string]{Value: now.String(), IssuedAt: now, RenewAt: now.Add(10 * time.Minute), Expiry: now.Add(time.Hour)}, nil
		})
		for range 2 {
			r := tokensource.New(share.Source(src, store, "key"))
			token, err := r.Token(t.Context())
			require.NoError(t, errors.Join(err, r.Close()))
			assert.WithinDuration(t, start.Add(10*time.Minute), token.RenewAt, 0)
			assert.WithinDuration(t, start.Add(time.Hour), token.Expiry, 0)
			time.Sleep(5 * time.Minute)
		}
	})
}

func TestATokenFromAFastClockIsNotTrusted(t *testing.T) {
	store, issuer := share.Dir(t.TempDir()), tokentest.NewIssuer(tokentest.Script{})
	for _, ahead := range []time.Duration{2 * time.Hour, 0, 0} {
		synctest.Test(t, func(t *testing.T) { // each bubble's clock starts at the same time
			time.Sleep(ahead)
			_, err := share.Source(issuer, store, "key").Token(t.Context())
			require.NoError(t, err)
		})
	}
	assert.Len(t, issuer.Fetches(), 2)
}

func TestTheCredentialKeepsItsName(t *testing.T) {
	issuer, store := tokentest.NewIssuer(tokentest.Script{}), share.Dir(t.TempDir())
	assert.Equal(t, "tokentest", tokensource.New(share.Source(issuer, store, "key")).Status().Name)
	assert.Equal(t, "key", tokensource.New(share.Source(tokensource.Func[string](issuer.Token), store, "key")).Status().Name)
}

func TestAnExtendedLeaseIsSharedAsANewToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, fetches := share.Dir(t.TempDir()), 0
		lease := tokensource.Func[string](func(context.Context) (tokensource.Token[string], error) {
			fetches++
			return tokensource.Token[string]{Value: "same", Leased: true, Expiry: time.Now().Add(time.Hour)}, nil
		})
		sources := []tokensource.Source[string]{share.Source(lease, store, "key"), share.Source(lease, store, "key")}
		for round := 1; round <= 4; round++ {
			want := time.Now().Add(time.Hour)
			for _, source := range sources {
				token, err := source.Token(t.Context())
				require.NoError(t, err)
				assert.True(t, token.Leased)
				assert.WithinDuration(t, want, token.Expiry, 0)
				time.Sleep(time.Minute)
			}
			assert.Equal(t, round, fetches)
			time.Sleep(40 * time.Minute)
		}
	})
}

func TestALeaseThatIsNoLongerExtendedIsNoYounger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, start := share.Dir(t.TempDir()), time.Now()
		for rounding := range time.Duration(2) {
			capped := fixed(tokensource.Token[string]{Value: "same", Leased: true, Expiry: start.Add(time.Hour + rounding*time.Second)})
			token, err := share.Source(capped, store, "key").Token(t.Context())
			require.NoError(t, err)
			assert.WithinDuration(t, start, token.IssuedAt, 0)
			assert.WithinDuration(t, start.Add(time.Hour), token.Expiry, 0)
			time.Sleep(45 * time.Minute)
		}
	})
}

func TestAJWTInBytesExpiresAsAStringDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := share.Dir(t.TempDir())
		src := tokensource.Func[[]byte](func(context.Context) (tokensource.Token[[]byte], error) {
			claims := fmt.Appendf(nil, `{"exp":%d}`, time.Now().Add(2*time.Minute).Unix())
			return tokensource.Token[[]byte]{Value: []byte("e30." + base64.RawURLEncoding.EncodeToString(claims) + ".c2ln")}, nil
		})
		for range 2 {
			r := tokensource.New(share.Source(src, store, "key"))
			token, err := r.Token(t.Context())
			require.NoError(t, errors.Join(err, r.Close()))
			assert.Equal(t, 2*time.Minute, time.Until(token.Expiry))
			time.Sleep(3 * time.Minute)
		}
	})
}

type withPassword struct {
	tokensource.Source[string]
	password string
}

func TestASourcePrintsAsItsName(t *testing.T) {
	source := share.Source[string](withPassword{password: marker}, share.Dir(t.TempDir()), "key")
	assert.Equal(t, "key key key", fmt.Sprintf("%v %+v %#v", source, source, source))
}
