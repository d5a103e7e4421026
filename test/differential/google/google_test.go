// Package google_test compares package google with x/oauth2/google, which it replaces.
package google_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"
	xgoogle "golang.org/x/oauth2/google"

	"github.com/credfresh/credfresh/google"
	"github.com/credfresh/credfresh/internal/fakecloud/fakegoogle"
	"github.com/credfresh/credfresh/tokensource"
)

const (
	robot         = "robot@project.iam.gserviceaccount.com"
	cloudPlatform = "https://www.googleapis.com/auth/cloud-platform"
	readOnly      = "https://www.googleapis.com/auth/devstorage.read_only"
	gcloudFile    = "application_default_credentials.json"
)

func TestMain(m *testing.M) {
	fakegoogle.Isolate()
	slog.SetDefault(slog.New(slog.DiscardHandler))
	m.Run()
}

// A library finds the default credentials and returns a client that uses them.
type library func(*world) (*http.Client, error)

func ours(w *world) (*http.Client, error) {
	credential, err := google.NewCredential(google.Config{Scopes: w.scopes, Transport: w.Cloud}, tokensource.WithRetryBudget(0))
	if err != nil {
		return nil, err
	}
	w.Cleanup(func() { credential.Close() })
	return credential.Client(), nil
}

func peer(w *world) (*http.Client, error) {
	return xgoogle.DefaultClient(context.WithValue(w.Context(), oauth2.HTTPClient, &http.Client{Transport: w.Cloud}), w.scopes...)
}

// A world is a new machine and a new fake Google, for one library.
type world struct {
	*testing.T
	*fakegoogle.Cloud
	home    string
	scopes  []string
	api     string // where calls go, if not to the Cloud's URL
	between func() // if set, it runs between the two calls
}

func (w *world) write(name string, data []byte) string {
	return fakegoogle.Write(w.T, filepath.Join(w.home, name), data)
}

func (w *world) gcloud(file fakegoogle.File) { w.write(".config/gcloud/"+gcloudFile, file.JSON()) }
func (w *world) name(data []byte) {
	w.Setenv("GOOGLE_APPLICATION_CREDENTIALS", w.write("named.json", data))
}
func (w *world) use(file fakegoogle.File) { w.name(file.JSON()) }

func (w *world) workload() fakegoogle.File {
	return w.Federation(w.write("assertion", fakegoogle.Assertion("workload", time.Hour)))
}

// An outcome is what a program and Google see of a library.
type outcome struct {
	Calls string   // who made each of two calls, or "failed"
	Asked []string // the requests to the issuers, up to the first call's end
}

func run(t *testing.T, lib library, arrange func(*world)) (got outcome) {
	t.Run("", func(t *testing.T) {
		w := &world{T: t, Cloud: fakegoogle.New(time.Hour).Listen(t), home: t.TempDir(), scopes: []string{cloudPlatform}}
		t.Setenv("HOME", w.home)
		t.Setenv("APPDATA", filepath.Join(w.home, ".config"))
		t.Setenv("GCE_METADATA_HOST", w.Host())
		arrange(w)

		client, err := lib(w)
		first := w.call(client, err)
		for _, req := range w.Requests() {
			got.Asked = append(got.Asked, describe(req))
		}
		if w.between != nil {
			w.between()
		}
		got.Calls = first + ", " + w.call(client, err)
	})
	return got
}

func (w *world) call(client *http.Client, err error) string {
	var resp *http.Response
	if err == nil {
		resp, err = client.Get(cmp.Or(w.api, w.URL) + "/storage/v1/b/bucket")
	}
	if err != nil {
		return "failed"
	}
	defer resp.Body.Close()
	var bucket struct {
		Labels struct{ Caller, Quota string }
	}
	if json.NewDecoder(resp.Body).Decode(&bucket) != nil || resp.StatusCode != http.StatusOK {
		return "failed"
	}
	caller, _, _ := strings.Cut(bucket.Labels.Caller, "@")
	return strings.TrimSpace(caller + " " + bucket.Labels.Quota)
}

// describe leaves out of a request what depends on the time or the port.
func describe(req fakegoogle.Request) string {
	body := req.Body
	if form, err := url.ParseQuery(body); err == nil && !strings.HasPrefix(body, "{") {
		for _, name := range []string{"assertion", "subject_token"} {
			claims := jwt.MapClaims{}
			if token, _, err := jwt.NewParser().ParseUnverified(form.Get(name), claims); err == nil {
				form.Set(name, fmt.Sprint(token.Header, claims["iss"], claims["sub"], claims["scope"]))
			}
		}
		body = form.Encode()
	}
	return strings.Join([]string{req.Method, req.Target, req.Header.Get("Authorization"), body}, " ")
}

var files = []struct {
	name, caller string
	make         func(*world) fakegoogle.File
}{
	{"user", "ann", func(w *world) fakegoogle.File { return w.User("ann") }},
	{"workforce user", "ann", func(w *world) fakegoogle.File { return w.WorkforceUser("ann") }},
	{"key", "robot", func(w *world) fakegoogle.File { return w.Key(robot) }},
	{"federation", "workload", (*world).workload},
	{"federation from JSON", "workload", func(w *world) fakegoogle.File {
		path := w.write("assertion.json", fakegoogle.File{"value": string(fakegoogle.Assertion("workload", time.Hour))}.JSON())
		return w.Federation("").With("credential_source", fakegoogle.File{"file": path, "format": fakegoogle.File{"type": "json", "subject_token_field_name": "value"}})
	}},
	{"impersonating federation", "robot", func(w *world) fakegoogle.File {
		return w.workload().With("service_account_impersonation_url", w.ImpersonationURL(robot)).
			With("service_account_impersonation", fakegoogle.File{"token_lifetime_seconds": 600})
	}},
	{"impersonating user", "robot", func(w *world) fakegoogle.File {
		return w.Impersonation(w.User("ann"), robot).With("delegates", []string{"projects/-/serviceAccounts/between"})
	}},
}

func TestBothAskGoogleForTheSameThings(t *testing.T) {
	for _, scopes := range [][]string{{cloudPlatform}, {readOnly, "openid"}} {
		for _, file := range files {
			arrange := func(w *world) { w.scopes = scopes; w.use(file.make(w)) }
			want := run(t, peer, arrange)
			require.Equal(t, file.caller+", "+file.caller, want.Calls, file.name)
			got := run(t, ours, arrange)
			if file.name == "workforce user" { // credfresh then asks whose login it is, to notice another's later
				require.Len(t, got.Asked, 2)
				assert.Contains(t, got.Asked[1], "POST /v1/introspect ")
				got.Asked = got.Asked[:1]
			}
			assert.Equal(t, want, got, file.name)
		}
		machine := func(w *world) { w.scopes = scopes }
		assert.Equal(t, run(t, peer, machine), run(t, ours, machine))
	}
}

func TestBothChooseTheSameCredentials(t *testing.T) {
	for name, c := range map[string]struct {
		calls   string
		arrange func(*world)
	}{
		"nothing":                  {"machine, machine", func(*world) {}},
		"gcloud's":                 {"ann, ann", func(w *world) { w.gcloud(w.User("ann")) }},
		"named and gcloud's":       {"robot, robot", func(w *world) { w.gcloud(w.User("ann")); w.use(w.Key(robot)) }},
		"named and missing":        {"failed, failed", func(w *world) { w.gcloud(w.User("ann")); w.Setenv("GOOGLE_APPLICATION_CREDENTIALS", w.home+"/no") }},
		"named and empty":          {"failed, failed", func(w *world) { w.name(nil) }},
		"gcloud's is broken":       {"failed, failed", func(w *world) { w.gcloud(fakegoogle.File{}) }},
		"gcloud's is a folder":     {"machine, machine", func(w *world) { w.write(".config/gcloud/"+gcloudFile+"/x", nil) }},
		"CLOUDSDK_CONFIG is empty": {"ann, ann", func(w *world) { w.gcloud(w.User("ann")); w.Setenv("CLOUDSDK_CONFIG", w.TempDir()) }},
	} {
		assert.Equal(t, c.calls, run(t, peer, c.arrange).Calls, name)
		assert.Equal(t, c.calls, run(t, ours, c.arrange).Calls, name)
	}
}

// The seed is fixed, so a failure repeats.
func TestADamagedFileWorksForBothOrForNeither(t *testing.T) {
	fields := []string{
		"type", "account", "client_id", "client_secret", "refresh_token", "client_email", "private_key", "private_key_id", "project_id",
		"audience", "subject_token_type", "credential_source", "source_credentials", "delegates", "universe_domain", "unknown",
	}
	values := []json.RawMessage{[]byte(`null`), []byte(`""`), []byte(`"x"`), []byte(`7`), []byte(`[]`), []byte(`{}`)}
	random, worked := rand.New(rand.NewPCG(1, 2)), 0
	const trials = 300
	for range trials {
		file, field, value := files[random.IntN(len(files))], fields[random.IntN(len(fields))], values[random.IntN(len(values))]
		if file.name == "key" && field == "universe_domain" && string(value) == `"x"` {
			continue // that is no damage: such a key signs its own tokens, which only its universe takes
		}
		arrange := func(w *world) { w.use(file.make(w).With(field, value)) }
		want := run(t, peer, arrange).Calls
		assert.Equal(t, want, run(t, ours, arrange).Calls, "%s with %s: %s", file.name, field, value)
		if !strings.Contains(want, "failed") {
			worked++
		}
	}
	assert.InDelta(t, trials/2, worked, trials/3, "the trials must hold both outcomes")
}

func TestBothFailWhenGoogleGivesNoToken(t *testing.T) {
	for _, reply := range []fakegoogle.Reply{fakegoogle.LoginEnded, fakegoogle.MayNotImpersonate, {Status: 502}, {Status: 200, Body: "<html>"}} {
		for _, file := range files {
			arrange := func(w *world) { w.use(file.make(w)); w.FailWith("/", reply) }
			want := run(t, peer, arrange)
			require.Equal(t, "failed, failed", want.Calls)
			assert.Equal(t, want, run(t, ours, arrange), "%s, %d", file.name, reply.Status)
		}
	}
}

// differences has a case for each row of the manual's table, by its first cell, and
// for those in [notInTheTable].
var differences = map[string]struct {
	peer, ours string
	arrange    func(*world)
}{
	"A refused token is replaced": {"ann, failed", "ann, ann", func(w *world) {
		w.use(w.User("ann"))
		w.between = w.RevokeTokens
	}},
	"The file is read again": {"failed, failed", "failed, ann", func(w *world) {
		w.use(w.User("ann"))
		w.EndLogins()
		w.between = func() { w.use(w.User("ann")); time.Sleep(5 * time.Second) } // a Renewer asks no sooner
	}},
	"The quota project is sent with each request": {"ann, ann", "ann billed, ann billed", func(w *world) {
		w.use(w.User("ann").With("quota_project_id", "billed"))
	}},
	"`CLOUDSDK_CONFIG` is searched first": {"ann, ann", "bob, bob", func(w *world) {
		w.gcloud(w.User("ann"))
		w.Setenv("CLOUDSDK_CONFIG", filepath.Dir(w.write("other/"+gcloudFile, w.User("bob").JSON())))
	}},
	"No scopes means `cloud-platform`": {"failed, failed", "robot, robot", func(w *world) {
		w.scopes = nil
		w.use(w.Key(robot))
	}},
	"An impersonator asks for `cloud-platform` for itself": {"failed, failed", "robot, robot", func(w *world) {
		w.scopes = []string{readOnly}
		w.use(w.Impersonation(w.Key("other"), robot))
	}},
	"A request with a secret follows no redirect": {"ann, ann", "failed, failed", func(w *world) {
		w.use(w.User("ann").With("token_uri", w.URL+"/v1/oauthtoken"))
		w.FailWith("/oauthtoken", fakegoogle.Reply{Status: 307, Header: http.Header{"Location": {"/token"}}})
	}},
	"Plain HTTP is refused beyond loopback, unless you set `AllowHTTP`": {"ann, ann", "failed, failed", func(w *world) {
		w.use(w.User("ann").With("token_uri", "http://google.test/token"))
	}},
	"A token of another universe, such as a sovereign cloud, never goes to googleapis.com": {"workload, workload", "failed, failed", func(w *world) {
		w.use(w.workload().With("universe_domain", "apis.sovereign.test"))
		w.api = "https://storage.googleapis.com" // which the Cloud answers in memory
	}},
	"A byte order mark and a quoted path are accepted": {"failed, failed", "ann, ann", func(w *world) {
		w.Setenv("GOOGLE_APPLICATION_CREDENTIALS", `"`+w.write("saved.json", append([]byte("\ufeff"), w.User("ann").JSON()...))+`"`)
	}},
	"A file over 1 MiB is refused": {"ann, ann", "failed, failed", func(w *world) {
		w.use(w.User("ann").With("unknown", strings.Repeat("a", 1<<20)))
	}},
}

// notInTheTable are the differences that the manual leaves to its other sections, or that need no word.
var notInTheTable = []string{
	"A refused token is replaced", "The file is read again", "No scopes means `cloud-platform`",
	"A byte order mark and a quoted path are accepted", "A file over 1 MiB is refused",
}

func TestEachDifferenceIsRealAndInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/google.md")
	require.NoError(t, err)
	_, table, found := strings.Cut(string(manual), "| Difference | Why |")
	require.True(t, found)
	table, _, _ = strings.Cut(strings.ReplaceAll(table, "\r", ""), "\n\n")
	var listed, known []string
	for _, row := range strings.Split(strings.TrimSpace(table), "\n")[1:] {
		listed = append(listed, strings.Trim(strings.Split(row, "|")[1], " ."))
	}

	for name, d := range differences {
		known = append(known, name)
		assert.Equal(t, d.peer, run(t, peer, d.arrange).Calls, name)
		assert.Equal(t, d.ours, run(t, ours, d.arrange).Calls, name)
	}
	assert.ElementsMatch(t, known, append(listed, notInTheTable...))
}
