package authorizer_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/hashicorp/go-azure-sdk/sdk/auth"
	"github.com/hashicorp/go-azure-sdk/sdk/client"
	"github.com/hashicorp/go-azure-sdk/sdk/client/resourcemanager"
	"github.com/hashicorp/go-azure-sdk/sdk/environments"
	"github.com/hashicorp/go-retryablehttp"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/azure/authorizer"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

const (
	homeTenant = "home"
	secret     = "a-client-secret-for-tests"
	resource   = `{"location":"westeurope"}`
	createTime = 3 * time.Hour

	issuerURL    = "http://127.0.0.1:1" // answered in memory
	pipelinePath = "/oidc"
	assertion    = "eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJqb2IifQ.c2lnbmF0dXJl"

	// The codes and words are Entra's and Resource Manager's.
	secretExpired = `{"error":"invalid_client","error_description":"AADSTS7000222: The provided client secret keys for app 'app' are expired."}`
	tokenExpired  = `{"error":{"code":"ExpiredAuthenticationToken","message":"The access token expiry UTC time is earlier than current UTC time."}}`
)

func TestMain(m *testing.M) {
	log.SetOutput(io.Discard) // the SDK logs each request
	os.Exit(m.Run())
}

// A world is a fake Entra and a fake Resource Manager, in virtual time.
type world struct {
	t       *testing.T
	ctx     context.Context
	began   time.Time
	issuer  *tokentest.Issuer
	api     *tokentest.API
	tenants []string // auxiliary ones, whose tokens the API insists on
	url     string

	entra    http.HandlerFunc // if set, answers in the issuer's place
	ending   http.HandlerFunc // answers once the login has ended
	pipeline http.HandlerFunc // answers a job that asks for an OIDC token
	service  http.HandlerFunc // answers every request to the API

	mu     sync.Mutex
	bodies []string // of the requests to the API that had one
}

func inWorld(t *testing.T, test func(t *testing.T, w *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, tokentest.NewIssuer(tokentest.Script{}))
		test(t, w)
	})
}

func newWorld(t *testing.T, issuer *tokentest.Issuer) *world {
	w := &world{t: t, began: time.Now(), issuer: issuer, api: tokentest.NewAPI(issuer)}
	w.service, w.ending = w.serveARM, answer(http.StatusUnauthorized, secretExpired)
	w.pipeline = answer(http.StatusOK, `{"value":"`+assertion+`","oidcToken":"`+assertion+`"}`) // GitHub's name and Azure Pipelines'
	ctx, cancel := context.WithTimeout(t.Context(), 6*time.Hour)
	t.Cleanup(cancel)
	w.ctx = ctx

	// Only the transport is replaced, so the SDK's own retries stay in play.
	for _, c := range []auth.HTTPClient{auth.Client, auth.MetadataClient} {
		retrying := c.(*http.Client).Transport.(*retryablehttp.RoundTripper).Client.HTTPClient
		usual := retrying.Transport
		retrying.Transport = w
		t.Cleanup(func() { retrying.Transport = usual })
	}
	return w
}

// RoundTrip answers as Entra, a managed identity's endpoint and a pipeline's.
func (w *world) RoundTrip(req *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	switch {
	case req.URL.Path == pipelinePath:
		w.pipeline(reply, req)
		return reply.Result(), nil
	case w.entra != nil:
		w.entra(reply, req)
		return reply.Result(), nil
	}
	switch token, err := w.issuer.Tenant(strings.Split(req.URL.Path, "/")[1]).Token(req.Context()); {
	case tokensource.IsFatal(err):
		w.ending(reply, req)
	case err != nil:
		reply.WriteHeader(http.StatusServiceUnavailable)
	default:
		_ = json.NewEncoder(reply).Encode(map[string]any{"access_token": token.Value, "expires_in": time.Until(token.Expiry).Seconds()})
	}
	return reply.Result(), nil
}

// GetToken makes w the credential beneath an azure.Credential.
func (w *world) GetToken(ctx context.Context, request policy.TokenRequestOptions) (azcore.AccessToken, error) {
	issuer := w.issuer
	if request.TenantID != "" {
		issuer = issuer.Tenant(request.TenantID)
	}
	token, err := issuer.Token(ctx)
	return azcore.AccessToken{Token: token.Value, ExpiresOn: token.Expiry}, err
}

func answer(status int, body string) http.HandlerFunc {
	return func(reply http.ResponseWriter, _ *http.Request) {
		reply.Header().Set("Content-Type", "application/json")
		reply.WriteHeader(status)
		_, _ = io.WriteString(reply, body)
	}
}

// admit refuses req unless it has a live token for each tenant.
func (w *world) admit(reply http.ResponseWriter, req *http.Request) bool {
	tokens := strings.Fields(strings.NewReplacer("Bearer", "", ",", "").Replace(
		req.Header.Get("Authorization") + " " + req.Header.Get("X-Ms-Authorization-Auxiliary")))
	live := len(tokens) == 1+len(w.tenants)
	for i := 0; live && i < len(tokens); i++ {
		api := w.api
		if i > 0 {
			api = tokentest.NewAPI(w.issuer.Tenant(w.tenants[i-1]))
		}
		live = api.Call(req.Context(), tokensource.Token[string]{Value: tokens[i]}) == nil
	}
	if !live {
		answer(http.StatusUnauthorized, tokenExpired)(reply, req)
	}
	return live
}

func (w *world) serveARM(reply http.ResponseWriter, req *http.Request) {
	reply.Header().Set("Retry-After", "170")
	switch {
	case !w.admit(reply, req):
	case req.Method == http.MethodPut:
		reply.Header().Set("Azure-AsyncOperation", w.url+"/operation")
		answer(http.StatusCreated, resource)(reply, req)
	case time.Since(w.began) < createTime:
		answer(http.StatusOK, `{"status":"InProgress"}`)(reply, req)
	default:
		answer(http.StatusOK, `{"status":"Succeeded"}`)(reply, req)
	}
}

// plain returns the authorizer that a provider builds with the SDK alone.
func (w *world) plain() auth.Authorizer {
	return w.login(auth.Credentials{EnableAuthenticatingUsingClientSecret: true, ClientSecret: secret})
}

// login returns the SDK's authorizer for the proof in c.
func (w *world) login(c auth.Credentials) auth.Authorizer {
	c.Environment, c.TenantID, c.AuxiliaryTenantIDs, c.ClientID = *environments.AzurePublic(), homeTenant, w.tenants, "app"
	c.Environment.Authorization.LoginEndpoint = issuerURL
	c.CustomManagedIdentityEndpoint = issuerURL + "/" + homeTenant + "/identity"
	plain, err := auth.NewAuthorizerFromCredentials(w.ctx, c, c.Environment.ResourceManager)
	require.NoError(w.t, err)
	return plain
}

func (w *world) wrap(inner auth.Authorizer, options ...tokensource.Option) *authorizer.Authorizer {
	a, err := authorizer.Wrap(inner, options...)
	require.NoError(w.t, err)
	w.t.Cleanup(func() { _ = a.Close() })
	return a
}

func (w *world) over(cred *azure.Credential) *authorizer.Authorizer {
	w.t.Cleanup(func() { _ = cred.Close() })
	a, err := authorizer.New(cred, environments.AzurePublic().ResourceManager, w.tenants...)
	require.NoError(w.t, err)
	return a
}

// client returns the SDK's client for w's API.
//
// Older releases take no transport, so it uses a real socket. Virtual time stands
// still while a goroutine waits on one, so each connection is accepted only once it
// has been made, and carries one request.
func (w *world) client(a auth.Authorizer, middleware ...client.ResponseMiddleware) *resourcemanager.Client {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(w.t, err)
	w.t.Cleanup(func() { _ = listener.Close() })
	w.url = "http://" + listener.Addr().String()

	c, err := resourcemanager.NewClient(environments.ResourceManagerAPI(w.url), "sql", "2023-08-01")
	require.NoError(w.t, err)
	trace := &httptrace.ClientTrace{ConnectDone: func(_, _ string, err error) {
		if err == nil {
			go w.serveOne(listener)
		}
	}}
	c.AppendRequestMiddleware(func(req *http.Request) (*http.Request, error) {
		if httptrace.ContextClientTrace(req.Context()) != nil { // a later page of a list
			return req, nil
		}
		return req.WithContext(httptrace.WithClientTrace(req.Context(), trace)), nil
	})
	for _, m := range middleware {
		c.AppendResponseMiddleware(m)
	}
	authorizer.Configure(c, a)
	return c
}

func (w *world) serveOne(listener net.Listener) {
	conn, err := listener.Accept()
	if err != nil {
		return
	}
	defer conn.Close()
	req, err := http.ReadRequest(bufio.NewReader(conn))
	if err != nil {
		return
	}
	if body, _ := io.ReadAll(req.Body); len(body) > 0 {
		w.mu.Lock()
		w.bodies = append(w.bodies, string(body))
		w.mu.Unlock()
	}
	reply := httptest.NewRecorder()
	w.service(reply, req)
	resp := reply.Result()
	resp.Close = true
	_ = resp.Write(conn)
}

func (w *world) sent() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.bodies
}

// send does what a generated client's method does.
func send(ctx context.Context, c *resourcemanager.Client, method string) (*client.Response, error) {
	req, err := c.NewRequest(ctx, client.RequestOptions{
		ContentType: "application/json", ExpectedStatusCodes: []int{http.StatusOK, http.StatusCreated}, HttpMethod: method, Path: "/resource",
	})
	if err == nil && method != http.MethodGet {
		err = req.Marshal(json.RawMessage(resource))
	}
	if err != nil {
		return nil, err
	}
	return req.Execute(ctx)
}

func get(ctx context.Context, c *resourcemanager.Client) error {
	_, err := send(ctx, c, http.MethodGet)
	return err
}

func create(ctx context.Context, c *resourcemanager.Client) error {
	resp, err := send(ctx, c, http.MethodPut)
	if err != nil {
		return err
	}
	poller, err := resourcemanager.PollerFromResponse(resp, c)
	if err != nil {
		return fmt.Errorf("making the poller: %w", err)
	}
	return poller.PollUntilDone(ctx)
}
