//go:build unix

package command_test

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/interop"
	"github.com/credfresh/credfresh/test/interop/minioserver"
)

var applyLine = strings.Join(apply, " ")

// wrappers each prepare a program that runs OpenTofu and then makes the file second-step, whatever OpenTofu's exit code.
var wrappers = map[string]func(*testing.T, *shell) []string{
	"nothing": func(*testing.T, *shell) []string { return apply },
	"make": func(t *testing.T, sh *shell) []string {
		sh.write("Makefile", "deploy:\n\t-cd . && "+applyLine+"\n\ttouch second-step\n")
		return []string{interop.Program(t, "make"), "deploy"}
	},
	"a script with tee": func(_ *testing.T, sh *shell) []string {
		return []string{"bash", "-e", sh.write("deploy.sh", applyLine+" 2>&1 | tee apply.log\n: >second-step\n")}
	},
	"Python": func(t *testing.T, sh *shell) []string {
		return []string{interop.Program(t, "python-with-sdks"), "-u", sh.write("deploy.py", fmt.Sprintf(`import subprocess
with subprocess.Popen(%q.split(), stdout=subprocess.PIPE, text=True) as tofu:
    for line in tofu.stdout:
        print(line, end="")
open("second-step", "w")
`, applyLine))}
	},
	"Python's run": func(t *testing.T, _ *shell) []string {
		return []string{interop.Program(t, "python-with-sdks"), "-c", fmt.Sprintf(`import subprocess; subprocess.run(%q.split()); open("second-step", "w")`, applyLine)}
	},
	"terragrunt": func(t *testing.T, sh *shell) []string {
		sh.env = append(sh.env, "TG_TF_PATH="+interop.Program(t, "tofu"))
		require.NoError(t, os.Mkdir(sh.path("later"), 0o700))
		sh.write("terragrunt.hcl", "")
		sh.write("later/terragrunt.hcl", `dependencies { paths = [".."] }`)
		sh.write("later/main.tf", fmt.Sprintf("resource \"terraform_data\" \"later\" {\n provisioner \"local-exec\" { command = %q }\n}", `touch "$SECOND_STEP"`))
		sh.env = append(sh.env, "SECOND_STEP="+sh.path("second-step"))
		return []string{interop.Program(t, "terragrunt"), "run", "--all", "--queue-ignore-errors", "--non-interactive", "--no-color", "--", "apply"}
	},
}

// withPersonsLogin gives the default profile a login that ends, as SSO's does, when the file "ended" appears.
func withPersonsLogin(t *testing.T, sh *shell, minio *minioserver.Server) *shell {
	// The words are those of the aws CLI.
	process := sh.write("login.sh", fmt.Sprintf(`test -e %q && echo "Error when retrieving token from sso: Token has expired and refresh failed" >&2 && exit 255
exec %q token --aws-profile issuer --format credential-process`, sh.path("ended"), credfresh(t)))
	return sh.with("AWS_CONFIG_FILE=" + sh.write("aws-config", fmt.Sprintf("[default]\ncredential_process = sh %q\n[profile issuer]\nrole_arn = %s\nweb_identity_token_file = %s\n",
		process, minio.RoleARN, minio.Issuer.TokenFile(t, wrappedKeyLife))))
}

func withOnlyAWS(t *testing.T, program ...string) []string {
	return slices.Concat([]string{credfresh(t), "exec", "--aws", "--"}, program)
}

func assertStoppedCleanly(t *testing.T, sh *shell, minio *minioserver.Server, out string) {
	assert.NotContains(t, out, "Two interrupts")
	assert.NoFileExists(t, sh.path("second-step"))
	assertSavedAndUnlocked(t, sh, minio)
}

func TestWithNoFlagsAnEndedLoginLeavesTheStateSavedAndNoLaterStepRuns(t *testing.T) {
	t.Parallel()
	for name, prepare := range wrappers {
		t.Run("under "+name, func(t *testing.T) {
			sh, minio := deployment(t, time.Hour)
			program := prepare(t, sh)
			j := withPersonsLogin(t, sh, minio).start(withOnlyAWS(t, program...)...)
			j.await("Provisioning with")
			sh.write("ended", "")

			out := j.finish(77)
			assertStoppedCleanly(t, sh, minio, out)
			assert.Regexp(t, `stopped \S+ early\n$`, out)
			assert.Equal(t, 1, strings.Count(out, "exit status 255"), out)
		})
	}
}

// forEachCancel has cancel end a healthy job, by each signal and under each wrapper.
func forEachCancel(t *testing.T, cancel func(*testing.T, *job, syscall.Signal)) {
	t.Parallel()
	for name, prepare := range wrappers {
		for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
			t.Run(fmt.Sprint(sig, " under ", name), func(t *testing.T) {
				sh, minio := deployment(t, time.Hour)
				program := prepare(t, sh)
				j := sh.with(minio.WebIdentityEnv(t, time.Hour)...).start(withOnlyAWS(t, program...)...)
				j.await("Provisioning with")
				cancel(t, j, sig)
				assertStoppedCleanly(t, sh, minio, j.output())
			})
		}
	}
}

func TestACancelledJobSavesItsStateAndNoLaterStepRuns(t *testing.T) {
	forEachCancel(t, func(t *testing.T, j *job, sig syscall.Signal) {
		require.NoError(t, j.cmd.Process.Signal(sig))

		require.Error(t, j.cmd.Wait())
	})
}

func TestASignalToTheWholeJobSavesItsStateAndNoLaterStepRuns(t *testing.T) {
	forEachCancel(t, func(t *testing.T, j *job, sig syscall.Signal) {
		time.Sleep(3 * time.Second) // in which credfresh finds OpenTofu's pipes
		require.NoError(t, syscall.Kill(-j.cmd.Process.Pid, sig))

		_ = j.cmd.Wait() // terragrunt has heard the signal itself, and exits with 0
	})
}

// A script's "&" has the whole job ignore SIGINT, all but OpenTofu.
func TestAJobInTheBackgroundIsStoppedToo(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"make", "a script with tee", "Python"} {
		t.Run("under "+name, func(t *testing.T) {
			sh, minio := deployment(t, time.Hour)
			args := append([]string{"sh", "-c", `"$@" & wait $!`, "sh"}, withOnlyAWS(t, wrappers[name](t, sh)...)...)
			j := withPersonsLogin(t, sh, minio).start(args...)
			j.await("Provisioning with")
			sh.write("ended", "")
			assertStoppedCleanly(t, sh, minio, j.finish(77))
		})
	}
}

func TestAHealthyJobIsNotStoppedThoughItsKeysNeverHaveFiveMinutesLeft(t *testing.T) {
	sh, minio := deployment(t, outlastsKeys)
	program := wrappers["a script with tee"](t, sh)
	out := withPersonsLogin(t, sh, minio).run(withOnlyAWS(t, program...)...)
	assert.Contains(t, out, "Apply complete! Resources: 2 added")
	assert.FileExists(t, sh.path("second-step"))
	assertSavedAndUnlocked(t, sh, minio)
}

func TestAJobIsLeftAloneUntilItStartsOpenTofu(t *testing.T) {
	sh, minio := deployment(t, time.Hour)
	script := "echo ready; until test -e go; do sleep 0.1; done; : >first-step; " + applyLine + "; : >second-step"
	j := withPersonsLogin(t, sh, minio).start(withOnlyAWS(t, "bash", "-c", script)...)
	j.await("ready")
	sh.write("ended", "")
	j.await("could not renew")
	time.Sleep(time.Second) // in which a stop would come
	sh.write("go", "")

	j.finish(77)
	assert.FileExists(t, sh.path("first-step"))
	assert.NoFileExists(t, sh.path("second-step"))
	_, err := object(t, minio, lockKey)
	assert.Error(t, err)
}

func TestAnInteractiveShellOutlivesTheStopOfItsOpenTofu(t *testing.T) {
	sh, minio := deployment(t, time.Hour)
	wrappers["a script with tee"](t, sh)
	j, keyboard := withPersonsLogin(t, sh, minio).startOnTerminal(withOnlyAWS(t, "bash", "--norc", "-c", "exec bash --norc -i 2>/dev/tty")...)
	typeLine := func(line string) {
		_, err := io.WriteString(keyboard, line+"\n")
		require.NoError(t, err)
	}
	typeLine("bash deploy.sh")
	j.await("Provisioning with")
	sh.write("ended", "")
	j.await("stopped Terraform")
	assertStoppedCleanly(t, sh, minio, j.output())

	require.NoError(t, os.Remove(sh.path("ended")))
	j.await("works again")
	typeLine("sleep 1; tofu plan -no-color; exit 3")
	assert.Contains(t, j.finish(3), "Plan: ")
}

func TestARunInsideARunInterruptsOpenTofuOnce(t *testing.T) {
	sh, minio := deployment(t, time.Hour)
	j := withPersonsLogin(t, sh, minio).start(withOnlyAWS(t, withOnlyAWS(t, apply...)...)...)
	j.await("Provisioning with")
	sh.write("ended", "")
	assertStoppedCleanly(t, sh, minio, j.finish(77))
}
