package oauth

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"

	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/tokensource"
)

// An endpoint makes token requests for one client.
//
// It does not leave them to x/oauth2, whose refresh can send no scope or other
// field, posts the token again after any failure while it seeks the AuthStyle,
// and drops the successor if it dislikes another field of the reply.
type endpoint struct {
	config  Config
	client  http.Client
	mistake error                            // in config; permanent
	style   atomic.Pointer[oauth2.AuthStyle] // nil until it is known
}

func newEndpoint(c Config) *endpoint {
	c.TokenURL = strings.TrimSpace(c.TokenURL)
	c.ClientID, c.ClientSecret = strings.TrimSpace(c.ClientID), strings.TrimSpace(c.ClientSecret)
	c.Scopes = strings.Fields(strings.Join(c.Scopes, " "))
	c.Params = url.Values(http.Header(c.Params).Clone())

	e := &endpoint{config: c, client: *cmp.Or(c.HTTPClient, http.DefaultClient), mistake: tokensource.Permanent(c.check())}
	e.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	if c.AuthStyle != oauth2.AuthStyleAutoDetect {
		e.style.Store(&c.AuthStyle)
	} else if c.ClientSecret == "" {
		inParams := oauth2.AuthStyleInParams
		e.style.Store(&inParams)
	}
	return e
}

func (e *endpoint) String() string { return e.config.name() }

// request asks for a token with the fields of a grant. A reply can hold a
// refresh token even when there is an error.
func (e *endpoint) request(ctx context.Context, grant url.Values) (reply, error) {
	form, err := e.form(grant)
	if err != nil {
		return reply{}, err
	}
	got, err := e.authenticate(ctx, form)
	return got, classify(err, e.config.Hint)
}

// form adds the Config's fields to those of a grant.
func (e *endpoint) form(grant url.Values) (url.Values, error) {
	if e.mistake != nil {
		return nil, e.mistake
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

// authenticate posts form in the style that the issuer takes. An issuer checks
// the client before the grant, so the second post spends nothing twice.
func (e *endpoint) authenticate(ctx context.Context, form url.Values) (reply, error) {
	if style := e.style.Load(); style != nil {
		return e.post(ctx, form, *style)
	}
	style := oauth2.AuthStyleInHeader
	got, err := e.post(ctx, form, style)
	if first := err; refusesClient(first) && got.refreshToken == "" {
		style = oauth2.AuthStyleInParams
		if got, err = e.post(ctx, form, style); refusesClient(err) {
			err = first
		}
	}
	if err == nil {
		e.style.Store(&style)
	}
	return got, err
}

func (e *endpoint) post(ctx context.Context, form url.Values, style oauth2.AuthStyle) (reply, error) {
	id, secret := e.config.ClientID, e.config.ClientSecret
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Accept": {"application/json"}}
	basic := base64.StdEncoding.EncodeToString([]byte(url.QueryEscape(id) + ":" + url.QueryEscape(secret)))
	if style == oauth2.AuthStyleInHeader {
		header.Set("Authorization", "Basic "+basic)
	} else {
		form = maps.Clone(form)
		if id != "" {
			form.Set("client_id", id)
		}
		if secret != "" {
			form.Set("client_secret", secret)
		}
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.config.TokenURL, strings.NewReader(form.Encode()))
	if err != nil {
		return reply{}, err
	}
	req.Header = header

	secrets := append(secretsIn(form, secret), basic)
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

// secretsIn lists what an issuer could echo from a request, as given and as sent.
func secretsIn(form url.Values, clientSecret string) []string {
	secrets := []string{clientSecret, url.QueryEscape(clientSecret)}
	for _, name := range []string{"refresh_token", "subject_token", "actor_token", "client_assertion", "client_secret"} {
		secrets = append(secrets, form.Get(name), url.QueryEscape(form.Get(name)))
	}
	return secrets
}
