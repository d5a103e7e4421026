// Package proxy passes a program's requests to one upstream, through a Transport
// that adds the credential. Renewal and replay are that Transport's business.
package proxy

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"time"
)

// Config describes one proxy.
type Config struct {
	// Upstream has no final slash. Paths are the same on both sides, so that relative links work.
	Upstream *url.URL

	IsSecret func(shown string) bool
	Header   string // where else than in Authorization a program may show the secret; in canonical form

	// Authorize returns a Transport that puts the credential on the requests for base.
	Authorize func(base http.RoundTripper) http.RoundTripper

	// Spool, if set, is a private folder for large bodies, which Authorize must be able to read twice.
	Spool              string
	StreamsKnownLength bool // it needs that only to learn their length

	// Served is called when upstream has answered. Refused is called when there was
	// no credential for a request, and returns the program's answer.
	Served  func()
	Refused func(context.Context, error) (status int, text string)
}

type handler struct {
	Config
	reverse *httputil.ReverseProxy
	serving sync.RWMutex // each request holds it for reading
}

// Serve starts a proxy on listener. Once ctx has ended, call stop.
func Serve(ctx context.Context, listener net.Listener, config Config) (stop func()) {
	quiet, network := log.New(io.Discard, "", 0), newNetwork()
	h := &handler{Config: config}
	h.reverse = &httputil.ReverseProxy{
		Rewrite: h.rewrite, Transport: authorized{config.Authorize(network)}, ModifyResponse: h.modifyResponse, ErrorHandler: h.fail,
		FlushInterval: 50 * time.Millisecond, // for a slow body of known length; any other is flushed at once
		BufferPool:    &bufferPool{}, ErrorLog: quiet,
	}
	server := &http.Server{
		Handler: h, BaseContext: func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: time.Minute, ErrorLog: quiet, // with no IdleTimeout, no request meets a closing connection
	}
	go func() { _ = server.Serve(listener) }() // it ends with Close
	return func() {
		_ = server.Close() // nothing is lost with a listener
		h.awaitRequests(time.Second)
		network.close()
	}
}

// awaitRequests lets those that were waiting for a credential say so. It has a
// limit, since an upgraded connection to a program that has stopped reading may never end.
func (h *handler) awaitRequests(limit time.Duration) {
	ended := make(chan struct{})
	go func() {
		h.serving.Lock()
		defer h.serving.Unlock()
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(limit):
	}
}

// ownHostKey finds, in a request's context, the name by which the program knows the proxy.
type ownHostKey struct{}

func (h *handler) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	h.serving.RLock()
	defer h.serving.RUnlock()
	switch {
	case !h.takeSecret(req):
		w.Header().Set("WWW-Authenticate", `Basic realm="credfresh"`) // some clients send a password only when asked
		http.Error(w, "credfresh: send the proxy's secret as the bearer token or the Basic password", http.StatusUnauthorized)
	case req.URL.Host != "" || req.Method == http.MethodConnect:
		http.Error(w, "credfresh: use this address in place of the API's, and not as HTTP_PROXY", http.StatusBadRequest)
	case req.Method == http.MethodTrace:
		http.Error(w, "credfresh: TRACE would show the credential", http.StatusMethodNotAllowed)
	case !isWithin(req.URL, h.Upstream):
		http.Error(w, "credfresh: the path must be at or below "+h.Upstream.EscapedPath()+"/, as it is upstream", http.StatusForbidden)
	default:
		h.forward(w, req.WithContext(context.WithValue(req.Context(), ownHostKey{}, req.Host)))
	}
}

// takeSecret reports whether a request shows the secret, and removes it.
func (h *handler) takeSecret(req *http.Request) (shown bool) {
	if _, password, ok := req.BasicAuth(); ok && h.IsSecret(password) {
		shown = true
		delete(req.Header, "Authorization")
	}
	for _, name := range []string{"Authorization", h.Header} {
		if values := req.Header[name]; len(values) > 0 && h.IsSecret(values[0][strings.LastIndexByte(values[0], ' ')+1:]) {
			shown = true
			delete(req.Header, name)
		}
	}
	return shown
}

func (h *handler) forward(w http.ResponseWriter, req *http.Request) {
	release, err := h.prepareBody(w, req)
	if err != nil {
		status := http.StatusBadRequest
		if tooLarge := new(http.MaxBytesError); errors.As(err, &tooLarge) {
			status, err = http.StatusRequestEntityTooLarge, errors.New("one that must be signed is limited to 5 GiB")
		} else if errors.Is(err, errSpool) {
			status = http.StatusInsufficientStorage
		}
		http.Error(w, "credfresh: cannot take the request's body: "+err.Error(), status)
		return
	}
	defer release()
	// Java and curl offer this by themselves. Past such an upgrade, no request would get the credential.
	if strings.EqualFold(req.Header.Get("Upgrade"), "h2c") {
		req.Header.Del("Upgrade")
	}
	w.Header()["Content-Type"] = nil // or the server would guess one where upstream gave none
	h.reverse.ServeHTTP(w, req)
}

func (h *handler) rewrite(r *httputil.ProxyRequest) {
	r.Out.URL.Scheme, r.Out.URL.Host, r.Out.Host = h.Upstream.Scheme, h.Upstream.Host, ""
	r.Out.URL.RawQuery = r.In.URL.RawQuery // ReverseProxy drops the pairs that Go cannot parse
	if origin := r.Out.Header["Origin"]; len(origin) == 1 && origin[0] == "http://"+r.In.Host {
		origin[0] = h.Upstream.Scheme + "://" + h.Upstream.Host // a WebSocket server compares it with its own
	}
}

func (h *handler) modifyResponse(resp *http.Response) error {
	h.Served()
	ownHost, _ := resp.Request.Context().Value(ownHostKey{}).(string)
	h.rewriteLinks(resp, ownHost)
	return nil
}

func (h *handler) fail(w http.ResponseWriter, req *http.Request, err error) {
	status, text := http.StatusBadGateway, "credfresh: cannot pass the request to "+h.Upstream.Host+": "+err.Error()
	if missing := new(credentialError); errors.As(err, &missing) {
		status, text = h.Refused(req.Context(), missing.error)
	}
	http.Error(w, text, status)
}

// A bufferPool spares each response a buffer of its own.
type bufferPool struct{ pool sync.Pool }

const bufferSize = 32 << 10

func (p *bufferPool) Get() []byte {
	if buffer, ok := p.pool.Get().(*[bufferSize]byte); ok {
		return buffer[:]
	}
	return make([]byte, bufferSize)
}

func (p *bufferPool) Put(buffer []byte) { p.pool.Put((*[bufferSize]byte)(buffer)) }
