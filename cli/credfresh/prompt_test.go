//go:build unix

package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
)

const (
	mfaSerial = "arn:aws:iam::111122223333:mfa/demo"
	mfaPrompt = "MFA code for " + mfaSerial
)

// A desk is a person's home folder and terminal, and a fake AWS.
type desk struct {
	*testing.T
	cloud *fakeaws.Cloud
	home  string
	env   []string

	cmd      *exec.Cmd
	keyboard io.Writer
}

// newDesk has keys that last for userKeys, and an MFA session that lasts for session.
func newDesk(t *testing.T, userKeys, session time.Duration) *desk {
	t.Parallel()
	d := &desk{T: t, cloud: fakeaws.New(), home: t.TempDir()}
	server := d.cloud.Listen()
	t.Cleanup(server.Close)
	d.cloud.Handle("GetSessionToken", http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.FormValue("TokenCode") != "123456" || req.FormValue("SerialNumber") != mfaSerial {
			http.Error(w, "<ErrorResponse><Error><Code>AccessDenied</Code><Message>MultiFactorAuthentication failed</Message></Error></ErrorResponse>", http.StatusForbidden)
			return
		}
		k := d.cloud.Issue(session)
		fmt.Fprintf(w, "<R><GetSessionTokenResult><Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>%s</SecretAccessKey>"+
			"<SessionToken>%s</SessionToken><Expiration>%s</Expiration></Credentials></GetSessionTokenResult></R>",
			k.AccessKeyID, k.SecretAccessKey, k.SessionToken, k.Expires.Format(time.RFC3339))
	}))

	user := d.cloud.Issue(userKeys)
	keys := fmt.Sprintf("aws_access_key_id = %s\naws_secret_access_key = %s\naws_session_token = %s\n", user.AccessKeyID, user.SecretAccessKey, user.SessionToken)
	role := func(name, source string) string {
		return fmt.Sprintf("[profile %s]\nrole_arn = arn:aws:iam::111122223333:role/%[1]s\nsource_profile = %s\nmfa_serial = %s\nexternal_id = outside\n", name, source, mfaSerial)
	}
	for name, text := range map[string]string{
		"config": role("dev", "user") + role("prod", "user") + role("self", "self") + keys + "[profile user]\n" + keys +
			"[profile tool]\ncredential_process = sh tool\n",
		"tool": fmt.Sprintf(`echo "device code WDJB-MJHT" >&2; read code </dev/tty || exit 1; test "$code" = yes &&
			echo '{"Version":1,"AccessKeyId":%q,"SecretAccessKey":%q}'`, user.AccessKeyID, user.SecretAccessKey),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(d.home, name), []byte(text), 0o600))
	}
	d.env = []string{
		"HOME=" + d.home, "PATH=" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0", "AWS_CONFIG_FILE=config",
		"AWS_EC2_METADATA_DISABLED=true", "AWS_REGION=" + fakeaws.Region, "AWS_ENDPOINT_URL_STS=" + server.URL,
	}
	return d
}

func (d *desk) command(line string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(d.Context(), 2*time.Minute)
	d.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "sh", "-c", "exec "+line)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = d.home, d.env, &syscall.SysProcAttr{Setsid: true}
	return cmd
}

// start runs a command line on a pseudo-terminal.
func (d *desk) start(line string) {
	screen, err := os.Create(filepath.Join(d.home, "screen"))
	require.NoError(d, err)
	d.cmd = d.command(line)
	terminal, err := pty.Start(d.cmd)
	require.NoError(d, err)
	d.keyboard = terminal
	d.Cleanup(func() { terminal.Close() })
	go func() {
		defer screen.Close()
		_, _ = io.Copy(screen, terminal) // it ends in an error, when the terminal closes
		fmt.Fprint(screen, "\n[closed]")
	}()
}

// await returns the screen once it shows text.
func (d *desk) await(text string) (screen string) {
	d.Helper()
	require.EventuallyWithT(d, func(c *assert.CollectT) {
		shown, _ := os.ReadFile(filepath.Join(d.home, "screen"))
		screen = string(shown)
		assert.Contains(c, screen, text)
	}, time.Minute, 20*time.Millisecond)
	return screen
}

func (d *desk) answer(prompt, keys string) {
	d.Helper()
	d.await(prompt)
	_, err := io.WriteString(d.keyboard, keys)
	require.NoError(d, err)
}

func (d *desk) finish(code int) string {
	d.Helper()
	_ = d.cmd.Wait() // the exit code says it all
	screen := d.await("[closed]")
	require.Equal(d, code, d.cmd.ProcessState.ExitCode(), screen)
	return screen
}

func TestOneMFACodeServesEveryProfileAndRenewal(t *testing.T) {
	d := newDesk(t, 0, time.Hour)
	d.cloud.SetLifetime(6 * time.Second)
	d.start(`credfresh exec --aws-profile dev --aws-profile prod --aws-profile self -- sh -c 'read word; echo "read $word"; aws-job 3; aws-whoami prod'`)
	d.answer(mfaPrompt, "123 456\nahead\n")

	screen := d.finish(0)
	assert.Equal(t, 1, strings.Count(screen, mfaPrompt))
	assert.Contains(t, screen, "read ahead")
	assert.Contains(t, screen, "role/prod/")
	assert.Len(t, d.cloud.Requests("GetSessionToken"), 1)
	assumed := d.cloud.Requests("AssumeRole")
	assert.GreaterOrEqual(t, len(assumed), 5)
	for _, request := range assumed {
		assert.Regexp(t, "^ASIA", request.AccessKeyID, "the session signs, and not the user's keys")
		assert.Empty(t, request.Form.Get("TokenCode"))
		assert.Equal(t, "outside", request.Form.Get("ExternalId"))
	}
}

func TestTheEndOfAnMFASessionNeverPromptsOverTheProgram(t *testing.T) {
	d := newDesk(t, 0, 8*time.Second)
	d.cloud.SetLifetime(4 * time.Second)
	d.start("credfresh exec --aws-profile dev -- aws-job 99")
	d.answer(mfaPrompt, "123456\n")
	screen := d.finish(77)
	assert.Contains(t, screen, "give a new MFA code")
	assert.Equal(t, 1, strings.Count(screen, mfaPrompt))
}

func TestCheckKnowsWhenAnMFASessionEnds(t *testing.T) {
	d := newDesk(t, 0, 12*time.Hour)
	d.start("credfresh check --aws-profile dev --for 24h")
	d.answer(mfaPrompt, "123456\n")
	assert.Contains(t, d.finish(77), "no: the login ends at")
}

func TestWithSessionKeysTheCodeIsSpentOnTheRole(t *testing.T) {
	d := newDesk(t, time.Hour, 0)
	d.start("credfresh exec --aws-profile dev -- aws-whoami")
	d.answer(mfaPrompt, "123456\n")
	screen := d.finish(0)
	assert.Contains(t, screen, "cannot be renewed without another MFA code")
	assert.Contains(t, screen, "role/dev/")
	require.Len(t, d.cloud.Requests("AssumeRole"), 1)
	assert.Equal(t, "123456", d.cloud.Requests("AssumeRole")[0].Form.Get("TokenCode"))
}

func TestAnEmptyReplyToACodeIsAnError(t *testing.T) {
	for action, userKeys := range map[string]time.Duration{"GetSessionToken": 0, "AssumeRole": time.Hour} {
		t.Run(action, func(t *testing.T) {
			d := newDesk(t, userKeys, time.Hour)
			emptyReply(d.cloud, action)
			d.start("credfresh exec --aws-profile dev -- true")
			d.answer(mfaPrompt, "123456\n")
			assert.Contains(t, d.finish(75), "holds no credentials")
		})
	}
}

func TestTheProgramNeverStartsWithoutAGoodCode(t *testing.T) {
	for name, c := range map[string]struct {
		keys, says string
		code       int
	}{
		"wrong":  {"654321\n", "MultiFactorAuthentication failed", 77},
		"a typo": {"12345\n", "six digits", 77},
		"Ctrl-D": {"\x04", "six digits", 77},
		"Ctrl-C": {"\x03", "^C", -1},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t, 0, time.Hour)
			d.start("credfresh exec --aws-profile dev -- touch started")
			d.answer(mfaPrompt, c.keys)
			assert.Contains(t, d.finish(c.code), c.says)
			assert.NoFileExists(t, filepath.Join(d.home, "started"))
		})
	}
}

func TestACredentialProcessCanShowACodeAndPrompt(t *testing.T) {
	d := newDesk(t, 0, 0)
	d.start("credfresh exec --aws-profile tool -- aws-whoami")
	d.answer("device code WDJB-MJHT", "yes\n")
	assert.Contains(t, d.finish(0), "user/demo")
}

func TestWithNoTerminalTheErrorSaysSo(t *testing.T) {
	for _, profile := range []string{"dev", "tool"} {
		t.Run(profile, func(t *testing.T) {
			d := newDesk(t, 0, time.Hour)
			cmd := d.command("credfresh exec --aws-profile " + profile + " -- touch started")
			out, _ := cmd.CombinedOutput()
			assert.Contains(t, []int{77, 78}, cmd.ProcessState.ExitCode(), "%s", out)
			assert.Contains(t, string(out), "terminal")
			assert.NoFileExists(t, filepath.Join(d.home, "started"))
			assert.Empty(t, d.cloud.Requests(""))
		})
	}
}

func TestACommandThatWaitsShowsItsCodeAndOneThatFailsIsQuotedOnce(t *testing.T) {
	d := newDesk(t, 0, 0)
	d.start(`credfresh token --command 'sh -c "echo device code WDJB-MJHT >&2; until test -e approved; do sleep 0.1; done; echo token-0123456789"'`)
	d.await("WDJB-MJHT")
	require.NoError(t, os.WriteFile(filepath.Join(d.home, "approved"), nil, 0o600))
	assert.Contains(t, d.finish(0), "token-0123456789")

	d.start(`credfresh token --command 'sh -c "echo 503 Service Unavailable >&2; exit 1"' --retry-for 0`)
	assert.Equal(t, 1, strings.Count(d.finish(75), "Service Unavailable"))
}
