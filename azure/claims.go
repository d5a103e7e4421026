package azure

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"sync"

	"github.com/credfresh/credfresh/tokensource"
)

// A claims challenge is a refusal like any other, so the Renewer shares
// and limits the fetches that answer it. The claims reach those fetches
// through challenges.

var errChallenged = tokensource.Refused(errors.New("401 insufficient_claims"))

var claimsParameter = regexp.MustCompile(`\bclaims="([^"]+)"`)

// claimsIn returns the claims that resp asks for, if any.
func claimsIn(resp *http.Response) string {
	if resp.StatusCode != http.StatusUnauthorized {
		return ""
	}
	for _, challenge := range resp.Header.Values("WWW-Authenticate") {
		match := claimsParameter.FindStringSubmatch(challenge)
		if match == nil || !strings.Contains(challenge, `error="insufficient_claims"`) {
			continue
		}
		if claims, err := base64.StdEncoding.DecodeString(match[1]); err == nil {
			return string(claims)
		}
	}
	return ""
}

// tokenWith returns a token that was fetched with claims. It does not know
// which token was challenged, so it assumes that it was the latest.
func (c *Credential) tokenWith(ctx context.Context, key tokenKey, claims string) (tokensource.Token[string], error) {
	defer c.challenges.add(key, claims)()
	renewer, challenged := c.group.Renewer(key), c.issued.latest(key)
	hasClaims := func(token tokensource.Token[string]) bool {
		return c.issued.latest(key) == issuedToken{token.Value, claims}
	}
	if challenged.claims == claims {
		// The latest token may be just what this caller needs, so it will do if
		// the Renewer is past its limit of replacements.
		if token, err := renewer.Replace(ctx, tokensource.Token[string]{Value: challenged.value}); err == nil && hasClaims(token) {
			return token, nil
		}
	}

	// A replacement may have been fetched for another caller, without these
	// claims. The challenge then holds for it too.
	answers := func(token tokensource.Token[string]) bool { return token.Value != challenged.value && hasClaims(token) }
	for {
		call, err := renewer.Begin(ctx)
		if err == nil && !answers(call.Token()) {
			_, err = call.Report(ctx, errChallenged)
		}
		if err != nil || answers(call.Token()) {
			return call.Token(), err
		}
	}
}

// challenges holds the claims that callers are waiting for. The zero value is ready.
type challenges struct {
	mu      sync.Mutex
	waiting map[tokenKey]map[string]int // how many callers wait for each set of claims
}

// add makes key's fetches carry claims until remove is called. They must not
// outlast the caller, since claims that cannot be met would fail every renewal.
func (c *challenges) add(key tokenKey, claims string) (remove func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting == nil {
		c.waiting = map[tokenKey]map[string]int{}
	}
	if c.waiting[key] == nil {
		c.waiting[key] = map[string]int{}
	}
	callers := c.waiting[key]
	callers[claims]++
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if callers[claims]--; callers[claims] == 0 {
			delete(callers, claims)
		}
		if len(callers) == 0 {
			delete(c.waiting, key)
		}
	}
}

// pending returns claims that a caller waits for, if any. Those just served
// come last.
func (c *challenges) pending(key tokenKey, served string) (claims string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for claims = range c.waiting[key] {
		if claims != served {
			break
		}
	}
	return claims
}
