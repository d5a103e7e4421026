package source

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func FuzzALoginThatCanBeRefreshedHasNoKnownEnd(f *testing.F) {
	f.Add(`{"expiresAt":"2099-01-01T00:00:00Z"}`)
	f.Add(`{"expiresAt":"2099-01-01T00:00:00UTC","refreshToken":"r"}`)
	f.Fuzz(func(t *testing.T, text string) {
		end := cachedLoginEnd(text, false)
		_, err := json.Marshal(end.UTC())
		assert.NoError(t, err, "check must be able to print it")
		if !end.IsZero() {
			assert.Zero(t, cachedLoginEnd(strings.TrimSuffix(strings.TrimSpace(text), "}")+`,"refreshToken":"r"}`, true))
		}
	})
}
