package session

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/cli/credfresh/internal/child"
	"github.com/credfresh/credfresh/cli/credfresh/internal/config"
	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/exit"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

// serveFile keeps issuer's token in a file, in a folder of its own.
func serveFile(t *testing.T, issuer *tokentest.Issuer, rule StopRule, opts ...tokensource.Option) (s *Session, path string) {
	dir := t.TempDir()
	file, err := config.Parse(filepath.Join(dir, "config.toml"), []byte(`credentials.api = { type = "gcloud", file.path = "run/token" }`))
	require.NoError(t, err)
	require.NoError(t, os.Mkdir(filepath.Join(dir, "run"), 0o700))
	s = newSession(t.Context(), Plan{Stop: rule}, &pipeListener{closed: make(chan struct{})})
	s.opener = &Opener{}
	t.Cleanup(s.Close)
	cred := keep(t, s, credential.OfToken(file.Specs[0], tokensource.New(issuer, append(opts, quiet)...)))
	require.NoError(t, s.serve([]*credential.Credential{cred}))
	return s, filepath.Join(dir, "run", "token")
}

func assertFresh(t *testing.T, issuer *tokentest.Issuer, path string) {
	token, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.NoError(t, tokentest.NewAPI(issuer).Call(t.Context(), tokensource.Token[string]{Value: string(token)}))
}

func TestTheFileIsFreshUntilTheLoginEndsAndThenSaysWhy(t *testing.T) {
	for _, grace := range []time.Duration{0, 5 * time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			issuer := tokentest.NewIssuer(tokentest.Script{})
			s, path := serveFile(t, issuer, StopRule{}, tokensource.WithGrace(grace))
			for range 5 {
				time.Sleep(31 * time.Minute)
				assertFresh(t, issuer, path)
			}
			assert.NoError(t, s.host.Server.Refusal())
			issuer.LogOut()
			time.Sleep(time.Hour)
			s.end()
			assert.True(t, tokensource.NeedsLogin(s.host.Server.Refusal()), "with a grace of %v", grace)
			s.Close()
			assert.NoFileExists(t, path)
		})
	}
}

func TestAFileThatCannotBeWrittenStopsTheJobInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer := tokentest.NewIssuer(tokentest.Script{})
		s, path := serveFile(t, issuer, StopRule{Before: 5 * time.Minute})
		synctest.Wait()
		require.NoError(t, os.RemoveAll(filepath.Dir(path)))

		stop := <-s.guard.stops
		assert.InDelta(t, 5*time.Minute, time.Until(stop.Expiry), float64(time.Second))
		assert.Equal(t, exit.Config, exit.Code(stop.Cause))
		assert.ErrorContains(t, stop.Cause, "cannot write "+path)
		assert.False(t, stop.Over())

		require.NoError(t, os.Mkdir(filepath.Dir(path), 0o700))
		time.Sleep(2 * time.Second)
		assert.True(t, stop.Over())
		assertFresh(t, issuer, path)
	})
}

func TestAStopHasTheCodeOfItsCauseAndIsCalledOffByARenewal(t *testing.T) {
	for code, fail := range map[int]func(*tokentest.Issuer){
		exit.Login:  (*tokentest.Issuer).LogOut,
		exit.Outage: func(issuer *tokentest.Issuer) { issuer.Outage(0, 56*time.Minute) },
	} {
		synctest.Test(t, func(t *testing.T) {
			issuer := tokentest.NewIssuer(tokentest.Script{})
			s, _ := serveFile(t, issuer, StopRule{Before: 5 * time.Minute})
			var stop child.Stop
			for range 2 {
				fail(issuer)
				stop = <-s.guard.stops
				assert.Equal(t, code, exit.Code(stop.Cause))
				assert.False(t, stop.Over())
				issuer.LogIn()
				for !stop.Over() {
					time.Sleep(time.Second)
				}
			}
		})
	}
}
