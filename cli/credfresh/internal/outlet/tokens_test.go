package outlet_test

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/cli/credfresh/internal/config"
	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/endpoint"
	"github.com/credfresh/credfresh/cli/credfresh/internal/outlet"
	"github.com/credfresh/credfresh/cli/credfresh/internal/workspace"
	"github.com/credfresh/credfresh/tokensource"
)

// The first must arrive unchanged. The second would end a line or a header early.
var (
	awkwardTokens  = []string{"hush:colon", `hush"quote'`, `hush=\n\`, "hush $(id) `id` <&>"}
	breakingTokens = []string{"hush\nusername=root", "hush\r\nX-Admin: 1", "hush\rquit=1", "hush\x00"}
)

func find(name string) *outlet.Outlet {
	return outlet.Outlets[slices.IndexFunc(outlet.Outlets, func(o *outlet.Outlet) bool { return o.Name == name })]
}

func specWith(t *testing.T, keys string) *credential.Spec {
	file, err := config.Parse(filepath.Join(t.TempDir(), "config.toml"), []byte("[credentials.it]\ntype = 'gcloud'\n"+keys))
	require.NoError(t, err)
	return file.Specs[0]
}

// ask runs an outlet's helper on its own, with a credential that has the value.
func ask(t *testing.T, name, operation, request string, value credential.Value) (reply string, replaced bool, err error) {
	t.Setenv("CREDFRESH_DOCKER", "")
	spec := specWith(t, "git = 'https://example.test'\ndocker = 'example.test'")
	var stdout strings.Builder
	err = find(name).Helpers[0].Run(t.Context(), &outlet.Call{
		Args: []string{operation}, Stdin: strings.NewReader(request), Stdout: &stdout,
		Configured: func() ([]*credential.Spec, error) { return []*credential.Spec{spec}, nil },
		Fetch: func(_ context.Context, _ *credential.Spec, refresh bool) (credential.Value, error) {
			replaced = replaced || refresh
			return value, nil
		},
	})
	return stdout.String(), replaced, err
}

const gitRequest = "protocol=https\nhost=example.test\n"

func TestNoTokenChangesTheMeaningOfAHelpersReply(t *testing.T) {
	for _, token := range slices.Concat(awkwardTokens, breakingTokens, []string{"hush\xff"}) {
		value := credential.Value{Value: credential.Secret{Token: token}, Expiry: time.Unix(2000000000, 0)}
		git, _, gitErr := ask(t, "git", "get", gitRequest, value)
		docker, _, dockerErr := ask(t, "docker", "get", "example.test", value)
		if !slices.Contains(awkwardTokens, token) {
			require.ErrorContains(t, gitErr, "holds a line break")
			require.Error(t, dockerErr)
			assert.Equal(t, "quit=1\n", git)
			assert.NotContains(t, docker+gitErr.Error(), "hush")
			continue
		}
		assert.Equal(t, "username=oauth2accesstoken\npassword="+token+"\npassword_expiry_utc=2000000000\n", git)
		var login map[string]string
		require.NoError(t, json.Unmarshal([]byte(docker), &login))
		assert.Equal(t, map[string]string{"ServerURL": "example.test", "Username": "oauth2accesstoken", "Secret": token}, login)
	}
}

func TestGitsEraseSparesATokenThatServersMayNotKnowYet(t *testing.T) {
	for age, want := range map[time.Duration]bool{0: false, 2 * time.Hour: true} {
		value := credential.Value{Value: credential.Secret{Token: "new"}, IssuedAt: time.Now().Add(-age), Propagation: time.Hour}
		_, replaced, err := ask(t, "git", "erase", gitRequest+"password=new\n", value)
		require.NoError(t, err)
		assert.Equal(t, want, replaced, "at the age of %v", age)
	}
}

// A run ends its outlets with the test.
type run struct {
	outlet.Run
	t *testing.T
}

func (r run) AtEnd(f func()) { r.t.Cleanup(f) }

func start(t *testing.T, name string, spec *credential.Spec, token string) (*outlet.Host, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	host := &outlet.Host{Server: endpoint.Serve(listener), Files: &workspace.Workspace{}, Run: run{t: t}}
	cred := credential.OfToken(spec, tokensource.New(tokensource.Func[string](func(context.Context) (tokensource.Token[string], error) {
		return tokensource.Token[string]{Value: token, Expiry: time.Now().Add(time.Hour)}, nil
	})))
	t.Cleanup(func() { _, _ = host.Server.Close(), cred.Close() })
	return host, find(name).Start(t.Context(), host, []*credential.Credential{cred})
}

func TestNoTokenChangesTheMeaningOfAHeader(t *testing.T) {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		w.Header()["Got"] = slices.Concat(req.Header["Authorization"], req.Header["X-Key"])
	}))
	defer api.Close()
	for _, token := range slices.Concat(awkwardTokens, breakingTokens) {
		for header, want := range map[string]string{"": "Bearer " + token, ", header = 'X-Key'": token} {
			host, err := start(t, "proxy", specWith(t, "proxy = { upstream = '"+api.URL+"', url_env = 'URL', token_env = 'SECRET'"+header+" }"), token)
			require.NoError(t, err)
			req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, host.Env.Get("URL"), nil)
			require.NoError(t, err)
			req.SetBasicAuth("anybody", host.Env.Get("SECRET"))
			resp, err := http.DefaultClient.Do(req)
			require.NoError(t, err)
			body, _ := io.ReadAll(resp.Body)
			resp.Body.Close()
			if slices.Contains(awkwardTokens, token) {
				assert.Equal(t, []string{want}, resp.Header["Got"])
			} else {
				assert.Equal(t, http.StatusBadGateway, resp.StatusCode)
				assert.NotContains(t, string(body), "hush")
			}
		}
	}
}

func TestNoTokenChangesTheMeaningOfAFile(t *testing.T) {
	sh, err := exec.LookPath("sh")
	if err != nil {
		t.Skip("there is no shell to read the file")
	}
	for _, token := range slices.Concat(awkwardTokens, breakingTokens[:3]) {
		for _, format := range []string{"raw", "json", "env"} {
			spec := specWith(t, "file = { path = 'kept', format = '"+format+"' }")
			_, err := start(t, "file", spec, token)
			require.NoError(t, err)
			path := filepath.Join(spec.Settings.Dir(), "kept")
			content, err := os.ReadFile(path)
			require.NoError(t, err)
			switch format {
			case "json":
				var fields struct {
					Token string `json:"access_token"`
				}
				require.NoError(t, json.Unmarshal(content, &fields))
				content = []byte(fields.Token)
			case "env":
				content, err = exec.CommandContext(t.Context(), sh, "-c", `. "$0"; printf %s "$ACCESS_TOKEN"`, path).CombinedOutput()
				require.NoError(t, err)
			}
			assert.Equal(t, token, string(content), format)
		}
	}
}
