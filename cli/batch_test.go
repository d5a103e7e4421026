package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBatchArgumentsAreQuoted(t *testing.T) {
	line, err := batchLine(`C:\Program Files (x86)\az.cmd`, []string{"--subscription", "Team A (dev)", "", "a=b,c", `C:\dir\`, "https://x/.default"})
	require.NoError(t, err)
	assert.Equal(t, `cmd.exe /d /e:on /v:off /s /c ""C:\Program Files (x86)\az.cmd" --subscription "Team A (dev)" "" "a=b,c" "C:\dir\\" https://x/.default"`, line)
}

func TestWhatCmdWouldInterpretIsRefused(t *testing.T) {
	for _, arg := range []string{"R&D", "a|b", "<a", "a>", "%PATH%", "!a!", "^", `a"b`, "a\nb", "a\rb"} {
		_, err := batchLine("az.cmd", []string{"first", arg})
		assert.ErrorContains(t, err, "argument 2", arg)
	}
	_, err := batchLine(`C:\%TEMP%\az.cmd`, nil)
	assert.ErrorContains(t, err, "path")
}

func TestBatchFilesAreKnownInAnyCase(t *testing.T) {
	for path, want := range map[string]bool{"AZ.CMD": true, "get.Bat": true, "azd.exe": false, "cmd": false} {
		assert.Equal(t, want, isBatch(path), path)
	}
}
