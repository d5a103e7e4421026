package vault_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/vault"
)

// readPadded reads a secret from a Vault that pads its reply for path to size bytes.
func readPadded(t *testing.T, path string, status, size int) error {
	const body = `{"auth":{"client_token":"token","lease_duration":3600},"data":{"username":"ann"}}`
	client := clientOf(roundTripFunc(func(req *http.Request) (*http.Response, error) {
		resp := &http.Response{StatusCode: http.StatusOK, Request: req, Body: io.NopCloser(strings.NewReader(body))}
		if req.URL.Path == "/v1/"+path {
			resp.StatusCode, resp.Body = status, io.NopCloser(strings.NewReader(body+strings.Repeat(" ", size-len(body))))
		}
		return resp, nil
	}), "https://vault.test")
	once := tokensource.WithRetryBudget(0)
	cred := vault.NewCredential(client, appRole{}, quiet, once)
	defer cred.Close()
	users := tokensource.New(vault.Secret[user](cred, "kv/app"), quiet, once)
	defer users.Close()
	_, err := users.Token(t.Context())
	return err
}

func TestAReplyIsReadUpTo8MiBAndThenTheErrorNamesTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		require.NoError(t, readPadded(t, "kv/app", http.StatusOK, 8<<20))
		for _, path := range []string{"auth/approle/login", "kv/app"} {
			for _, status := range []int{http.StatusOK, http.StatusBadGateway} {
				err := readPadded(t, path, status, 8<<20+1)
				assert.ErrorContains(t, err, "a reply above the limit of 8 MiB", path)
				assert.True(t, tokensource.IsOutage(err), err)
			}
		}
	})
}
