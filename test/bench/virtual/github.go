package virtual

import (
	"net/http"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bradleyfalzon/ghinstallation/v2"
	gogithub "github.com/google/go-github/v88/github"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/fakecloud/fakegithub"
	"github.com/credfresh/credfresh/internal/issuertest"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/github"
)

const (
	githubJob     = 2 * time.Hour
	githubPause   = 10 * time.Second // between two requests
	githubTrouble = 15 * time.Minute
	githubStep    = 5 * time.Minute // between the starts of the trouble in two jobs

	// GitHubJobs is how many jobs meet each kind of trouble, at different minutes of a token's life.
	GitHubJobs = int(time.Hour / githubStep)
)

// GitHubLosses is what go-github lost to one kind of trouble.
type GitHubLosses struct {
	Trouble    string
	Ours, Peer Losses
}

// Losses counts the jobs in which a request failed, and the most failed requests in one.
type Losses struct{ Jobs, MostRequests int }

// A trouble sets the fake GitHub's state for a request, given when the trouble begins.
type trouble func(s *fakegithub.State, start time.Time)

// RunGitHub compares github.App with ghinstallation, under go-github.
func RunGitHub(t *testing.T) (results []GitHubLosses) {
	fakegithub.Key()
	for _, scenario := range []struct {
		name string
		trouble
	}{
		{"The token is revoked", func(s *fakegithub.State, start time.Time) { s.RevokedAt = start }},
		{"New tokens are rate-limited for 15 minutes", func(s *fakegithub.State, start time.Time) { s.LimitedUntil = start.Add(githubTrouble) }},
		{"No new token can be had for 15 minutes", func(s *fakegithub.State, start time.Time) { s.Down = time.Since(start) < githubTrouble }},
	} {
		results = append(results, GitHubLosses{scenario.name, githubLosses(t, ourApp, scenario.trouble), githubLosses(t, peerApp, scenario.trouble)})
	}
	return results
}

type connectApp func(*testing.T, *fakegithub.Server) http.RoundTripper

func ourApp(t *testing.T, server *fakegithub.Server) http.RoundTripper {
	r := tokensource.New(github.App(github.Config{
		AppID: fakegithub.AppID, PrivateKey: fakegithub.Key(), Owner: fakegithub.Owner, HTTPClient: issuertest.Client(server),
	}))
	t.Cleanup(func() { require.NoError(t, r.Close()) })
	return &tokensource.Transport{Renewer: r, Base: issuertest.Client(server).Transport}
}

func peerApp(t *testing.T, server *fakegithub.Server) http.RoundTripper {
	id, err := strconv.ParseInt(fakegithub.AppID, 10, 64)
	require.NoError(t, err)
	return ghinstallation.NewFromAppsTransport(ghinstallation.NewAppsTransportFromPrivateKey(issuertest.Client(server).Transport, id, fakegithub.Key()), int64(server.State().Installation))
}

func githubLosses(t *testing.T, connect connectApp, strike trouble) (losses Losses) {
	for job := range GitHubJobs {
		synctest.Test(t, func(t *testing.T) {
			server := fakegithub.New()
			client, err := gogithub.NewClient(gogithub.WithTransport(connect(t, server)))
			require.NoError(t, err)
			start, failed := time.Now().Add(time.Duration(job)*githubStep+githubStep/2), 0
			for range githubJob / githubPause {
				if !time.Now().Before(start) {
					server.Change(func(s *fakegithub.State) { strike(s, start) })
				}
				if _, _, err := client.Repositories.Get(t.Context(), fakegithub.Owner, "tools"); err != nil {
					failed++
				}
				time.Sleep(githubPause)
			}
			losses = Losses{losses.Jobs + min(failed, 1), max(losses.MostRequests, failed)}
		})
	}
	return losses
}
