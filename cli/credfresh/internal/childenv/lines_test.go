package childenv_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/cli/credfresh/internal/childenv"
)

func TestLinesSetWhatWasSetAndBlankWhatWasRemoved(t *testing.T) {
	original := childenv.Env{"AWS_PROFILE=dev", "AWS_DEFAULT_PROFILE=old", "NOTES=a\nb", "AWS_ACCESS_KEY_ID=AKIA", "HOME=/h"}
	lines, err := childenv.Env{"NOTES=a\nb", "HOME=/h", "AWS_PROFILE=dev", "URL=http://x?a=b c"}.Lines(original)
	require.NoError(t, err)
	assert.Equal(t, "AWS_PROFILE=dev\nURL=http://x?a=b c\nAWS_DEFAULT_PROFILE=dev\nAWS_ACCESS_KEY_ID=\n", lines)
}

func TestLinesRefuseToBlankWhatBotocoreWouldObey(t *testing.T) {
	for _, name := range []string{
		"AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_CREDENTIAL_FILE",
		"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
	} {
		_, err := childenv.Env{}.Lines(childenv.Env{name + "=x"})
		assert.ErrorContains(t, err, name+" would keep")
	}
}

func TestLinesRefuseALineBreakWithoutShowingTheValue(t *testing.T) {
	for _, value := range []string{"hunter2\nB=c", "hunter2\rB=c"} {
		_, err := childenv.Env{"A=" + value}.Lines(nil)
		assert.EqualError(t, err, "the value of A has a line break, so it cannot be written as one line")
	}
}

func FuzzAValueNeverAddsALine(f *testing.F) {
	for _, seed := range []string{"plain", "a\nB=c", "a\rB=c", "<<EOF", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		if lines, err := (childenv.Env{"A=" + value}).Lines(nil); err == nil {
			assert.Equal(t, []string{"A=" + value}, strings.FieldsFunc(lines, func(r rune) bool { return r == '\n' || r == '\r' }))
		}
	})
}
