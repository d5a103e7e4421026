package command

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
)

func FuzzGitHubsReplyGivesATokenOrAnErrorThatDoesNotQuoteIt(f *testing.F) {
	f.Add(uint16(200), `{"count":1,"value":"hush"}`)
	f.Add(uint16(200), `<html>hush`)
	f.Add(uint16(401), `{"value":"hush"}`)
	f.Add(uint16(503), ``)
	f.Fuzz(func(t *testing.T, status uint16, body string) {
		token, err := readGitHubReply(&http.Response{StatusCode: int(status), Body: io.NopCloser(strings.NewReader(body))})
		if err == nil {
			assert.NotEmpty(t, token)
			assert.EqualValues(t, http.StatusOK, status)
			return
		}
		assert.NotContains(t, err.Error(), "hush")
		assert.False(t, tokensource.IsFatal(err) && status/100 != 4, "only a 4xx is final")
	})
}

func FuzzALoginThatCanBeRefreshedHasNoKnownEnd(f *testing.F) {
	f.Add(`{"expiresAt":"2099-01-01T00:00:00Z"}`)
	f.Add(`{"expiresAt":"2099-01-01T00:00:00UTC","refreshToken":"r"}`)
	f.Fuzz(func(t *testing.T, text string) {
		end := cachedLoginEnd(text, false)
		_, err := json.Marshal(report{LoginEnd: end.UTC()})
		assert.NoError(t, err, "check must be able to print it")
		if !end.IsZero() {
			assert.Zero(t, cachedLoginEnd(strings.TrimSuffix(strings.TrimSpace(text), "}")+`,"refreshToken":"r"}`, true))
		}
	})
}

func FuzzOnlyTerragruntsOwnRoleIsFound(f *testing.F) {
	for _, seed := range []string{"", `iam_role = "other"`, "} /* {", `"\"{`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		assert.NotContains(t, terragruntRoleIn(text), "\n")
		quoted, _ := json.Marshal(text)
		hcl := "inputs = {\n iam_role = " + string(quoted) + "\n}\n# " + string(quoted) + "\niam_role = local.role\r\n"
		assert.Equal(t, "local.role", terragruntRoleIn(hcl))
	})
}

func FuzzADurationReadsBackAsItIsShown(f *testing.F) {
	for _, seed := range []string{"90s", " 1 H 30 m", "10m", "1h0m10s", "-1s", "30"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		var first, again duration
		if first.Set(typed) == nil {
			require.NoError(t, again.Set(first.String()))
			assert.Equal(t, time.Duration(first).Round(time.Second), time.Duration(again))
		}
	})
}

func FuzzAnAzureTokenMayBeAnything(f *testing.F) {
	f.Add("e30.eyJ0aWQiOiJ0IiwidXBuIjoiYW5uIn0.")
	f.Add("opaque")
	f.Fuzz(func(t *testing.T, token string) {
		if tenant, identity := identifyAzureToken(t.Context(), token); strings.Count(token, ".") != 2 {
			assert.Empty(t, tenant+identity)
		}
	})
}
