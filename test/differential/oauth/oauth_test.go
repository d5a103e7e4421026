// Package oauth_test runs the same cases through x/oauth2 and through credfresh,
// and fails where only x/oauth2 gets a token, or where the two ask for different ones.
package oauth_test

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oauth"
)

const clientID = "app"

// A scenario is a client and how its issuer behaves.
type scenario struct {
	refresh  bool // or else client credentials
	tokenURL string
	secret   string
	style    oauth2.AuthStyle
	scopes   []string
	params   url.Values

	dialect    dialect
	wrongStyle reply // to a client that it cannot find
	fault      reply // to the first requests
	faults     int
	grant      reply
}

func (s scenario) url() string { return cmp.Or(s.tokenURL, "https://issuer.invalid/token") }

// theirs returns the token of x/oauth2. Its user tries again while the issuer
// is plainly busy.
func (s scenario) theirs(t *testing.T) (token *oauth2.Token, err error) {
	ctx := context.WithValue(t.Context(), oauth2.HTTPClient, &http.Client{Transport: &issuer{scenario: s}})
	source := (&clientcredentials.Config{
		TokenURL: s.url(), ClientID: clientID, ClientSecret: s.secret, AuthStyle: s.style, Scopes: s.scopes, EndpointParams: s.params,
	}).TokenSource(ctx)
	if s.refresh {
		source = (&oauth2.Config{
			Endpoint: oauth2.Endpoint{TokenURL: s.url(), AuthStyle: s.style}, ClientID: clientID, ClientSecret: s.secret, Scopes: s.scopes,
		}).TokenSource(ctx, &oauth2.Token{RefreshToken: "refresh0"})
	}
	for range s.faults + 1 {
		if token, err = source.Token(); err == nil || !s.fault.busy() {
			break
		}
	}
	return token, err
}

func (r reply) busy() bool { return r.status >= 500 || r.status == 408 || r.status == 429 }

// ours returns the first token of a Renewer, and checks that it can renew that.
func (s scenario) ours(t *testing.T) (token tokensource.Token[string], err error) {
	synctest.Test(t, func(t *testing.T) {
		i := &issuer{scenario: s}
		config := oauth.Config{
			TokenURL: s.url(), ClientID: clientID, ClientSecret: s.secret, AuthStyle: s.style, Scopes: s.scopes, Params: s.params,
			HTTPClient: &http.Client{Transport: i},
		}
		source := oauth.ClientCredentials(config)
		if s.refresh {
			source = oauth.RefreshToken(config, "refresh0")
		}
		renewer := tokensource.New(source, tokensource.WithLogger(slog.New(slog.DiscardHandler)))
		defer renewer.Close()
		if token, err = renewer.Token(t.Context()); err != nil {
			return
		}
		time.Sleep(time.Minute)
		before := i.requests
		_, renewErr := renewer.Replace(t.Context(), token)
		assert.NoError(t, renewErr, "%+v", s)
		assert.Equal(t, before+1, i.requests, "a renewal takes one request: %+v", s)
	})
	return token, err
}

// A difference is a way in which we fail on purpose where x/oauth2 does not.
type difference struct {
	example scenario
	covers  func(scenario) bool // generated cases; nil if none
}

func granting(body string) scenario {
	return scenario{dialect: either, grant: reply{200, jsonType, body}}
}

// differences are keyed by their rows in the manual.
var differences = map[string]difference{
	"The token URL redirects":                      {example: scenario{dialect: either, style: oauth2.AuthStyleInParams, fault: reply{status: 307}, faults: 1000}},
	"The token URL is plain HTTP, beyond loopback": {example: scenario{dialect: either, tokenURL: "http://issuer.invalid/token"}},
	"The token's type is Basic, DPoP, MAC or PoP":  {example: granting(`{"access_token":"A","token_type":"MAC"}`)},
	"`expires_in` is negative":                     {example: granting(`{"access_token":"A","expires_in":-1}`)},
	"The reply is over 128 KiB":                    {example: granting(`{"access_token":"` + strings.Repeat("A", 128<<10) + `"}`)},
	"The issuer refuses `Scopes` on a refresh":     {example: scenario{refresh: true, dialect: either, scopes: []string{"read"}}},
	"The issuer calls a refresh token invalid when the secret is only in the wrong place": {
		scenario{refresh: true, secret: "s", dialect: form, wrongStyle: reply{400, jsonType, `{"error":"invalid_grant"}`}},
		func(s scenario) bool {
			return s.refresh && (s.wrongStyle.deniesGrant() && s.dialect != either || s.faults > 0 && s.fault.deniesGrant())
		},
	},
	"A public client's first request gets a 4xx, and a second one would not": {
		scenario{dialect: form, wrongStyle: reply{status: 401}, fault: reply{status: 400}, faults: 1},
		func(s scenario) bool {
			return s.secret == "" && s.style == oauth2.AuthStyleAutoDetect && s.dialect == form && s.faults == 1 && !s.fault.busy()
		},
	},
}

func (r reply) deniesGrant() bool { return !r.busy() && strings.Contains(r.body, "invalid_grant") }

func deliberate(s scenario) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(differences)), func(d difference) bool { return d.covers != nil && d.covers(s) })
}

// compare reports whether both libraries got a token.
func compare(t *testing.T, s scenario) bool {
	t.Helper()
	theirs, err := s.theirs(t)
	if err != nil {
		return false
	}
	ours, err := s.ours(t)
	if err != nil {
		assert.True(t, deliberate(s), "only x/oauth2 got a token: %v\n%+v", err, s)
		return false
	}
	assert.Equal(t, theirs.AccessToken, ours.Value, "%+v", s)
	return true
}

func TestEveryAnswerToTheWrongStyle(t *testing.T) {
	for _, s := range []scenario{
		{secret: "s", dialect: form}, {dialect: header}, {secret: "s", dialect: form, refresh: true}, {dialect: header, refresh: true},
	} {
		for _, s.wrongStyle = range errorBodies {
			for _, s.wrongStyle.status = range statuses {
				assert.True(t, compare(t, s) || deliberate(s), "%+v", s)
			}
		}
	}
}

func TestEveryShapeOfGrant(t *testing.T) {
	for _, s := range []scenario{
		{refresh: true},
		{scopes: []string{"read", "write:all"}, params: url.Values{"audience": {"a&b", "c"}}},
		{params: url.Values{"grant_type": {"account_credentials"}, "account_id": {"7"}}},
	} {
		s.secret, s.dialect = "s", either
		for _, s.grant = range grants {
			assert.True(t, compare(t, s), "%+v", s)
		}
	}
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func TestMixesOfStylesAndFaults(t *testing.T) {
	const cases = 2000
	random, compared := rand.New(rand.NewPCG(1, 2)), 0
	for range cases {
		s := scenario{
			refresh:    pick(random, false, true),
			secret:     pick(random, "", "plain", "a+b/c d=%"),
			style:      pick(random, oauth2.AuthStyleAutoDetect, oauth2.AuthStyleAutoDetect, oauth2.AuthStyleInHeader, oauth2.AuthStyleInParams),
			dialect:    pick(random, header, rawHeader, form, either),
			wrongStyle: pick(random, errorBodies...),
			fault:      pick(random, errorBodies...),
			faults:     pick(random, 0, 1, 2),
			grant:      pick(random, grants...),
		}
		s.wrongStyle.status, s.fault.status = pick(random, statuses...), pick(random, statuses...)
		if compare(t, s) {
			compared++
		}
	}
	t.Logf("both got a token in %d of %d cases", compared, cases)
	assert.Greater(t, compared, cases/3)
}

func TestEachDeliberateDifferenceIsRealAndInTheManual(t *testing.T) {
	for name, d := range differences {
		_, err := d.example.theirs(t)
		assert.NoError(t, err, name)
		_, err = d.example.ours(t)
		assert.Error(t, err, name)
	}

	manual, err := os.ReadFile("../../../docs/oauth.md")
	require.NoError(t, err)
	_, table, _ := strings.Cut(strings.ReplaceAll(string(manual), "\r\n", "\n"), "| Case | Why credfresh stops |\n")
	table, _, _ = strings.Cut(table, "\n\n")
	var listed []string
	for _, row := range regexp.MustCompile(`(?m)^\| (.+?)\. \| .+ \|$`).FindAllStringSubmatch(table, -1) {
		listed = append(listed, row[1])
	}
	assert.ElementsMatch(t, slices.Collect(maps.Keys(differences)), listed)
}
