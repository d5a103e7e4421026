//go:build unix

package words_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/cli/credfresh/internal/words"
)

func TestSplitAgreesWithARealShell(t *testing.T) {
	for _, line := range []string{
		`tool`,
		"  tool \t a  b ",
		`tool 'Team A (dev)' "it's" '' ""`,
		`tool a\ b \$x \| \\`,
		`tool "a\"b" "c\d" "e\\f" "\$g" 'h\'`,
		`tool --scope=https://x.test/.default a#b c~d`,
		`tool pre'fix'"ed" naïve`,
		"tool a \\\n b",
		`sh -c 'a | b; $(c)'`,
	} {
		printed, err := exec.CommandContext(t.Context(), "sh", "-c", `printf '%s\0' `+line).Output()
		require.NoError(t, err)
		got, err := words.Split(line)
		require.NoError(t, err, line)
		assert.Equal(t, strings.Split(strings.TrimSuffix(string(printed), "\x00"), "\x00"), got, line)
	}
}

func TestWindowsLineEndsChangeNothing(t *testing.T) {
	got, err := words.Split("tool a \\\r\n b\r\n")
	require.NoError(t, err)
	assert.Equal(t, []string{"tool", "a", "b"}, got)
}

func TestWhatNeedsAShellIsRefusedWithoutQuotingTheLine(t *testing.T) {
	const marker = "eyJhbGciOiJub25lIn0.c2VjcmV0.c2ln"
	for ending, want := range map[string]string{
		`| jq`:                            "the | at position",
		`; b`:                             "needs a shell",
		`> file`:                          "needs a shell",
		`$HOME`:                           "needs a shell",
		`"$HOME"`:                         "needs a shell",
		"`id`":                            "needs a shell",
		`~/file`:                          "needs a shell",
		`# note`:                          "needs a shell",
		`'open`:                           "never closed",
		`"open`:                           "never closed",
		`\`:                               "backslash",
		strings.Repeat("a", words.MaxLen): "longer than 64 KiB",
	} {
		_, err := words.Split("tool " + marker + " " + ending)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), marker)
	}
}

func TestALineMustNameAProgram(t *testing.T) {
	for _, line := range []string{"", " \n", "'' a"} {
		_, err := words.Split(line)
		assert.ErrorContains(t, err, "names no program")
	}
}

func FuzzSplitUndoesQuote(f *testing.F) {
	for _, seed := range []string{"", "a b", `it's "x" \`, "$(id)\n`id`", "'''", "\\\r\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		line := "tool " + words.Quote(s)
		if len(line) > words.MaxLen {
			t.Skip()
		}
		if got, err := words.Split(s); err == nil {
			assert.NotEmpty(t, got[0])
		}
		got, err := words.Split(line)
		require.NoError(t, err)
		assert.Equal(t, []string{"tool", s}, got)
	})
}
