package oauth_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oauth"
)

// The files in testdata are never edited: every later release must open them.
// Their times are those at which a synctest bubble begins.
func golden(tb testing.TB, name string) string {
	tb.Helper()
	data, err := os.ReadFile("testdata/login-v1-" + name + ".json")
	require.NoError(tb, err)
	return strings.ReplaceAll(string(data), "\r\n", "\n") // as Git may check it out
}

func TestFormat1IsWrittenAsItWasReleased(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i, d := loggedIn(t)
		assert.Equal(t, golden(t, "new"), d.get())
		source := oauth.StoredLogin(i.config(), d, key)
		fetch(t, source)
		assert.Equal(t, golden(t, "rotated"), d.get())
		var during string
		i.beforeReplying(func() { during = d.get() })
		fetch(t, source)
		assert.Equal(t, golden(t, "in-use"), regexp.MustCompile(`"by": "\w+"`).ReplaceAllString(during, `"by": "ANOTHER"`))
	})
}

func TestFormat1Opens(t *testing.T) {
	for _, c := range []struct {
		file, refreshToken string
		storedAccess       bool
		inUse              bool
	}{
		{"new", "refresh-1", false, false},
		{"rotated", "refresh-2", true, false},
		{"in-use", "refresh-2", true, true},
	} {
		for form, text := range map[string]string{
			"as written":  golden(t, c.file),
			"from editor": "\ufeff" + strings.ReplaceAll(golden(t, c.file), "\n", "\r\n"),
		} {
			t.Run(c.file+" "+form, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					i, d := newIssuer(), newDisk()
					i.answerWith(answer(200, `{"access_token":"next"}`))
					d.set(text)
					source := oauth.StoredLogin(i.config(), d, key)
					if c.storedAccess {
						token := fetch(t, source)
						assert.Equal(t, "access-3", token.Value)
						assert.Equal(t, time.Hour, time.Until(token.Expiry))
					}
					if c.inUse {
						require.ErrorContains(t, failure(t, source), "another process")
						time.Sleep(time.Hour)
					}
					assert.Equal(t, "next", fetch(t, source).Value)
					assert.Equal(t, c.refreshToken, i.forms[0].Get("refresh_token"))
				})
			})
		}
	}
}

func TestWhatCannotBeReadIsReportedAndKept(t *testing.T) {
	const head = `{"format":"credfresh-oauth-login","version":`
	for value, want := range map[string]string{
		head + `1,"refresh_token":"` + marker:           "damaged",
		head + `1,"refresh_token":["` + marker + `"]}`:  "damaged",
		head + `1,"in_use":{"since":"` + marker + `"}}`: "damaged",
		head + `1}`: "damaged",
		head + `1,"refresh_token":"a"}` + strings.Repeat(" ", 1<<20): "damaged",
		marker:                           "damaged",
		head + `2,"refresh_token":{}}`:   "upgrade",
		`{"format":"other","version":1}`: "key of its own",
	} {
		i, d := newIssuer(), newDisk()
		d.set(value)
		for _, err := range []error{
			failure(t, oauth.StoredLogin(i.config(), d, key)),
			oauth.SaveLogin(t.Context(), d, key, "newer"),
		} {
			require.ErrorContains(t, err, want)
			assert.True(t, tokensource.IsFatal(err))
			assertNoSecret(t, err, marker)
		}
		assert.True(t, value == d.get())
		assert.Zero(t, i.requests())
	}
}

func TestAnAccessTokenDatedInTheFutureIsNotTrusted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i, d := newIssuer(), newDisk()
		i.answerWith(answer(200, `{"access_token":"next"}`))
		d.set(strings.ReplaceAll(golden(t, "rotated"), "2000-01-01", "2000-01-02"))
		assert.Equal(t, "next", fetch(t, oauth.StoredLogin(i.config(), d, key)).Value)
	})
}

func TestAccessTokensNeverCrowdOutTheRefreshToken(t *testing.T) {
	i, d := loggedIn(t)
	i.answerWith(answer(200, `{"access_token":"`+strings.Repeat("a", 120<<10)+`"}`))
	for n := range 10 {
		config := i.config()
		config.Scopes = []string{strings.Repeat("s", n+1)}
		fetch(t, oauth.StoredLogin(config, d, key))
		assert.Less(t, len(d.get()), 1<<20)
	}
}

func FuzzStoredLogin(f *testing.F) {
	for _, name := range []string{"new", "rotated", "in-use"} {
		f.Add(golden(f, name))
	}
	f.Fuzz(func(t *testing.T, value string) {
		synctest.Test(t, func(t *testing.T) {
			d := newDisk()
			d.set(value)
			config := served(answer(200, `{"access_token":"A","refresh_token":"R"}`))
			token, err := oauth.StoredLogin(config, d, key).Token(t.Context())
			if err != nil {
				assert.Equal(t, value, d.get(), "what is not used is not changed")
				return
			}
			assert.NotEmpty(t, token.Value)
			assert.NoError(t, oauth.SaveLogin(t.Context(), d, key, "R"), "what is used stays readable")
		})
	})
}
