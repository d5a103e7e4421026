package oauth_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oauth"
)

const issuerURL = "https://issuer.invalid/realm"

// publishing returns a Config whose issuer has metadata at path, and the paths that it is asked for.
func publishing(path, metadata string) (oauth.Config, *[]string) {
	var asked []string
	config := served(func(w http.ResponseWriter, req *http.Request) {
		switch asked = append(asked, req.URL.Path); req.URL.Path {
		case path:
			answer(http.StatusOK, metadata)(w, req)
		case "/token":
			answer(http.StatusOK, `{"access_token":"granted"}`)(w, req)
		default:
			answer(http.StatusNotFound, "<html>Not found</html>")(w, req)
		}
	})
	config.TokenURL, config.Issuer = "", issuerURL
	return config, &asked
}

func metadata(name, endpoint string) string {
	return fmt.Sprintf(`{"issuer":%q,"token_endpoint":%q}`, name, endpoint)
}

func TestDiscoveryIsLazyAndRemembered(t *testing.T) {
	const openID, plain = "/realm/.well-known/openid-configuration", "/.well-known/oauth-authorization-server/realm"
	for path, want := range map[string][]string{openID: {openID, "/token", "/token"}, plain: {openID, plain, "/token", "/token"}} {
		config, asked := publishing(path, metadata(issuerURL, tokenURL))
		source := oauth.ClientCredentials(config)
		assert.Empty(t, *asked)
		for range 2 {
			_, err := source.Token(t.Context())
			require.NoError(t, err)
		}
		assert.Equal(t, want, *asked)
	}
}

func TestDiscoverySendsNoSecretToAnIssuerThatIsNotTheOneMeant(t *testing.T) {
	const path = "/realm/.well-known/openid-configuration"
	for says, published := range map[string][2]string{
		`calls itself "https://other.invalid"`: {path, metadata("https://other.invalid", tokenURL)},
		`calls itself "` + issuerURL + `/"`:    {path, metadata(issuerURL+"/", tokenURL)},
		"use your tenant's ID":                 {path, metadata("https://issuer.invalid/{tenantid}", tokenURL)},
		"token_endpoint is plain HTTP":         {path, metadata(issuerURL, "http://issuer.invalid/token")},
		"token_endpoint must be a whole URL":   {path, metadata(issuerURL, "")},
		"publishes no metadata":                {},
	} {
		config, asked := publishing(published[0], published[1])
		_, err := oauth.ClientCredentials(config).Token(t.Context())
		require.ErrorContains(t, err, says)
		assert.True(t, tokensource.IsFatal(err) && !tokensource.NeedsLogin(err))
		assert.NotContains(t, *asked, "/token")
	}
}
