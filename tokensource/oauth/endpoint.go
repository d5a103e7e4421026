package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/tokensource"
)

// An endpoint makes token requests for one client.
//
// It does not leave them to x/oauth2, whose refresh can send no scope or other
// field, posts the token again after any failure while it seeks the AuthStyle,
// and drops the successor if it dislikes another field of the reply.
type endpoint struct {
	config    Config
	client    http.Client
	configErr error // permanent
	styles    styleProbe
}

func newEndpoint(c Config) *endpoint {
	c.TokenURL = strings.TrimSpace(c.TokenURL)
	c.ClientID, c.ClientSecret = strings.TrimSpace(c.ClientID), strings.TrimSpace(c.ClientSecret)
	c.Scopes = strings.Fields(strings.Join(c.Scopes, " "))
	c.Params = url.Values(http.Header(c.Params).Clone())

	e := &endpoint{config: c, client: *cmp.Or(c.HTTPClient, http.DefaultClient), configErr: tokensource.Permanent(c.check())}
	e.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	e.styles.candidates = stylesFor(c)
	return e
}

func (e *endpoint) String() string { return e.config.name() }

// Format prints a Source as its name, whatever the verb, since it holds secrets.
func (e *endpoint) Format(f fmt.State, _ rune) { e.config.Format(f, 'v') }

// request asks for a token, in each style that the issuer might take. A reply
// can hold a refresh token even when there is an error.
func (e *endpoint) request(ctx context.Context, grant url.Values) (reply, error) {
	form, err := e.form(grant)
	if err != nil {
		return reply{}, err
	}
	personal := grant.Has("refresh_token") // a person's login, which a post may use up
	var best *replyError
	for _, style := range e.styles.order() {
		got, err := e.post(ctx, form, style)
		var denial *replyError
		switch {
		case err == nil:
			e.styles.learn(style)
			return got, nil
		case !errors.As(err, &denial):
			return got, err
		case !denial.saidNo(), got.refreshToken != "", personal && denial.blamesGrant():
			// Another post could send a refresh token that this one has used up.
			return got, denial.mark(personal, e.config.Hint)
		case best == nil, best.blamesClient() && !denial.blamesClient():
			best = denial // the style that got furthest has the real reason
		}
	}
	return reply{}, best.mark(personal, e.config.Hint)
}

// form adds the Config's fields to those of a grant.
func (e *endpoint) form(grant url.Values) (url.Values, error) {
	if e.configErr != nil {
		return nil, e.configErr
	}
	form := maps.Clone(grant)
	if len(e.config.Scopes) > 0 {
		form.Set("scope", strings.Join(e.config.Scopes, " "))
	}
	for name, values := range e.config.Params {
		if form.Has(name) {
			return nil, tokensource.Permanent(fmt.Errorf("Config.Params sets %q, which the request already has", name))
		}
		form[name] = values
	}
	return form, nil
}

func (e *endpoint) post(ctx context.Context, form url.Values, style authStyle) (reply, error) {
	form = maps.Clone(form)
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Accept": {"application/json"}}
	style.apply(e.config, header, form)
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.config.TokenURL, strings.NewReader(form.Encode()))
	if err != nil {
		return reply{}, err
	}
	req.Header = header

	secrets := append(secretsIn(form, e.config.ClientSecret), strings.TrimPrefix(header.Get("Authorization"), "Basic "))
	asked := time.Now().UTC()
	resp, body, err := e.send(req)
	if err != nil {
		return reply{}, redact.Error(fmt.Errorf("asking %s for a token: %w", req.URL.Host, err), secrets...)
	}
	return parseReply(resp, body, asked, secrets)
}

// send returns the response to req, with its body read and closed.
func (e *endpoint) send(req *http.Request) (*http.Response, []byte, error) {
	resp, err := e.client.Do(req)
	var wrapper *url.Error
	if errors.As(err, &wrapper) {
		return nil, nil, wrapper.Err // the wrapper quotes the URL, query and all
	} else if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxReply+1))
	if err != nil && json.Valid(body) {
		err = nil // all of it came, and it may hold the only copy of a refresh token
	}
	return resp, body, err
}

// secretsIn lists what an issuer could echo from a request.
func secretsIn(form url.Values, clientSecret string) []string {
	secrets := []string{clientSecret}
	for _, name := range []string{"refresh_token", "subject_token", "actor_token", "assertion", "client_assertion", "client_secret", "password"} {
		secrets = append(secrets, form.Get(name))
	}
	return secrets
}
