package cloud

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// The addresses that a [Cloud] answers as an [http.RoundTripper].
const (
	BearerAPI = "https://api.test/operations/1"
	AWSAPI    = "https://sts.test"         // answers GetCallerIdentity
	AWSIssuer = "https://issuer.test/keys" // a container credentials endpoint
	Authority = "https://login.test/"      // Microsoft Entra's token endpoint, for Tenant
	Tenant    = "tenant"

	GoogleIssuer = "https://oauth2.test/token"
)

const (
	openIDConfiguration = `{
		"issuer": "` + Authority + Tenant + `/v2.0",
		"authorization_endpoint": "` + Authority + Tenant + `/oauth2/v2.0/authorize",
		"token_endpoint": "` + Authority + Tenant + `/oauth2/v2.0/token"}`
	callerIdentity = `<GetCallerIdentityResponse><GetCallerIdentityResult><Account>111122223333</Account>` +
		`</GetCallerIdentityResult></GetCallerIdentityResponse>`
	expiredKeys = `<ErrorResponse><Error><Type>Sender</Type><Code>ExpiredToken</Code>` +
		`<Message>The security token included in the request is expired</Message></Error></ErrorResponse>`
)

// Client returns an HTTP client that reaches c and nothing else.
func (c *Cloud) Client() *http.Client { return &http.Client{Transport: c} }

// RoundTrip answers req in the protocol of its host.
func (c *Cloud) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		defer req.Body.Close()
	}
	switch req.URL.Host {
	case "api.test":
		return c.serveBearer(req), nil
	case "sts.test":
		return c.serveSTS(req), nil
	case "issuer.test":
		return c.serveKeys(req), nil
	case "login.test":
		return c.serveEntra(req), nil
	case "oauth2.test":
		return c.serveGoogle(req), nil
	default:
		return nil, fmt.Errorf("the cloud has no host %s", req.URL.Host)
	}
}

func (c *Cloud) serveBearer(req *http.Request) *http.Response {
	if c.admit(strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer ")) {
		return respond(req, http.StatusOK, "")
	}
	resp := respond(req, http.StatusUnauthorized, "")
	resp.Header.Set("WWW-Authenticate", `Bearer error="invalid_token", error_description="The access token has expired."`)
	return resp
}

func (c *Cloud) serveSTS(req *http.Request) *http.Response {
	if c.admit(req.Header.Get("X-Amz-Security-Token")) {
		return respond(req, http.StatusOK, callerIdentity)
	}
	return respond(req, http.StatusForbidden, expiredKeys)
}

func (c *Cloud) serveKeys(req *http.Request) *http.Response {
	token, err := c.Issue()
	if err != nil {
		return respond(req, http.StatusServiceUnavailable, `{"code":"ServiceUnavailable","message":"try again"}`)
	}
	expiration := ""
	if !token.Expiry.IsZero() {
		expiration = fmt.Sprintf(`,"Expiration":%q`, token.Expiry.UTC().Format(time.RFC3339))
	}
	id := token.Value[max(len(token.Value)-16, 0):]
	return respond(req, http.StatusOK,
		fmt.Sprintf(`{"AccessKeyId":"ASIA%s","SecretAccessKey":"secret","Token":%q%s}`, id, token.Value, expiration))
}

// serveEntra states the expiry as a date, as managed identity endpoints do, so
// that a wrong clock is the same problem here as in the other protocols.
func (c *Cloud) serveEntra(req *http.Request) *http.Response {
	if strings.HasSuffix(req.URL.Path, "/openid-configuration") {
		return respond(req, http.StatusOK, openIDConfiguration)
	}
	token, err := c.Issue()
	if err != nil {
		return respond(req, http.StatusServiceUnavailable, `{"error":"temporarily_unavailable"}`)
	}
	return respond(req, http.StatusOK,
		fmt.Sprintf(`{"token_type":"Bearer","access_token":%q,"expires_on":%d}`, token.Value, token.Expiry.Unix()))
}

// serveGoogle states a lifetime and no date, as Google does, so here a wrong
// clock is no problem.
func (c *Cloud) serveGoogle(req *http.Request) *http.Response {
	token, err := c.Issue()
	if err != nil {
		return respond(req, http.StatusServiceUnavailable, `{"error":"temporarily_unavailable"}`)
	}
	lifetime := ""
	if !token.Expiry.IsZero() {
		lifetime = fmt.Sprintf(`,"expires_in":%d`, (time.Until(token.Expiry)-c.script.Ahead)/time.Second)
	}
	return respond(req, http.StatusOK, fmt.Sprintf(`{"token_type":"Bearer","access_token":%q%s}`, token.Value, lifetime))
}

func respond(req *http.Request, status int, body string) *http.Response {
	resp := &http.Response{StatusCode: status, Header: http.Header{}, Body: http.NoBody, Request: req}
	if body != "" {
		resp.Body, resp.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
	}
	if strings.HasPrefix(body, "{") {
		resp.Header.Set("Content-Type", "application/json")
	}
	return resp
}
