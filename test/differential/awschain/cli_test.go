package awschain_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/test/interop"
)

func TestFilesAreReadAsTheCLIReadsThemOrTheErrorSaysWhyNot(t *testing.T) {
	cli := interop.Program(t, "aws")
	process := func(header, line, arguments string) func(*world) {
		return func(w *world) {
			w.add("config", header, "credential_process = "+strings.Replace(line, "TOOL", w.tool("my tools/login", arguments), 1))
		}
	}
	for name, c := range map[string]struct {
		profile string
		setup   func(*world)
		says    string // if we name the cause instead
	}{
		"quoted header and program":  {"team-dev", process(`[profile "team-dev"]`, `"TOOL"`, "0:"), ""},
		"every word quoted":          {"team dev", process(`[profile 'team dev']`, `"TOOL" "a b" "c"`, "2:a b c"), ""},
		"escapes, and # in quotes":   {"team dev", process(`[profile team\ dev]`, `'TOOL' 'a #b' "c ;d"`, "2:a #b c ;d"), ""},
		"words after the header":     {"dev", process(`[profile dev] mine`, `"TOOL" a`, "1:a"), ""},
		"# in a name":                {"a#b", process(`[profile a#b]`, `"TOOL"`, "0:"), "no # or ;"},
		"keys under a quoted header": {"dev", func(w *world) { w.add("config", `[profile "dev"]`, w.keyLines("config")) }, "write [profile dev]"},
		"a name with a space, saved on Windows": {"team dev", func(w *world) {
			w.add("credentials", "[team dev]", w.keyLines("credentials"))
			w.respell("upper case", "colons", "comment lines", "CRLF")
		}, ""},
		"quoted source profile and SSO session": {"dev", func(w *world) {
			w.add("config", "[profile dev]", roleLine("deploy"), "source_profile = my base",
				`[profile "my base"]`, "sso_session = my sso", ssoLines, "[sso-session 'my sso']", sessionLines)
			w.ssoSession("my sso", time.Hour)
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			server := w.Listen()
			defer server.Close()
			w.setenv("AWS_PROFILE", c.profile)
			c.setup(w)

			cmd := exec.CommandContext(t.Context(), cli, "sts", "get-caller-identity", "--query", "Arn", "--output", "text")
			cmd.Env, cmd.Stderr = interop.Env(t, "AWS_ENDPOINT_URL="+server.URL, "AWS_DEFAULT_REGION="+os.Getenv("AWS_REGION")), t.Output()
			for _, name := range []string{"HOME", "AWS_PROFILE", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"} {
				cmd.Env = append(cmd.Env, fmt.Sprint(name, "=", os.Getenv(name)))
			}
			arn, err := cmd.Output()
			require.NoError(t, err)
			want := w.identity(string(arn))

			ours := w.run(aws.LoadConfig, nil)
			if c.says != "" {
				require.ErrorContains(t, ours.err, c.says)
				return
			}
			require.NoError(t, ours.err)
			require.Equal(t, want, ours.identity)
		})
	}
}
