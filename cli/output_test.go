//go:build unix

package cli_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/credfresh/credfresh/cli"
	"github.com/credfresh/credfresh/tokensource"
)

var expiry = time.Date(2099, 7, 1, 11, 0, 0, 0, time.UTC)

var noises = map[string]func(string) string{
	"none":   func(s string) string { return s },
	"CRLF":   func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
	"BOM":    func(s string) string { return "\ufeff" + s },
	"colour": func(s string) string { return "\x1b]0;title\a\x1b[1;32m" + s + "\x1b(B\x1b[0m" },
	"notices": func(s string) string {
		return "WARNING: {name} is out of date\n----\n/home/user/.config/tool/settings2\n" + s + "\nDone\n"
	},
	"JSON log": func(s string) string { return `{"level":"info","msg":"refreshing the token"}` + "\n" + s },
	"UTF-16": func(s string) string {
		s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
		return s
	},
}

func TestKnownFormatsAreReadThroughNoise(t *testing.T) {
	files, err := filepath.Glob("testdata/tokens/*.json")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		for name, noise := range noises {
			t.Run(filepath.Base(file)+"/"+name, func(t *testing.T) {
				token, err := printing(t, noise(readFile(t, file)), "TZ=Europe/Berlin")
				require.NoError(t, err)
				assert.Equal(t, secret, token.Value)
				assert.Equal(t, expiry, token.Expiry.UTC())
				assert.False(t, token.ExpiryAssumed)
			})
		}
	}
}

func TestBareTokenIsReadThroughNoise(t *testing.T) {
	for name, noise := range noises {
		token, err := printing(t, noise(secret+"\n"))
		require.NoError(t, err, name)
		assert.Equal(t, secret, token.Value, name)
		assert.Zero(t, token.Expiry, name)
	}
	for printed, want := range map[string]string{
		`"` + secret + `"`: secret, "Bearer " + secret: secret, "bearer  " + secret: secret, "  t1  ": "t1", "my-token": "my-token",
		"7|aB3dE5": "7|aB3dE5", "AAAA%2Fb7%3D": "AAAA%2Fb7%3D", "YWJjZGVmZw==": "YWJjZGVmZw==", "qWeRtYuIoPaSdFgHjKlZ": "qWeRtYuIoPaSdFgHjKlZ",
	} {
		token, err := printing(t, printed)
		require.NoError(t, err, printed)
		assert.Equal(t, want, token.Value)
	}
}

func TestALoneLineWithNoSpaceIsAToken(t *testing.T) {
	for _, want := range []string{
		"db.example.test:5432/?Action=connect&DBUser=app&X-Amz-Signature=ab12",
		"sv=2022-11-02&ss=b&se=2099-07-01T11%3A00%3A00Z&sp=r&sig=ab12%2Bcd%3D",
		"https://files.example.test/a?sp=r&sig=ab12", "p@ss#w0rd,(x);^!", "$2a$10$N9qo8uLOickgx2ZMRZoMye", "aKey==",
	} {
		for _, printed := range []string{want, want + "\r\n", "\ufeff'" + want + "'\n\n"} {
			token, err := printing(t, printed)
			require.NoError(t, err, printed)
			assert.Equal(t, want, token.Value)
		}
	}
}

func TestALoneLineThatIsNoTokenSaysWhy(t *testing.T) {
	for says, outputs := range map[string][]string{
		"access_token of a JSON object": {"hunter", "123456", "undefined"},
		"placeholder":                   {"${TOKEN}", "$TOKEN", "%TOKEN%", "{{token}}", "[REDACTED]", "(null)", "N/A", "your-token-here", "System.Object[]", "Microsoft.Azure.Commands.Profile.Models.PSAccessToken"},
		"not a token":                   {"Password:", "********", "<nil>", "[]", "https://login.example.test/authorize?client_id=7", "caf\u00e9-1234"},
		"ConvertFrom-SecureString": {
			"System.Security.SecureString\r\n", "Token     : System.Security.SecureString\r\nType      : Bearer",
			`{"Token":"System.Security.SecureString"}`, "{\r\n  \"Token\": {\r\n    \"Length\": 2048\r\n  }\r\n}",
		},
	} {
		for _, printed := range outputs {
			_, err := printing(t, printed)
			requireFailure(t, err, "permanent", says)
		}
	}
}

func TestUnknownFieldsAndPromptsChangeNothing(t *testing.T) {
	token, err := printing(t, `Code: {"status":200,"credential":"x","tenant":{"id":1},"token":{"token":"no"},"error":null,"access_token":"A","expires_on":4086586800}`)
	require.NoError(t, err)
	assert.Equal(t, "A", token.Value)
	assert.Equal(t, expiry, token.Expiry.UTC())
}

func TestEmptyErrorFieldIsNoError(t *testing.T) {
	for _, empty := range []string{"null", "false", `""`, "0", "{}", "[]"} {
		_, err := printing(t, `{"access_token":"A","error":`+empty+`}`)
		assert.NoError(t, err, empty)
	}
}

func TestWhatIsNotATokenIsAnError(t *testing.T) {
	for stdout, says := range map[string]string{
		" \n":                              "nothing",
		"Please sign in first":             "not a token",
		"Unauthorized":                     "not a token",
		"null":                             "not a token",
		"401":                              "not a token",
		"Loading...":                       "not a token",
		"access_denied":                    "not a token",
		"https://example.test/device1":     "not a token",
		"TOKEN=" + secret:                  "not a token",
		"ERROR: refused\n" + secret:        "not a token",
		"<html>\n" + secret + "\n</html>":  "not a token",
		"-----BEGIN KEY-----\n" + secret:   "not a token",
		secret + "\n" + secret + "2":       "more than one",
		`[{"token":"a"},{"token":"b"}]`:    "more than one",
		`{"access_token":"` + secret:       "broken JSON",
		`{"a":{"token":"` + secret + `"},`: "broken JSON",
		"{":                                "broken JSON",
		`{"error":"no","token":"` + secret + `"}`:                  "error object",
		`{"error":{"code":7}}`:                                     "error object",
		`{"refresh_token":"` + secret + `"}`:                       "JSON with no access_token",
		`{"access_token":null}`:                                    "JSON with no access_token",
		`{"access_token":12345678}`:                                "JSON with no access_token",
		`{"token":"` + secret + `\r\nHost: x"}`:                    "control characters",
		`{"token":"could not get one"}`:                            "spaces",
		`{"status":{"clientCertificateData":"` + secret + `"}}`:    "client certificate",
		`{"token":"a","expires_in":-1}`:                            "positive number",
		`{"token":"a","expires_in":"NaN"}`:                         "positive number",
		`{"token":"a","expiry":"` + secret + `"}`:                  "whose expiry is",
		`{"token":"a","expires_at":"2099-07-01 11:00:00"}`:         "with a time zone",
		`{"token":"a","expiresOn":"01/07/2099 11:00"}`:             "whose expiresOn is",
		`{"token":"a","expiresOn":"7/1/2099 11:00:00 AM"}`:         "its day or its month",
		`{"token":"a","expiry":"2099-07-01 11:00:00 CST"}`:         "abbreviation",
		`{"token":"a","expires_on":3600}`:                          "whose expires_on is",
		"{\"errors\": [\n\"quota_exceeded_try_again_later\"\n]}":   "JSON with no access_token",
		"{\"scopes\": [\n\"" + secret + "\"\n]}":                   "JSON with no access_token",
		"{\"id_token\" : \"a\"}\n" + secret:                        "JSON with no access_token",
		"100%":                                                     "not a token",
		"Request ID:\n55555555-5555-4555-8555-555555555555":        "not a token",
		"Your request failed, and its reference is\n" + secret[4:]: "not a token",
	} {
		t.Run(says, func(t *testing.T) {
			_, err := printing(t, stdout)
			requireFailure(t, err, "permanent", says)
			assertNoSecret(t, err)
		})
	}
}

func TestBadOutputIsTransientOnceTheCommandHasWorked(t *testing.T) {
	tool := newFakeTool(t, "helper")
	source := cli.Command("helper")
	tool.prints(secret)
	fetch(t, source)
	tool.prints("<html>Back soon</html>")
	_, err := source.Token(t.Context())
	requireFailure(t, err, "transient", "helper printed an error message, a web page")
}

func TestExpiresIn(t *testing.T) {
	for value, want := range map[string]time.Duration{`3599`: 3599 * time.Second, `"3599"`: 3599 * time.Second, `3599.5`: 3599500 * time.Millisecond} {
		before := time.Now()
		token, err := printing(t, `{"access_token":"A","expires_in":`+value+`}`)
		require.NoError(t, err)
		assert.WithinRange(t, token.Expiry, before.Add(want), time.Now().Add(want))
	}
	token, err := printing(t, `{"access_token":"A","expires_in":1e300}`)
	require.NoError(t, err)
	assert.True(t, token.Expiry.After(time.Now()), "a huge lifetime must not overflow")
}

func TestExpiresInThatHoldsADateIsReadAsOne(t *testing.T) {
	want := time.Now().Add(time.Hour).Truncate(time.Second)
	token, err := printing(t, fmt.Sprintf(`{"access_token":"A","expires_in":%d}`, want.Unix()))
	require.NoError(t, err)
	assert.Equal(t, want.UTC(), token.Expiry.UTC())
}

func TestUnknownExpiryIsLeftToTheRenewer(t *testing.T) {
	for _, field := range []string{`"expires_in":0`, `"expires_in":null`, `"other":1`, `"expiry":"0001-01-01T00:00:00Z"`} {
		token, err := printing(t, `{"access_token":"A",`+field+`}`)
		require.NoError(t, err)
		assert.Zero(t, token.Expiry, field)
	}
	token, err := printing(t, `{"accessToken":"`+jwt(`{"exp":4086586800}`)+`","expiresOn":"N/A"}`)
	require.NoError(t, err)
	assert.Zero(t, token.Expiry, "the Renewer reads exp")
}

func TestAzAndGCloudPromiseOnlyFiveMinutes(t *testing.T) {
	for _, stdout := range []string{`{"accessToken":"A","expiresOn":"N/A"}`, `{"credential":{"access_token":"A","token_expiry":""}}`} {
		before := time.Now()
		token, err := printing(t, stdout)
		require.NoError(t, err)
		assert.True(t, token.ExpiryAssumed)
		assert.WithinRange(t, token.Expiry, before.Add(5*time.Minute), time.Now().Add(5*time.Minute))
	}
}

func TestDateSpellings(t *testing.T) {
	for _, date := range []string{
		"2099-07-01t11:00:00z", "2099-07-01T11:00:00.000+00:00", "2099-07-01 16:30:00+0530", "2099-07-01 13:00:00 +0200 CEST",
		"2099-07-01 11:00:00 UTC", "Wed, 01 Jul 2099 11:00:00 GMT", " 4086586800 ", "4086586800000", "4086586800.25",
		"7/1/2099 11:00:00 AM +00:00", "Wed Jul  1 11:00:00 UTC 2099",
	} {
		token, err := printing(t, `{"token":"A","expires_at":"`+date+`"}`, "TZ=Asia/Tokyo")
		require.NoError(t, err, date)
		assert.Equal(t, expiry, token.Expiry.UTC(), date)
	}
}

func TestEpochWinsInEveryZone(t *testing.T) {
	for _, zone := range []string{"America/Los_Angeles", "UTC", "Asia/Tokyo", "AEST-10"} {
		token, err := printing(t, readFile(t, "testdata/tokens/az.json"), "TZ="+zone)
		require.NoError(t, err)
		assert.Equal(t, expiry, token.Expiry.UTC(), zone)
	}
}

func TestAzIsGivenUTCWhenItsZoneCannotBeRead(t *testing.T) {
	t.Setenv("TZ", "AEST-10")
	newFakeTool(t, "az").runs(`echo "{\"accessToken\":\"A\",\"expiresOn\":\"$(date '+%Y-%m-%d %H:%M:%S').000000\"}"`)
	assert.WithinDuration(t, time.Now(), fetch(t, cli.Azure(cli.AzureOptions{})).Expiry, time.Minute)
}

// An az in a container, or on a machine with no zone files, prints UTC whatever TZ says.
func TestLocalTimeOfAnotherZoneGivesWayToTheToken(t *testing.T) {
	exp := time.Now().Add(10 * time.Minute).Truncate(time.Second).UTC()
	value := jwt(fmt.Sprintf(`{"iat":%d,"exp":%d}`, exp.Add(-time.Hour).Unix(), exp.Unix()))
	for _, zone := range []string{"America/Los_Angeles", "Asia/Tokyo"} {
		token, err := printing(t, fmt.Sprintf(`{"accessToken":%q,"expiresOn":%q}`, value, exp.Format(time.DateTime)), "TZ="+zone)
		require.NoError(t, err)
		assert.Equal(t, exp, token.Expiry.UTC(), zone)
	}
}

func TestLocalTimeOutranksTheTokenWhenTheClockIsWrong(t *testing.T) {
	local := time.Now().Add(time.Hour).Truncate(time.Second).UTC()
	for _, skew := range []time.Duration{-30 * time.Minute, 2 * time.Hour} {
		exp := local.Add(skew)
		value := jwt(fmt.Sprintf(`{"iat":%d,"exp":%d}`, exp.Add(-time.Hour).Unix(), exp.Unix()))
		token, err := printing(t, fmt.Sprintf(`{"accessToken":%q,"expiresOn":%q}`, value, local.Format(time.DateTime)), "TZ=UTC")
		require.NoError(t, err)
		assert.Equal(t, local, token.Expiry.UTC(), skew)
	}
}

func TestParsedReadsAnyOutput(t *testing.T) {
	type keys struct{ ID, Secret string }
	program := sh(`printf '\357\273\277{"ID":"%s","Secret":"b"}\033[0m' "$ID"`, "ID=a")
	program.Name, program.Hint = "my keys", "sign in"
	source := cli.Parsed(program, func(stdout []byte) (token tokensource.Token[keys], err error) {
		err = json.Unmarshal(stdout, &token.Value)
		return token, err
	})
	token, err := source.Token(t.Context())
	require.NoError(t, err)
	assert.Equal(t, keys{"a", "b"}, token.Value)
	assert.Equal(t, "sign in", token.Hint)
	assert.Equal(t, "my keys", fmt.Sprint(source))
}
