package fleet_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/interop"
	"github.com/credfresh/credfresh/test/interop/redisserver"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

// A cloud is an issuer and an API on loopback, for members who share a store.
type cloud struct {
	t          *testing.T
	url, place string
	issuer     *tokentest.Issuer
}

func newCloud(t *testing.T, place string, latency time.Duration) *cloud {
	issuer := tokentest.NewIssuer(tokentest.Script{Latency: latency})
	mux := http.NewServeMux()
	mux.Handle("/api", tokentest.NewAPI(issuer))
	mux.HandleFunc("/token", func(w http.ResponseWriter, req *http.Request) {
		token, err := issuer.Token(req.Context())
		if err != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprint(w, token.Value)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return &cloud{t, server.URL, place, issuer}
}

func (c *cloud) fetches() int { return len(c.issuer.Fetches()) }

// onEachStore runs test with a folder, and with the address of a real Redis.
func onEachStore(t *testing.T, test func(t *testing.T, place string)) {
	if testing.Short() {
		t.Skip("-short leaves out real processes")
	}
	t.Run("dir", func(t *testing.T) { test(t, t.TempDir()) })
	t.Run("redis", func(t *testing.T) { test(t, redisserver.Start(t).Addr) })
}

type member struct {
	*interop.Process
	orders io.Writer
	given  int
}

// A crew is processes that are given the same orders.
type crew struct {
	t       *testing.T
	members []*member
}

// start returns size new processes, once all are running.
func (c *cloud) start(size int) *crew {
	self, err := os.Executable()
	require.NoError(c.t, err)
	crew := &crew{t: c.t}
	for range size {
		cmd := exec.Command(self)
		cmd.Env = interop.Env(c.t, "FLEET_URL="+c.url, "FLEET_STORE="+c.place)
		orders, err := cmd.StdinPipe()
		require.NoError(c.t, err)
		crew.members = append(crew.members, &member{Process: interop.Start(c.t, cmd), orders: orders})
	}
	crew.order("wake").wait()
	return crew
}

func (c *crew) order(order string) *crew {
	for _, m := range c.members {
		_, err := fmt.Fprintln(m.orders, order)
		require.NoError(c.t, err)
		m.given++
	}
	return c
}

// wait returns when every order has been carried out.
func (c *crew) wait() {
	c.t.Helper()
	for _, m := range c.members {
		require.Eventually(c.t, func() bool {
			out := m.Output()
			return strings.Count(out, "done\n") == m.given || strings.Contains(out, "member failed")
		}, 2*time.Minute, 2*time.Millisecond)
		require.NotContains(c.t, m.Output(), "member failed")
	}
}

// log returns all that the processes have printed besides their answers.
func (c *crew) log() string {
	var log strings.Builder
	for _, m := range c.members {
		log.WriteString(strings.ReplaceAll(m.Output(), "done\n", ""))
	}
	return log.String()
}
