package login

import (
	"cmp"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"github.com/credfresh/credfresh/cli/credfresh/internal/exit"
	"github.com/credfresh/credfresh/tokensource/oauth"
)

func TestDeviceLogin(t *testing.T) {
	t.Parallel()
	const waiting = `400 {"error": "authorization_pending"}`
	var cases sync.WaitGroup // they only wait, so -parallel should not hold them back
	defer cases.Wait()
	for name, c := range map[string]struct {
		code    string
		polls   []string
		timeout time.Duration
		exit    int
		message string
	}{
		"pending, under any status": {code: aCode, polls: []string{waiting, `428 {"error": "authorization_pending"}`, `200 error=authorization_pending`, granted}},
		"through an outage":         {code: aCode, polls: []string{hangUp, "503 <html>", granted}},
		"told to slow down":         {code: aCode, polls: []string{`403 {"error": "slow_down"}`, granted}, timeout: 4 * time.Second, exit: exit.Login, message: "nobody entered"},
		"forms, and Google's name":  {code: "200 device_code=d&user_code=U&verification_url=here&interval=1", polls: []string{"200 access_token=a&refresh_token=new"}},
		"a negative interval":       {code: strings.Replace(aCode, ": 1", ": -1", 1), polls: []string{granted}, timeout: time.Second, exit: exit.Login, message: "nobody entered"},
		"refused":                   {code: aCode, polls: []string{`400 {"error": "access_denied", "error_description": "client hush-device\u001b[2J"}`}, exit: exit.Login, message: "was refused"},
		"expired, says the issuer":  {code: aCode, polls: []string{`400 {"error": "expired_token"}`}, exit: exit.Login, message: "the code expired"},
		"expired, says the clock":   {code: strings.Replace(aCode, "}", `, "expires_in": "2"}`, 1), polls: []string{waiting}, exit: exit.Login, message: "the code expired"},
		"an outage to the end":      {code: aCode, polls: []string{"503 "}, timeout: 2500 * time.Millisecond, exit: exit.Outage, message: "503"},
		"an error under 200":        {code: `200 {"error": "device_flow_disabled"}`, exit: exit.Config, message: "device_flow_disabled"},
		"no code":                   {code: `200 {}`, exit: exit.Outage, message: "no device code"},
		"no refresh token":          {code: aCode, polls: []string{`200 {"access_token": "a"}`}, exit: exit.Config, message: "no refresh token"},
	} {
		cases.Go(func() {
			t.Run(name, func(t *testing.T) {
				s := newScripted(t, map[string][]string{"/device": {c.code}, "/token": c.polls})
				err := s.LogIn(t.Context(), s.options(cmp.Or(c.timeout, time.Minute)))
				if c.exit == 0 {
					require.NoError(t, err)
					assert.Equal(t, "new", s.takeLogin())
					assert.Len(t, s.sent("/token"), len(c.polls))
					return
				}
				require.ErrorContains(t, err, c.message)
				assert.NotRegexp(t, "hush|\x1b", err.Error())
				assert.Equal(t, c.exit, exit.Code(err))
				assert.Equal(t, "old", s.takeLogin())
			})
		})
	}
}

func TestTheSecretGoesWhereTheIssuerWantsItAndEachPollGoesOnce(t *testing.T) {
	t.Parallel()
	s := newScripted(t, map[string][]string{
		"/device": {`401 {"error": "invalid_client"}`, aCode},
		"/token":  {`400 {"error": "authorization_pending"}`, granted},
	})
	s.Config.ClientSecret, s.Config.Params = "secret", url.Values{"audience": {"reports"}}
	require.NoError(t, s.LogIn(t.Context(), s.options(time.Minute)))

	_, password, _ := s.sent("/device")[0].BasicAuth()
	assert.Equal(t, "secret", password)
	assert.Equal(t, "audience=reports&client_id="+s.Config.ClientID+"&client_secret=secret&scope=read+offline_access", s.sent("/device")[1].PostForm.Encode())
	require.Len(t, s.sent("/token"), 2)
	for _, poll := range s.sent("/token") {
		assert.Equal(t, "secret", poll.PostForm.Get("client_secret"))
	}
}

func TestBrowserLoginOutlastsStrayRequests(t *testing.T) {
	t.Parallel()
	s := newScripted(t, map[string][]string{"/token": {granted}})
	query, outcome := s.begin(time.Minute)
	assert.Equal(t, "consent", query.Get("prompt"))
	back := query.Get("redirect_uri")
	for stray, want := range map[string]int{"": 404, "/favicon.ico": 404, "?code=forged": 400, "?code=forged&state=other": 400, "?error=access_denied&state=": 400} {
		status, _ := get(t, back+stray)
		assert.Equal(t, want, status, stray)
	}

	status, page := get(t, back+"?"+url.Values{"code": {"real"}, "state": {query.Get("state")}, "iss": {s.Config.Issuer}}.Encode())
	require.NoError(t, <-outcome)
	assert.Equal(t, http.StatusOK, status)
	assert.Contains(t, page, "You are logged in")
	assert.Equal(t, "new", s.takeLogin())
	require.Len(t, s.sent("/token"), 1)
	form := s.sent("/token")[0].PostForm
	assert.Equal(t, []string{"real", back}, []string{form.Get("code"), form.Get("redirect_uri")})
	assert.Equal(t, query.Get("code_challenge"), oauth2.S256ChallengeFromVerifier(form.Get("code_verifier")))
}

func TestAFailedBrowserLoginLeavesTheOldOne(t *testing.T) {
	t.Parallel()
	for answer, c := range map[string]struct {
		exit, requests int
		message        string
	}{
		"error=access_denied&error_description=<script>%1b[2J": {exit.Login, 0, "was refused: access_denied (<script>"},
		"error=invalid_scope":           {exit.Config, 0, "invalid_scope"},
		"error=temporarily_unavailable": {exit.Outage, 0, "temporarily_unavailable"},
		"code=c&iss=https://other.test": {exit.Login, 0, `comes from "https://other.test"`},
		"code=c":                        {exit.Login, 0, "does not name its issuer"},
		"iss=ISSUER":                    {exit.Login, 0, "neither a code nor a reason"},
		"code=c&iss=ISSUER":             {exit.Login, 1, "the code that the browser brought was refused"},
	} {
		s := newScripted(t, map[string][]string{"/token": {`400 {"error": "invalid_grant", "error_description": "bad authorization code"}`}})
		query, outcome := s.begin(time.Minute)
		_, page := get(t, query.Get("redirect_uri")+"?state="+query.Get("state")+"&"+strings.Replace(answer, "ISSUER", s.Config.Issuer, 1))
		err := <-outcome
		require.ErrorContains(t, err, c.message)
		assert.NotContains(t, err.Error(), "\x1b")
		assert.Equal(t, c.exit, exit.Code(err), answer)
		assert.Contains(t, page, "You are not logged in")
		assert.NotContains(t, page, "<script")
		assert.Len(t, s.sent("/token"), c.requests, answer)
		assert.Equal(t, "old", s.takeLogin())
	}
}

func TestAFixedPortThatIsTakenIsNamed(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	s := newScripted(t, nil)
	s.RedirectPort = taken.Addr().(*net.TCPAddr).Port
	require.ErrorContains(t, s.LogIn(t.Context(), s.options(time.Minute)), taken.Addr().String())
}

func TestEachIssuerIsAskedForALastingLoginInItsOwnWay(t *testing.T) {
	ask := func(host string, params url.Values, scopes ...string) url.Values {
		a := attempt{OAuth: &OAuth{Config: oauth.Config{Params: params}}, config: &oauth2.Config{Scopes: scopes, Endpoint: oauth2.Endpoint{AuthURL: "https://" + host}}}
		address, err := url.Parse(a.authorizationURL(8400, "state", "verifier"))
		require.NoError(t, err)
		return address.Query()
	}
	entra := ask("login.microsoftonline.com", nil, offlineAccess)
	assert.Equal(t, []string{"http://localhost:8400/callback", "select_account", ""}, []string{entra.Get("redirect_uri"), entra.Get("prompt"), entra.Get("access_type")})
	assert.Equal(t, "offline", ask("accounts.google.com", nil).Get("access_type"))
	assert.Equal(t, []string{"login"}, ask("issuer.test", url.Values{"prompt": {"login"}})["prompt"])
}

func TestLogOutAlwaysDeletesAndSaysWhetherItRevoked(t *testing.T) {
	t.Parallel()
	for want, c := range map[string]struct {
		replies []string
		exit    int
	}{
		"has revoked":          {replies: []string{"503 ", "200 "}},
		"has revoked the":      {replies: []string{`400 {"error": "invalid_token"}`}},
		"only deleted here":    {},
		"was not revoked":      {[]string{"503 "}, exit.Outage},
		"unsupported_token_ty": {[]string{`400 {"error": "unsupported_token_type"}`}, exit.Config},
	} {
		s := newScripted(t, map[string][]string{"/revoke": c.replies})
		if err := s.LogOut(t.Context(), s.options(0)); c.exit == 0 {
			require.NoError(t, err)
			assert.Contains(t, <-s.said, want)
		} else {
			require.ErrorContains(t, err, want)
			assert.Equal(t, c.exit, exit.Code(err))
		}
		for _, req := range s.sent("/revoke") {
			assert.Equal(t, "old", req.PostForm.Get("token"))
		}
		assert.Empty(t, s.takeLogin())
	}
}
