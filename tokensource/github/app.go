package github

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/credfresh/credfresh/internal/issuer"
	"github.com/credfresh/credfresh/internal/jwt"
	"github.com/credfresh/credfresh/internal/sealed"
	"github.com/credfresh/credfresh/tokensource"
)

const (
	// A reply describes each of up to 500 repositories.
	longestReply = 8 << 20

	// A new token takes this long to reach all of GitHub's replicas.
	propagation = 5 * time.Second

	// GitHub refuses an assertion from the future, or one with over 10 minutes left.
	// Ours keep this far from both limits.
	clockMargin = time.Minute

	// GitHub asks for this pause after a rate limit that names none.
	unstatedPause = time.Minute
)

// App returns a Source of installation tokens. It finds the installation by
// c.Owner, and finds it again if the app is reinstalled. It goes by GitHub's
// clock if this machine's is wrong.
//
// An unknown key, an app that is not installed or is suspended, and a permission
// that the installation lacks are permanent errors. A rate limit is waited out.
func App(c Config) tokensource.Source[string] {
	a, err := c.checked()
	if err != nil {
		return sealed.Failing[string](c.name(), err)
	}
	return sealed.Source(c.name(), a.token)
}

type app struct {
	id, owner string
	api       *url.URL
	client    issuer.Client
	signer    *jwt.Signer
	request   []byte

	installation atomic.Int64 // zero until it is found
	clockAhead   atomic.Int64 // by how many nanoseconds GitHub's clock is ahead of ours
}

func (a *app) token(ctx context.Context) (token tokensource.Token[string], err error) {
	reply, err := a.requestToken(ctx)
	if err != nil {
		return token, err
	}
	if token.Value = reply.Field("token"); !reply.OK() || token.Value == "" {
		return token, a.failure(reply, "no token")
	}
	token.IssuedAt, token.Propagation = time.Now(), propagation
	token.Hint = "check that the app is still installed on " + a.owner
	if expiry, err := time.Parse(time.RFC3339, reply.Field("expires_at")); err == nil {
		token.Expiry = expiry.Add(-time.Duration(a.clockAhead.Load()))
	}
	return token, nil
}

func (a *app) requestToken(ctx context.Context) (*issuer.Reply, error) {
	post := func(installation int64) (*issuer.Reply, error) {
		return a.send(ctx, http.MethodPost, fmt.Sprintf("app/installations/%d/access_tokens", installation), a.request)
	}
	if known := a.installation.Load(); known != 0 {
		if reply, err := post(known); err != nil || reply.Status != http.StatusNotFound {
			return reply, err
		}
	}
	// This path serves organizations too.
	reply, err := a.send(ctx, http.MethodGet, "users/"+a.owner+"/installation", nil)
	if err != nil {
		return nil, err
	}
	found, err := strconv.ParseInt(reply.Field("id"), 10, 64)
	if err != nil || !reply.OK() {
		return nil, a.failure(reply, "no installation")
	}
	a.installation.Store(found)
	return post(found)
}

// send makes a request as the app, and makes it again if our clock explains its refusal.
func (a *app) send(ctx context.Context, method, path string, body []byte) (*issuer.Reply, error) {
	assumed := a.clockAhead.Load()
	reply, err := a.sendOnce(ctx, method, path, body)
	if err == nil && reply.Status == http.StatusUnauthorized && time.Duration(a.clockAhead.Load()-assumed).Abs() > clockMargin/2 {
		return a.sendOnce(ctx, method, path, body)
	}
	return reply, err
}

func (a *app) sendOnce(ctx context.Context, method, path string, body []byte) (*issuer.Reply, error) {
	now := time.Now().Add(time.Duration(a.clockAhead.Load()))
	assertion, err := a.signer.Sign(jwt.Assertion{Issuer: a.id, IssuedAt: now.Add(-clockMargin).Unix(), Expiry: now.Add(10*time.Minute - clockMargin).Unix()})
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, method, a.api.JoinPath(path).String(), bytes.NewReader(body))
	if err != nil {
		return nil, tokensource.Permanent(errors.New("Config.APIURL is no URL"))
	}
	req.Header = http.Header{
		"Accept":               {"application/vnd.github+json"},
		"Authorization":        {"Bearer " + assertion},
		"Content-Type":         {"application/json"},
		"X-Github-Api-Version": {"2022-11-28"},
	}
	reply, err := a.client.Do(req)
	if err != nil {
		return nil, err
	}
	if theirs, err := http.ParseTime(reply.Header.Get("Date")); err == nil {
		// The header is cut down to the second, and a token must not seem to last longer than it does.
		a.clockAhead.Store(int64(time.Until(theirs) + time.Second))
	}
	return reply, nil
}

// failure returns the error of a reply that lacks what was asked for.
func (a *app) failure(reply *issuer.Reply, defect string) error {
	limited := reply.Status == http.StatusForbidden || reply.Status == http.StatusTooManyRequests
	err := reply.Unusable(defect)
	switch fatal := tokensource.IsFatal(err); {
	case !fatal && limited && reply.Header.Get("Retry-After") == "" && reply.Header.Get("X-Ratelimit-Remaining") != "0":
		return tokensource.RetryAfter(err, unstatedPause)
	case fatal && reply.Status == http.StatusUnauthorized:
		return fmt.Errorf("%w; check that the private key is one of app %s's", err, a.id)
	case fatal && reply.Status == http.StatusNotFound:
		return fmt.Errorf("%w; check that %s has an app %s, and that it is installed on %s", err, a.api.Host, a.id, a.owner)
	}
	return err
}
