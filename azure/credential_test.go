package azure_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/tokensource"
)

func scopes(names ...string) policy.TokenRequestOptions {
	return policy.TokenRequestOptions{Scopes: names}
}

func TestThereIsOneRenewerPerScopeSetTenantAndCAEFlag(t *testing.T) {
	inWorld(t, func(w *world) {
		cred := w.secretLogin()
		first := cred.Renewer(scopes("a", "b"))
		assert.Same(w, first, cred.Renewer(scopes("b", "a", "b")))
		assert.Same(w, first, cred.Renewer(policy.TokenRequestOptions{Scopes: []string{"a", "b"}, Claims: challenge}))
		assert.NotSame(w, first, cred.Renewer(scopes("a")))
		assert.NotSame(w, first, cred.Renewer(policy.TokenRequestOptions{Scopes: []string{"a", "b"}, TenantID: "t"}))
		assert.NotSame(w, first, cred.Renewer(policy.TokenRequestOptions{Scopes: []string{"a", "b"}, EnableCAE: true}))
		assert.Empty(w, w.Issuer.Requests())
	})
}

func TestAnIdleRenewerIsDroppedButWorks(t *testing.T) {
	inWorld(t, func(w *world) {
		cred := w.secretLogin()
		busy, idle := cred.Renewer(scopes("busy")), cred.Renewer(scopes("idle"))
		w.token(cred, scopes("idle"))
		for i := range 255 {
			w.token(cred, scopes("busy"))
			cred.Renewer(scopes(fmt.Sprint(i)))
			time.Sleep(time.Minute)
		}
		assert.Same(w, busy, cred.Renewer(scopes("busy")))
		assert.NotSame(w, idle, cred.Renewer(scopes("idle")))
		_, err := idle.Token(w.Context())
		assert.NoError(w, err)
	})
}

func TestAThousandTenantsAreSilentAfterClose(t *testing.T) {
	inWorld(t, func(w *world) {
		var (
			fetches, events atomic.Int32
			down            atomic.Bool
			open            sync.Map // the names that a gauge would show
		)
		cred := azure.Wrap(credentialFunc(func(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
			if serial := fetches.Add(1); !down.Load() {
				return azcore.AccessToken{Token: fmt.Sprint(serial), ExpiresOn: time.Now().Add(time.Hour)}, nil
			}
			return azcore.AccessToken{}, errors.New("down")
		}), tokensource.WithObserver(func(e tokensource.Event) {
			events.Add(1)
			if e.Kind == tokensource.EventClosed || e.Kind == tokensource.EventDropped {
				open.Delete(e.Status.Name)
			} else {
				open.Store(e.Status.Name, true)
			}
		}))
		for i := range 2000 {
			w.token(cred, policy.TokenRequestOptions{Scopes: armRequest.Scopes, TenantID: fmt.Sprint(i / 2)})
		}
		require.NoError(w, cred.Close())
		synctest.Wait()
		down.Store(true)
		time.Sleep(3 * time.Hour)
		assert.EqualValues(w, 1000, fetches.Load())
		assert.EqualValues(w, 2000, events.Load(), "one renewal and one closing each")
		for name := range open.Range {
			w.Errorf("%v is still open", name)
		}
	})
}

func TestARenewerIsNamedForItsRequestOrAsGiven(t *testing.T) {
	inWorld(t, func(w *world) {
		request := policy.TokenRequestOptions{Scopes: []string{"a", "b"}, TenantID: "t", EnableCAE: true}
		assert.Equal(w, "azure client secret for a b in tenant t", w.secretLogin().Renewer(request).Status().Name)
		assert.Equal(w, "mine", w.secretLogin(tokensource.WithName("mine")).Renewer(request).Status().Name)
	})
}

func TestALiveTokenIsStillReplayedAfterManyOthersCameAndWent(t *testing.T) {
	inWorldWith(t, fakecloud.Options{Lifetime: 24 * time.Hour}, func(w *world) {
		cred := w.secretLogin()
		client := w.client(cred, cred.Policy())
		require.NoError(w, client.checkExistence(w.Context(), fakecloud.ResourceID))
		w.Issuer.SetLifetime(time.Minute)
		for i := range 40 {
			w.token(cred, scopes(fmt.Sprint(i)))
			time.Sleep(10 * time.Minute)
		}
		w.Issuer.Revoke()
		assert.NoError(w, client.checkExistence(w.Context(), fakecloud.ResourceID))
	})
}

func TestACallersScopesMayBeReused(t *testing.T) {
	inWorld(t, func(w *world) {
		request := scopes("first")
		w.token(w.secretLogin(), request)
		request.Scopes[0] = "second"
		time.Sleep(41 * time.Minute)
		assert.Equal(w, "first", w.Issuer.Requests()[1].Scope)
	})
}

func TestAColdHerdCausesOneFetch(t *testing.T) {
	eitherLogin(t, func(w *world, cred *azure.Credential) {
		w.Issuer.SetLatency(time.Second)
		var wg sync.WaitGroup
		for range 500 {
			wg.Go(func() {
				_, err := cred.GetToken(w.Context(), armRequest)
				assert.NoError(w, err)
			})
		}
		wg.Wait()
		assert.Len(w, w.Issuer.Requests(), 1)
	})
}

func TestACallerWhoLeavesDoesNotEndTheFetch(t *testing.T) {
	eitherLogin(t, func(w *world, cred *azure.Credential) {
		w.Issuer.SetLatency(5 * time.Second)
		ctx, cancel := context.WithTimeout(w.Context(), time.Second)
		defer cancel()
		_, err := cred.GetToken(ctx, armRequest)
		require.ErrorIs(w, err, context.DeadlineExceeded)
		w.token(cred, armRequest)
		assert.Equal(w, 5*time.Second, time.Since(w.start))
	})
}

func TestAClosedCredentialFailsEveryRequest(t *testing.T) {
	eitherLogin(t, func(w *world, cred *azure.Credential) {
		w.token(cred, armRequest)
		require.NoError(w, cred.Close())
		for _, request := range []policy.TokenRequestOptions{armRequest, scopes("new"), {Scopes: armRequest.Scopes, Claims: challenge}} {
			_, err := cred.GetToken(w.Context(), request)
			assert.True(w, tokensource.IsFatal(err), err)
		}
		time.Sleep(time.Hour)
		assert.Len(w, w.Issuer.Requests(), 1)
	})
}

func TestAMistakeInTheCodeIsAPermanentError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := azure.Wrap(nil).GetToken(t.Context(), armRequest)
		assert.True(t, tokensource.IsFatal(err))
		assert.ErrorContains(t, err, "credential is nil")
	})
	eitherLogin(t, func(w *world, cred *azure.Credential) {
		_, err := cred.GetToken(w.Context(), scopes())
		assert.True(w, tokensource.IsFatal(err))
		assert.ErrorContains(w, err, "no scope")
	})
}

func TestACredentialPrintsWithoutItsTokens(t *testing.T) {
	inWorld(t, func(w *world) {
		cred := w.secretLogin()
		token := w.token(cred, armRequest)
		for _, verb := range []string{"%v", "%+v", "%#v", "%s"} {
			assert.Equal(w, "azure client secret", fmt.Sprintf(verb, cred))
			assert.NotContains(w, fmt.Sprintf(verb, cred.Policy()), token.Token)
		}
	})
}

func TestAClientsTokenThatWasForgottenCostsOneOrdinaryRefusal(t *testing.T) {
	inWorld(t, func(w *world) {
		cred := w.secretLogin()
		client := w.client(cred, cred.Policy())
		check := func() error {
			err := client.checkExistence(w.Context(), "/subscriptions/s/resourceGroups/g")
			return err
		}
		require.NoError(w, check())
		for range 16 {
			time.Sleep(time.Minute)
			w.Issuer.Revoke()
			renewer := cred.Renewer(armRequest)
			must(renewer.Replace(w.Context(), must(renewer.Token(w.Context()))))
			w.token(cred, armRequest)
		}
		assert.ErrorContains(w, check(), "ExpiredAuthenticationToken")
		assert.NoError(w, check())
	})
}
