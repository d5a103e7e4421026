package azure_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/tokensource"
)

const challenge = `{"access_token":{"nbf":{"essential":true,"value":"946685400"}}}`

// challenging answers as a service that wants these claims.
func challenging(claims string) transportFunc {
	return replying(http.StatusUnauthorized, "", "WWW-Authenticate",
		`Bearer realm="", claims="`+base64.StdEncoding.EncodeToString([]byte(claims))+`", error="insufficient_claims"`)
}

func withClaims(claims string) policy.TokenRequestOptions {
	request := armRequest
	request.Claims = claims
	return request
}

// echoClaims is a credential whose tokens take a second, and are a serial
// number and the claims that were asked for.
func (w *world) echoClaims(options ...tokensource.Option) *azure.Credential {
	serial := 0
	return w.closing(azure.Wrap(credentialFunc(func(ctx context.Context, request policy.TokenRequestOptions) (azcore.AccessToken, error) {
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return azcore.AccessToken{}, ctx.Err()
		}
		serial++
		return azcore.AccessToken{Token: fmt.Sprintf("%d:%s", serial, request.Claims), ExpiresOn: time.Now().Add(time.Hour)}, nil
	}), options...))
}

func TestAClaimsChallengeIsAnsweredOnceAndItsTokenKept(t *testing.T) {
	for _, withPolicy := range []bool{true, false} {
		eitherLogin(t, func(w *world, cred *azure.Credential) {
			var policies []policy.Policy
			if withPolicy {
				policies = append(policies, cred.Policy())
			}
			w.at(10*time.Minute, func() { w.Issuer.Challenge(challenge) })
			require.NoError(w, w.create(cred, policies...))
			assert.Equal(w, 1, w.ARM.Refusals())
			require.Equal(w, []int{0, 10, 50, 90, 130, 170}, w.fetchMinutes())
			assert.Contains(w, w.Issuer.Requests()[1].Claims, "946685400")
			assert.NotContains(w, w.Issuer.Requests()[2].Claims, "946685400")
		})
	}
}

func TestATokenFromAChallengeIsReplacedLikeAnyOther(t *testing.T) {
	eitherLogin(t, func(w *world, cred *azure.Credential) {
		w.at(10*time.Minute, func() { w.Issuer.Challenge(challenge) })
		w.at(20*time.Minute, w.Issuer.Revoke)
		require.NoError(w, w.create(cred, cred.Policy()))
		assert.Equal(w, 2, w.ARM.Refusals())
	})
}

// The refusals arrive over five seconds: before, during and after the fetch.
func TestAHerdThatMeetsOneChallengeCausesOneFetch(t *testing.T) {
	inWorld(t, func(w *world) {
		cred := w.secretLogin()
		w.token(cred, armRequest)
		w.Issuer.Challenge(challenge)
		w.Issuer.SetLatency(time.Second)
		var wg sync.WaitGroup
		for i := range 500 {
			options := &arm.ClientOptions{}
			options.PerRetryPolicies = []policy.Policy{cred.Policy()}
			options.Transport = transportFunc(func(req *http.Request) (*http.Response, error) {
				time.Sleep(time.Duration(i+1) * 10 * time.Millisecond)
				return w.Do(req)
			})
			client := newARMClient(cred, options)
			wg.Go(func() {
				err := client.checkExistence(w.Context(), fakecloud.ResourceID)
				assert.NoError(w, err)
			})
		}
		wg.Wait()
		assert.Equal(w, 500, w.ARM.Refusals())
		assert.Equal(w, 2, len(w.Issuer.Requests()))
	})
}

func TestAServerThatChallengesEveryTokenCausesFewFetches(t *testing.T) {
	eitherLogin(t, func(w *world, cred *azure.Credential) {
		for range 60 {
			server, _, err := send(cred, cred.Policy(), w.request(http.MethodGet), challenging(challenge))
			assert.ErrorIs(w, err, tokensource.ErrExpiredToken)
			assert.LessOrEqual(w, len(server.tokens), 2)
			time.Sleep(time.Second)
		}
		assert.Equal(w, 1+12, len(w.Issuer.Requests()))
	})
}

func TestCallersWithTheSameClaimsShareAFetchAndOthersGetTheirOwn(t *testing.T) {
	inWorld(t, func(w *world) {
		cred := w.echoClaims()
		w.token(cred, armRequest)
		var wg sync.WaitGroup
		for i := range 500 {
			wg.Go(func() {
				claims := fmt.Sprint("claims-", i%4)
				token, err := cred.GetToken(w.Context(), withClaims(claims))
				assert.NoError(w, err)
				assert.Regexp(w, "^[2-5]:"+claims+"$", token.Token)
			})
		}
		wg.Wait()
	})
}

// GetToken cannot tell whether the token that was challenged is the held one.
func TestTheSameClaimsGoToTheIssuerAgainUpToTheLimit(t *testing.T) {
	inWorld(t, func(w *world) {
		cred := w.echoClaims()
		for i := range 20 {
			assert.Equal(w, fmt.Sprintf("%d:c", min(i+1, 1+12)), w.token(cred, withClaims("c")).Token)
		}
		began := time.Now()
		assert.Equal(w, "14:other", w.token(cred, withClaims("other")).Token)
		assert.Positive(w, time.Since(began), "other claims wait for their turn")
	})
}

func TestAFetchThatBeganWithoutTheClaimsDoesNotAnswerThem(t *testing.T) {
	for name, ask := range map[string]func(*world, *azure.Credential) string{
		"GetToken": func(w *world, cred *azure.Credential) string { return w.token(cred, withClaims("c")).Token },
		"Policy": func(w *world, cred *azure.Credential) string {
			server, _, err := send(cred, cred.Policy(), w.request(http.MethodGet), challenging("c"), challenging("c"), accepted)
			require.NoError(w, err)
			return server.tokens[len(server.tokens)-1]
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				cred := w.echoClaims()
				first := must(cred.Renewer(armRequest).Token(w.Context()))
				go func() { must(cred.Renewer(armRequest).Replace(w.Context(), first)) }()
				time.Sleep(time.Second / 2)
				assert.Contains(w, ask(w, cred), "3:c")
			})
		})
	}
}

func TestAChallengeInABriefOutageIsAnswered(t *testing.T) {
	eitherLogin(t, func(w *world, cred *azure.Credential) {
		w.token(cred, armRequest)
		w.Issuer.Outage(10 * time.Second)
		w.token(cred, withClaims(challenge))
		for _, r := range w.Issuer.Requests()[1:] {
			assert.Contains(w, r.Claims, "946685400")
		}
	})
}

func TestClaimsThatTheLoginCannotMeetAreFatal(t *testing.T) {
	eitherLogin(t, func(w *world, cred *azure.Credential) {
		w.at(10*time.Minute, func() {
			w.Issuer.Challenge(challenge)
			w.Issuer.EndLogin()
		})
		assert.ErrorIs(w, w.create(cred, cred.Policy()), tokensource.ErrExpiredToken)
		assert.Less(w, time.Since(w.start), 11*time.Minute)

		w.Issuer.Restore()
		time.Sleep(31 * time.Minute)
		requests := w.Issuer.Requests()
		assert.NotContains(w, requests[len(requests)-1].Claims, "946685400", "a renewal must not carry claims that nobody waits for")
	})
}

func TestAChallengeWaitsOutTheGrace(t *testing.T) {
	inWorld(t, func(w *world) {
		cred := w.secretLogin(tokensource.WithGrace(10 * time.Minute))
		w.at(10*time.Minute, func() {
			w.Issuer.Challenge(challenge)
			w.Issuer.EndLogin()
		})
		w.at(15*time.Minute, w.Issuer.Restore)
		assert.NoError(w, w.create(cred, cred.Policy()))
	})
}

func TestCloseEndsTheAnswerToAChallenge(t *testing.T) {
	inWorld(t, func(w *world) {
		cred := w.echoClaims()
		w.at(time.Second/2, func() { _ = cred.Close() })
		_, err := cred.GetToken(w.Context(), withClaims("c"))
		assert.True(w, tokensource.IsFatal(err), err)
	})
}

func TestObserversDoNotTakeAChallengeForTheEndOfTheCredential(t *testing.T) {
	inWorld(t, func(w *world) {
		var closed bool
		cred := w.echoClaims(tokensource.WithObserver(func(e tokensource.Event) {
			if e.Kind == tokensource.EventClosed {
				closed = true
			}
		}))
		w.token(cred, withClaims("c"))
		assert.False(w, closed)
	})
}
