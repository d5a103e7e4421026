package azure

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
)

func FuzzPlatformToken(f *testing.F) {
	f.Add(`{"access_token":"A","expires_on":"3/4/2027 8:01:28 PM +00:00"}`)
	f.Add(`{"access_token":"A","expires_on":null,"expires_in":"60"}`)
	f.Fuzz(func(t *testing.T, body string) {
		resp := &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}
		if token, ok := platformToken(resp, time.Now()); ok {
			assert.NotEmpty(t, token.Value)
		}
		left, err := io.ReadAll(resp.Body)
		require.NoError(t, err)
		assert.Equal(t, body, string(left), "azidentity's error holds the same response")
	})
}

func FuzzFlattenedError(f *testing.F) {
	f.Add("AzureCLICredential: AADSTS50076: run az login --scope api://a/.default.")
	f.Add("ManagedIdentityCredential: timed out\n\tAzureDeveloperCLICredential: run `azd auth login --scope a`")
	f.Fuzz(func(t *testing.T, text string) {
		cause := errors.New(text)
		err := markByText(cause, text, hintLogIn)
		require.ErrorIs(t, err, cause)
		if ended := new(tokensource.ExpiredTokenError); errors.As(err, &ended) {
			assert.NotRegexp(t, "[$`|&\n]", ended.Hint, "a shell must read nothing into it")
		}
	})
}
