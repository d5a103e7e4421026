//go:build unix

package command_test

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/credfresh/credfresh/internal/fakecloud/fakegithub"
	"github.com/credfresh/credfresh/test/interop"
)

// A gitHost serves team/app.git to the holder of a token, and team-2/app.git to a person.
type gitHost struct {
	*shell
	git, url string
}

func newGitHost(t *testing.T, program, username string, accepts func(token string) bool) *gitHost {
	h := &gitHost{shell: newShell(t, "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0"), git: interop.Program(t, program)}
	backend := &cgi.Handler{
		Path: h.git, Args: []string{"http-backend"}, Stderr: io.Discard,
		Env: []string{"GIT_PROJECT_ROOT=" + h.path("served"), "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=somebody", "HOME=" + h.dir},
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		user, password, _ := req.BasicAuth()
		allowed := user == username && accepts(password)
		if !strings.HasPrefix(req.URL.Path, "/team/") {
			assert.NotEqual(t, username, user, "another URL got the token")
			allowed = user == "person" && password == "own-password"
		} else {
			assert.NotEqual(t, "person", user, "git used another login")
		}
		if !allowed {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, req)
	}))
	t.Cleanup(server.Close)
	h.url = server.URL
	h.shell = h.with("GIT="+h.git, "URL="+h.url)
	h.write("other-helper", `cat >>"$0.log"; [ "$1" != get ] || printf 'username=person\npassword=own-password\n'`)
	h.script(`for repo in team team-2; do "$GIT" init -q --bare -b main served/$repo/app.git; done
		"$GIT" config --global user.name Test; "$GIT" config --global user.email test@example.test
		"$GIT" config --global credential.helper "!sh '$PWD/other-helper'"`)
	return h
}

func (s *shell) script(text string) string { return s.run("sh", "-ec", text) }

const commitAndPush = `cd app; "$GIT" commit -q --allow-empty -m change; "$GIT" push -q origin HEAD:main`

func (h *gitHost) commits() string {
	return strings.TrimSpace(h.script(`"$GIT" -C served/team/app.git rev-list --count main`))
}

func (h *gitHost) configure(settings string) {
	h.write("config.toml", fmt.Sprintf("[credentials.it]\ngit = ['%s/team']\n%s", h.url, settings))
}

func staleHeader() string {
	return "AUTHORIZATION: basic " + base64.StdEncoding.EncodeToString([]byte("bot:stale"))
}

func TestGitPushesTwoLifetimesAfterItCloned(t *testing.T) {
	t.Parallel()
	for program, subcommand := range map[string]string{"git": "exec", "newest-git": "serve"} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			issuer := newTokenIssuer(t, tokenLife)
			h := newGitHost(t, program, "bot", issuer.accepts)
			h.configure("username = 'bot'\n" + issuer.settings)
			inside, end := h.under(subcommand)

			inside.script(`"$GIT" clone -q $URL/team/app.git; "$GIT" clone -q $URL/team-2/app.git other`)
			inside.with("HEADER=" + staleHeader()).script(`"$GIT" -C app config http.$URL/.extraheader "$HEADER"`) // as actions/checkout does
			time.Sleep(2 * tokenLife)
			inside.script(commitAndPush)
			assert.Equal(t, "1", h.commits())
			assert.NotContains(t, end(), "hush")
			assert.Contains(t, h.read("other-helper.log"), "password=own-password")
			assert.NotContains(t, h.read("other-helper.log"), "hush")
		})
	}
}

func TestGitGetsANewTokenAfterARefusalAndAdviceWhenTheLoginEnds(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"git", "newest-git"} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			issuer := newTokenIssuer(t, time.Hour)
			h := newGitHost(t, program, "bot", issuer.accepts)
			h.configure("username = 'bot'\n" + issuer.settings)
			// Azure Pipelines leaves its header under the repository's own URL, which is longer than ours.
			h.with("HEADER=" + staleHeader()).script(`"$GIT" init -q app; cd app; "$GIT" remote add origin $URL/team/app.git
				"$GIT" config http.$URL/team/app.git.extraheader "$HEADER"`)
			h.write("job", `push() { "$GIT" commit -q --allow-empty -m change; "$GIT" push -q origin HEAD:main; }
				await() { echo "awaiting $1"; until [ -e ../$1 ]; do sleep 0.05; done; }
				push; await revoked; push || echo refused; push; await ended; push || push`)

			job := h.with("CREDFRESH="+credfresh(t)).start("sh", "-c", `cd app; exec "$CREDFRESH" exec it --config ../config.toml -- sh -e ../job`)
			for _, step := range []string{"revoked", "ended"} {
				job.await("awaiting " + step)
				issuer.revoke(step == "ended")
				h.write(step, "")
			}
			out := job.finish(77)
			assert.Contains(t, out, "refused\n")
			assert.Contains(t, out, `run "credfresh login it`)
			assert.Equal(t, "3", h.commits())
		})
	}
}

func TestGitTakesNoLoginFromNetrcForOurURLs(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"git", "newest-git"} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			issuer := newTokenIssuer(t, time.Hour)
			h := newGitHost(t, program, "bot", issuer.accepts)
			h.configure("username = 'bot'\n" + issuer.settings)
			h.script(`"$GIT" config --global --unset credential.helper; echo "machine 127.0.0.1 login person password own-password" >~/.netrc`)
			inside, end := h.under("exec")
			inside.script(`"$GIT" clone -q $URL/team/app.git; "$GIT" clone -q $URL/team-2/app.git other; ` + commitAndPush)
			assert.Equal(t, "1", h.commits())
			end()
		})
	}
}

func TestGitUsesTheHelperOnItsOwn(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"git", "newest-git"} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			issuer := newTokenIssuer(t, time.Hour)
			h := newGitHost(t, program, "bot", issuer.accepts)
			h.configure("username = 'bot'\n" + issuer.settings)
			sh := h.with("CREDFRESH="+credfresh(t), "CREDFRESH_CONFIG="+h.path("config.toml"))
			sh.script(`"$GIT" config --global credential.$URL/team.helper ""
				"$GIT" config --global --add credential.$URL/team.helper "!$CREDFRESH git-credential"
				"$GIT" config --global credential.$URL/team.useHttpPath true
				"$GIT" clone -q $URL/team/app.git; "$GIT" clone -q $URL/team-2/app.git other`)
			sh.script(commitAndPush)
			issuer.revoke(false)
			sh.start("sh", "-ec", commitAndPush).finish(128)
			sh.script(commitAndPush)
			assert.Equal(t, "3", h.commits())
			assert.NotContains(t, h.read("other-helper.log"), "hush")
		})
	}
}

func TestGitPushesAsAGitHubAppAndItsNewTokenIsSpared(t *testing.T) {
	t.Parallel()
	github := fakegithub.New()
	api := httptest.NewServer(github)
	defer api.Close()
	h := newGitHost(t, "git", "x-access-token", github.Accepts)
	h.write("app.pem", string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(fakegithub.Key())})))
	h.configure(fmt.Sprintf("type = 'github-app'\napp_id = %q\nowner = %q\nprivate_key_file = 'app.pem'\napi_url = %q\n", fakegithub.AppID, fakegithub.Owner, api.URL))
	credfresh(t) // so that the build takes none of the five seconds
	began := time.Now()
	inside, end := h.under("exec")
	const propagation = 5 * time.Second
	erase := func() string {
		return inside.script(`fill() { echo url=$URL/team/app.git | "$GIT" credential fill; }
			fill >before; "$GIT" credential reject <before; if fill | cmp -s - before; then echo spared; else echo replaced; fi`)
	}
	if fate := erase(); time.Since(began) < propagation {
		assert.Equal(t, "spared\n", fate)
	}
	time.Sleep(propagation)
	assert.Equal(t, "replaced\n", erase())

	inside.script(`"$GIT" clone -q $URL/team/app.git; ` + commitAndPush)
	assert.Contains(t, h.with("CREDFRESH="+credfresh(t)).script(`echo url=$URL/TEAM/app.git |
		"$GIT" -c credential.helper= -c credential.useHttpPath=true -c credential.helper="!$CREDFRESH git-credential --config config.toml" credential fill`),
		"username=x-access-token", "GitHub ignores letter case")
	assert.Equal(t, "1", h.commits())
	end()
}
