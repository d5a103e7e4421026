package login

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"html"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"

	"github.com/credfresh/credfresh/cli/credfresh/internal/message"
	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/tokensource"
)

const callbackPath = "/callback"

// entraHosts are where Microsoft Entra logs people in.
var entraHosts = []string{"login.microsoftonline.com", "login.microsoftonline.us", "login.partner.microsoftonline.cn", "login.chinacloudapi.cn", "login.windows.net"}

// inBrowser sends the person to the issuer, and waits on loopback for them to come back, as in RFC 8252.
// browser may be nil.
func (a *attempt) inBrowser(ctx context.Context, browser browser) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(a.RedirectPort)))
	if err != nil {
		return tokensource.Permanent(fmt.Errorf("cannot wait for the browser: %w", err))
	}
	callback := &callback{state: rand.Text(), say: a.Say, answers: make(chan url.Values, 1), outcome: make(chan error, 1)}
	server := &http.Server{Handler: callback, ReadHeaderTimeout: 10 * time.Second}
	server.SetKeepAlivesEnabled(false)
	go func() { _ = server.Serve(listener) }() // until it is shut down

	verifier := oauth2.GenerateVerifier()
	address := a.authorizationURL(listener.Addr().(*net.TCPAddr).Port, callback.state, verifier)
	if browser == nil {
		a.Say(fmt.Sprintf("to log in to %s, open this address in a browser on this machine:\n  %s", a.Name, address))
	} else {
		a.Say(fmt.Sprintf("log in to %s in your browser; if none opens, use this address:\n  %s", a.Name, address))
		browser.open(address, a.Env, a.Say)
	}

	select {
	case answer := <-callback.answers:
		err = a.finish(ctx, answer, verifier)
	case <-ctx.Done():
		err = ctx.Err()
	case <-time.After(a.Timeout):
		if err = unfinished("nobody logged in within %s", message.Duration(a.Timeout)); callback.sawOther.Load() {
			err = unfinished("%v; the only answer that came was for another login, or was forged", err)
		}
	}
	callback.outcome <- err

	// A browser opens spare connections, which Shutdown would wait for.
	lastPage, cancel := context.WithTimeout(context.WithoutCancel(ctx), 500*time.Millisecond)
	defer cancel()
	if server.Shutdown(lastPage) != nil {
		_ = server.Close() // the listener is closed already
	}
	return err
}

// authorizationURL also sets the redirect's URL, which the exchange must repeat.
func (a *attempt) authorizationURL(port int, state, verifier string) string {
	// Without consent, an issuer may drop offline_access in silence.
	host, prompt := "127.0.0.1", "consent"
	if u, err := url.Parse(a.config.Endpoint.AuthURL); err == nil && slices.Contains(entraHosts, u.Hostname()) {
		// Entra takes any port only for this name, and would ask an administrator to consent each time.
		host, prompt = "localhost", "select_account"
	}
	a.config.RedirectURL = "http://" + net.JoinHostPort(host, strconv.Itoa(port)) + callbackPath
	options := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(verifier), oauth2.SetAuthURLParam("prompt", prompt)}
	if !slices.Contains(a.config.Scopes, offlineAccess) {
		options = append(options, oauth2.AccessTypeOffline) // Google's way to ask for a refresh token
	}
	return a.config.AuthCodeURL(state, a.params(options...)...)
}

// finish checks the answer that the browser has brought, and trades its code for a login.
func (a *attempt) finish(ctx context.Context, answer url.Values, verifier string) error {
	switch from, want := answer.Get("iss"), a.client.Issuer; {
	case want != "" && from != "" && from != want:
		return unfinished("the answer may be forged: it comes from %q, and not from %s", redact.Head(from, maxQuote), want)
	case answer.Has("error"):
		return refusal(answer)
	case from == "" && a.client.NamesItself:
		return unfinished("the answer may be forged: it does not name its issuer, as those of %s do", want)
	case answer.Get("code") == "":
		return unfinished("the issuer's answer has neither a code nor a reason")
	}

	redeem := poster(func(address string, form url.Values) (fields, error) { return a.client.redeem(ctx, address, form) })
	token, err := a.config.Exchange(redeem.in(ctx), answer.Get("code"), a.params(oauth2.VerifierOption(verifier))...)
	if failure := failureIn(err); failure != nil && failure.BlamesGrant() {
		return unfinished("the code that the browser brought was refused: %v", failure)
	} else if err != nil {
		return posterError(err)
	}
	return a.save(ctx, token)
}

// refusal gives an answer's error its kind, by the codes of RFC 6749.
func refusal(answer url.Values) error {
	text := "the login was refused: " + redact.Head(answer.Get("error"), maxQuote)
	if reason := answer.Get("error_description"); reason != "" {
		text += " (" + redact.Head(reason, maxQuote) + ")"
	}
	switch answer.Get("error") {
	case "server_error", "temporarily_unavailable":
		return errors.New(text)
	case "invalid_request", "invalid_client", "unauthorized_client", "unsupported_response_type", "invalid_scope", "invalid_target":
		return tokensource.Permanent(errors.New(text))
	default:
		return unfinished("%s", text)
	}
}

// A callback takes the first answer that has the login's state. Any program and any web page
// can reach it, so no other request ends the login.
type callback struct {
	state   string
	say     func(string)
	answers chan url.Values // has room for the one
	outcome chan error      // likewise

	answered, sawOther atomic.Bool
}

func (c *callback) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	switch answer := req.URL.Query(); {
	case req.URL.Path != callbackPath || req.Method != http.MethodGet || len(answer) == 0:
		http.NotFound(w, req)
	case subtle.ConstantTimeCompare([]byte(answer.Get("state")), []byte(c.state)) != 1:
		if !c.sawOther.Swap(true) {
			c.say("ignoring an answer that is for another login, or is forged; still waiting")
		}
		page(w, http.StatusBadRequest, "This is not the login that credfresh is waiting for", "Use the address that your terminal shows.")
	case c.answered.Swap(true):
		page(w, http.StatusConflict, "This login has had its answer", "Your terminal shows how it ended.")
	default:
		c.answers <- answer
		if err := <-c.outcome; err != nil {
			page(w, http.StatusForbidden, "You are not logged in", "credfresh says: "+err.Error())
		} else {
			page(w, http.StatusOK, "You are logged in", "You can close this page and go back to your terminal.")
		}
	}
}

func page(w http.ResponseWriter, status int, title, text string) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	fmt.Fprintf(w, "<!doctype html>\n<html lang=en>\n<meta name=color-scheme content='light dark'>\n<title>%s</title>\n<h1>%[1]s</h1>\n<p>%s</p>\n",
		html.EscapeString(title), html.EscapeString(text))
}
