package output_test

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/cli/credfresh/internal/output"
	"github.com/credfresh/credfresh/tokensource"
)

const marker = "eyJhbGciOiJub25lIn0.c2VjcmV0.c2ln"

func written[T any](tb testing.TB, format output.Format[T], token tokensource.Token[T]) string {
	var text strings.Builder
	require.NoError(tb, format(&text, token))
	return text.String()
}

func TestEnvIsSafeToEvalWhateverTheTokenHolds(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("there is no sh")
	}
	format, err := output.Env("TOKEN")
	require.NoError(t, err)
	for _, value := range []string{"plain", `it's`, `$(echo x) $HOME`, "`echo x`", `"; echo x; "`, "'; echo x; '", "a\nb\r\n", `\`, "\xff*"} {
		script := written(t, format, tokensource.Token[string]{Value: value})
		got, err := exec.CommandContext(t.Context(), "sh", "-c", `eval "$1"; printf %s "$TOKEN"`, "sh", script).Output()
		require.NoError(t, err)
		assert.Equal(t, value, string(got))
	}
}

func TestEnvWritesNothingForAValueThatNoVariableCanHold(t *testing.T) {
	var text strings.Builder
	err := output.KeysEnv(&text, tokensource.Token[aws.Keys]{Value: aws.Keys{AccessKeyID: "A", SecretAccessKey: marker + "\x00"}})
	require.ErrorContains(t, err, "NUL")
	assert.NotContains(t, err.Error(), marker)
	assert.Empty(t, text.String())
}

func TestAnExpiryIsAlwaysGivenAndNeverPostponedIfKnown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		now := time.Now().UTC()
		assert.Equal(t, now.Add(time.Second), output.Expiry(tokensource.Token[string]{Expiry: now.Add(1999 * time.Millisecond)}))
		assert.Equal(t, now, output.Expiry(tokensource.Token[string]{Expiry: now}))
		assert.Equal(t, now.Add(time.Minute), output.Expiry(tokensource.Token[string]{Expiry: now.Add(-time.Hour), ExpiryAssumed: true}))
	})
}

func TestKubernetesIsToldToAskAgainBeforeTheTokenEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		format, err := output.ExecCredential("")
		require.NoError(t, err)
		for left, want := range map[time.Duration]string{time.Hour: "00:59:00", 20 * time.Second: "00:00:10"} {
			assert.JSONEq(t,
				`{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"T","expirationTimestamp":"2000-01-01T`+want+`Z"}}`,
				written(t, format, tokensource.Token[string]{Value: "T", Expiry: time.Now().Add(left)}))
		}
	})
}

func TestExecInfoIsNeverQuoted(t *testing.T) {
	for _, info := range []string{
		`{"apiVersion":"` + marker, `{"apiVersion":"` + marker + `"}`,
		`{"apiVersion":"client.authentication.k8s.io/v1"}` + strings.Repeat(" ", 1<<20),
	} {
		_, err := output.ExecCredential(info)
		require.ErrorContains(t, err, "KUBERNETES_EXEC_INFO")
		assert.NotContains(t, err.Error(), marker)
	}
}

func FuzzExecCredentialAnswersInAKnownVersion(f *testing.F) {
	for _, seed := range []string{"", "null", "[]", `{"apiVersion":"client.authentication.k8s.io/v1beta1","spec":{}}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, info string) {
		format, err := output.ExecCredential(info)
		if err != nil {
			return
		}
		var got struct{ APIVersion string }
		require.NoError(t, json.Unmarshal([]byte(written(t, format, tokensource.Token[string]{Value: "T"})), &got))
		assert.Regexp(t, `^client\.authentication\.k8s\.io/v1(beta1)?$`, got.APIVersion)
	})
}
