package redact_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/credfresh/credfresh/internal/redact"
)

const jwt = "eyJhbGciOiJSUzI1NiJ9.TUFSS0VS.c2lnbmF0dXJl"

func TestTextMasksWhatLooksLikeASecret(t *testing.T) {
	for format, secret := range map[string]string{
		"rejected %s.":                         jwt,
		"Authorization: Bearer %s":             "opaque1234567",
		`{"refresh_token": "%s"}`:              "hunter",
		`{\"accessToken\":\"%s\"}`:             "hunter",
		"grant_type=x&client_secret=%s&y=z":    "hunter",
		"https://h.test/?sig=%s":               "hunter",
		"<Token-0>%s</Token-0>":                "hunter",
		"AWS_SECRET_ACCESS_KEY=%s":             "hunter",
		"proxy https://bob:%s@proxy.test:8080": "hunter",
		"GET /login?token=%s failed":           "hunter",
		"api_key=%s":                           "hunter",
		"client_secret: %s":                    "hunterhunter",
		"X-Vault-Token: %s":                    "hunterhunter",
		"google said no to %s":                 "ya29.abcdefghijkl",
		"github said no to %s":                 "ghs_abcdefghijkl",
		"az login --claims-challenge %s":       jwt,
		"in hex, %s":                           "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b",
		"Invalid client secret '%s' provided":  "Xy98Q~k3LmN0pQ7rStU2vWx4YzA6bC8dE1fG3hJ5",
	} {
		assert.NotContains(t, redact.Text(fmt.Sprintf(format, secret)), secret, format)
	}
}

func TestTextMasksAKnownSecretAsAURLHasIt(t *testing.T) {
	const secret = "open sesame/now+then="
	for _, spelling := range []string{secret, "open+sesame%2Fnow%2Bthen%3D", "open%20sesame%2Fnow+then=", "open%20sesame/now+then="} {
		text := "GET /doors/" + spelling + " failed"
		assert.Equal(t, "GET /doors/[redacted] failed", redact.Text(text, secret))
		assert.True(t, redact.Contains(text, secret), spelling)
	}
	assert.False(t, redact.Contains("GET /doors?sig=other failed", secret))
}

func TestTextMasksRandomKeys(t *testing.T) {
	rng, missed := rand.NewChaCha8([32]byte{}), 0
	for range 1000 {
		key := make([]byte, 30) // an AWS secret key's size
		_, _ = rng.Read(key)
		if text := base64.StdEncoding.EncodeToString(key); redact.Text(text) == text {
			missed++
		}
	}
	assert.Less(t, missed, 30)
}

func TestTextKeepsWhatExplainsAFailure(t *testing.T) {
	for _, text := range []string{
		"AADSTS700082: The refresh token has expired due to inactivity.",
		"Trace ID: 0f8fad5b-d9cb-469f-a165-70867728950e at 2026-07-01T10:00:00.0000000Z",
		"arn:aws:iam::123456789012:role/OrganizationAccountAccessRole",
		"open /var/run/secrets/eks.amazonaws.com/serviceaccount/token: no such file or directory",
		"azure client secret: cannot get a token: invalid_scope",
		"az account get-access-token: AADSTS700082",
		"https://login.test:8443/users/a@example.test",
		"/lib64/ld-linux-x86-64.so.2",
		`Bearer error="invalid_token"`,
		"https://login.example.test/0f8fad5b-d9cb-469f-a165-70867728950e/oauth2/v2.0/token",
		"set AWS_CONTAINER_CREDENTIALS_FULL_URI",
		`az login --claims-challenge "eyJhY2Nlc3NfdG9rZW4iOnsiYWNycyI6eyJ2YWx1ZSI6InAxIn19fQ=="`,
	} {
		assert.Equal(t, text, redact.Text(text, "a", ""))
	}
}

func TestErrorHidesSecretsAndKeepsItsMeaning(t *testing.T) {
	cause := &fs.PathError{Op: "open", Path: "known-secret", Err: fs.ErrNotExist}
	err := redact.Error(fmt.Errorf("login: %w", cause), "known-secret")
	assert.EqualError(t, err, "login: open [redacted]: file does not exist")
	assert.NotContains(t, fmt.Sprintf("%#v", err), "known-secret")
	assert.NoError(t, errors.Unwrap(err))
	assert.ErrorIs(t, err, fs.ErrNotExist)
	assert.ErrorAs(t, err, new(*fs.PathError))

	assert.Same(t, cause, redact.Error(cause), "a clean error is left alone")
}

func TestErrorCutsALongTextAndKeepsItsMeaning(t *testing.T) {
	long := fmt.Errorf("login: %w: %s", fs.ErrPermission, strings.Repeat("a whole page ", 1<<18))
	err := redact.Error(long)
	assert.Less(t, len(err.Error()), 17<<10)
	assert.Regexp(t, `^login: permission denied: a whole page .* \[cut at 16 KiB\]$`, err.Error())
	assert.ErrorIs(t, err, fs.ErrPermission)

	assert.EqualError(t, redact.Error(errors.New(strings.Repeat("a", 1<<20))), "[cut at 16 KiB]")
}

func TestErrorLeavesNoHalfOfASecretAtTheCut(t *testing.T) {
	const known = "open sesame and a good many more words"
	for _, secret := range []string{known, "https://user:sesame-and-more@login.test"} {
		text := strings.Repeat(" ", 16<<10-20) + secret + strings.Repeat(" ", 100)
		assert.NotContains(t, redact.Error(errors.New(text), known).Error(), "sesame")
	}
}

func FuzzText(f *testing.F) {
	f.Add("ERROR:", `"}`)
	f.Add("password=", "&x")
	f.Fuzz(func(t *testing.T, before, after string) {
		if strings.Contains(before+after, "TUFSS0VS") {
			t.Skip("the marker must come from the token alone")
		}
		assert.NotContains(t, redact.Text(before+" "+jwt+" "+after), "TUFSS0VS")
	})
}
