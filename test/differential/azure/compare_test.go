package azure_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/internal/fakecloud"
)

// A difference is a deliberate one, by its name in the manual.
type difference string

const (
	redirect      difference = "A redirect"
	longPause     difference = "A long pause"
	slowReply     difference = "A slow reply"
	twoLogins     difference = "Two logins"
	refusedTwice  difference = "An expired replacement"
	noDifferences difference = ""
)

func TestTheManualListsExactlyTheDeliberateDifferences(t *testing.T) {
	_, section, _ := strings.Cut(string(must(os.ReadFile("../../../docs/azure.md"))), "## Where azidentity goes on and credfresh stops\n")
	section, _, _ = strings.Cut(section, "\n## ")
	var listed []difference
	for _, match := range regexp.MustCompile(`(?m)^- \*\*(.+?)\.\*\*`).FindAllStringSubmatch(section, -1) {
		listed = append(listed, difference(match[1]))
	}
	assert.ElementsMatch(t, []difference{redirect, longPause, slowReply, twoLogins, refusedTwice}, listed)
}

// A job uses a credential, and returns whose token it ended up with.
type job func(w *world, cred azcore.TokenCredential, scope string) (string, error)

var serial atomic.Int64

// compare runs do with plain azidentity and with each of ours, each in a world
// of its own, and reports whether azidentity succeeded. One of ours must fall
// short of it if, and only if, a difference is expected.
func compare(t *testing.T, l login, expected difference, do job) (plainWorks bool) {
	run := func(build func(*world, azcore.TokenCredential) (*azure.Credential, error)) (who string, err error) {
		// MSAL caches a managed identity's tokens for the whole process, by resource.
		resource := fmt.Sprintf("https://api%d.test", serial.Add(1))
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t)
			var cred azcore.TokenCredential
			if cred, err = l.plain(w); err == nil && build != nil {
				var built *azure.Credential
				if built, err = build(w, cred); err == nil {
					defer built.Close()
					cred = built
				}
			}
			if err == nil {
				who, err = do(w, cred, resource+"/.default")
			}
		})
		return strings.Replace(who, resource, "RESOURCE", 1), err
	}

	want, err := run(nil)
	if err != nil {
		assert.Empty(t, expected, "azidentity fails too: %v", err)
		return false
	}
	fellShort := false
	for name, build := range ours {
		got, err := run(build)
		if err != nil && expected != noDifferences {
			fellShort = true
		} else if assert.NoError(t, err, name) {
			assert.Equal(t, want, got, name)
		}
	}
	assert.Equal(t, expected != noDifferences, fellShort, "the manual lists %q", expected)
	return true
}

func getToken(ctx context.Context, cred azcore.TokenCredential, request policy.TokenRequestOptions) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Hour) // with no deadline, MSAL gives up after 30 seconds
	defer cancel()
	token, err := cred.GetToken(ctx, request)
	if err != nil {
		return "", err
	}
	return whose(token.Token), nil
}

func firstToken(w *world, cred azcore.TokenCredential, scope string) (string, error) {
	return getToken(w.Context(), cred, policy.TokenRequestOptions{Scopes: []string{scope}})
}

func isTokenRequest(req *http.Request) bool { return strings.HasSuffix(req.URL.Path, "/token") }
func anyRequest(*http.Request) bool         { return true }

// meeting returns a job whose first token meets fault n times. With renewal, it
// is the second token, which is asked for once the first has expired.
func meeting(target func(*http.Request) bool, fault answer, n int, renewal bool) job {
	return func(w *world, cred azcore.TokenCredential, scope string) (string, error) {
		if renewal {
			must(firstToken(w, cred, scope))
			time.Sleep(3 * time.Hour) // by when ours has gone quiet
		}
		w.inject(target, fault, n)
		return firstToken(w, cred, scope)
	}
}

var (
	statuses = []int{400, 401, 403, 404, 408, 410, 429, 500, 501, 502, 503, 504, 511}
	bodies   = []struct{ name, contentType, text string }{
		{"empty", "", ""},
		{"text", "text/plain", "upstream connect error"},
		{"page", "text/html", "<html><body>Please sign in</body></html>"},
		{"broken JSON", "application/json", `{"error":"inv`},
		{"nested", "application/json", `{"error":{"code":"Busy","message":"Try later"}}`},
		{"App Service", "application/json", `{"statusCode":500,"message":"An unexpected error occurred"}`},
		{"unavailable", "application/json", `{"error":"temporarily_unavailable","error_codes":[90033]}`},
		{"throttled", "application/json", `{"error":"invalid_grant","error_description":"AADSTS50196: A loop","error_codes":[50196]}`},
		{"wrong secret", "application/json", `{"error":"invalid_client","error_description":"AADSTS7000215: No","error_codes":[7000215]}`},
		{"ended", "application/json", `{"error":"invalid_grant","error_description":"AADSTS700082: Idle","error_codes":[700082]}`},
	}
)

// Each login meets each status with each body, and the rest of a case is drawn.
func TestAFailureThatClears(t *testing.T) {
	random, cleared := rand.New(rand.NewPCG(1, 2)), 0
	for _, l := range logins {
		for _, status := range statuses {
			for _, body := range bodies {
				n, renewal, pause := 1+random.IntN(3), random.IntN(3) == 0, []string{"", "", "1", "8", "soon"}[random.IntN(5)]
				target, where := isTokenRequest, "token"
				if random.IntN(3) == 0 {
					target, where = anyRequest, "any"
				}
				t.Run(fmt.Sprintf("%s/%d/%s/%s,n=%d,renewal=%t,pause=%s", l.name, status, body.name, where, n, renewal, pause), func(t *testing.T) {
					fault := reply(status, body.text, "Content-Type", body.contentType, "Retry-After", pause)
					if compare(t, l, noDifferences, meeting(target, fault, n, renewal)) {
						cleared++
					}
				})
			}
		}
	}
	t.Logf("azidentity got through %d cases", cleared)
	assert.Positive(t, cleared)
}

func slow(d time.Duration) answer {
	return func(req *http.Request, healthy http.RoundTripper) (*http.Response, error) {
		select {
		case <-time.After(d):
		case <-req.Context().Done():
		}
		return healthy.RoundTrip(req)
	}
}

func TestAFaultOnTheWay(t *testing.T) {
	moved := func(req *http.Request, healthy http.RoundTripper) (*http.Response, error) {
		if req.URL.Host == "elsewhere.invalid" {
			return healthy.RoundTrip(req)
		}
		return reply(http.StatusTemporaryRedirect, "", "Location", "https://elsewhere.invalid"+req.URL.RequestURI())(req, healthy)
	}
	dropped := func(*http.Request, http.RoundTripper) (*http.Response, error) { return nil, io.ErrUnexpectedEOF }
	const always = 1000
	for _, l := range logins {
		for name, tc := range map[string]struct {
			fault    answer
			n        int
			expected difference
		}{
			"dropped once":      {dropped, 1, noDifferences},
			"dropped thrice":    {dropped, 3, noDifferences},
			"slow":              {slow(50 * time.Second), always, noDifferences},
			"a pause of 25s":    {reply(429, "", "Retry-After", "25"), 1, noDifferences},
			"a pause in ms":     {reply(503, "", "Retry-After-Ms", "1500"), 2, noDifferences},
			"redirected always": {moved, always, redirect},
		} {
			t.Run(l.name+"/"+name, func(t *testing.T) {
				assert.True(t, compare(t, l, tc.expected, meeting(isTokenRequest, tc.fault, tc.n, false)))
			})
		}
	}
	compare(t, logins[0], slowReply, meeting(isTokenRequest, slow(90*time.Second), always, false))
	compare(t, logins[0], longPause, meeting(isTokenRequest, reply(429, "", "Retry-After", "60"), 1, false))
	assert.True(t, compare(t, logins[5], noDifferences, meeting(isTokenRequest, reply(410, ""), 6, false)))
}

func TestTheSameVariablesGiveTheSameIdentity(t *testing.T) {
	_, pem := certificate()
	for name, tc := range map[string]struct {
		env      func(*world) []string
		tenant   string
		expected difference
	}{
		"its own tenant":    {tenant: tenant},
		"a tenant's domain": {env: func(*world) []string { return []string{"AZURE_TENANT_ID", "contoso.test"} }},
		"an allowed tenant": {env: func(*world) []string { return []string{"AZURE_ADDITIONALLY_ALLOWED_TENANTS", "a.test;b.test"} }, tenant: "b.test"},
		"any tenant":        {env: func(*world) []string { return []string{"AZURE_ADDITIONALLY_ALLOWED_TENANTS", "*"} }, tenant: "b.test"},
		"China": {env: func(*world) []string {
			return []string{"AZURE_AUTHORITY_HOST", "https://login.partner.microsoftonline.cn"}
		}},
		"a private cloud":    {env: func(*world) []string { return []string{"AZURE_AUTHORITY_HOST", "https://login.example.test/"} }},
		"a stage's name":     {env: func(*world) []string { return []string{"AZURE_ENVIRONMENT", "staging"} }},
		"a pod's token file": {env: func(w *world) []string { return []string{"AZURE_FEDERATED_TOKEN_FILE", w.file("unused")} }},
		"a host's identity":  {env: func(*world) []string { return []string{"IDENTITY_ENDPOINT", identityURL, "IDENTITY_HEADER", "h"} }},
		"a certificate too":  {env: func(w *world) []string { return []string{"AZURE_CLIENT_CERTIFICATE_PATH", w.file(pem)} }, expected: twoLogins},
	} {
		t.Run(name, func(t *testing.T) {
			l := login{name, func(w *world) (azcore.TokenCredential, error) {
				pairs := []string{"AZURE_CLIENT_SECRET", fakecloud.ClientSecret}
				if tc.env != nil {
					pairs = append(pairs, tc.env(w)...)
				}
				return fromEnvironment(w, pairs...)
			}}
			assert.True(t, compare(t, l, tc.expected, func(w *world, cred azcore.TokenCredential, scope string) (string, error) {
				who, err := getToken(w.Context(), cred, policy.TokenRequestOptions{Scopes: []string{scope}, TenantID: tc.tenant})
				if err == nil {
					who += " from " + w.cloud.Issuer.Requests()[0].Host
				}
				return who, err
			}))
		})
	}
}

// On Service Fabric, newer releases of azidentity pin the endpoint's certificate,
// and take only a transport that they can do so with. Nothing is sent.
func TestServiceFabricTakesOurTransport(t *testing.T) {
	newWorld(t).setenv("IDENTITY_ENDPOINT", identityURL, "IDENTITY_HEADER", "header", "IDENTITY_SERVER_THUMBPRINT", strings.Repeat("ab", 20))
	_, err := azure.NewCredential(must(azure.ConfigFromEnv()))
	assert.NoError(t, err)
}

// A service's refusal must reach the caller whole, unless a replay mends it.
func TestAServicesRefusal(t *testing.T) {
	const (
		challenge = `Bearer error="insufficient_claims", claims="eyJhY2Nlc3NfdG9rZW4iOnt9fQ=="`
		expired   = `{"error":{"code":"ExpiredAuthenticationToken"}}`
	)
	for name, tc := range map[string]struct {
		fault    answer
		n        int
		expected difference
	}{
		"a challenge":      {reply(401, "", "WWW-Authenticate", challenge), 1, noDifferences},
		"a bare 401":       {reply(401, "no"), 9, noDifferences},
		"a wrong audience": {reply(401, "AKV10022", "WWW-Authenticate", `Bearer error="invalid_token"`), 9, noDifferences},
		"no permission":    {reply(403, `{"error":{"code":"AuthorizationFailed"}}`), 9, noDifferences},
		"another's token":  {reply(403, "The source's token has expired"), 9, noDifferences},
		"busy":             {reply(503, ""), 2, noDifferences},
		"always expired":   {reply(401, expired), 9, refusedTwice},
	} {
		for _, l := range logins {
			t.Run(name+"/"+l.name, func(t *testing.T) {
				require.True(t, compare(t, l, tc.expected, func(w *world, cred azcore.TokenCredential, scope string) (string, error) {
					w.cloud.Handle("GET /api", http.HandlerFunc(func(out http.ResponseWriter, req *http.Request) {
						fmt.Fprint(out, whose(strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer ")))
					}))
					w.inject(func(req *http.Request) bool { return req.URL.Path == "/api" }, tc.fault, tc.n)
					options := w.options()
					if cred, ok := cred.(*azure.Credential); ok {
						options.PerRetryPolicies = []policy.Policy{cred.Policy()}
					}
					bearer := runtime.PipelineOptions{PerRetry: []policy.Policy{runtime.NewBearerTokenPolicy(cred, []string{scope}, nil)}}
					resp, err := runtime.NewPipeline("test", "v1", bearer, &options).Do(must(runtime.NewRequest(w.Context(), http.MethodGet, fakecloud.MemoryURL+"/api")))
					if err != nil {
						return "", err
					}
					return fmt.Sprint(resp.StatusCode, " ", string(must(runtime.Payload(resp)))), nil
				}))
			})
		}
	}
}
