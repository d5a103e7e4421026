package clitools_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/cli"
	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/test/interop"
	"github.com/credfresh/credfresh/test/interop/azlogin"
	"github.com/credfresh/credfresh/tokensource"
)

// A cold az on a busy machine takes longer than the 10 seconds that some SDKs allow.
func TestSlowAzSucceedsByDefault(t *testing.T) {
	t.Setenv("REAL_AZ", interop.Program(t, "az"))
	cloud := fakecloud.New(fakecloud.Options{})
	azlogin.User(t, cloud).Setenv(t)
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "az"), []byte("#!/bin/sh\nsleep 15\nexec \"$REAL_AZ\" \"$@\"\n"), 0o700))
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))

	// Without a Renewer the limit is the runner's own. This is not az, so the two overlap.
	alone := make(chan error, 1)
	go func() {
		_, err := cli.Command("sh", "-c", "sleep 15; echo t1").Token(t.Context())
		alone <- err
	}()

	renewer := tokensource.New(cli.Azure(cli.AzureOptions{}), tokensource.WithRetryBudget(0))
	defer renewer.Close()
	token, err := renewer.Token(t.Context())
	require.NoError(t, err)
	assert.True(t, cloud.Issuer.Valid(token.Value))
	assert.NoError(t, <-alone)
}
