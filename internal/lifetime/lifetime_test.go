package lifetime_test

import (
	"encoding/base64"
	"flag"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/credfresh/credfresh/internal/jwt"
	"github.com/credfresh/credfresh/internal/lifetime"
)

func withClaims(claims string) string {
	return "e30." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".c2ln"
}

func TestJWTReadsTimesAsIssuersWriteThem(t *testing.T) {
	const seconds = 1_790_000_000
	for token, want := range map[string]time.Time{
		withClaims(`{"exp":1790000000}`):    time.Unix(seconds, 0),
		withClaims(`{"exp":"1790000000"}`):  time.Unix(seconds, 0),
		withClaims(`{"exp":1.79e9}`):        time.Unix(seconds, 0),
		withClaims(`{"exp":1790000000.5}`):  time.Unix(seconds, 5e8),
		withClaims(`{"exp":1790000000000}`): {}, // milliseconds
		withClaims(`{"exp":0}`):             {},
		withClaims(`{"exp":null}`):          {},
		withClaims(`{"exp":"soon"}`):        {},
		withClaims(`[1790000000]`):          {},
		"e30.!!!.c2ln":                      {},
		"opaque":                            {},

		"e30." + base64.URLEncoding.EncodeToString([]byte(`{"exp": 1790000000}`)) + ".": time.Unix(seconds, 0), // padded and unsigned
	} {
		exp := jwt.Read(token).Expiry
		assert.Equal(t, want, exp, token)
	}
}

func FuzzJWT(f *testing.F) {
	f.Add(`{"exp":1790000000,"iat":1789996400}`)
	f.Add(`{"exp":"1e400","iat":-1}`)
	f.Fuzz(func(t *testing.T, claims string) {
		now := lifetime.Now()
		plan := lifetime.Make(now, lifetime.Claim{Text: withClaims(claims)}, nil, lifetime.DefaultRules(), 0)
		assert.False(t, plan.Expiry().IsZero())
		assert.LessOrEqual(t, now.Until(plan.End), plan.Lifetime)
	})
}

func TestEveryPlanIsInOrder(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		require.NoError(t, flag.Set("rapid.seed", "1"))
	}
	rapid.Check(t, func(t *rapid.T) {
		span := func(name string) time.Duration {
			return time.Duration(rapid.Int64Range(0, int64(48*time.Hour)).Draw(t, name))
		}
		now := lifetime.Now()
		date := func(name string) time.Time {
			if rapid.Bool().Draw(t, "no "+name) {
				return time.Time{}
			}
			return now.Wall().Add(span(name) - span("less"))
		}
		claim := lifetime.Claim{Expiry: date("expiry"), IssuedAt: date("issue"), RenewAt: date("hint")}
		rules := lifetime.Rules{Buffer: span("buffer"), Jitter: span("jitter"), Assumed: span("assumed")}
		plan := lifetime.Make(now, claim, nil, rules, rapid.Float64Range(0, 0.999).Draw(t, "draw"))

		require.LessOrEqual(t, now.Until(plan.Renew), now.Until(plan.Cutoff))
		require.LessOrEqual(t, now.Until(plan.Cutoff), now.Until(plan.End))
		require.LessOrEqual(t, now.Until(plan.End), plan.Lifetime)
		if !claim.Expiry.IsZero() {
			require.False(t, plan.Expiry().After(claim.Expiry), "a stated expiry is never put off")
		}
		if plan.Worthwhile(now) {
			require.GreaterOrEqual(t, now.Until(plan.Renew), 100*time.Millisecond, "no tight loop")
		}

		claim.RenewAt = time.Time{}
		plain := lifetime.Make(now, claim, nil, rules, 0)
		require.LessOrEqual(t, now.Until(plan.Renew), now.Until(plain.Renew), "hints and jitter only bring renewal forward")
	})
}
