package main

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/test/interop"
)

func TestOpenTofu(t *testing.T) {
	tofurc := install(t)
	for name, test := range map[string]func(*testing.T, string){
		"an apply outlives its tokens":                 applyOutlivesTokens,
		"a login that ends in mid-apply loses nothing": loginEndsInMidApply,
		"a login that has ended fails at once":         loginHasEnded,
		"bad settings are named":                       badSettings,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, tofurc)
		})
	}
}

// onEachLogin runs test once for each kind of login.
func onEachLogin(t *testing.T, tofurc string, lifetime time.Duration, lifetimes float64, test func(*testing.T, stage, *workspace)) {
	for name, login := range logins {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := login(t, lifetime, lifetimes)
			w := newWorkspace(t, tofurc, s.block, s.env)
			test(t, s, w)

			_, locked := w.backend.contents()
			assert.False(t, locked, "the lock is left")
			for _, secret := range []string{fakecloud.ClientSecret, webIdentityToken, "eyJhbGci"} {
				assert.NotContains(t, w.log(t), secret)
			}
		})
	}
}

func applyOutlivesTokens(t *testing.T, tofurc string) {
	onEachLogin(t, tofurc, 6*time.Second, 3.1, func(t *testing.T, s stage, w *workspace) {
		out, code := w.run(t, "apply", "-auto-approve")
		require.Zero(t, code)
		assert.Contains(t, out, "[id="+s.id+"]")
		assert.Greater(t, len(s.issued()), 3)
		assert.NotContains(t, w.log(t), "[WARN]")

		_, code = w.run(t, "destroy", "-auto-approve")
		require.Zero(t, code)
		assert.False(t, s.exists())
		assert.Zero(t, s.refusals())
	})
}

func loginEndsInMidApply(t *testing.T, tofurc string) {
	// The provider winds down when a renewal fails, at half the lifetime. One
	// that polled on would stop with a tenth left, too late for this backend.
	const lifetime, timeToSave = 40 * time.Second, 6 * time.Second
	onEachLogin(t, tofurc, lifetime, 100, func(t *testing.T, s stage, w *workspace) {
		var ending sync.WaitGroup
		ending.Go(func() {
			if assert.Eventually(t, s.exists, time.Minute, 20*time.Millisecond) {
				s.endLogin()
				issued := s.issued()
				w.backend.closeAt(issued[len(issued)-1].Add(lifetime - timeToSave))
			}
		})
		out, code := w.run(t, "apply", "-auto-approve")
		ending.Wait()

		require.Equal(t, 1, code)
		assertLoginEnded(t, s, out)
		state, _ := w.backend.contents()
		assert.Regexp(t, fmt.Sprintf(`"id": ?%q`, s.id), state)
		assert.Regexp(t, `\[WARN\].*could not renew the token`, w.log(t))
		assert.Zero(t, s.refusals())

		s.logIn()
		w.backend.closeAt(time.Time{})
		_, code = w.run(t, "untaint", "example_database.slow")
		require.Zero(t, code)
		_, code = w.run(t, "plan", "-detailed-exitcode")
		assert.Zero(t, code, "after a new login there is nothing left to do")
	})
}

func loginHasEnded(t *testing.T, tofurc string) {
	onEachLogin(t, tofurc, time.Minute, 100, func(t *testing.T, s stage, w *workspace) {
		s.endLogin()
		before := s.attempts()
		out, code := w.run(t, "apply", "-auto-approve")
		assert.Equal(t, 1, s.attempts()-before, "an ended login is not retried")
		assert.Equal(t, 1, code)
		assertLoginEnded(t, s, out)
		assert.NotContains(t, out, "Creating")
		assert.False(t, s.exists())
	})
}

func assertLoginEnded(t *testing.T, s stage, out string) {
	t.Helper()
	assert.Regexp(t, "Error: The login has ended.*"+s.cause+".*What to do: .*"+s.hint, out)
}

func badSettings(t *testing.T, tofurc string) {
	const azure = "azure {\nendpoint = \"https://127.0.0.1:1\"\n%s\n}"
	for block, want := range map[string]string{
		"":                     "either an azure block or an aws block",
		"azure {}\naws {}":     "either an azure block or an aws block",
		"aws {}":               "endpoint must be",
		fmt.Sprintf(azure, ""): "subscription_id or ARM_SUBSCRIPTION_ID",
		fmt.Sprintf(azure, "client_secret = \"s\"\nsubscription_id = \""+fakecloud.SubscriptionID+"\""): "ARM_TENANT_ID",
	} {
		out, code := newWorkspace(t, tofurc, block, interop.Env(t)).run(t, "plan")
		assert.Equal(t, 1, code)
		assert.Contains(t, out, want)
	}
}
