//go:build unix

package command_test

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
	"github.com/credfresh/credfresh/internal/fakecloud/fakegoogle"
	"github.com/credfresh/credfresh/test/interop"
)

const (
	manualRole = "arn:aws:iam::111122223333:role/deploy"

	// echoed is the settings of a credential that stands in for one whose issuer the snippet does not concern.
	echoed = "type = 'command'\ncommand = 'echo the-token'\n"
)

// withProfile returns a reader's shell in which the AWS profile has keys.
func withProfile(t *testing.T, cloud *fakeaws.Cloud, profile, config string) *shell {
	sh := asReader(t, onFakeAWS(t, cloud), config)
	sh.write("credentials", adapt(t, keysFile(cloud.Issue(time.Hour)), "[default]", "["+profile+"]"))
	return sh
}

func runAWSOnAFileOfKeys(t *testing.T, profile string) {
	aws := interop.Program(t, "aws")
	sh := withProfile(t, fakeaws.New(), "dev", snippet(t, "command.md", "toml", "[credentials.job]"))
	sh.script("mkdir -p ~/run/job")
	sh.write("container-config", adapt(t, profile, " /run/job/", " "+sh.path("run/job")+"/"))
	// As in a container, the CLI has none of the variables that exec sets.
	container := append([]string{"env", "-i"}, sh.with("AWS_CONFIG_FILE=container-config", "AWS_SHARED_CREDENTIALS_FILE=none").env...)
	out := sh.run(append(append([]string{credfresh(t), "exec", "job", "--"}, container...), aws, "sts", "get-caller-identity")...)
	assert.Contains(t, out, fakeaws.Account)
}

func runAWSOnToken(t *testing.T, profile string) {
	aws, cloud := interop.Program(t, "aws"), fakeaws.New()
	sh := withProfile(t, cloud, "dev", snippet(t, "command.md", "toml", "[credentials.deploy]"))
	assert.Contains(t, sh.with("AWS_CONFIG_FILE="+sh.write("config", profile)).run(aws, "--profile", "deploy", "sts", "get-caller-identity"), "assumed-role/deploy/")
	assert.Contains(t, sh.script(snippet(t, "command.md", "sh", "--format env")+"aws sts get-caller-identity"), "assumed-role/deploy/")
}

// kubectlsToken returns the token that kubectl sends as the user.
func kubectlsToken(t *testing.T, sh *shell, user string) string {
	cluster := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		fmt.Fprint(w, strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer "))
	}))
	defer cluster.Close()
	sh.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cluster.Certificate().Raw})))
	config := sh.write("kubeconfig", kubeconfig(cluster.URL, "ca.pem", user))
	return sh.run(interop.Program(t, "kubectl"), "--kubeconfig", config, "get", "--raw", "/token")
}

func runKubectlOnGCloud(t *testing.T, user string) {
	gcloud, cloud := interop.Program(t, "gcloud"), fakegoogle.New(time.Hour).Listen(t)
	sh := asReader(t, newShell(t, quietGCloud...).with("CLOUDSDK_AUTH_TOKEN_HOST="+cloud.URL+"/token"), "")
	sh.run(gcloud, "auth", "activate-refresh-token", "ann@example.test", fmt.Sprint(cloud.User("ann")["refresh_token"]))
	grant, live := cloud.Admit(kubectlsToken(t, sh, user))
	require.True(t, live)
	assert.Equal(t, "ann", grant.Principal)
}

func runKubectlOnANamedCredential(t *testing.T, user string) {
	header, _, _ := strings.Cut(snippet(t, "login.md", "toml", "id_token = true"), "\n")
	assert.Equal(t, "the-token", kubectlsToken(t, asReader(t, newShell(t), header+"\n"+echoed), user))
}

func runDockerOnTheHelper(t *testing.T, config string) {
	ours := startRegistry(t, "bot", "the-token")
	sh := asReader(t, newRegistryShell(t, ours), fmt.Sprintf("[credentials.it]\n%susername = 'bot'\ndocker = [%q]\n", echoed, ours.host))
	sh.script(snippet(t, "git-and-docker.md", "sh", "ln -s"))
	sh.write(".docker/config.json", adapt(t, config, "111122223333.dkr.ecr.eu-west-1.amazonaws.com", ours.host))
	sh.pushAndPull(ours.host, "manual")
}

func runGitOnTheHelper(t *testing.T, script string) {
	interop.Program(t, "git")
	sh := asReader(t, newShell(t, "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0"), "[credentials.it]\n"+echoed+"username = 'bot'\ngit = ['https://github.com/acme']\n")
	sh.script(`git config --global credential.helper '!printf "username=person\npassword=own\n"; :'` + "\n" + script)
	// This asks the helpers, and not the host.
	assert.Contains(t, sh.script("echo url=https://github.com/acme/app.git | git credential fill"), "password=the-token\n")
	assert.Contains(t, sh.script("echo url=https://github.com/other/app.git | git credential fill"), "password=own\n")
}

func runTerragrunt(t *testing.T, config string) {
	terragrunt, cloud := interop.Program(t, "terragrunt"), fakeaws.New()
	sh := withProfile(t, cloud, "default", "").with("TG_TF_PATH="+interop.Program(t, "tofu"), "ROLE="+manualRole)
	sh.write("terragrunt.hcl", config)
	sh.write("main.tf", `resource "terraform_data" "keys" {
  provisioner "local-exec" { command = "echo given $${AWS_ACCESS_KEY_ID:+fixed }$${AWS_CONTAINER_CREDENTIALS_FULL_URI:+endpoint}" }
}`)
	assert.Contains(t, sh.script(snippet(t, "terraform.md", "sh", "terragrunt run")), "given endpoint")
	assert.Contains(t, sh.run(terragrunt, "render", "--json"), fmt.Sprintf(`"iam_role":%q`, manualRole), "without credfresh, terragrunt keeps its role")
}
