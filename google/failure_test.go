package google_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"github.com/credfresh/credfresh/google"
	"github.com/credfresh/credfresh/internal/fakecloud/fakegoogle"
	"github.com/credfresh/credfresh/tokensource"
)

func TestARefusalIsJudgedByWhatWasRefused(t *testing.T) {
	wrongAudience := fakegoogle.Reply{Status: 400, Body: `{"error":"invalid_grant","error_description":"The audience does not match."}`}
	for _, c := range []struct {
		file, path string
		reply      fakegoogle.Reply
		kind, want string
	}{
		{"user", "/token", fakegoogle.LoginEnded, "login", "invalid_grant (Token has been expired or revoked.); " + loginHint},
		{"user", "/token", fakegoogle.Reauthenticate, "login", "(invalid_rapt)); " + loginHint},
		{"user", "/token", fakegoogle.Reply{Status: 401, Body: `{"error":"unheard_of"}`}, "login", "unheard_of"},
		{"workforce user", "/oauthtoken", fakegoogle.LoginEnded, "login", loginHint},
		{"impersonating user", "/token", fakegoogle.Reauthenticate, "login", loginHint},
		{"impersonating user", ":generate", fakegoogle.MayNotImpersonate, "permanent", "'iam.serviceAccounts.getAccessToken' denied"},
		{"impersonating federation", ":generate", fakegoogle.MayNotImpersonate, "permanent", "PERMISSION_DENIED"},
		{"impersonating federation", "/v1/token", fakegoogle.StaleAssertion, "login", "have a new token written to "},
		{"key", "/token", fakegoogle.BadSignature, "permanent", "Invalid JWT Signature."},
		{"federation", "/token", fakegoogle.StaleAssertion, "login", "is stale to sign-in"},
		{"federation", "/token", wrongAudience, "permanent", "audience does not match"},
	} {
		inVirtualTime(t, func(w world) {
			file, _ := kinds[c.file](w)
			w.FailWith(c.path, c.reply)
			err := w.failure(w.from(file))
			assert.Equal(w.T, c.kind, kindOf(err), "%s: %v", c.file, err)
			assert.ErrorContains(w.T, err, c.want)
			var retrieve *oauth2.RetrieveError
			require.ErrorAs(w.T, err, &retrieve)
			assert.Equal(w.T, c.reply.Status, retrieve.Response.StatusCode)
		})
	}
	inVirtualTime(t, func(w world) {
		w.FailWith("/token", wrongAudience)
		assert.Equal(w.T, "login", kindOf(w.failure(w.from(w.workload(-time.Second)))), "the assertion's own expiry counts, whatever the words")
	})
}

func TestWhatIsNotGooglesNoIsRetried(t *testing.T) {
	for _, reply := range []fakegoogle.Reply{
		{Status: 408}, {Status: 429}, {Status: 500, Body: fakegoogle.LoginEnded.Body}, {Status: 502}, {Status: 504},
		{Status: 403, Body: "<html>Blocked hush"},
		{Status: 200, Body: "<html>Sign in to the Wi-Fi hush"},
		{Status: 200, Body: `{"refresh":"hush"}`},
		{Status: 200, Body: `{"access_token":"hush\nX: y","accessToken":"hush\nX: y","expires_in":3600}`},
		{Status: 200, Body: `{"access_token":"hush` + strings.Repeat("a", 1<<20) + `"}`},
		{Status: 307, Header: http.Header{"Location": {"https://elsewhere.test/token"}}},
	} {
		forEachKind(t, func(w world, file fakegoogle.File, _ string) {
			w.FailWith("/", reply)
			err := w.failure(w.from(file, tokensource.WithRetryBudget(5*time.Second)))
			assert.Equal(w.T, "transient", kindOf(err), "%v", err)
			assert.Greater(w.T, len(w.Requests()), 1)
			for _, req := range w.Requests() {
				assert.Equal(w.T, "google.test", req.Host)
			}
		})
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	forEachKind(t, func(w world, file fakegoogle.File, caller string) {
		w.FailWith("/", fakegoogle.Reply{Status: 429, Header: http.Header{"Retry-After": {"20"}}})
		time.AfterFunc(time.Millisecond, w.Recover)
		began := time.Now()
		w.grant(w.from(file))
		assert.GreaterOrEqual(w.T, time.Since(began), 20*time.Second, caller)
	})
}

func TestAnIssuerThatEchoesTheRequestLeaksNothing(t *testing.T) {
	for _, path := range []string{"token", ":generate"} {
		forEachKind(t, func(w world, file fakegoogle.File, _ string) {
			echo := transportFunc(func(req *http.Request) (*http.Response, error) {
				if !strings.Contains(req.URL.Path, path) {
					return w.RoundTrip(req)
				}
				body, _ := io.ReadAll(req.Body)
				words := strings.NewReplacer("=", " ", "&", " ", "Bearer", "").Replace(req.Header.Get("Authorization") + " " + string(body))
				w.FailWith(path, fakegoogle.Reply{Status: 400, Body: fmt.Sprintf(`{"error":"echo","error_description":%q}`, words)})
				return w.RoundTrip(req)
			})
			err := w.failure(w.credential(google.Config{CredentialsJSON: file.JSON(), Impersonate: robot, Transport: echo}))
			assert.ErrorContains(w.T, err, "[redacted]")
			assert.NotContains(w.T, err.Error(), "eyJ")
		})
	}
}

func TestANetworkErrorKeepsItsType(t *testing.T) {
	forEachKind(t, func(w world, file fakegoogle.File, _ string) {
		down := transportFunc(func(*http.Request) (*http.Response, error) { return nil, &net.DNSError{Err: "no such host"} })
		err := w.failure(w.credential(google.Config{CredentialsJSON: file.JSON(), Transport: down}))
		assert.Equal(w.T, "transient", kindOf(err))
		assert.ErrorAs(w.T, err, new(*net.DNSError))
	})
}

func TestARequestThatHangsEndsWithItsFetch(t *testing.T) {
	forEachKind(t, func(w world, file fakegoogle.File, _ string) {
		ended := make(chan error, 1)
		hang := transportFunc(func(req *http.Request) (*http.Response, error) {
			<-req.Context().Done()
			ended <- req.Context().Err()
			return nil, req.Context().Err()
		})
		credential := w.credential(google.Config{CredentialsJSON: file.JSON(), Transport: hang})
		ctx, cancel := context.WithTimeout(w.Context(), time.Second)
		defer cancel()
		_, err := credential.Renewer().Token(ctx)
		assert.ErrorIs(w.T, err, context.DeadlineExceeded)
		require.NoError(w.T, credential.Close())
		assert.ErrorIs(w.T, <-ended, context.Canceled)
	})
}

func TestAnAssertionsURLIsRedirectedOnlyWithoutASecret(t *testing.T) {
	w := onLoopback(t)
	provider := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, req *http.Request) {
		if req.URL.Path != "/moved" {
			http.Redirect(out, req, "/moved", http.StatusFound)
			return
		}
		assert.Empty(t, req.Header.Get("X-Secret"))
		_, _ = out.Write(fakegoogle.Assertion("workload", time.Hour))
	}))
	defer provider.Close()
	from := func(source fakegoogle.File) *google.Credential {
		file := w.Federation("").With("credential_source", source)
		return w.credential(google.Config{CredentialsJSON: file.JSON(), Transport: provider.Client().Transport}, tokensource.WithRetryBudget(0))
	}
	source := fakegoogle.File{"url": provider.URL}
	w.worksAs("workload", from(source), 0)
	assert.ErrorContains(t, w.failure(from(source.With("headers", fakegoogle.File{"X-Secret": "hush"}))), "no redirect")
}

func TestAnAssertionsProgramIsJudgedAndNeverQuoted(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the programs are shell scripts")
	}
	t.Setenv("GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES", "1")
	for script, kind := range map[string]string{
		`echo hush`:         "permanent",
		`echo hush; exit 1`: "transient",
		`echo '{"version":1,"success":true,"token_type":"jwt","id_token":"hush","expiration_time":1}'`: "login",
	} {
		w, path := onLoopback(t), filepath.Join(t.TempDir(), "script")
		require.NoError(t, os.WriteFile(path, []byte(script), 0o600))
		file := w.Federation("").With("credential_source", fakegoogle.File{"executable": fakegoogle.File{"command": "sh " + path}})
		assert.Equal(t, kind, kindOf(w.failure(w.from(file, tokensource.WithRetryBudget(0)))), script)
	}
}

func FuzzReply(f *testing.F) {
	for _, reply := range []fakegoogle.Reply{fakegoogle.LoginEnded, fakegoogle.MayNotImpersonate, {Status: 200, Body: `{"access_token":"a","id_token":"a.e30.c","accessToken":"b","expireTime":"2030-01-01T00:00:00Z"}`}} {
		f.Add(uint16(reply.Status-200), reply.Body)
	}
	f.Fuzz(func(t *testing.T, status uint16, body string) {
		inVirtualTime(t, func(w world) {
			w.FailWith("/", fakegoogle.Reply{Status: 200 + int(status%400), Body: body})
			_, err := w.from(w.Impersonation(w.User(ann), robot), tokensource.WithRetryBudget(0)).Renewer().Token(w.Context())
			if err != nil {
				assert.NotEqual(w.T, "unmarked", kindOf(err))
				assert.NotContains(w.T, err.Error(), "\n")
				assert.NotContains(w.T, err.Error(), "panic")
				assert.Less(w.T, len(err.Error()), 2000)
			}
		})
	})
}

func FuzzAssertion(f *testing.F) {
	f.Add(`{"sub":"workload","exp":1}`)
	f.Add(`{"exp":"soon","email":[]}`)
	f.Fuzz(func(t *testing.T, claims string) {
		inVirtualTime(t, func(w world) {
			assertion := "e30." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".c2ln"
			w.FailWith("/", fakegoogle.Reply{Status: 400, Body: `{"error":"invalid_grant","error_description":"` + assertion + `"}`})
			err := w.failure(w.from(w.Federation(fakegoogle.Write(w.T, filepath.Join(w.TempDir(), "assertion"), []byte(assertion)))))
			assert.Contains(w.T, []string{"login", "permanent"}, kindOf(err))
			assert.NotContains(w.T, err.Error(), assertion)
		})
	})
}
