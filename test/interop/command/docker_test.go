//go:build unix

package command_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"

	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
	"github.com/credfresh/credfresh/test/interop"
)

// A registry is a real one, with one user.
type registry struct {
	*shell
	host, user string
}

func startRegistry(t *testing.T, user, password string) *registry {
	r := &registry{newShell(t), interop.FreeAddr(t), user}
	r.setPassword(password)
	cmd := exec.Command(interop.Program(t, "docker-registry"), "serve", r.write("registry.yml", fmt.Sprintf(
		"version: 0.1\nlog: {level: error, accesslog: {disabled: true}}\nstorage: {inmemory: {}}\nhttp: {addr: %q}\nauth: {htpasswd: {realm: test, path: %q}}\n",
		r.host, r.path("htpasswd"))))
	cmd.Env = r.env
	interop.Start(t, cmd)
	interop.WaitListening(t, r.host)
	return r
}

func (r *registry) setPassword(password string) {
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	require.NoError(r.tb, err)
	r.write("htpasswd", r.user+":"+string(hash)+"\n")
}

func (r *registry) login(password string) string {
	return fmt.Sprintf(`%q: {"auth": %q}`, r.host, base64.StdEncoding.EncodeToString([]byte(r.user+":"+password)))
}

// newRegistryShell keeps the clients' files in its folder, and gives docker no engine.
func newRegistryShell(t *testing.T, ours *registry) *shell {
	for _, program := range []string{"crane", "skopeo", "docker"} {
		interop.Program(t, program)
	}
	sh := newShell(t)
	sh = sh.with("HOME="+sh.dir, "XDG_RUNTIME_DIR="+sh.path("run"), "DOCKER_HOST=tcp://127.0.0.1:1", "OURS="+ours.host,
		"_CONTAINERS_ROOTLESS_UID=1000") // or root's skopeo would keep its cache in /var/lib
	sh.script(`mkdir -p .docker run/containers; echo content >file; tar cf layer.tar file`)
	return sh
}

// pushAndPull uses each client on a registry.
func (s *shell) pushAndPull(host, tag string) {
	out := s.with("IMAGE="+host+"/app", "TAG="+tag).script(`crane append -f layer.tar -t $IMAGE:crane-$TAG
		skopeo --insecure-policy copy -q --src-tls-verify=false --dest-tls-verify=false docker://$IMAGE:crane-$TAG docker://$IMAGE:skopeo-$TAG
		docker manifest inspect --insecure $IMAGE:skopeo-$TAG`)
	assert.Contains(s.tb, out, `"layers"`)
}

func TestRegistryClientsPushBeforeAndAfterThePasswordChanges(t *testing.T) {
	t.Parallel()
	for subcommand, withPodmanLogin := range map[string]bool{"exec": false, "serve": true} {
		t.Run(subcommand, func(t *testing.T) {
			t.Parallel()
			const first, second = `first:"password`, `second:'password`
			ours, other := startRegistry(t, "bot", first), startRegistry(t, "person", "own-password")
			sh := newRegistryShell(t, ours)
			logins := `{"auths": {` + ours.login("stale") + "," + other.login("own-password") + "}}"
			sh.write(".docker/config.json", logins)
			if withPodmanLogin {
				sh.write("run/containers/auth.json", `{"auths": {`+ours.login("stale")+"}}")
			}
			sh.script(`docker context create far --docker host=tcp://127.0.0.1:1; mkdir .docker/cli-plugins
				printf '#!/bin/sh\necho \047{"SchemaVersion":"0.1.0","Vendor":"a plugin"}\047' >.docker/cli-plugins/docker-hello; chmod +x .docker/cli-plugins/*`)
			issue := func(password string) {
				require.NoError(t, os.Rename(sh.write("draft", fmt.Sprintf(`{"access_token": %q}`, password)), sh.path("password")))
			}
			issue(first)
			sh.write("config.toml", fmt.Sprintf("[credentials.it]\ntype = 'command'\ncommand = 'cat password'\nusername = 'bot'\ndocker = [%q]\n", ours.host))

			inside, end := sh.under(subcommand, "--assume-lifetime", "2s")
			inside.pushAndPull(ours.host, "before")
			ours.setPassword(second)
			issue(second)
			time.Sleep(2 * time.Second)
			inside.script(`crane auth login $OURS -u bot -p a-script-logs-in-too`)
			inside.pushAndPull(ours.host, "after")
			inside.pushAndPull(other.host, "other")
			assert.ElementsMatch(t, []string{"crane-before", "skopeo-before", "crane-after", "skopeo-after"}, strings.Fields(inside.script(`crane ls $OURS/app`)))
			assert.Regexp(t, `(?s)far.*a plugin`, inside.script(`docker context ls -q; docker hello`))
			assert.NotRegexp(t, `first:|second:|own-password`, end())
			assert.Equal(t, logins, sh.read(".docker/config.json"))
		})
	}
}

func TestRegistryClientsUseTheHelperOnItsOwn(t *testing.T) {
	t.Parallel()
	ours := startRegistry(t, "bot", "the-password")
	sh := newRegistryShell(t, ours)
	sh.write("config.toml", fmt.Sprintf("[credentials.it]\ntype = 'command'\ncommand = 'echo the-password'\nusername = 'bot'\ndocker = [%q]\n", ours.host))
	sh.write(".docker/config.json", fmt.Sprintf(`{"credHelpers": {%q: "credfresh"}}`, ours.host))
	require.NoError(t, os.Symlink(credfresh(t), sh.path("docker-credential-credfresh")))
	sh.with("CREDFRESH_CONFIG="+sh.path("config.toml"), "PATH="+sh.dir+":"+os.Getenv("PATH")).pushAndPull(ours.host, "alone")
}

func TestCraneShowsTheAdviceWhenTheLoginHasEnded(t *testing.T) {
	t.Parallel()
	issuer, ours := newTokenIssuer(t, 2*time.Second), startRegistry(t, "bot", "unused")
	sh := newRegistryShell(t, ours)
	sh.write("config.toml", fmt.Sprintf("[credentials.it]\nusername = 'bot'\ndocker = [%q]\n%s", ours.host, issuer.settings))
	job := sh.start(credfresh(t), "exec", "it", "--config", "config.toml", "--", "sh", "-c",
		`echo started; until [ -e ended ]; do sleep 0.05; done; sleep 2; crane ls $OURS/app`)
	job.await("started")
	issuer.revoke(true)
	sh.write("ended", "")
	assert.Regexp(t, `error getting credentials.*run "credfresh login it`, job.finish(77))
}

func TestRegistryClientsPushWithAPasswordFromECR(t *testing.T) {
	t.Parallel()
	cloud := fakeaws.New()
	server, keys := cloud.Listen(), cloud.Issue(time.Hour)
	defer server.Close()
	ours := startRegistry(t, "AWS", "ecr-password-of-"+keys.AccessKeyID)
	sh := newRegistryShell(t, ours).with(keysEnv(keys)...).with("AWS_ENDPOINT_URL=" + server.URL)
	sh.write("config.toml", fmt.Sprintf("[credentials]\nkeys = { type = 'aws' }\nit = { type = 'ecr', from = 'keys', region = %q, docker = [%q] }\n", fakeaws.Region, ours.host))
	inside, end := sh.under("exec")
	inside.pushAndPull(ours.host, "ecr")
	assert.NotContains(t, end(), "ecr-password")
}
