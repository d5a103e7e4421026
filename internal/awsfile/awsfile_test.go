package awsfile_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/awsfile"
)

func TestHeadersAsTheCLIAndTheSDKReadThem(t *testing.T) {
	for header, want := range map[string][2]string{
		`[default]`:                 {"default", "default"},
		"[ profile \t dev ] ; mine": {"profile dev", "profile dev"},
		`[profile "team-dev"]`:      {"profile team-dev", `profile "team-dev"`},
		`[sso-session 'my  sso']`:   {"sso-session my  sso", `sso-session 'my  sso'`},
		`[profile team\ dev]`:       {"profile team dev", `profile team\ dev`},
		`[profile "a\"b\c"]`:        {`profile a"b\c`, `profile "a\"b\c"`},
		`[profile team's dev]`:      {"profile team's dev", "profile team's dev"},
		`[profile a#b]`:             {"profile a#b", ""},
		`[profile dev] mine`:        {"profile dev", ""},
	} {
		sections := awsfile.Sections("x = 1\n" + header + "\r\nk = v\r\n[next]")
		require.Len(t, sections, 2, header)
		assert.Equal(t, want, [2]string{sections[0].Title, sections[0].SDKTitle()}, header)
		assert.Equal(t, "k = v\r\n", sections[0].Body)
	}
}

func TestCommandKeepsItsQuotes(t *testing.T) {
	for value, want := range map[string][2]string{
		`"/a b/tool" "x"`:          {`"/a b/tool" "x"`, "/a b/tool"},
		`tool "a #b" ; a comment`:  {`tool "a #b"`, "tool"},
		`tool it\'s # don't`:       {`tool it\'s`, "tool"},
		`tool "never closed # end`: {`tool "never closed # end`, ""},
	} {
		line, program := awsfile.Find("[a]\nRun = "+value, "a").Command("run")
		assert.Equal(t, want, [2]string{line, program})
	}
}

func TestContinuedValuesHaveALimitThatNestedSettingsDoNotReach(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config")
	for text, refused := range map[string]bool{
		"[a]\nk = v\n" + strings.Repeat(" x\n", 20_000):           false,
		"[a]\nk = v\n" + strings.Repeat(" x\n", 140_000):          true,
		"[a]\nk = " + strings.Repeat("v", 1<<20) + "\n x\n":       true,
		strings.Repeat("[a]\ns3 =\n  k = v\n  # no\n \n", 50_000): false,
	} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		if err := awsfile.Check(path); refused {
			assert.ErrorContains(t, err, "limit of 64 KiB")
		} else {
			assert.NoError(t, err)
		}
	}
}

func FuzzFind(f *testing.F) {
	for _, seed := range []string{"[a]\r\nKey = 'v' # c\r\n", "\uFEFF[ profile  a ]\nk:v", "[\n=\n]", `[profile "a\`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, before string) {
		if strings.Contains(before, "fuzzed") {
			t.Skip()
		}
		assert.Nil(t, awsfile.Find(before, "fuzzed"))
		assert.Equal(t, awsfile.Settings{"k": "v"}, awsfile.Find(before+"\n[fuzzed]\nk=v", "fuzzed"))
		for _, s := range awsfile.Sections(before) {
			assert.LessOrEqual(t, len(s.SDKTitle()), len(s.Header))
			for name, value := range s.Settings() {
				line, _ := s.Settings().Command(name)
				assert.True(t, strings.HasPrefix(value, line))
			}
		}
	})
}

func FuzzRead(f *testing.F) {
	f.Add("[a]\r\nk = v\r\n  more\r\n \r\n\t; c")
	path := filepath.Join(f.TempDir(), "config")
	f.Fuzz(func(t *testing.T, content string) {
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		text, err := awsfile.Read(path)
		if err != nil {
			assert.Greater(t, len(content), 64<<10)
		} else {
			assert.Equal(t, content, text)
		}
	})
}
