package google_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/google"
	"github.com/credfresh/credfresh/internal/fakecloud/fakegoogle"
	"github.com/credfresh/credfresh/tokensource"
)

const (
	ann       = "ann@example.test"
	bob       = "bob@example.test"
	robot     = "robot@project.iam.gserviceaccount.com"
	deployer  = "deployer@project.iam.gserviceaccount.com"
	readOnly  = "https://www.googleapis.com/auth/devstorage.read_only"
	loginHint = `run "gcloud auth application-default login"`
)

func TestMain(m *testing.M) {
	fakegoogle.Isolate()
	slog.SetDefault(slog.New(slog.DiscardHandler))
	m.Run()
}

// A world is a fake Google with one-hour tokens.
type world struct {
	*testing.T
	*fakegoogle.Cloud
}

func inVirtualTime(t *testing.T, f func(world)) {
	synctest.Test(t, func(t *testing.T) { f(world{t, fakegoogle.New(time.Hour)}) })
}

// onLoopback is for the metadata server, which is always called directly.
func onLoopback(t *testing.T) world {
	w := world{t, fakegoogle.New(time.Hour).Listen(t)}
	t.Setenv("GCE_METADATA_HOST", w.Host())
	return w
}

func (w world) credential(config google.Config, opts ...tokensource.Option) *google.Credential {
	if config.Transport == nil {
		config.Transport = w.Cloud
	}
	credential, err := google.NewCredential(config, opts...)
	require.NoError(w.T, err)
	w.Cleanup(func() { assert.NoError(w.T, credential.Close()) })
	return credential
}

func (w world) from(file fakegoogle.File, opts ...tokensource.Option) *google.Credential {
	return w.credential(google.Config{CredentialsJSON: file.JSON()}, opts...)
}

// workload returns a federation whose assertion lasts for lifetime.
func (w world) workload(lifetime time.Duration) fakegoogle.File {
	return w.Federation(fakegoogle.Write(w.T, filepath.Join(w.TempDir(), "assertion"), fakegoogle.Assertion("workload", lifetime)))
}

// labels say who called the API, and for which quota project.
type labels struct{ Caller, Quota string }

func (w world) call(credential *google.Credential) (labels, error) {
	resp, err := credential.Client().Get(w.URL + "/storage/v1/b/bucket")
	if err != nil {
		return labels{}, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return labels{}, fmt.Errorf("the API answered %s", resp.Status)
	}
	var bucket struct{ Labels labels }
	err = json.NewDecoder(resp.Body).Decode(&bucket)
	return bucket.Labels, err
}

// worksAs calls the API once a minute for the length of time given.
func (w world) worksAs(caller string, credential *google.Credential, length time.Duration) {
	w.Helper()
	for end := time.Now().Add(length); ; time.Sleep(time.Minute) {
		got, err := w.call(credential)
		require.NoError(w.T, err)
		require.Equal(w.T, caller, got.Caller)
		if !time.Now().Before(end) {
			return
		}
	}
}

func (w world) grant(credential *google.Credential) fakegoogle.Grant {
	token, err := credential.Renewer().Token(w.Context())
	require.NoError(w.T, err)
	grant, live := w.Admit(token.Value)
	require.True(w.T, live)
	return grant
}

func (w world) failure(credential *google.Credential) error {
	w.Helper()
	_, err := credential.Renewer().Token(w.Context())
	require.Error(w.T, err)
	assert.NotContains(w.T, fmt.Sprintf("%v %+v", err, err), fakegoogle.Marker)
	return err
}

func kindOf(err error) string {
	switch {
	case tokensource.NeedsLogin(err):
		return "login"
	case tokensource.IsOutage(err):
		return "transient"
	case tokensource.IsFatal(err):
		return "permanent"
	default:
		return "unmarked"
	}
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// kinds has each kind of credentials file, and who it acts as.
var kinds = map[string]func(world) (fakegoogle.File, string){
	"user":           func(w world) (fakegoogle.File, string) { return w.User(ann), ann },
	"workforce user": func(w world) (fakegoogle.File, string) { return w.WorkforceUser(ann), ann },
	"key":            func(w world) (fakegoogle.File, string) { return w.Key(robot), robot },
	"federation":     func(w world) (fakegoogle.File, string) { return w.workload(24 * time.Hour), "workload" },
	"impersonating federation": func(w world) (fakegoogle.File, string) {
		return w.workload(24*time.Hour).With("service_account_impersonation_url", w.ImpersonationURL(robot)), robot
	},
	"impersonating user": func(w world) (fakegoogle.File, string) { return w.Impersonation(w.User(ann), robot), robot },
	"impersonating key":  func(w world) (fakegoogle.File, string) { return w.Impersonation(w.Key(deployer), robot), robot },
}

func forEachKind(t *testing.T, f func(w world, file fakegoogle.File, caller string)) {
	for name, kind := range kinds {
		t.Run(name, func(t *testing.T) {
			inVirtualTime(t, func(w world) {
				file, caller := kind(w)
				f(w, file, caller)
			})
		})
	}
}
