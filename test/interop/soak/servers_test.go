//go:build linux

package soak_test

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
	"github.com/credfresh/credfresh/test/interop"
)

const (
	lifetime  = 3 * time.Second // the command states an expiry in whole seconds
	serverEnv = "CREDFRESH_SOAK_SERVER"
)

// servers says where the fake clouds are. They keep a record of each request,
// so they run in a process of their own, outside the memory being measured.
type servers struct {
	Azure, AWS  string
	Certificate []byte
}

func TestMain(m *testing.M) {
	if os.Getenv(serverEnv) == "" {
		os.Exit(m.Run())
	}
	azure, aws := fakecloud.New(fakecloud.Options{Lifetime: lifetime}), fakeaws.New()
	azure.Handle("/ping", azure.ARM.Protect(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") })))
	aws.SetLifetime(lifetime)
	server := azure.ListenTLS()
	if err := json.NewEncoder(os.Stdout).Encode(servers{server.URL, aws.Listen().URL, server.CertificatePEM()}); err != nil {
		log.Fatal(err)
	}
	_, _ = io.Copy(io.Discard, os.Stdin) // until the test ends
}

func startServers(t *testing.T) (s servers) {
	cmd := exec.Command(os.Args[0])
	cmd.Env = interop.Env(t, serverEnv+"=1")
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		require.NoError(t, stdin.Close())
		require.NoError(t, cmd.Wait())
	})
	require.NoError(t, json.NewDecoder(stdout).Decode(&s))
	return s
}
