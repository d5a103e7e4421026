package issuer

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/credfresh/credfresh/internal/peek"
)

var (
	// secretFields are those of a request's form, or of a reply, that hold a secret.
	secretFields = []string{
		"access_token", "accesstoken", "actor_token", "assertion", "client_assertion", "client_secret", "code_verifier",
		"device_code", "id_token", "password", "refresh_token", "subject_token", "token", "webidentitytoken",
	}
	// Any header but these may hold one.
	publicHeaders = []string{"Accept", "Accept-Encoding", "Content-Length", "Content-Type", "Host", "User-Agent", "X-Github-Api-Version"}
)

// secretsIn lists what an issuer could echo from req, which may be nil or already sent.
func secretsIn(req *http.Request) []string {
	if req == nil {
		return nil
	}
	secrets := secretHeaders(req.Header)
	for name, values := range peek.Form(req) {
		if slices.Contains(secretFields, strings.ToLower(name)) {
			secrets = append(secrets, values...)
		}
	}
	_, password, _ := req.BasicAuth()
	unescaped, _ := url.QueryUnescape(password) // as RFC 6749 has it
	secrets = append(secrets, password, unescaped)
	if req.URL != nil {
		inURL, _ := req.URL.User.Password()
		secrets = append(secrets, inURL)
	}
	return secrets
}

// secretHeaders returns the values that may be secrets, each without a scheme such as "Bearer".
func secretHeaders(header http.Header) (secrets []string) {
	for name, values := range header {
		if slices.Contains(publicHeaders, name) {
			continue
		}
		for _, value := range values {
			secrets = append(secrets, value[strings.LastIndex(value, " ")+1:])
		}
	}
	return secrets
}
