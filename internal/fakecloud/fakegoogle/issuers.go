package fakegoogle

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// Machine is the metadata server's service account.
const Machine = "machine@project.iam.gserviceaccount.com"

func (c *Cloud) routeIssuers() {
	const account = "GET /computeMetadata/v1/instance/service-accounts/default/"
	for pattern, serve := range map[string]func(*http.Request) Reply{
		"POST /token":         c.serveToken,
		"POST /v1/token":      c.serveExchange,
		"POST /v1/oauthtoken": c.serveWorkforce,
		"POST /v1/introspect": c.serveIntrospection,
		"POST /v1/projects/-/serviceAccounts/{call}": c.serveIAM,
		account + "{kind}":                           c.serveMetadata,
	} {
		c.issuers.HandleFunc(pattern, func(w http.ResponseWriter, req *http.Request) { serve(req).write(w) })
	}
}

func ok(format string, args ...string) Reply {
	quoted := make([]any, len(args))
	for i, arg := range args {
		text, _ := json.Marshal(arg) // it cannot fail
		quoted[i] = text
	}
	return Reply{Status: http.StatusOK, Body: fmt.Sprintf(format, quoted...)}
}

func (c *Cloud) issue(principal, scopes, audience string) string {
	token, now := c.secret("access"), time.Now()
	if audience != "" {
		now := now.Add(c.Ahead)
		token = sign(jwt.MapClaims{"jti": c.serial, "aud": audience, "email": principal, "iat": now.Unix(), "exp": now.Add(c.lifetime).Unix()})
	}
	c.grants[token] = Grant{principal, scopes, audience, now.Add(c.lifetime)}
	return token
}

// granted is an OAuth reply, with one more field.
func (c *Cloud) granted(principal, scopes, name, value string) Reply {
	return ok(fmt.Sprintf(`{"access_token":%%s,"expires_in":%d,"token_type":"Bearer",%%s:%%s}`, int(c.lifetime.Seconds())),
		c.issue(principal, scopes, ""), name, value)
}

func (c *Cloud) serveToken(req *http.Request) Reply {
	if req.FormValue("grant_type") == "refresh_token" {
		user, live := c.logins[req.FormValue("refresh_token")]
		if !live {
			return LoginEnded
		}
		return c.granted(user, "", "id_token", sign(jwt.MapClaims{"sub": fmt.Sprintf("%x", user), "email": user}))
	}
	var claims struct {
		jwt.RegisteredClaims
		Scope  string `json:"scope"`
		Target string `json:"target_audience"`
	}
	if _, err := jwt.ParseWithClaims(req.FormValue("assertion"), &claims, publicKey); err != nil || claims.Issuer == "" {
		return BadSignature
	}
	if claims.Target != "" {
		return ok(`{"id_token":%s}`, c.issue(claims.Issuer, "", claims.Target))
	}
	if claims.Scope == "" {
		return noScope
	}
	return c.granted(claims.Issuer, claims.Scope, "scope", claims.Scope)
}

func (c *Cloud) serveExchange(req *http.Request) Reply {
	var claims jwt.RegisteredClaims
	if _, err := jwt.ParseWithClaims(req.FormValue("subject_token"), &claims, func(*jwt.Token) (any, error) { return signingSecret, nil }); err != nil {
		return StaleAssertion
	}
	return c.granted(claims.Subject, req.FormValue("scope"), "issued_token_type", "urn:ietf:params:oauth:token-type:access_token")
}

// serveWorkforce rotates the refresh token, as the protocol allows.
func (c *Cloud) serveWorkforce(req *http.Request) Reply {
	user, live := c.logins[req.FormValue("refresh_token")]
	if !live {
		return LoginEnded
	}
	delete(c.logins, req.FormValue("refresh_token"))
	return c.granted(user, "", "refresh_token", c.logIn(user))
}

func (c *Cloud) serveIntrospection(req *http.Request) Reply {
	return ok(`{"active":true,"username":%s}`, c.grants[req.FormValue("token")].Principal)
}

func (c *Cloud) serveIAM(req *http.Request) Reply {
	caller, live := c.admit(req.Header.Get("Authorization"))
	if !live {
		return tokenInvalid
	}
	var body struct {
		Scope    []string
		Audience string
	}
	if json.NewDecoder(req.Body).Decode(&body) != nil || caller.Scopes != "" && !strings.Contains(caller.Scopes, "/auth/cloud-platform") {
		return MayNotImpersonate
	}
	account, method, _ := strings.Cut(req.PathValue("call"), ":")
	if method == "generateIdToken" {
		return ok(`{"token":%s}`, c.issue(account, "", body.Audience))
	}
	expiry := time.Now().Add(c.Ahead + c.lifetime).UTC().Format(time.RFC3339)
	return ok(`{"accessToken":%s,"expireTime":%s}`, c.issue(account, strings.Join(body.Scope, " "), ""), expiry)
}

func (c *Cloud) serveMetadata(req *http.Request) Reply {
	switch {
	case req.Header.Get("Metadata-Flavor") != "Google":
		return Reply{Status: http.StatusForbidden, Body: "Missing Metadata-Flavor:Google header."}
	case req.PathValue("kind") == "identity":
		return Reply{Status: http.StatusOK, Body: c.issue(Machine, "", req.FormValue("audience"))}
	default:
		scopes := strings.ReplaceAll(req.FormValue("scopes"), ",", " ")
		return c.granted(Machine, scopes, "scope", scopes)
	}
}
