package clitools_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/credfresh/credfresh/tokensource"
)

func assertClass(t *testing.T, err error, expired, fatal bool) {
	t.Helper()
	assert.Error(t, err)
	assert.Equal(t, expired, errors.Is(err, tokensource.ErrExpiredToken), "expired: %v", err)
	assert.Equal(t, fatal, tokensource.IsFatal(err), "fatal: %v", err)
}
