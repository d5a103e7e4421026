// Package vaultserver runs a real Vault for a test.
package vaultserver

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/vault/api"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/interop"
)

// A Server is a Vault on loopback that lasts until the end of the test.
type Server struct {
	// AppRole may read kv/app and what is under secret/ and database/, and use pki/issue/app.
	AppRole *AppRole

	tb        testing.TB
	addr      string
	root      *api.Client
	unsealKey string
	ttl       time.Duration
}

// An AppRole is an [api.AuthMethod] that counts its logins.
type AppRole struct {
	Logins atomic.Int32
	body   []byte
}

// Login logs in.
func (a *AppRole) Login(ctx context.Context, client *api.Client) (*api.Secret, error) {
	a.Logins.Add(1)
	return client.Logical().WriteBytesWithContext(ctx, "auth/approle/login", a.body)
}

// noPlatformDetection keeps a driver that Vault bundles from probing metadata addresses.
const noPlatformDetection = "SNOWFLAKE_DISABLE_PLATFORM_DETECTION=true"

var unsealKey = regexp.MustCompile(`Unseal Key: (\S+)\n`)

// Start starts a Server whose tokens and database users have the given TTLs.
func Start(tb testing.TB, ttl, maxTTL time.Duration) *Server {
	tb.Helper()
	s := &Server{tb: tb, addr: interop.FreeAddr(tb), ttl: ttl}
	cmd := exec.Command(interop.Program(tb, "vault"), "server", "-dev", "-dev-no-store-token", "-dev-listen-address="+s.addr)
	cmd.Env = interop.Env(tb, "VAULT_DEV_ROOT_TOKEN_ID=root", noPlatformDetection)
	process := interop.Start(tb, cmd)
	require.Eventually(tb, func() bool { return unsealKey.MatchString(process.Output()) }, 2*time.Minute, 20*time.Millisecond, "vault did not start")
	s.unsealKey = unsealKey.FindStringSubmatch(process.Output())[1]
	s.root = s.Client()
	s.root.SetToken("root")

	s.Write("sys/mounts/kv", `{"type":"kv"}`)
	s.Write("kv/app", `{"greeting":"hello"}`)
	s.Write("sys/policies/acl/app", fmt.Sprintf(`{"policy":%q}`,
		`path "kv/app" { capabilities = ["read"] } path "secret/*" { capabilities = ["read"] }
		path "database/*" { capabilities = ["read"] } path "pki/issue/app" { capabilities = ["update"] }`))
	s.Write("sys/auth/approle", `{"type":"approle"}`)
	s.Write("sys/auth/approle/tune", `{"user_lockout_config":{"lockout_disable":true}}`)
	s.Write("auth/approle/role/app", fmt.Sprintf(`{"role_id":"app","token_policies":"app","token_ttl":%q,"token_max_ttl":%q}`, ttl, maxTTL))
	secretID, err := json.Marshal(s.Write("auth/approle/role/app/secret-id", `{}`).Data["secret_id"])
	require.NoError(tb, err)
	s.AppRole = &AppRole{body: fmt.Appendf(nil, `{"role_id":"app","secret_id":%s}`, secretID)}
	return s
}

// Client returns a new client with no token.
func (s *Server) Client() *api.Client { return s.clientAt(s.addr) }

// CachingProxy starts "vault proxy" with its cache, and returns a client of it with no token.
func (s *Server) CachingProxy() *api.Client {
	addr, config := interop.FreeAddr(s.tb), filepath.Join(s.tb.TempDir(), "proxy.hcl")
	require.NoError(s.tb, os.WriteFile(config, fmt.Appendf(nil,
		"vault { address = %q }\ncache {}\nlistener \"tcp\" {\naddress = %q\ntls_disable = true\n}\n", "http://"+s.addr, addr), 0o600))
	cmd := exec.Command(interop.Program(s.tb, "vault"), "proxy", "-config="+config)
	cmd.Env = interop.Env(s.tb, noPlatformDetection)
	interop.Start(s.tb, cmd)
	interop.WaitListening(s.tb, addr)
	return s.clientAt(addr)
}

func (s *Server) clientAt(addr string) *api.Client {
	client, err := api.NewClient(&api.Config{Address: "http://" + addr, HttpClient: &http.Client{Transport: &http.Transport{}}})
	require.NoError(s.tb, err)
	client.ClearToken()
	return client
}

// Root returns a client that may do anything.
func (s *Server) Root() *api.Client { return s.root }

// Write writes JSON to path, as root.
func (s *Server) Write(path, body string) *api.Secret {
	s.tb.Helper()
	secret, err := s.root.Logical().WriteBytes(path, []byte(body))
	require.NoError(s.tb, err)
	return secret
}

// ManageUsersOf has database/creds/app create users in the PostgreSQL at url.
// They may write to any table, and last for maxTTL at most.
func (s *Server) ManageUsersOf(url string, maxTTL time.Duration) {
	s.Write("sys/mounts/database", `{"type":"database"}`)
	s.Write("database/config/postgres", fmt.Sprintf(`{"plugin_name":"postgresql-database-plugin","allowed_roles":"app","connection_url":%q}`, url))
	s.Write("database/roles/app", fmt.Sprintf(`{"db_name":"postgres","default_ttl":%q,"max_ttl":%q,"creation_statements":%q}`,
		s.ttl, maxTTL, `CREATE ROLE "{{name}}" LOGIN PASSWORD '{{password}}' VALID UNTIL '{{expiration}}' IN ROLE pg_write_all_data`))
}

// RevokeTokens revokes every token of AppRole's, and so every lease of theirs.
func (s *Server) RevokeTokens() {
	s.Write("sys/leases/revoke-prefix/auth/approle/login", `{"sync":true}`)
}

// EndLogin destroys AppRole's secret.
func (s *Server) EndLogin() {
	s.Write("auth/approle/role/app/secret-id/destroy", string(s.AppRole.body))
}

// Seal makes the Server answer 503 until Unseal.
func (s *Server) Seal() { require.NoError(s.tb, s.root.Sys().Seal()) }

// Unseal undoes Seal.
func (s *Server) Unseal() {
	_, err := s.root.Sys().Unseal(s.unsealKey)
	require.NoError(s.tb, err)
}
