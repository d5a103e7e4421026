package tokentest_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

func fetch(t *testing.T, issuer *tokentest.Issuer) tokensource.Token[string] {
	t.Helper()
	token, err := issuer.Token(t.Context())
	require.NoError(t, err)
	return token
}

func TestTokenWorksUntilItExpiresWhetherOrNotItSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer := tokentest.NewIssuer(tokentest.Script{Lifetime: time.Minute, OmitExpiry: true})
		api, token := tokentest.NewAPI(issuer), fetch(t, issuer)
		assert.Zero(t, token.Expiry)
		time.Sleep(time.Minute - time.Nanosecond)
		assert.NoError(t, api.Call(t.Context(), token))
		time.Sleep(time.Nanosecond)
		assert.Error(t, api.Call(t.Context(), token))
		assert.Equal(t, []int{2, 1}, []int{api.Requests(), api.Refusals()})
	})
}

func TestOutageBeginsAndEndsOnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer := tokentest.NewIssuer(tokentest.Script{Latency: time.Minute})
		issuer.Outage(2*time.Minute, 2*time.Minute)
		var failed []bool
		for range 4 {
			_, err := issuer.Token(t.Context())
			failed = append(failed, err != nil)
		}
		assert.Equal(t, []bool{false, true, true, false}, failed)
		assert.Equal(t, 3*time.Minute, issuer.Fetches()[3].Sub(issuer.Fetches()[0]))
	})
}

func TestTokenIsRepeatedUntilItIsNearlyOutOrRevoked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer := tokentest.NewIssuer(tokentest.Script{RepeatUntil: 5 * time.Minute})
		first := fetch(t, issuer)
		time.Sleep(54 * time.Minute)
		assert.Equal(t, first, fetch(t, issuer))
		time.Sleep(time.Minute)
		second := fetch(t, issuer)
		assert.NotEqual(t, first.Value, second.Value)
		issuer.Revoke()
		assert.NotEqual(t, second.Value, fetch(t, issuer).Value)
	})
}

func TestAPIWantsABearerToken(t *testing.T) {
	issuer := tokentest.NewIssuer(tokentest.Script{})
	token := fetch(t, issuer).Value
	for header, status := range map[string]int{"Bearer " + token: 200, token: 401, "Bearer other": 401, "": 401} {
		req := httptest.NewRequest(http.MethodGet, "https://api.test/", nil)
		req.Header.Set("Authorization", header)
		resp, err := tokentest.NewAPI(issuer).RoundTrip(req)
		require.NoError(t, err)
		assert.Equal(t, status, resp.StatusCode)
	}
}

// In a test, wrap this in [testing/synctest.Test] and sleep for hours.
func Example() {
	issuer := tokentest.NewIssuer(tokentest.Script{Lifetime: time.Hour})
	api := tokentest.NewAPI(issuer)
	renewer := tokensource.New(issuer)
	defer renewer.Close()

	for range 3 {
		if err := renewer.Do(context.Background(), api.Call); err != nil {
			fmt.Println(err)
		}
		issuer.Revoke()
	}
	fmt.Println(len(issuer.Fetches()), "fetches,", api.Requests(), "requests,", api.Refusals(), "refused")
	// Output: 3 fetches, 5 requests, 2 refused
}

func TestLeaseIsExtendedUntilItsMaximumOrARevocation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer := tokentest.NewIssuer(tokentest.Script{MaxLease: 2 * time.Hour})
		first := fetch(t, issuer)
		time.Sleep(40 * time.Minute)
		assert.Equal(t, tokensource.Token[string]{Value: first.Value, Expiry: time.Now().Add(time.Hour), Leased: true}, fetch(t, issuer))
		time.Sleep(40 * time.Minute)
		assert.NoError(t, tokentest.NewAPI(issuer).Call(t.Context(), first))
		second := fetch(t, issuer)
		assert.NotEqual(t, first.Value, second.Value)
		issuer.Revoke()
		assert.NotEqual(t, second.Value, fetch(t, issuer).Value)
	})
}

func TestTenantSharesItsIssuersFateAndNotItsNeighbours(t *testing.T) {
	issuer := tokentest.NewIssuer(tokentest.Script{})
	a, b, api := issuer.Tenant("a"), issuer.Tenant("b"), tokentest.NewAPI(issuer)
	tokenA, tokenB := fetch(t, a), fetch(t, b)
	assert.Error(t, tokentest.NewAPI(a).Call(t.Context(), tokenB))

	issuer.Tenant("a").Revoke()
	a.LogOut()
	assert.Error(t, api.Call(t.Context(), tokenA))
	assert.NoError(t, api.Call(t.Context(), tokenB))
	fetch(t, b)

	issuer.Revoke()
	issuer.Outage(0, time.Hour)
	assert.Error(t, tokentest.NewAPI(b).Call(t.Context(), tokenB))
	_, err := b.Token(t.Context())
	assert.ErrorContains(t, err, "503")
	assert.Equal(t, []int{4, 1, 1}, []int{len(issuer.Fetches()), len(a.Fetches()), issuer.PeakFetches()})
}
