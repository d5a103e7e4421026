package google_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/google"
	"github.com/credfresh/credfresh/internal/fakecloud/fakegoogle"
)

const sovereign = "apis.sovereign.test"

func TestNoSecretTravelsOverPlainHTTPUnlessThatIsAllowed(t *testing.T) {
	for name, kind := range kinds {
		t.Run(name, func(t *testing.T) {
			inVirtualTime(t, func(w world) {
				w.URL = "http://google.test"
				file, caller := kind(w)
				err := w.failure(w.from(file))
				assert.Equal(t, "permanent", kindOf(err))
				assert.ErrorContains(t, err, "plain HTTP")
				assert.Empty(t, w.Requests())

				w.worksAs(caller, w.credential(google.Config{CredentialsJSON: file.JSON(), AllowHTTP: true}), 0)
			})
		})
	}
}

func TestATokenIsNotSentToAnImpersonationURLOverPlainHTTP(t *testing.T) {
	inVirtualTime(t, func(w world) {
		file := w.Impersonation(w.User(ann), robot).With("service_account_impersonation_url", strings.Replace(w.ImpersonationURL(robot), "https", "http", 1))
		assert.ErrorContains(t, w.failure(w.from(file)), "plain HTTP")
		assert.Len(t, w.Requests(), 1, "only the user's refresh")
	})
}

func (w world) hosts() (hosts []string) {
	for _, request := range w.Requests() {
		hosts = append(hosts, request.Host)
	}
	return hosts
}

func (w world) staysOutOfThePublicCloud(credential *google.Credential) {
	resp, err := credential.Client().Get("https://storage.googleapis.com/storage/v1/b/bucket")
	if err == nil {
		resp.Body.Close()
	}
	assert.ErrorContains(w.T, err, "for the universe "+sovereign)
}

func TestAFederationOfAnotherUniverseStaysThere(t *testing.T) {
	inVirtualTime(t, func(w world) {
		file := w.workload(time.Hour).With("universe_domain", sovereign)
		delete(file, "token_url")
		credential := w.credential(google.Config{CredentialsJSON: file.JSON(), Impersonate: robot})
		assert.Equal(t, robot, w.grant(credential).Principal)
		assert.Equal(t, []string{"sts." + sovereign, "iamcredentials." + sovereign}, w.hosts())
		w.staysOutOfThePublicCloud(credential)
	})
}

func TestAKeyOfAnotherUniverseSignsItsOwnTokens(t *testing.T) {
	inVirtualTime(t, func(w world) {
		credential := w.from(w.Key(robot).With("universe_domain", sovereign))
		token, err := credential.Renewer().Token(w.Context())
		require.NoError(t, err)
		assert.Equal(t, 2, strings.Count(token.Value, "."))
		assert.WithinDuration(t, time.Now().Add(time.Hour), token.Expiry, time.Second)
		assert.Empty(t, w.Requests())
		w.staysOutOfThePublicCloud(credential)
	})
}

func TestAMachineOfAnotherUniverseStaysThere(t *testing.T) {
	w := world{t, fakegoogle.New(time.Hour)}
	routes := http.NewServeMux()
	routes.Handle("/", w.Cloud)
	routes.HandleFunc("/computeMetadata/v1/universe/universe-domain", func(out http.ResponseWriter, _ *http.Request) { _, _ = out.Write([]byte(sovereign)) })
	server := httptest.NewServer(routes)
	defer server.Close()
	t.Setenv("GCE_METADATA_HOST", server.Listener.Addr().String())

	credential := w.credential(google.Config{Impersonate: robot})
	assert.Equal(t, robot, w.grant(credential).Principal)
	assert.Equal(t, "iamcredentials."+sovereign, w.hosts()[1])
	w.staysOutOfThePublicCloud(credential)
}
