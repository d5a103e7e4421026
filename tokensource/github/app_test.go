package github_test

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/fakecloud/fakegithub"
	"github.com/credfresh/credfresh/internal/issuertest"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/github"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

type state = fakegithub.State

func configFor(server http.Handler) github.Config {
	return github.Config{AppID: fakegithub.AppID, PrivateKey: fakegithub.Key(), Owner: fakegithub.Owner, HTTPClient: issuertest.Client(server)}
}

// connect returns a function that makes one request to the API.
func connect(t *testing.T, server http.Handler, c github.Config) func() error {
	r := tokensource.New(github.App(c), tokensource.WithLogger(slog.New(slog.DiscardHandler)))
	t.Cleanup(func() { _ = r.Close() })
	get := issuertest.Get(&http.Client{Transport: &tokensource.Transport{Renewer: r, Base: issuertest.Client(server).Transport}})
	return func() error { return get(t.Context()) }
}

func poll(t *testing.T, get func() error, d time.Duration) {
	t.Helper()
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(time.Minute) {
		require.NoError(t, get())
	}
}

func TestAppJudgesGitHub(t *testing.T) {
	tokentest.RunSourceConformance(t, tokentest.Source{
		ErrorBody: func(_, reason string) string { return fmt.Sprintf(`{"message":%q}`, reason) },
		Connect: func(_ *testing.T, intercept func(http.RoundTripper) http.RoundTripper, opts ...tokensource.Option) (func(context.Context) error, func() error) {
			c := configFor(fakegithub.New())
			c.HTTPClient.Transport = intercept(c.HTTPClient.Transport)
			return issuertest.Ask(tokensource.New(github.App(c), opts...))
		},
	})
}

func TestAWrongClockLosesNoRequest(t *testing.T) {
	for _, ahead := range []time.Duration{0, 61 * time.Second, -61 * time.Second, 50 * time.Minute, -3 * time.Hour, 3 * time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			server := fakegithub.New()
			server.Change(func(s *state) { s.ClockAhead = ahead })
			poll(t, connect(t, server, configFor(server)), 3*time.Hour)
			assert.InDelta(t, 5, server.State().Issued, 1, "GitHub's clock is %v ahead", ahead)
			assert.LessOrEqual(t, server.State().Requests, server.State().Issued+2)
		})
	}
}

func TestANewTokenThatIsRefusedAtFirstIsSentAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := fakegithub.New()
		server.Change(func(s *state) { s.Propagation = 5 * time.Second })
		get := connect(t, server, configFor(server))
		poll(t, get, 10*time.Minute)
		assert.Equal(t, 1, server.State().Issued)

		server.Change(func(s *state) { s.RevokedAt = time.Now() })
		poll(t, get, 10*time.Minute)
		assert.Equal(t, 2, server.State().Issued)
	})
}

func TestAReinstalledAppIsFoundAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := fakegithub.New()
		get := connect(t, server, configFor(server))
		poll(t, get, time.Minute)
		server.Change(func(s *state) { s.Installation, s.RevokedAt = 8, time.Now() })
		poll(t, get, 2*time.Hour)
	})
}

func TestARateLimitThatNamesNoPauseGetsAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var times []time.Time
		limited := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			times = append(times, time.Now())
			w.WriteHeader(http.StatusForbidden)
			_, _ = io.WriteString(w, `{"message":"You have exceeded a secondary rate limit."}`)
		})
		get := connect(t, limited, configFor(limited))
		for len(times) < 2 {
			require.True(t, tokensource.IsOutage(get()))
			time.Sleep(10 * time.Second)
		}
		assert.GreaterOrEqual(t, times[1].Sub(times[0]), time.Minute)
	})
}

func TestTheTokenIsNarrowedAsAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := fakegithub.New()
		c := configFor(server)
		c.AppID, c.Owner, c.APIURL = " 1234\r\n", `"Acme"`, "https://ghe.test/api/v3/ "
		c.Repositories, c.Permissions = []string{"tools", " acme/.github"}, map[string]string{"Pull-Requests": "Write "}
		require.NoError(t, connect(t, server, c)())
		assert.JSONEq(t, `{"repositories":["tools",".github"],"permissions":{"pull_requests":"write"}}`, server.State().LastRequest)
	})
}

// A kms signs only once it is reachable.
type kms struct {
	crypto.Signer
	from time.Time
}

func (k kms) Sign(random io.Reader, digest []byte, opts crypto.SignerOpts) ([]byte, error) {
	if time.Now().Before(k.from) {
		return nil, errors.New("the KMS is away")
	}
	return k.Signer.Sign(random, digest, opts)
}

func TestASignersErrorIsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := fakegithub.New()
		c := configFor(server)
		c.PrivateKey = kms{c.PrivateKey, time.Now().Add(3 * time.Second)}
		require.NoError(t, connect(t, server, c)())
	})
}

func TestAMistakeIsPermanentAndNamed(t *testing.T) {
	otherKey, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	const secret = "correct horse battery"
	for says, change := range map[string]func(*github.Config, *state){
		"private key is one of app 1234's": func(c *github.Config, _ *state) { c.PrivateKey = otherKey },
		"is missing or empty":              func(c *github.Config, _ *state) { c.PrivateKey = nil },
		"must be an RSA key":               func(c *github.Config, _ *state) { c.PrivateKey = ed25519.NewKeyFromSeed(make([]byte, 32)) },
		"Config.AppID":                     func(c *github.Config, _ *state) { c.AppID = secret },
		"Config.Owner":                     func(c *github.Config, _ *state) { c.Owner = "../app" },
		"it is installed on other":         func(c *github.Config, _ *state) { c.Owner = "other" },
		"it is installed on acme":          func(_ *github.Config, s *state) { s.Installation = 0 },
		"has been suspended":               func(_ *github.Config, s *state) { s.Suspended = true },
		"are not granted":                  func(c *github.Config, _ *state) { c.Permissions = map[string]string{"administration": "write"} },
		"Config.Permissions is empty":      func(c *github.Config, _ *state) { c.Permissions = map[string]string{} },
		"Config.Repositories is empty":     func(c *github.Config, _ *state) { c.Repositories = []string{} },
		"Config.Repositories[0]":           func(c *github.Config, _ *state) { c.Repositories = []string{""} },
		"Config.Repositories[1]":           func(c *github.Config, _ *state) { c.Repositories = []string{"tools", "other/tools"} },
		"over plain HTTP":                  func(c *github.Config, _ *state) { c.APIURL = "http://ghe.test/api/v3" },
		"Config.APIURL":                    func(c *github.Config, _ *state) { c.APIURL = "ghe.test" },
	} {
		synctest.Test(t, func(t *testing.T) {
			server := fakegithub.New()
			c := configFor(server)
			server.Change(func(s *state) { change(&c, s) })
			err := connect(t, server, c)()
			require.ErrorContains(t, err, says)
			assert.True(t, tokensource.IsFatal(err) && !tokensource.IsOutage(err) && !tokensource.NeedsLogin(err), "%v", err)
			assert.NotContains(t, err.Error(), secret)
			assert.NotContains(t, err.Error(), "eyJ")
		})
	}
}
