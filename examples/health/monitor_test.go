package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/interop"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

func get(endpoints http.Handler, path string) (code int, body string) {
	recorder := httptest.NewRecorder()
	endpoints.ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, path, nil))
	return recorder.Code, recorder.Body.String()
}

func TestHealthFollowsALoginThatEndsAndIsRenewed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer := tokentest.NewIssuer(tokentest.Script{})
		renewer, endpoints, err := monitor(issuer)
		require.NoError(t, err)
		defer renewer.Close()
		expect := func(wantCode int, wantText string) {
			t.Helper()
			code, text := get(endpoints, "/healthz")
			assert.Equal(t, wantCode, code)
			assert.Regexp(t, wantText, text)
		}
		use := func() error { return renewer.Do(t.Context(), tokentest.NewAPI(issuer).Call) }

		expect(http.StatusServiceUnavailable, "^starting")
		require.NoError(t, use())
		time.Sleep(5 * time.Hour) // idle, so the token runs out
		expect(http.StatusOK, "^ok")

		require.NoError(t, use())
		issuer.LogOut()
		time.Sleep(45 * time.Minute)
		expect(http.StatusOK, "^renewal is failing, 15m0s left: .*log in again")
		time.Sleep(15 * time.Minute)
		expect(http.StatusServiceUnavailable, "token expired.*log in again")

		issuer.LogIn()
		require.NoError(t, use())
		expect(http.StatusOK, "^ok")
	})
}

func TestTheAlertsUseSeriesThatAreExported(t *testing.T) {
	renewer, endpoints, err := monitor(tokentest.NewIssuer(tokentest.Script{}))
	require.NoError(t, err)
	defer renewer.Close()
	_, err = renewer.Token(t.Context())
	require.NoError(t, err)
	_, scraped := get(endpoints, "/metrics")

	alerts, err := os.ReadFile("alerts.yml")
	require.NoError(t, err)
	names := regexp.MustCompile(`credfresh_\w+`).FindAllString(string(alerts), -1)
	require.NotEmpty(t, names)
	for _, name := range names {
		assert.Contains(t, scraped, "\n"+name+`{credential="tokentest"`)
	}
}

func TestTheAlertsFireInPrometheus(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), interop.Program(t, "promtool"), "test", "rules", "testdata/alerts_test.yml")
	cmd.Env = interop.Env(t)
	out, err := cmd.CombinedOutput()
	assert.NoError(t, err, "%s", out)
}
