package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/credfresh/credfresh/internal/issuer"
	"github.com/credfresh/credfresh/internal/issuer/xoauth2"
	"github.com/credfresh/credfresh/internal/jwt"
	"github.com/credfresh/credfresh/internal/workload"
	"github.com/credfresh/credfresh/tokensource"
)

// An endpoint makes token requests for one client.
//
// It does not leave them to x/oauth2, whose refresh can send no scope or other
// field, posts the token again after any failure while it seeks the AuthStyle,
// and drops the successor if it dislikes another field of the reply.
type endpoint struct {
	config    Config
	configErr error // permanent
	client    issuer.Client
	tokenURL  atomic.Pointer[string] // nil until discovery has worked

	styles     styleProbe
	signer     *jwt.Signer                // if the client has a private key
	assertions workload.Exchanger[string] // if a platform signs for it
}

func newEndpoint(c Config) *endpoint {
	c = c.normalized()
	e := &endpoint{config: c, client: issuer.Client{HTTP: c.HTTPClient, AllowHTTP: c.AllowHTTP, Limit: maxReply, Cause: xoauth2.RetrieveError}}
	err := c.check()
	if err == nil && c.PrivateKey != nil {
		if e.signer, err = jwt.NewSigner(c.PrivateKey, c.KeyID, c.Certificate); err != nil {
			err = fmt.Errorf("Config.PrivateKey: %w", err)
		}
	}
	if c.TokenURL != "" {
		e.tokenURL.Store(&c.TokenURL)
	}
	e.configErr, e.styles.candidates = tokensource.Permanent(err), stylesFor(c)
	e.assertions.Hint = "provide a new client assertion"
	e.assertions.Unrelated = func(err error) bool {
		failure := failureIn(err)
		return failure == nil || failure.BlamesGrant() || !failure.BlamesClient()
	}
	return e
}

func (e *endpoint) String() string { return e.config.name() }

// failureIn returns the reply that err reports, or nil.
func failureIn(err error) (failure *issuer.Error) {
	_ = errors.As(err, &failure)
	return failure
}

// request asks for a token. A reply can hold a refresh token even when there is an error.
func (e *endpoint) request(ctx context.Context, fields url.Values, grant issuer.Grant) (got reply, err error) {
	form, err := e.form(fields)
	if err != nil {
		return reply{}, err
	}
	address, err := e.address(ctx)
	if err != nil {
		return reply{}, err
	}
	send := func(ctx context.Context, assertion string) (tokensource.Token[string], error) {
		if assertion != "" {
			issuer.SetAssertion(form, assertion)
		}
		got, err = e.postInEachStyle(ctx, address, form, grant)
		return got.access.token(""), err
	}

	var signed string
	if e.config.ClientAssertion != nil {
		_, err := e.assertions.Do(ctx, e.config.ClientAssertion, send)
		return got, err
	} else if e.signer != nil {
		if signed, err = e.signer.Sign(jwt.ClientAssertion(e.config.ClientID, cmp.Or(e.config.AssertionAudience, address), time.Now())); err != nil {
			return reply{}, err
		}
	}
	_, err = send(ctx, signed)
	return got, err
}

// address returns the token endpoint.
func (e *endpoint) address(ctx context.Context) (string, error) {
	if known := e.tokenURL.Load(); known != nil {
		return *known, nil
	}
	metadata, err := e.client.Discover(ctx, e.config.Issuer)
	if err == nil {
		e.tokenURL.Store(&metadata.TokenURL)
	}
	return metadata.TokenURL, err
}

// form adds the Config's fields to those of a grant.
func (e *endpoint) form(fields url.Values) (url.Values, error) {
	if e.configErr != nil {
		return nil, e.configErr
	}
	form := maps.Clone(fields)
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

// postInEachStyle goes on while the issuer says no and may only want the client
// to name itself in another way.
func (e *endpoint) postInEachStyle(ctx context.Context, address string, form url.Values, grant issuer.Grant) (reply, error) {
	var best *issuer.Error
	for _, style := range e.styles.order() {
		report, err := guardPassword(ctx, address, form, e.config.Hint)
		if err != nil {
			return reply{}, err
		}
		got, err := reporting(report, func() (reply, error) { return e.post(ctx, address, form, style) })
		switch failure := failureIn(err); {
		case err == nil:
			e.styles.learn(style)
			return got, nil
		case failure == nil, !tokensource.IsFatal(err):
			return got, err
		case got.refreshToken != "", grant == issuer.Person && failure.BlamesGrant():
			// Another post could send a refresh token that this one has used up, or lock an account.
			return got, failure.Mark(grant, e.config.Hint)
		case best == nil, best.BlamesClient() && !failure.BlamesClient():
			best = failure // the style that got furthest has the real reason
		}
	}
	return reply{}, best.Mark(grant, e.config.Hint)
}

func (e *endpoint) post(ctx context.Context, address string, form url.Values, style issuer.AuthStyle) (reply, error) {
	form = maps.Clone(form)
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Accept": {"application/json"}}
	style.Apply(e.config.ClientID, e.config.ClientSecret, header, form)
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(form.Encode()))
	if err != nil {
		return reply{}, err
	}
	req.Header = header

	asked := time.Now().UTC()
	answer, err := e.client.Do(req)
	if err != nil {
		return reply{}, err
	}
	return parseReply(answer, asked, e.config.IDToken)
}
