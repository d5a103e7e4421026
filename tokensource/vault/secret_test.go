package vault_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/vault"
)

func answer(status int, body string) func(http.ResponseWriter, *http.Request) {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func TestAUserThatTheDatabaseHasLostIsReplacedAtALimitedRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v, cred := newCredential()
		users := tokensource.New(vault.Secret[user](cred, "database/creds/app"), quiet)
		connect := func(accept func(name string) bool) error {
			return users.Do(t.Context(), func(_ context.Context, token tokensource.Token[user]) error {
				if accept(token.Value.Username) {
					return nil
				}
				return tokensource.MaybeRefused(assert.AnError)
			})
		}
		require.NoError(t, connect(func(name string) bool { return name != "user-1" }))

		for began := time.Now(); time.Since(began) < 80*time.Minute; time.Sleep(10 * time.Second) {
			require.ErrorIs(t, connect(func(string) bool { return false }), assert.AnError)
		}
		_, created := v.counts()
		assert.InDelta(t, 11, created, 1)
	})
}

func TestTheAgeOfACachedReplyIsSubtracted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v, cred := newCredential()
		v.reply("database/creds/app", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Age", "2400")
			fmt.Fprint(w, `{"lease_id":"old","lease_duration":3600,"data":{"username":"old"}}`)
		})
		token, err := tokensource.New(vault.Secret[user](cred, "database/creds/app"), quiet).Token(t.Context())
		require.NoError(t, err)
		assert.Equal(t, 20*time.Minute, time.Until(token.Expiry))
	})
}

func TestAStaticRoleIsReadAgainWhenItRotates(t *testing.T) {
	for _, period := range []time.Duration{47 * time.Second, 7 * time.Minute, 67 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			v, cred := newCredential()
			began, reads := time.Now(), 0
			password := func(at time.Time) string { return fmt.Sprint("password-", int(at.Sub(began)/period)) }
			v.reply("database/static-creds/app", func(w http.ResponseWriter, _ *http.Request) {
				reads++
				fmt.Fprintf(w, `{"data":{"username":"app","password":%q,"last_vault_rotation":"x","ttl":%d}}`,
					password(time.Now()), int((period - time.Since(began)%period).Seconds()))
			})
			users := tokensource.New(vault.Secret[user](cred, "database/static-creds/app"), quiet)
			for ; time.Since(began) < 4*period; time.Sleep(time.Second) {
				token, err := users.Token(t.Context())
				require.NoError(t, err)
				require.Contains(t, []string{password(time.Now()), password(time.Now().Add(-4 * time.Second))}, token.Value.Password, "after %v of %v", time.Since(began), period)
			}
			require.NoError(t, users.Close())
			assert.Less(t, reads, 100, period)
		})
	}
}

func TestA404IsNoSecretAndItsReturnIsSoonSeen(t *testing.T) {
	for body, want := range map[string]string{
		`{"errors":[]}`: "there is no secret there",
		`{"data":{"data":null,"metadata":{"deletion_time":"2000-01-01T00:00:00Z","version":1}}}`: "there is no secret there",
		`{"warnings":["Invalid path for a versioned K/V secrets engine."]}`:                      "Invalid path for a versioned K/V",
	} {
		synctest.Test(t, func(t *testing.T) {
			v, cred := newCredential()
			v.reply("secret/data/app", answer(http.StatusNotFound, body))
			users := tokensource.New(vault.Secret[user](cred, "secret/data/app"), quiet)
			_, err := users.Token(t.Context())
			assert.ErrorContains(t, err, want)
			assert.True(t, tokensource.IsFatal(err))

			v.reply("secret/data/app", answer(http.StatusOK, `{"data":{"data":{"username":"app"},"metadata":{"version":2}}}`))
			time.Sleep(5 * time.Second)
			token, err := users.Token(t.Context())
			require.NoError(t, err)
			assert.Equal(t, "app", token.Value.Username)
		})
	}
}

func TestIssuePostsItsDataAndExpiresAtTheExpirationOrElseWithItsLease(t *testing.T) {
	for reply, want := range map[string]time.Duration{
		`{"data":{"username":"u","expiration":946771200}}`:                24 * time.Hour, // it outlives the token
		`{"data":{"username":"u","expiration":"2000-01-01T00:30:00Z"}}`:   30 * time.Minute,
		`{"lease_id":"l","lease_duration":600,"data":{"username":"u"}}`:   10 * time.Minute,
		`{"lease_id":"l","data":{"username":"u","expiration":946771200}}`: time.Hour, // it is revoked with the token
	} {
		synctest.Test(t, func(t *testing.T) {
			v, cred := newCredential()
			v.reply("engine/issue/app", func(w http.ResponseWriter, req *http.Request) {
				body, _ := io.ReadAll(req.Body)
				assert.Equal(t, http.MethodPost, req.Method)
				assert.JSONEq(t, `{"name":"app"}`, string(body))
				fmt.Fprint(w, reply)
			})
			token, err := tokensource.New(vault.Issue[user](cred, "engine/issue/app", map[string]any{"name": "app"}), quiet).Token(t.Context())
			require.NoError(t, err)
			assert.Equal(t, want, time.Until(token.Expiry), reply)
		})
	}
}

func TestIssueNamesAReplyThatIsNoCertificate(t *testing.T) {
	v, cred := newCredential()
	defer cred.Close()
	v.reply("pki/issue/app", answer(http.StatusOK, `{"data":{"certificate":"MIIB","private_key":"`+planted+`"}}`))
	_, err := tokensource.New(vault.Issue[*tls.Certificate](cred, "pki/issue/app", nil), quiet).Token(t.Context())
	require.ErrorContains(t, err, "not a certificate and its key in PEM")
	assert.True(t, tokensource.IsFatal(err))
	assert.NotContains(t, err.Error(), planted)
}

func TestTheWordsInAPathAreNotTakenForVaults(t *testing.T) {
	for _, path := range []string{"secret/data/rate-limiter", "kv/throttler", "secret/data/server-errors"} {
		synctest.Test(t, func(t *testing.T) {
			v, cred := newCredential()
			v.reply(path, answer(http.StatusNotFound, `{"errors":[]}`))
			_, err := tokensource.New(vault.Secret[user](cred, path), quiet).Token(t.Context())
			assert.ErrorContains(t, err, "reading "+path+": Vault answered 404: there is no secret there")
			assert.True(t, tokensource.IsFatal(err), err)
		})
	}
}
