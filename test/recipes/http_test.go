package recipes

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/fakecloud/fakegithub"
	"github.com/credfresh/credfresh/internal/issuertest"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

func renew[T any](t *testing.T, source tokensource.Source[T]) *tokensource.Renewer[T] {
	r := tokensource.New(source)
	t.Cleanup(func() { assert.NoError(t, r.Close()) })
	return r
}

func TestRetryableHTTPSurvivesARevocationAndDoesNotRetryAnEndedLogin(t *testing.T) {
	issuer := tokentest.NewIssuer(tokentest.Script{})
	server := httptest.NewServer(tokentest.NewAPI(issuer))
	defer server.Close()
	client, attempts := retryingClient(renew(t, issuer)), 0
	client.RequestLogHook = func(retryablehttp.Logger, *http.Request, int) { attempts++ }

	for range 2 {
		resp, err := client.Post(server.URL, "text/plain", strings.NewReader("body"))
		require.NoError(t, err)
		require.NoError(t, resp.Body.Close())
		assert.Equal(t, http.StatusOK, resp.StatusCode)
		issuer.Revoke()
	}

	issuer.LogOut()
	attempts = 0
	_, err := client.Get(server.URL) //nolint:bodyclose // there is none
	assert.ErrorIs(t, err, tokensource.ErrExpiredToken)
	assert.Equal(t, 1, attempts)
}

func TestEventsGoOnAfterEachRevocationUntilTheLoginEnds(t *testing.T) {
	issuer := tokentest.NewIssuer(tokentest.Script{})
	api := tokentest.NewAPI(issuer)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if resp, _ := api.RoundTrip(req); resp.Body.Close() != nil || resp.StatusCode != http.StatusOK {
			api.ServeHTTP(w, req)
			return
		}
		last, _ := strconv.Atoi(req.Header.Get("Last-Event-ID"))
		_, _ = fmt.Fprintf(w, "id: %d\ndata: hello\n\n", last+1)
		issuer.Revoke()
		if last == 2 {
			issuer.LogOut()
		}
	}))
	defer server.Close()

	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
	require.NoError(t, err)
	var ids []string
	err = followEvents(renew(t, issuer), req, func(stream io.Reader) (lastID string) {
		for lines := bufio.NewScanner(stream); lines.Scan(); {
			if id, found := strings.CutPrefix(lines.Text(), "id: "); found {
				ids, lastID = append(ids, id), id
			}
		}
		return lastID
	})
	assert.ErrorIs(t, err, tokensource.ErrExpiredToken)
	assert.Equal(t, []string{"1", "2", "3"}, ids)
}

func TestEventsStopWithTheirContextBetweenTwoStreams(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer, usual := tokentest.NewIssuer(tokentest.Script{}), http.DefaultTransport
		http.DefaultTransport = tokentest.NewAPI(issuer)
		defer func() { http.DefaultTransport = usual }()

		const limit = 1500 * time.Millisecond
		began := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		defer cancel()
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://api.example/events", nil)
		require.NoError(t, err)
		streams := 0
		err = followEvents(renew(t, issuer), req, func(io.Reader) string { streams++; return "" })
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, limit, time.Since(began))
		assert.Equal(t, 2, streams)
	})
}

// The benchmark's tests take go-github through rate limits and outages as well.
func TestGoGitHubSurvivesARevocation(t *testing.T) {
	server, usual := fakegithub.New(), http.DefaultTransport
	http.DefaultTransport = issuertest.Client(server).Transport
	defer func() { http.DefaultTransport = usual }()

	client, err := githubClient(fakegithub.Key())
	require.NoError(t, err)
	for range 2 {
		repository, _, err := client.Repositories.Get(t.Context(), "acme", "tools")
		require.NoError(t, err)
		assert.Equal(t, "acme/tools", repository.GetFullName())
		server.Change(func(s *fakegithub.State) { s.RevokedAt = time.Now() })
	}
	assert.Equal(t, 2, server.State().Issued)
}
