package redact_test

import (
	"io/fs"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/credfresh/credfresh/internal/redact"
)

func TestAQuoteIsOneShortValidLine(t *testing.T) {
	assert.Equal(t, "a b [2J c", redact.Line(" a\r\n\tb\x1b[2J\u202ec "))
	assert.Equal(t, "ab...", redact.Head("abé\nc", 3))
	assert.Equal(t, "...bc", redact.Tail("a\nébc", 3))
	assert.Equal(t, "no such client", redact.FirstLine("\nno such\tclient\r\nTrace ID: 1", 100))
	assert.EqualError(t, redact.Reword(fs.ErrClosed, "400:\nNo such client.\r\n", 100), "400: No such client")
}

func TestAQuoteIsMaskedBeforeItIsCut(t *testing.T) {
	const known = "open\nsesame and more"
	for _, text := range []string{"bad " + known, strings.Repeat(" ", 16<<10-15) + "bad " + known} {
		assert.Equal(t, "bad [reda...", redact.FirstLine(text, 9, known))
		assert.EqualError(t, redact.Reword(fs.ErrClosed, text, 9, known), "bad [reda...")
	}
}

func TestASecretThatHoldsAnotherIsMaskedWhole(t *testing.T) {
	assert.Equal(t, "[redacted]", redact.Text("some-client:sesame", "some-client", "some-client:sesame"))
}

func TestStderrLosesWhatTheCommandWasGivenAndWhatItPrinted(t *testing.T) {
	got := redact.Stderr("+ login open-sesame abracadabra in eu-west-1: AADSTS700082 Expiration hunter22",
		"Expiration hunter22 AADSTS700082", []string{"API_KEY=open-sesame", "REGION=eu-west-1", "--password", "abracadabra"})
	assert.Equal(t, "+ login [redacted] [redacted] in eu-west-1: AADSTS700082 Expiration [redacted]", got)
}
