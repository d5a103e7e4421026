// Package fakeaws is a small AWS that enforces the expiry of keys, for tests
// and examples. It serves STS, S3, EC2, DynamoDB and SQS, each in its own
// protocol, and the endpoints that issue keys: SSO, console sign-in, the container
// endpoint and instance metadata.
//
// It checks a request's access key, session token and date, but not its
// signature. It runs in memory, where it follows virtual time, or on loopback.
package fakeaws

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
)

const (
	// Account is the account of all keys that were not issued for a role in another.
	Account = "111122223333"
	// Region is the region in a Cloud's configurations. Any other works too.
	Region = "us-east-1"
	// Endpoint is the address of a Cloud in memory. Nothing listens there.
	Endpoint = "https://127.0.0.1:1"
)

// A Cloud is one fake AWS. It is safe for concurrent use.
type Cloud struct {
	mu       sync.Mutex
	keys     map[string]*key
	lifetime time.Duration
	skew     time.Duration
	ended    bool
	down     bool
	handlers map[string]http.Handler
	faults   map[string][]Fault
	requests []Request
	objects  map[string][]byte
	uploads  map[string]map[int][]byte
}

// New returns a Cloud that has issued no keys.
func New() *Cloud {
	return &Cloud{
		keys:     map[string]*key{},
		handlers: map[string]http.Handler{},
		faults:   map[string][]Fault{},
		objects:  map[string][]byte{},
		uploads:  map[string]map[int][]byte{},
	}
}

// Config returns a configuration, with no credentials, that reaches c in memory.
func (c *Cloud) Config() awssdk.Config {
	return awssdk.Config{Region: Region, BaseEndpoint: awssdk.String(Endpoint), HTTPClient: c}
}

// Listen serves c over plain HTTP on loopback. Close the server when done.
func (c *Cloud) Listen() *httptest.Server { return httptest.NewServer(c) }

// Do answers req in memory, whatever its host, which makes c an HTTP client for the SDK.
func (c *Cloud) Do(req *http.Request) (*http.Response, error) {
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	var body []byte
	if req.Body != nil {
		defer req.Body.Close()
		var err error
		if body, err = io.ReadAll(req.Body); err != nil {
			return nil, err
		}
	}
	served := req.Clone(req.Context())
	served.Body = io.NopCloser(bytes.NewReader(body))
	recorder := httptest.NewRecorder()
	c.ServeHTTP(recorder, served)
	resp := recorder.Result()
	resp.Request = req
	if req.Method == http.MethodHead {
		resp.Body = http.NoBody
	}
	return resp, nil
}

// Handle has h answer an action, such as "CreateTable", once the request's keys have been checked.
func (c *Cloud) Handle(action string, h http.Handler) {
	c.change(func() { c.handlers[action] = h })
}

// Fail answers the next requests for an action with the given faults, one each.
func (c *Cloud) Fail(action string, faults ...Fault) {
	c.change(func() { c.faults[action] = append(c.faults[action], faults...) })
}

// SetLifetime cuts short the life of keys that are issued from now on. Without
// it they last as long as the caller asks, or an hour.
func (c *Cloud) SetLifetime(d time.Duration) { c.change(func() { c.lifetime = d }) }

// SetSkew puts the clock that dates replies and judges requests' dates ahead by d.
func (c *Cloud) SetSkew(d time.Duration) { c.change(func() { c.skew = d }) }

// SetDown makes everything that issues keys answer 503, or work again.
func (c *Cloud) SetDown(down bool) { c.change(func() { c.down = down }) }

// EndLogin makes web identity, SSO, sign-in and the container endpoint refuse
// to issue keys. Keys already issued live on.
func (c *Cloud) EndLogin() { c.change(func() { c.ended = true }) }

// Login undoes [Cloud.EndLogin].
func (c *Cloud) Login() { c.change(func() { c.ended = false }) }

func (c *Cloud) change(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

// Requests returns the requests so far for an action, or all of them for "".
func (c *Cloud) Requests(action string) []Request {
	c.mu.Lock()
	defer c.mu.Unlock()
	var found []Request
	for _, r := range c.requests {
		if action == "" || r.Action == action {
			found = append(found, r)
		}
	}
	return found
}
