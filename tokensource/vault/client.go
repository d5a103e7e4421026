package vault

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"sync"

	"github.com/hashicorp/vault/api"
)

// maxReply is several times the largest value that Vault's own storage takes.
const maxReply = 8 << 20

// A clientWith makes a client that sends token. It is a function, so that no
// printer finds the client's headers.
type clientWith func(token string) *api.Client

func copiesOf(client *api.Client) clientWith {
	template := client.WithNamespace(client.Namespace())
	var mu sync.Mutex // vault/api cannot copy one client on two goroutines at once
	return func(token string) *api.Client {
		mu.Lock()
		defer mu.Unlock()
		client := template.WithNamespace(template.Namespace())
		client.SetToken(token)
		return client
	}
}

// ownClient returns a client like the program's, for the requests that this
// package makes. It leaves retries to the Renewer, since a repeated read may
// create a second user.
func ownClient(like *api.Client) (*api.Client, error) {
	config := like.CloneConfig()
	config.Address, config.AgentAddress = like.Address(), ""
	config.MaxRetries, config.CheckRetry, config.DisableRedirects = 0, nil, disablesRedirects(like)
	config.HttpClient.Transport = guardedTransport{config.HttpClient.Transport}
	client, err := api.NewClient(config)
	if err != nil {
		return nil, fmt.Errorf("copying the client: %w", err)
	}
	sample := like.NewRequest(http.MethodGet, "/") // these have no getters
	client.SetHeaders(sample.Headers)
	client.SetMFACreds(sample.MFAHeaderVals)
	client.SetPolicyOverride(sample.PolicyOverride)
	client.SetWrappingLookupFunc(like.CurrentWrappingLookupFunc())
	if sample.HCPCookie != nil {
		err = client.SetHCPCookie(sample.HCPCookie)
	}
	return client, err
}

// disablesRedirects reads a setting that CloneConfig drops and no method returns.
func disablesRedirects(client *api.Client) bool {
	config := reflect.ValueOf(client).Elem().FieldByName("config")
	return config.IsValid() && config.Elem().FieldByName("DisableRedirects").Bool()
}

// A guardedTransport carries this package's own requests.
type guardedTransport struct{ base http.RoundTripper }

func (t guardedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	// The cache of Vault's agent and proxy goes by the whole request. It repeats a
	// lease until its last moments, which is too late to move a pool to a successor.
	req = req.Clone(req.Context())
	req.Header.Set("X-Credfresh-Request", rand.Text())
	resp, err := t.base.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	resp.Body = limitedBody{http.MaxBytesReader(nil, resp.Body, maxReply)}

	// vault/api sends the password or token after any redirect, such as one to a
	// gateway's sign-in page. A standby's names the same path on the active node.
	if resp.StatusCode/100 == 3 {
		to, err := req.URL.Parse(resp.Header.Get("Location"))
		if err != nil || resp.StatusCode != http.StatusTemporaryRedirect || apiPath(to) != apiPath(req.URL) || isInsecure(to) && !isInsecure(req.URL) {
			_ = resp.Body.Close()
			return nil, fmt.Errorf("the reply is a redirect (%d) that is not a standby's, and was not followed", resp.StatusCode)
		}
	}
	return resp, nil
}

// A limitedBody replaces the error of [http.MaxBytesReader], which blames a request.
type limitedBody struct{ io.ReadCloser }

func (b limitedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if errors.As(err, new(*http.MaxBytesError)) {
		err = fmt.Errorf("a reply above the limit of %d MiB", maxReply>>20)
	}
	return n, err
}

// apiPath leaves out any prefix that a gateway serves Vault under.
func apiPath(address *url.URL) string {
	_, path, _ := strings.Cut(address.Path, "/v1/")
	return path
}

// isInsecure reports whether a request to address crosses a network without TLS.
// vault/api gives a Unix socket's address as localhost.
func isInsecure(address *url.URL) bool {
	host := address.Hostname()
	return address.Scheme == "http" && !strings.EqualFold(host, "localhost") && !net.ParseIP(host).IsLoopback()
}
