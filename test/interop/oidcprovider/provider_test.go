// Package oidcprovider_test runs package oauth against the real oidc-provider,
// which "npm install" puts in this folder.
package oidcprovider_test

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/interop"
)

type provider struct {
	t   *testing.T
	url string
}

func startProvider(t *testing.T, lifetime time.Duration, publicKey ...string) provider {
	t.Helper()
	node := interop.Program(t, "node")
	if _, err := os.Stat("node_modules/oidc-provider"); err != nil {
		interop.Missing(t, "oidc-provider")
	}
	addr := interop.FreeAddr(t)
	cmd := exec.Command(node, append([]string{"provider.js", addr, strconv.Itoa(int(lifetime.Seconds()))}, publicKey...)...)
	cmd.Env = interop.Env(t)
	interop.Start(t, cmd)
	interop.WaitListening(t, addr)
	return provider{t, "http://" + addr}
}

// call uses one of the routes that provider.js adds.
func (p provider) call(route string) string {
	p.t.Helper()
	resp, err := http.Post(p.url+"/test/"+route, "", nil)
	require.NoError(p.t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	require.NoError(p.t, err)
	require.Equal(p.t, http.StatusOK, resp.StatusCode, "%s", body)
	return string(body)
}

type counts struct{ Rotations, Reuses int }

func (p provider) counts() (c counts) {
	p.t.Helper()
	require.NoError(p.t, json.Unmarshal([]byte(p.call("counts")), &c))
	return c
}
