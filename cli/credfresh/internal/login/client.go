package login

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/credfresh/credfresh/internal/issuer"
	"github.com/credfresh/credfresh/internal/jwt"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oauth"
)

const requestTimeout = 30 * time.Second

// A client makes the requests of one login or logout, and proves itself in each.
type client struct {
	issuer.Metadata
	config oauth.Config
	styles []issuer.AuthStyle // the one that last worked comes first
}

// connect finds the issuer's endpoints.
func (l *OAuth) connect(ctx context.Context) (_ *client, err error) {
	c := &client{Metadata: l.Endpoints, config: l.Config, styles: issuer.AuthStyles(l.Config.ClientID, l.Config.ClientSecret)}
	if l.Config.PrivateKey != nil || l.Config.ClientAssertion != nil {
		c.styles = []issuer.AuthStyle{issuer.InForm}
	}
	if l.Config.Issuer != "" {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		c.Metadata, err = issuer.Client{}.Discover(ctx, l.Config.Issuer)
	}
	return c, err
}

// post returns a reply that is a success. It tries another style only if the
// issuer has turned the client down, and so has not used up a code.
func (c *client) post(ctx context.Context, address string, form url.Values) (*issuer.Reply, error) {
	var first error
	for i, style := range c.styles {
		reply, err := c.postIn(ctx, style, address, form)
		failure := failureIn(err)
		if failure != nil && failure.SaidNo() && failure.BlamesClient() && !failure.BlamesGrant() && !slices.Contains(deviceCodes, failure.Code) {
			first = cmp.Or(first, err)
			continue
		}
		if err == nil || tokensource.IsFatal(err) {
			c.styles[0], c.styles[i] = c.styles[i], c.styles[0]
		}
		return reply, err
	}
	return nil, first
}

func (c *client) postIn(ctx context.Context, style issuer.AuthStyle, address string, form url.Values) (*issuer.Reply, error) {
	form = maps.Clone(form)
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Accept": {"application/json"}}
	style.Apply(c.config.ClientID, c.config.ClientSecret, header, form)
	assertion, err := c.assertion(ctx, address)
	if err != nil {
		return nil, err
	} else if assertion != "" {
		issuer.SetAssertion(form, assertion)
	}

	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(form.Encode()))
	if err != nil {
		return nil, tokensource.Permanent(err)
	}
	req.Header = header
	reply, err := issuer.Client{}.Do(req)
	if err == nil && (!reply.OK() || reply.Field("error") != "") { // GitHub's errors come with a 200
		return nil, reply.Failure().Mark(issuer.Machine, "")
	}
	return reply, err
}

// assertion returns a new one, or "" if the client has none. Okta wants as its audience the endpoint that is called.
func (c *client) assertion(ctx context.Context, address string) (string, error) {
	switch {
	case c.config.ClientAssertion != nil:
		return c.config.ClientAssertion(ctx)
	case c.config.PrivateKey == nil:
		return "", nil
	}
	signer, err := jwt.NewSigner(c.config.PrivateKey, c.config.KeyID, c.config.Certificate)
	if err != nil {
		return "", tokensource.Permanent(err)
	}
	return signer.Sign(jwt.ClientAssertion(c.config.ClientID, cmp.Or(c.config.AssertionAudience, address), time.Now()))
}

// failureIn returns the reply that err reports, or nil.
func failureIn(err error) (failure *issuer.Error) {
	_ = errors.As(err, &failure)
	return failure
}
