package issuer

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"strings"
)

// An AuthStyle is a way for an OAuth 2 client to say who it is.
type AuthStyle int

// The styles.
const (
	InHeader          AuthStyle = iota // Basic, escaped as RFC 6749 says
	InForm                             // client_id and client_secret
	InHeaderUnescaped                  // Basic, as issuers read it that follow only RFC 7617
)

// AuthStyles returns the styles that a client may need, the likeliest first.
func AuthStyles(id, secret string) []AuthStyle {
	styles := []AuthStyle{InHeader, InForm}
	switch {
	case id == "":
		return []AuthStyle{InForm}
	case secret == "":
		styles = []AuthStyle{InForm, InHeader}
	}
	if both := id + secret; url.QueryEscape(both) != both && !strings.Contains(id, ":") {
		styles = append(styles, InHeaderUnescaped)
	}
	return styles
}

// Apply names the client in a request's header or form.
func (s AuthStyle) Apply(id, secret string, header http.Header, form url.Values) {
	if s == InForm {
		if id != "" {
			form.Set("client_id", id)
		}
		if secret != "" {
			form.Set("client_secret", secret)
		}
		return
	}
	if s == InHeader {
		id, secret = url.QueryEscape(id), url.QueryEscape(secret)
	}
	header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(id+":"+secret)))
}

// SetAssertion proves the client with a signed JWT, as in RFC 7523.
func SetAssertion(form url.Values, assertion string) {
	form.Set("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer")
	form.Set("client_assertion", assertion)
}
