package issuer_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/issuer"
	"github.com/credfresh/credfresh/tokensource"
)

func replyOf(size int) *http.Response {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(strings.Repeat("x", size)))}
}

func TestAnSDKReadsAReplyUpToTheLimitAndIsThenToldTheLimit(t *testing.T) {
	read := func(size int) ([]byte, error) {
		resp := replyOf(size)
		issuer.Limit(resp)
		defer resp.Body.Close()
		return io.ReadAll(resp.Body)
	}
	body, err := read(1 << 20)
	require.NoError(t, err)
	assert.Len(t, body, 1<<20)

	_, err = read(1<<20 + 1)
	assert.EqualError(t, err, "a reply above the limit of 1 MiB")
	assert.NotErrorAs(t, err, new(*http.MaxBytesError), "a server would answer that its caller's request is too large")
}

func TestAClientReadsAReplyUpToItsLimitAndThenNamesTheLimit(t *testing.T) {
	req := httptest.NewRequest(http.MethodPost, "https://issuer.test/token", nil)
	for words, limit := range map[string]int{"128 KiB": 128 << 10, "8 MiB": 8 << 20} {
		client := issuer.Client{Limit: limit}
		reply, err := client.Read(req, replyOf(limit)) //nolint:bodyclose // Read closes it
		require.NoError(t, err)
		assert.Len(t, reply.Body, limit)

		_, err = client.Read(req, replyOf(limit+1)) //nolint:bodyclose // as above
		assert.EqualError(t, err, "the issuer answered 200 OK with a reply above the limit of "+words)
		assert.False(t, tokensource.IsFatal(err))
	}
}
