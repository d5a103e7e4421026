// Package vaultserver runs a real Vault for a test.
package vaultserver

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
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
	// AppRole may read kv/app and database/creds/app.
	AppRole *AppRole

	tb          testing.TB
	addr        string
	root        *api.Client
	unsealKey   string
	ttl, maxTTL time.Duration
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

var unsealKey = regexp.MustCompile(`Unseal Key: (\S+)\n`)

// Start starts a Server whose tokens and database users have the given TTLs.
func Start(tb testing.TB, ttl, maxTTL time.Duration) *Server {
	tb.Helper()
	s := &Server{tb: tb, addr: interop.FreeAddr(tb), ttl: ttl, maxTTL: maxTTL}
	cmd := exec.Command(interop.Program(tb, "vault"), "server", "-dev", "-dev-no-store-token", "-dev-listen-address="+s.addr)
	cmd.Env = interop.Env(tb, "VAULT_DEV_ROOT_TOKEN_ID=root", "SNOWFLAKE_DISABLE_PLATFORM_DETECTION=true")
	process := interop.Start(tb, cmd)
	require.Eventually(tb, func() bool { return unsealKey.MatchString(process.Output()) }, 2*time.Minute, 20*time.Millisecond, "vault did not start")
	s.unsealKey = unsealKey.FindStringSubmatch(process.Output())[1]
	s.root = s.Client()
	s.root.SetToken("root")

	s.write("sys/mounts/kv", `{"type":"kv"}`)
	s.write("kv/app", `{"greeting":"hello"}`)
	s.write("sys/policies/acl/app", fmt.Sprintf(`{"policy":%q}`,
		`path "kv/app" { capabilities = ["read"] } path "database/creds/app" { capabilities = ["read"] }`))
	s.write("sys/auth/approle", `{"type":"approle"}`)
	s.write("sys/auth/approle/tune", `{"user_lockout_config":{"lockout_disable":true}}`)
	s.write("auth/approle/role/app", fmt.Sprintf(`{"role_id":"app","token_policies":"app","token_ttl":%q,"token_max_ttl":%q}`, ttl, maxTTL))
	secretID, err := json.Marshal(s.write("auth/approle/role/app/secret-id", `{}`).Data["secret_id"])
	require.NoError(tb, err)
	s.AppRole = &AppRole{body: fmt.Appendf(nil, `{"role_id":"app","secret_id":%s}`, secretID)}
	return s
}

// Client returns a new client with no token.
func (s *Server) Client() *api.Client {
	client, err := api.NewClient(&api.Config{Address: "http://" + s.addr, HttpClient: &http.Client{Transport: &http.Transport{}}})
	require.NoError(s.tb, err)
	client.ClearToken()
	return client
}

func (s *Server) write(path, body string) *api.Secret {
	s.tb.Helper()
	secret, err := s.root.Logical().WriteBytes(path, []byte(body))
	require.NoError(s.tb, err)
	return secret
}

// ManageUsersOf has database/creds/app create users in the PostgreSQL at url.
func (s *Server) ManageUsersOf(url string) {
	s.write("sys/mounts/database", `{"type":"database"}`)
	s.write("database/config/postgres", fmt.Sprintf(`{"plugin_name":"postgresql-database-plugin","allowed_roles":"app","connection_url":%q}`, url))
	s.write("database/roles/app", fmt.Sprintf(`{"db_name":"postgres","default_ttl":%q,"max_ttl":%q,"creation_statements":%q}`,
		s.ttl, 10*s.maxTTL, `CREATE ROLE "{{name}}" LOGIN PASSWORD '{{password}}' VALID UNTIL '{{expiration}}'`))
}

// RevokeTokens revokes every token of AppRole's, and so every lease of theirs.
func (s *Server) RevokeTokens() {
	s.write("sys/leases/revoke-prefix/auth/approle/login", `{"sync":true}`)
}

// EndLogin destroys AppRole's secret.
func (s *Server) EndLogin() {
	s.write("auth/approle/role/app/secret-id/destroy", string(s.AppRole.body))
}

// Seal makes the Server answer 503 until Unseal.
func (s *Server) Seal() { require.NoError(s.tb, s.root.Sys().Seal()) }

// Unseal undoes Seal.
func (s *Server) Unseal() {
	_, err := s.root.Sys().Unseal(s.unsealKey)
	require.NoError(s.tb, err)
}
