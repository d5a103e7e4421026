//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/cli/credfresh/internal/config"
	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/outlet"
	"github.com/credfresh/credfresh/cli/credfresh/internal/source"
	"github.com/credfresh/credfresh/internal/fakecloud"
)

// A sourceSample is a working credential of one type.
type sourceSample struct {
	before string // lines of script that make it work
	keys   string // for the file, where $NAME is the script's variable
	value  string // a pattern for the token, or for the access key's ID
}

var sourceSamples = map[string]sourceSample{
	"aws": {"github", `role = "arn:aws:iam::111122223333:role/deploy"` + "\n" + `oidc = "github"` + "\n" + `region = "eu-west-3"`, `ASIA\w+`},
	"azure": {"env APP_SECRET=" + fakecloud.ClientSecret + " AZURE_CLIENT_SECRET= AZURE_CLIENT_ID=",
		fmt.Sprintf("tenant_id = %q\nclient_id = %q\nclient_secret_env = 'APP_SECRET'", fakecloud.TenantID, fakecloud.ClientID), `eyJ\S+`},
	"google":  {"google key robot", `credentials_file = "key.json"`, `hush-access`},
	"gcloud":  {"chmod 700 bin/gcloud", `impersonate = "robot@example.test"`, `ya29-as-robot@example`},
	"command": {"", `command = ["echo", "token-0123456789"]`, `token-0123456789`},

	"oauth":      {"oauth-issuer 3600\nenv APP_SECRET=hush", "issuer = '$ISSUER'\nclient_id = 'app'\nclient_secret_env = 'APP_SECRET'", `oauth-token-1`},
	"github-app": {"github-app", "app_id = 1234\nowner = 'acme'\nprivate_key_file = 'app.pem'\napi_url = '$GITHUB_API'", `ghs_\w+`},

	"eks": {"aws web-identity 1h", "cluster = 'main'" + fromAWS, `k8s-aws-v1\.\w+`},
	"rds": {"aws web-identity 1h", "endpoint = 'db:5432'\nuser = 'app'" + fromAWS, `db:5432/\?Action=connect`},
	"ecr": {"aws web-identity 1h\nenv AWS_ENDPOINT_URL_ECR=$AWS_ENDPOINT_URL_STS", fromAWS, `ecr-password-of-ASIA\w+`},
}

const fromAWS = "\nfrom = 'base'\n[credentials.base]\ntype = 'aws'"

// An outletSample gets a credential named "it" through one outlet.
type outletSample struct {
	keys    string // for the file
	program string // for sh; it prints the token, or the access key's ID
}

var outletSamples = map[string]outletSample{
	"aws":    {"", "aws-job 1"},
	"azure":  {"", "credfresh token --azure"},
	"google": {"", "credfresh token --google"},
	"token":  {"", "credfresh token it"},
	"file":   {`file = { path = "kept" }`, "cat kept"},
	"git":    {"username = 'me'\ngit = ['https://git.example/team']", "echo url=https://git.example/team/repo.git | git credential fill"},
	"docker": {"username = 'me'\ndocker = ['registry.example']", "echo registry.example | docker-credential-credfresh get"},
	"proxy":  {"proxy = { upstream = '$UPSTREAM', url_env = 'API_URL', token_env = 'API_TOKEN' }", "http-get $API_URL $API_TOKEN"},
}

// forSigning turns the proxy's sample into one for AWS keys.
var forSigning = strings.NewReplacer("upstream =", "service = 'aps', region = 'eu-west-3', upstream =")

const sampleFiles = `
-- bin/gcloud --
#!/bin/sh
echo "{\"credential\": {\"access_token\": \"ya29-as-$CLOUDSDK_AUTH_IMPERSONATE_SERVICE_ACCOUNT\"}}"
`

func TestEverySourceGoesThroughEveryOutletThatFits(t *testing.T) {
	dir, used := t.TempDir(), map[string]bool{}
	for _, from := range source.Types {
		require.Contains(t, sourceSamples, from.Name)
		for _, to := range outlet.Outlets {
			require.Contains(t, outletSamples, to.Name)
			in, out := sourceSamples[from.Name], outletSamples[to.Name]
			if from.Kind == credential.AWSKeys {
				out.keys = forSigning.Replace(out.keys)
			}
			text := fmt.Sprintf("[credentials.it]\ntype = %q\n%s\n%s\n", from.Name, out.keys, in.keys)
			if spec := specOf(text); spec == nil || !to.Takes(spec) {
				continue
			}
			used["source "+from.Name], used["outlet "+to.Name] = true, true
			script := fmt.Sprintf("%s\nupstream\nexpand it.toml\nexec credfresh exec it --config it.toml -- sh program\nstdout '%s'\n! stderr .\n-- it.toml --\n%s-- program --\n%s%s",
				in.before, in.value, text, out.program, sampleFiles)
			if to.Name == "git" && os.Getenv("CI") == "" {
				script = "[!exec:git] skip 'git is not installed'\n" + script
			}
			if from.Name == "azure" && runtime.GOOS == "darwin" {
				script = "skip 'Go ignores SSL_CERT_FILE there, so the fake cloud is not trusted'\n"
			}
			require.NoError(t, os.WriteFile(filepath.Join(dir, from.Name+"_to_"+to.Name+".txtar"), []byte(script), 0o600))
		}
	}
	require.Len(t, used, len(source.Types)+len(outlet.Outlets), "each row must fit some other")
	testscript.Run(t, testscript.Params{Dir: dir, RequireExplicitExec: true, Setup: setUpGoogle, Cmds: scriptCommands})
}

// specOf returns nil if the file is refused.
func specOf(text string) *credential.Spec {
	file, err := config.Parse("/it.toml", []byte(strings.ReplaceAll(text, "$", "http://127.0.0.1/")))
	if err != nil {
		return nil
	}
	return file.Specs[0]
}

// expand FILE replaces each $NAME in the file with the script's variable.
func expand(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o600))
}
