package vault_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/vault/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/vault"
)

type user struct{ Username, Password string }

func read(ctx context.Context, client *api.Client) error {
	_, err := client.Logical().ReadWithContext(ctx, "secret/app")
	return err
}

func TestTokenIsExtendedAndReplacedBeforeItsMaximum(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v, cred := newCredential()
		for range 8 * 60 {
			calls := 0
			require.NoError(t, cred.Do(t.Context(), func(ctx context.Context, client *api.Client) error { calls++; return read(ctx, client) }))
			require.Equal(t, 1, calls)
			time.Sleep(time.Minute)
		}
		logins, _ := v.counts()
		assert.InDelta(t, 3.5, logins, 0.5)
	})
}

func TestDeadTokens403IsToldFromAPolicys(t *testing.T) {
	for _, old := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			v, cred := newCredential()
			v.old = old
			require.NoError(t, cred.Do(t.Context(), read))
			v.revoke("token-1")
			require.NoError(t, cred.Do(t.Context(), read))

			v.fail("secret/app", http.StatusForbidden, "permission denied")
			assert.IsType(t, &api.ResponseError{}, cred.Do(t.Context(), read))
			logins, _ := v.counts()
			assert.Equal(t, 2, logins)
		})
	}
}

func TestLoginsFailureIsJudgedByItsStatus(t *testing.T) {
	for f, outage := range map[fault]bool{
		{400, "invalid role or secret ID"}:        false,
		{429, "rate limit quota exceeded"}:        true,
		{412, "required index state not present"}: true,
		{503, "Vault is sealed"}:                  true,
	} {
		synctest.Test(t, func(t *testing.T) {
			v, cred := newCredential()
			v.fail("auth/approle/login", f.status, f.text)
			err := cred.Do(t.Context(), read)
			assert.Equal(t, []bool{outage, !outage}, []bool{tokensource.IsOutage(err), tokensource.IsFatal(err)})
			assert.ErrorContains(t, err, fmt.Sprintf("logging in: Vault answered %d: %s", f.status, f.text))
		})
	}
}

func TestErrorTakesOneLine(t *testing.T) {
	v, cred := newCredential()
	v.fail("auth/approle/login", http.StatusBadRequest, "1 error occurred:\n\t* no such role\n\n")
	assert.EqualError(t, cred.Do(t.Context(), read), "vault token: cannot get a token: logging in: Vault answered 400: 1 error occurred: * no such role")
}

func TestLastExtensionIsKeptWhenTheLoginHasEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v, client := newFake()
		cred, began := vault.NewCredential(client, appRole{}, quiet, tokensource.WithBuffer(10*time.Minute)), time.Now()
		require.NoError(t, cred.Do(t.Context(), read))
		v.fail("auth/approle/login", http.StatusBadRequest, "invalid role or secret ID")
		job, cancel := cred.Renewer().WindDown(t.Context(), time.Minute)
		defer cancel()
		<-job.Done()
		assert.Equal(t, 179*time.Minute, time.Since(began))
		assert.True(t, tokensource.NeedsLogin(context.Cause(job)))
	})
}

func TestFailedRenewalCreatesNoFloodOfUsers(t *testing.T) {
	for name, c := range map[string]struct {
		fault fault
		most  int
	}{
		"none":          {fault{}, 1},
		"an outage":     {fault{500, "failed to renew entry"}, 1},
		"not renewable": {fault{400, "lease is not renewable"}, 3},
		"not permitted": {fault{403, "permission denied"}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				v, cred := newCredential()
				v.fail("sys/leases/renew", c.fault.status, c.fault.text)
				users := tokensource.New(vault.Secret[user](cred, "database/creds/app"), quiet)
				for began := time.Now(); time.Since(began) < 80*time.Minute; time.Sleep(10 * time.Second) {
					_, _ = users.Token(t.Context())
				}
				_, created := v.counts()
				assert.LessOrEqual(t, created, c.most)
			})
		})
	}
}

func TestSecretIsReadAgainWhenItsLeaseOrItsTokenIsGone(t *testing.T) {
	for _, revoked := range []string{"user-1", "token-1"} {
		synctest.Test(t, func(t *testing.T) {
			v, cred := newCredential()
			users := tokensource.New(vault.Secret[user](cred, "database/creds/app"), quiet)
			first, err := users.Token(t.Context())
			require.NoError(t, err)
			v.revoke(revoked)
			second, err := users.Replace(t.Context(), first)
			require.NoError(t, err)
			assert.Equal(t, "user-2", second.Value.Username)
		})
	}
}

func TestSecretThatDoesNotFitItsTypeIsNotReadAgainAndAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v, cred := newCredential()
		wrong := tokensource.New(vault.Secret[struct{ Key string }](cred, "database/creds/app"), quiet)
		for range 60 {
			_, err := wrong.Token(t.Context())
			assert.ErrorContains(t, err, "does not fit struct { Key string }")
			time.Sleep(10 * time.Second)
		}
		_, created := v.counts()
		assert.Equal(t, 1, created)
	})
}

func ExampleCredential_Do() {
	_, client := newFake() // or api.NewClient, with a method such as approle.NewAppRoleAuth
	cred := vault.NewCredential(client, appRole{})
	defer cred.Close()

	err := cred.Do(context.Background(), func(ctx context.Context, client *api.Client) error {
		secret, err := client.Logical().ReadWithContext(ctx, "secret/app")
		if err == nil {
			fmt.Println(secret.Data["greeting"])
		}
		return err
	})
	fmt.Println(err)
	// Output:
	// hello
	// <nil>
}

func ExampleSecret() {
	_, client := newFake()
	cred := vault.NewCredential(client, appRole{})
	defer cred.Close()

	users := tokensource.New(vault.Secret[struct{ Username, Password string }](cred, "database/creds/app"))
	defer users.Close()
	user, err := users.Token(context.Background())
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(user.Value.Username, user.Leased)
	// Output: user-1 true
}

var noExtension = []fault{{400, "batch tokens cannot be renewed"}, {403, "permission denied"}, {500, "policies have changed, not renewing"}}

func TestTokenThatCannotBeExtendedCreatesNoFloodOfUsers(t *testing.T) {
	for _, f := range noExtension {
		synctest.Test(t, func(t *testing.T) {
			v, cred := newCredential()
			v.fail("auth/token/renew-self", f.status, f.text)
			users := tokensource.New(vault.Secret[user](cred, "database/creds/app"), quiet)
			for began := time.Now(); time.Since(began) < 5*time.Minute; time.Sleep(10 * time.Second) {
				_ = users.Do(t.Context(), func(context.Context, tokensource.Token[user]) error {
					return tokensource.MaybeRefused(assert.AnError) // a database that refuses everybody
				})
			}
			logins, created := v.counts()
			assert.Equal(t, 1, logins, f.text)
			assert.Equal(t, 5, created, "the first, and one after pauses of none, 30, 60 and 120 seconds: %s", f.text)
		})
	}
}

func TestTokenThatCannotBeExtendedIsReplacedInTime(t *testing.T) {
	for _, f := range noExtension {
		synctest.Test(t, func(t *testing.T) {
			v, cred := newCredential()
			v.fail("auth/token/renew-self", f.status, f.text)
			for range 20 {
				require.NoError(t, cred.Do(t.Context(), read))
				require.Greater(t, time.Until(cred.Renewer().Status().Expiry), 15*time.Minute, f.text)
				time.Sleep(7 * time.Minute)
			}
			logins, _ := v.counts()
			v.revoke(fmt.Sprint("token-", logins))
			v.fail("auth/token/renew-self", 0, "") // Vault checks the token first
			assert.NoError(t, cred.Do(t.Context(), read), f.text)
		})
	}
}
