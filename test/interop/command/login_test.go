//go:build unix

package command_test

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/interop"
)

func TestEightProcessesShareABrowserLoginUntilLogout(t *testing.T) {
	t.Parallel()
	p := newPerson(t, 4, "client_id = 'confidential'\nclient_secret_file = 'secret'\nscopes = ['openid']")
	p.write("secret", "a secret: 100% +plus\r\n")
	assert.Contains(t, p.start(credfresh(t), "token", "api").finish(77), `run "credfresh login api --config `+p.path("config.toml")+`"`)
	assert.Contains(t, p.logInInBrowser("allow", "person-1", 0), "logged in to api as person-1")
	assert.Equal(t, "You are logged in", p.browser.text("h1"))

	// Each job shows the issuer one token after another, until it has had four.
	p.write("job.js", `
const { execFileSync } = require('node:child_process');
const [credfresh, issuer] = process.argv.slice(2);
(async () => {
  const seen = new Set();
  while (seen.size < 4) {
    const token = execFileSync(credfresh, ['token', 'api']).toString().trim();
    const reply = await fetch(issuer + '/me', { headers: { authorization: 'Bearer ' + token } });
    if (!reply.ok) throw new Error(await reply.text());
    seen.add(token);
    await new Promise((resolve) => setTimeout(resolve, 500));
  }
})();`)
	var jobs []*job
	for range 8 {
		jobs = append(jobs, p.with("NODE_EXTRA_CA_CERTS=tls.crt").start(credfresh(t), "exec", "api", "--", "node", "job.js", credfresh(t), p.issuer))
	}
	for _, job := range jobs {
		assert.Empty(t, job.finish(0))
	}
	counts := p.counts()
	t.Logf("%+v", counts)
	assert.Zero(t, counts.Reuses)
	assert.GreaterOrEqual(t, counts.Rotations, 4)
	assert.Less(t, counts.Rotations, 16, "alone, they would need 32")

	// Even a copy of the login is dead afterwards.
	p.run("sh", "-c", `cp -R "$HOME/.local/state" copy`)
	assert.Contains(t, p.run(credfresh(t), "logout", "api"), "the issuer has revoked the login")
	p.start(credfresh(t), "token", "api").finish(77)
	assert.Contains(t, p.with("XDG_STATE_HOME="+p.path("copy")).start(credfresh(t), "token", "api", "--cache", "--refresh").finish(77), "invalid_grant")
	assert.Zero(t, p.counts().Reuses)
}

func TestOnlyALoginThatSucceedsReplacesTheOldOne(t *testing.T) {
	t.Parallel()
	p := newPerson(t, 600, "client_id = 'signer'\nprivate_key_file = 'tls.key'\nscopes = ['openid']")
	assert.Contains(t, p.logInByCode("allow", "person-1", 0), "logged in to api as person-1")

	// Refused, in words that a careless page would run.
	const reason = "<img src=x onerror=document.write(6*7)> &amp; <b>no</b>"
	assert.Contains(t, p.logInInBrowser("refuse", reason, 77), "the login was refused: access_denied ("+reason+")")
	assert.Contains(t, p.browser.text("h1 + p"), reason)
	assert.Contains(t, p.logInByCode("refuse", "no", 77), "the login was refused")

	// Abandoned.
	away := p.with("BROWSER=true")
	assert.Contains(t, away.start(credfresh(t), "login", "api", "--timeout", "1s").finish(77), "nobody logged in within 1s")
	assert.Contains(t, p.with("BROWSER=").start(credfresh(t), "login", "api", "--timeout", "1s").finish(77), "nobody entered the code within 1s")
	interrupted := away.start(credfresh(t), "login", "api")
	interrupted.await("state=")
	require.NoError(t, interrupted.cmd.Process.Signal(syscall.SIGTERM))
	interrupted.finish(143)

	// Forged.
	for answer, want := range map[string]string{
		"code=c&state=guess&iss=ISSUER":             "was for another login, or was forged",
		"code=c&state=STATE&iss=https://other.test": "the answer may be forged",
		"code=c&state=STATE":                        "the answer may be forged",
		"code=made-up&state=STATE&iss=ISSUER":       "the code that the browser brought was refused",
	} {
		login := away.start(credfresh(t), "login", "api", "--timeout", "3s")
		login.await("state=")
		address, err := url.Parse(regexp.MustCompile(`https:\S+`).FindString(login.output()))
		require.NoError(t, err)
		resp, err := http.Get(address.Query().Get("redirect_uri") + "?" + strings.NewReplacer("STATE", address.Query().Get("state"), "ISSUER", p.issuer).Replace(answer))
		require.NoError(t, err)
		resp.Body.Close()
		assert.Contains(t, login.finish(77), want)
	}

	assert.Contains(t, p.whoami(), "person-1")
	p.logInInBrowser("allow", "person-2", 0)
	assert.Contains(t, p.whoami(), "person-2")

	// A scope that is added to the file needs a new login.
	p.run("sh", "-c", `sed "s/'openid'/&, 'email'/" config.toml > wider.toml`)
	assert.Regexp(t, `(?s)credfresh login api.*lacks one of the scopes`, p.start(credfresh(t), "token", "api", "--config", "wider.toml").finish(77))
	assert.Contains(t, p.whoami(), "person-2")
	assert.Contains(t, p.run(credfresh(t), "logout", "api"), "the issuer has revoked the login")
}

func TestKubectlReachesKubernetesWithALoginsIDToken(t *testing.T) {
	t.Parallel()
	kubectl := interop.Program(t, "kubectl")
	p := newPerson(t, 600, "client_id = 'cli'\nid_token = true")
	start := func(name string, args ...string) {
		cmd := exec.Command(interop.Program(t, name), args...)
		cmd.Dir, cmd.Env = p.dir, p.env
		interop.Start(t, cmd)
	}
	etcd, server := interop.FreeAddr(t), interop.FreeAddr(t)
	start("etcd", "--listen-client-urls", "http://"+etcd, "--advertise-client-urls", "http://"+etcd, "--listen-peer-urls", "http://"+interop.FreeAddr(t))
	interop.WaitListening(t, etcd)
	_, port, _ := net.SplitHostPort(server)
	start("kube-apiserver", "--etcd-servers", "http://"+etcd, "--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1",
		"--secure-port", port, "--endpoint-reconciler-type", "none", "--watch-cache=false", // this etcd is too old for that cache
		"--tls-cert-file", "tls.crt", "--tls-private-key-file", "tls.key", "--service-cluster-ip-range", "10.0.0.0/24",
		"--service-account-issuer", "https://"+server, "--service-account-key-file", "tls.key", "--service-account-signing-key-file", "tls.key",
		"--oidc-issuer-url", p.issuer, "--oidc-client-id", "cli", "--oidc-ca-file", "tls.crt")
	whoami := []string{kubectl, "auth", "whoami", "--kubeconfig", p.write("kubeconfig", kubeconfig("https://"+server, "tls.crt", fmt.Sprintf(`exec:
  apiVersion: client.authentication.k8s.io/v1
  command: %q
  args: [token, api, --format, exec-credential]
  interactiveMode: Never
`, credfresh(t))))}

	p.logInByCode("allow", "person-1", 0)
	require.Eventually(t, func() bool {
		attempt := p.start(whoami...)
		return attempt.cmd.Wait() == nil
	}, 3*time.Minute, 500*time.Millisecond, "kube-apiserver did not start, or took no token")
	assert.Contains(t, p.run(whoami...), p.issuer+"#person-1")
	assert.Equal(t, 1, p.counts().Rotations, "each kubectl should get the stored token")

	p.run(credfresh(t), "logout", "api")
	assert.Contains(t, p.start(whoami...).finish(1), "credfresh login api")
}
