package vault_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/vault"
)

// A fakeVault grants an hour at a time, up to three for a token and two for a
// secret. Its errors are in the words of Vault 2.0.1. It is for hours of
// virtual time; the module test has the real one.
type fakeVault struct {
	mu            sync.Mutex
	leases        map[string]*fakeLease // tokens too
	logins, users int
	faults        map[string]fault                                    // by path
	replies       map[string]func(http.ResponseWriter, *http.Request) // by path, for a live token
	old           bool                                                // it does not say "invalid token"
}

type fakeLease struct{ expiry, maximum time.Time }

type fault struct {
	status int
	text   string
}

func (v *fakeVault) fail(path string, status int, text string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.faults[path] = fault{status, text}
}

func (v *fakeVault) reply(path string, with func(http.ResponseWriter, *http.Request)) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.replies[path] = with
}

// create makes a token, as a person or an agent would.
func (v *fakeVault) create(token string) string {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.grant(token, 3*time.Hour)
	return token
}

func (v *fakeVault) revoke(name string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.leases, name)
}

func (v *fakeVault) counts() (logins, users int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.logins, v.users
}

func (v *fakeVault) live(name string) bool {
	return v.leases[name] != nil && time.Now().Before(v.leases[name].expiry)
}

func (v *fakeVault) grant(name string, maximum time.Duration) int {
	if v.leases[name] == nil {
		v.leases[name] = &fakeLease{maximum: time.Now().Add(maximum)}
	}
	ttl := min(time.Hour, time.Until(v.leases[name].maximum))
	v.leases[name].expiry = time.Now().Add(ttl)
	return int(ttl.Seconds())
}

func (v *fakeVault) RoundTrip(req *http.Request) (*http.Response, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	w := httptest.NewRecorder()
	if f := v.serve(w, req); f.status != 0 {
		w.WriteHeader(f.status)
		fmt.Fprintf(w, `{"errors":[%q]}`, f.text)
	}
	resp := w.Result()
	resp.Request = req
	return resp, nil
}

func (v *fakeVault) serve(w http.ResponseWriter, req *http.Request) fault {
	path, token := req.URL.Path[len("/v1/"):], req.Header.Get("X-Vault-Token")
	const auth = `{"auth":{"client_token":%q,"lease_duration":%d}}`
	switch {
	case v.faults[path].status != 0:
		return v.faults[path]
	case path == "auth/approle/login":
		v.logins++
		token = fmt.Sprint("token-", v.logins)
		fmt.Fprintf(w, auth, token, v.grant(token, 3*time.Hour))
	case !v.live(token) && v.old:
		return fault{http.StatusForbidden, "permission denied"}
	case !v.live(token):
		return fault{http.StatusForbidden, "2 errors occurred:\n\t* permission denied\n\t* invalid token\n\n"}
	case v.replies[path] != nil:
		v.replies[path](w, req)
	case path == "auth/token/lookup-self":
		expiry := v.leases[token].expiry
		fmt.Fprintf(w, `{"data":{"ttl":%d,"expire_time":%q}}`, int(time.Until(expiry).Seconds()), expiry.Format(time.RFC3339))
	case path == "auth/token/renew-self":
		fmt.Fprintf(w, auth, token, v.grant(token, 0))
	case path == "database/creds/app":
		v.users++
		user := fmt.Sprint("user-", v.users)
		fmt.Fprintf(w, `{"lease_id":%q,"lease_duration":%d,"data":{"username":%[1]q,"password":"example"}}`, user, v.grant(user, 2*time.Hour))
	case path == "sys/leases/renew":
		var body struct {
			ID string `json:"lease_id"`
		}
		if json.NewDecoder(req.Body).Decode(&body) != nil || !v.live(body.ID) {
			return fault{http.StatusBadRequest, "lease not found"}
		}
		fmt.Fprintf(w, `{"lease_duration":%d}`, v.grant(body.ID, 0))
	default:
		fmt.Fprint(w, `{"data":{"greeting":"hello"}}`)
	}
	return fault{}
}

type appRole struct{}

func (appRole) Login(ctx context.Context, client *api.Client) (*api.Secret, error) {
	return client.Logical().WriteWithContext(ctx, "auth/approle/login", nil)
}

func newFake() (*fakeVault, *api.Client) {
	v := &fakeVault{leases: map[string]*fakeLease{}, faults: map[string]fault{}, replies: map[string]func(http.ResponseWriter, *http.Request){}}
	return v, clientOf(v, "https://vault.test")
}

func clientOf(transport http.RoundTripper, address string) *api.Client {
	client, err := api.NewClient(&api.Config{Address: address, HttpClient: &http.Client{Transport: transport}})
	if err != nil {
		panic(err)
	}
	return client
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// A passwordLogin is an AppRole with a secret ID.
type passwordLogin struct{ role, secretID string }

var roles atomic.Int32

// newPasswordLogin has a role of its own, since refusals are counted for the whole process.
func newPasswordLogin(secretID string) *passwordLogin {
	return &passwordLogin{fmt.Sprint("role-", roles.Add(1)), secretID}
}

func (l *passwordLogin) Login(ctx context.Context, client *api.Client) (*api.Secret, error) {
	return client.Logical().WriteWithContext(ctx, "auth/approle/login", map[string]any{"role_id": l.role, "secret_id": l.secretID})
}

var quiet = tokensource.WithLogger(slog.New(slog.DiscardHandler))

func newCredential() (*fakeVault, *vault.Credential) {
	v, client := newFake()
	return v, vault.NewCredential(client, appRole{}, quiet)
}
