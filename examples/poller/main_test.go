package main

import (
	"io"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/tokensource"
)

func TestBadArgumentsAreNamed(t *testing.T) {
	for args, want := range map[string]string{
		"-interval 1s":                               "-url needs",
		"-url example.test/operation":                "-url needs",
		"-url https://127.0.0.1/ -interval 0s":       "-interval must",
		"-url https://127.0.0.1/ -tenant t -- token": "cannot be used with a command",
		"-uri x": "not defined",
	} {
		var stderr strings.Builder
		assert.Equal(t, 2, run(t.Context(), strings.Fields(args), io.Discard, &stderr), args)
		assert.Contains(t, stderr.String(), want)
	}
}

func TestOutageIsNotTakenForAnEndedLogin(t *testing.T) {
	assert.Equal(t, 1, exitCode(&tokensource.ExpiredTokenError{Outage: true}, io.Discard))
}

func TestTokensComeFromAnyCommand(t *testing.T) {
	if _, err := exec.LookPath("echo"); err != nil {
		t.Skip("echo is not a program here")
	}
	cloud := fakecloud.New(fakecloud.Options{OperationTime: 50 * time.Millisecond})
	server := cloud.Listen()
	defer server.Close()
	token, _ := cloud.Issuer.Token("")
	args := []string{"-url", server.URL + cloud.ARM.StartOperation(), "-interval", "10ms", "--", "echo", token}

	var out strings.Builder
	assert.Equal(t, 0, run(t.Context(), args, &out, &out), &out)
	assert.Contains(t, out.String(), "the operation succeeded")

	cloud.Issuer.Revoke()
	assert.Equal(t, 3, run(t.Context(), args, &out, &out), &out)
	assert.NotContains(t, out.String(), token)
}
