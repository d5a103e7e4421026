package azure

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"regexp"
	"strings"

	"github.com/credfresh/credfresh/tokensource"
)

// A claims challenge is a refusal like any other, so the slot's Renewer shares
// and limits the fetches that answer it. The claims reach those fetches
// through source.demand.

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
func (s *slot) tokenWith(ctx context.Context, claims string) (tokensource.Token[string], error) {
	defer s.source.demand(claims)()
	before := s.source.latest()
	if before.claims == claims {
		// The latest token may be just what this caller needs, so it will do if
		// the Renewer is past its limit of replacements.
		token, err := s.renewer.Replace(ctx, tokensource.Token[string]{Value: before.token})
		if err == nil && s.source.latest() == (fetched{token.Value, claims}) {
			return token, nil
		}
	}

	// A replacement may have been fetched for another caller, without these
	// claims. It is then refused in its turn.
	for {
		var answer tokensource.Token[string]
		refused := false
		err := s.renewer.Do(ctx, func(_ context.Context, token tokensource.Token[string]) error {
			if token.Value != before.token && s.source.latest() == (fetched{token.Value, claims}) {
				answer = token
			} else if !refused {
				refused = true
				return errChallenged
			}
			return errStands
		})
		switch {
		case answer.Value != "":
			return answer, nil
		case !errors.Is(err, errStands):
			return answer, err
		}
	}
}
