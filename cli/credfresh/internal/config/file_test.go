package config_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/cli/credfresh/internal/config"
)

var path, _ = filepath.Abs("/etc/credfresh.toml")

const clean = `[credentials.deploy]
type = "aws"
role = "arn:aws:iam::111122223333:role/deploy"
oidc_command = ["get-token", "--for", "a b"]
duration = "1h30m"

[credentials.reports]
type = "google"
scopes = ["a", "b"]
file = { path = "run/token", format = "exec-credential", mode = "0640" }
`

// meaning returns all that a file says.
func meaning(t *testing.T, text string) (all []string) {
	file, err := config.Parse(path, []byte(text))
	require.NoError(t, err)
	for _, spec := range file.Specs {
		all = append(append(all, spec.Name), spec.Settings.Uses(config.Keys(spec.Type)).Values...)
	}
	return all
}

func inUTF16(text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = append(data, byte(unit), byte(unit>>8))
	}
	return string(data)
}

func TestTheFileReadsTheSameHoweverItIsSaved(t *testing.T) {
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	want := meaning(t, clean)
	require.Contains(t, want, filepath.Join(filepath.Dir(path), "run", "token"))
	for name, text := range map[string]string{
		"CRLF":                replace("\n", "\r\n"),
		"CR":                  replace("\n", "\r"),
		"a byte order mark":   "\ufeff" + clean,
		"UTF-16":              inUTF16(replace("\n", "\r\n")),
		"no last newline":     strings.TrimSpace(clean),
		"tabs and comments":   replace("\n", " \t# why\n\t"),
		"single quotes":       replace(`"`, `'`),
		"space inside quotes": replace(`"aws"`, `" aws "`, `role/deploy"`, `role/deploy "`, "1h30m", "1 H 30 m"),
		"letter case":         replace("[credentials", "[Credentials", "type", "Type", `"aws"`, `"AWS"`, "path", "PATH"),
		"dashes":              replace("oidc_command", "oidc-command", "exec-credential", "exec_credential"),
		"a command as a line": replace(`["get-token", "--for", "a b"]`, `"get-token --for 'a b'"`),
		"a list as a line":    replace(`["a", "b"]`, `"a, b"`),
		"a list on lines":     replace(`["a", "b"]`, "[\n'a', # first\n'b',\n]"),
		"an octal number":     replace(`"0640"`, "0o640"),
		"a number as chmod's": replace(`"0640"`, "640"),
		"a table of its own":  replace("file = { ", "[credentials.reports.file]\n", `", format`, "\"\nformat", `", mode`, "\"\nmode", " }", ""),
		"headers that differ": replace("[credentials.reports", "[Credentials.reports"),
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, want, meaning(t, text)) })
	}
}

func TestAMistakeGivesItsLineAndNeverASecret(t *testing.T) {
	const secret = "hUsh8Q2xLw9Zk"
	const aws, role = "[credentials.a]\ntype = 'aws'\n", "role = 'arn:aws:iam::1:role/r'\n"
	for text, want := range map[string]string{
		aws + "rol = 'SECRET'":                    `3: unknown key "rol"; did you mean role?`,
		aws + "role_arn = 'SECRET'":               `3: unknown key "role_arn"; did you mean role?`,
		aws + "scope = ['SECRET']":                `3: scope is a key of the type azure, and not of aws`,
		aws + "SECRET = 1":                        `3: unknown key (not shown)`,
		aws + "role = 'SECRET'":                   `3: role must be a role's ARN`,
		aws + "role = SECRET":                     `3: this is not TOML; put the value in quotes`,
		aws + "role = 'SECRET\n\n":                `3: this is not TOML`,
		aws + "SECRET":                            `3: this is not TOML`,
		aws + "role = “SECRET”":                   `3: this is not TOML; replace the curly quotes`,
		aws + "role\u00a0= 'SECRET'":              `3: this is not TOML; replace the invisible character`,
		aws + `oidc_file = "C:\Users\SECRET"`:     `3: this is not TOML; put a value that has a \ in single quotes`,
		aws + `oidc_file = "C:\temp\new"`:         `3: oidc_file holds a line break or a control character`,
		aws + "profile = ''":                      `3: profile is empty`,
		aws + "profile = ['SECRET']":              `3: profile must be one value`,
		aws + "profile = 'a'\nprofile = 'SECRET'": `4: "profile" is also on line 3`,
		aws + "profile = 'a'\nProfile = 'SECRET'": `4: "profile" is also on line 3`,
		aws + aws:                      `3: "a" is also on line 1`,
		aws + "oidc = 'github'":        `3: add the key role, which oidc needs`,
		aws + role + "duration = 3600": `4: duration must be a length of time with its unit`,
		aws + role + "oidc = 'github'\noidc_file = 'SECRET'":    `5: give oidc or oidc_file, not both`,
		aws + role + "from = 'SECRET'":                          `4: there is no credential named (not shown); did you mean a?`,
		aws + role + "from = 'a'":                               `4: from goes round in a cycle: a, a`,
		aws + role + "from='b'\n[credentials.b]\ntype='gcloud'": `4: from must name AWS keys, and b is a token`,
		aws + "file = 'SECRET'":                                 `3: file must be a table, such as { path = "..." }`,
		aws + "[credentials.a.file]\npth = 'SECRET'":            `4: unknown key "pth"; did you mean path?`,
		aws + "file = {}":                                       `3: add the key path`,
		aws + "file = { path = 'p', format = 'raw' }":           `3: AWS keys do not fit the format raw`,
		aws + "file = { path = 'p', mode = '0666' }":            `3: mode must be in octal`,

		aws + "role = " + strings.Repeat("[", 20) + strings.Repeat("]", 20): `3: lists and tables are nested more than 16 deep`,

		"\n[credentials.a]\nrole = 'SECRET'":                           `2: add the key type`,
		"[credentials.a]\ntype = 'azur'":                               `did you mean azure?`,
		"[credentials.a]\ntype = 'azure'\nclient_secret = 'SECRET'":    `3: use client_secret_file or client_secret_env, since this file must hold no secret`,
		"[credentials.a]\ntype = 'azure'\nclient_id = 'SECRET'":        `3: add client_secret_file`,
		"[credentials.a]\ntype = 'azure'\nclient_secret_env='~SECRET'": `3: client_secret_env must be the name of a variable`,
		"[credentials.a]\ntype = 'command'\ncommand = 'A=SECRET tool'": `3: command cannot be used`,
		"[credential.a]\ntype = 'aws'":                                 `1: unknown key "credential"`,
		"[credentials]\ntype = 'SECRET'":                               `2: each credential goes under a header`,
		"[credentials.'a]b']\ntype = 'aws'":                            `1: each credential goes under a header`,
		"[[credentials]]\ntype = 'aws'":                                `1: write [credentials.NAME] with single brackets`,
		"credentials:\n  a: SECRET":                                    `1: this is not TOML`,
	} {
		_, err := config.Parse(path, []byte(strings.ReplaceAll(text, "SECRET", secret)))
		if assert.ErrorContains(t, err, want, text) {
			assert.Contains(t, err.Error(), path+":")
			assert.NotContains(t, strings.ToLower(err.Error()), strings.ToLower(secret))
		}
	}
}

func TestASecretInThePlaceOfItsAddressIsNotShown(t *testing.T) {
	for _, key := range []string{"client_secret_env", "client_secret_file"} {
		file, err := config.Parse(path, fmt.Appendf(nil, "[credentials.a]\ntype='azure'\ntenant_id='t'\nclient_id='c'\n%s='hUsh8Q2xLw9Zk'", key))
		require.NoError(t, err)
		err = file.Specs[0].Settings.Ready(config.Keys("azure"))
		assert.ErrorContains(t, err, ":5: "+key)
		assert.NotContains(t, err.Error(), "hUsh")
	}
}

func TestEachCredentialCostsFewAllocations(t *testing.T) {
	const credentials = 2000
	var data []byte
	for i := range credentials {
		data = fmt.Appendf(data, "[credentials.c%d]\ntype = 'aws'\nrole = 'arn:aws:iam::1:role/r'\n", i)
	}
	allocations := testing.AllocsPerRun(1, func() {
		_, err := config.Parse(path, data)
		require.NoError(t, err)
	})
	assert.Less(t, allocations/credentials, 200.0)
}

func FuzzAFileIsReadOrRefusedWithALine(f *testing.F) {
	f.Add(clean)
	f.Add("a = [{b = 1}, 2020-01-01, -inf]\n[a.b]")
	f.Add(`a = """` + "\n\\")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := config.Parse(path, []byte(text)); err != nil {
			assert.Regexp(t, `credfresh\.toml:[1-9]\d*: `, err.Error())
		}
	})
}
