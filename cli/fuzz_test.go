package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func seed(f *testing.F, pattern string) {
	files, err := filepath.Glob(pattern)
	require.NoError(f, err)
	require.NotEmpty(f, files)
	for _, file := range files {
		content, err := os.ReadFile(file)
		require.NoError(f, err)
		f.Add(content)
	}
}

func FuzzReadReply(f *testing.F) {
	seed(f, "testdata/tokens/*.json")
	f.Add([]byte("A notice\n\x1b[0m\"eyJhbGciOiJub25lIn0.eyJ0aWQiOiJ0In0.c2ln\"\r\n"))
	f.Fuzz(func(t *testing.T, stdout []byte) {
		r, err := readReply(output{stdout: plainText(stdout), started: time.Now(), zone: time.UTC})
		if err != nil {
			require.ErrorAs(t, err, new(replyError))
			return
		}
		assert.Regexp(t, `^[!-~]+$`, r.token.Value, "a token must fit in a header")
		entraIdentity(r.token.Value)
	})
}

func FuzzDiagnose(f *testing.F) {
	seed(f, "testdata/failures/*/*.txt")
	f.Fuzz(func(t *testing.T, stderr []byte) {
		const marker = "ya29.4Xq9Lm2Zr7Vb1Nc8Kd3Wf6"
		said := diagnose(output{stderr: maskStderr(plainText(stderr)+" "+marker, "", nil)}, true).quote
		assert.NotContains(t, said, marker)
		assert.NotContains(t, said, "\n")
		assert.True(t, utf8.ValidString(said))
		assert.Less(t, len(said), 2*maxQuote)
	})
}

func FuzzLoginHint(f *testing.F) {
	seed(f, "testdata/failures/ended/*.txt")
	f.Fuzz(func(t *testing.T, stderr []byte) {
		for _, tool := range []string{"az", "azd", "helper"} {
			assert.Regexp(t, `^(log in again|run "[\w .:/+=-]+")$`, Program{Path: tool}.loginHint("", string(stderr)), "a shell must read nothing into it")
		}
	})
}

func FuzzWhyNotRunnable(f *testing.F) {
	for _, head := range []string{"#!/absent\n", "#!/bin/sh\r\n", "\x7fELF\x02\x01\x01", "\xcf\xfa\xed\xfe", "MZ"} {
		f.Add([]byte(head))
	}
	path := filepath.Join(f.TempDir(), "program")
	f.Fuzz(func(t *testing.T, content []byte) {
		require.NoError(t, os.WriteFile(path, content, 0o700))
		assert.NotContains(t, whyNotRunnable(path, 1), "\n")
	})
}

func TestEverySymptomHasASample(t *testing.T) {
	files, err := filepath.Glob("testdata/failures/*/*.txt")
	require.NoError(t, err)
	shown := map[*regexp.Regexp]bool{}
	for _, file := range files {
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		if found := diagnose(output{stderr: maskStderr(string(content), "", nil)}, true); found.pattern != nil {
			shown[found.pattern()] = true
		}
	}
	for _, s := range slices.Concat(symptoms, likelySymptoms) {
		assert.True(t, shown[s.pattern()], "%v", s.pattern())
	}
}

// Time that grew with the square of the size would be minutes here.
func TestAwkwardOutputIsReadInLinearTime(t *testing.T) {
	for _, unit := range []string{"{", `{"a":`, "{ ", "a\n", "\x1b]", `{"a":1}`} {
		began := time.Now()
		_, err := readReply(output{stdout: plainText([]byte(strings.Repeat(unit, maxStdout/8/len(unit))))})
		require.Error(t, err)
		assert.Less(t, time.Since(began), 30*time.Second, "%q", unit)
	}
}
