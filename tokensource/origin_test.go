package tokensource_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
)

func TestTokenGoesOnlyWhereTheRedirectsBegan(t *testing.T) {
	chain := []struct {
		url       string
		withToken bool
	}{
		{"https://api.test/1", true},
		{"https://API.test:443/2", true},
		{"https://other.test/3", false},
		{"https://other.test/4", false},
		{"https://sub.api.test/5", false},
		{"https://api.test:8443/6", false},
		{"http://api.test/7", false},
		{"https://api.test/8", false}, // which another host has chosen
		{"https://other.test/9", false},
	}
	w, hop := newWorld(t, script{}), 0
	resp, err := w.client(roundTripper(func(req *http.Request) (*http.Response, error) {
		assert.Equal(t, chain[hop].withToken, req.Header.Get("Authorization") != "", "%s", req.URL)
		recorder := httptest.NewRecorder()
		if hop++; hop < len(chain) {
			http.Redirect(recorder, req, chain[hop].url, http.StatusFound)
		} else {
			http.Error(recorder, "expired", http.StatusUnauthorized)
		}
		return recorder.Result(), nil
	})).Get(chain[0].url)
	require.NoError(t, err)
	assert.Equal(t, len(chain), hop)
	assert.Equal(t, http.StatusUnauthorized, resp.StatusCode)
	assert.Len(t, w.fetches(), 1, "another host's 401 is not about our token")
}

func TestTokenGoesOverPlainHTTPOnlyToLoopbackOrWhenAllowed(t *testing.T) {
	for url, confidential := range map[string]bool{
		"https://api.test/":          true,
		"http://127.0.0.1:8080/":     true,
		"http://[::1]/":              true,
		"http://LOCALHOST/":          true,
		"http://api.test/":           false,
		"http://192.0.2.1/":          false,
		"http://127.0.0.1.api.test/": false,
		"http://localhost@api.test/": false,
	} {
		w := newWorld(t, script{})
		req := httptest.NewRequest(http.MethodGet, url, nil)
		_, err := (&tokensource.Transport{Renewer: w.Renewer, Base: w.api}).RoundTrip(req)
		assert.Equal(t, confidential, err == nil, "%s: %v", url, err)
		assert.Equal(t, confidential, w.api.Requests() == 1, url)

		_, err = (&tokensource.Transport{Renewer: w.Renewer, Base: w.api, AllowHTTP: true}).RoundTrip(req)
		assert.NoError(t, err, url)
	}
}
