package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/credfresh/credfresh/internal/lifetime"
	"github.com/credfresh/credfresh/tokensource"
)

// TokenExchange returns a Source that trades a subject token for an access
// token, as in RFC 8693. subjectType is the subject token's type, such as
// "urn:ietf:params:oauth:token-type:jwt". Fields such as audience go in
// [Config.Params].
//
// subject is called at every fetch, so it can return a token that rotates,
// such as the contents of a file. White space around the token is ignored.
// Its errors mean what a Source's do.
func TokenExchange(c Config, subjectType string, subject func(context.Context) (string, error)) tokensource.Source[string] {
	c.Hint = cmp.Or(c.Hint, "provide a new subject token")
	return &tokenExchange{newEndpoint(c), strings.TrimSpace(subjectType), subject}
}

type tokenExchange struct {
	*endpoint
	subjectType string
	subject     func(context.Context) (string, error)
}

func (s *tokenExchange) Token(ctx context.Context) (tokensource.Token[string], error) {
	var none tokensource.Token[string]
	if s.subject == nil || s.subjectType == "" {
		return none, tokensource.Permanent(errors.New("a token exchange needs a subject token and its type"))
	}
	subject, err := s.subject(ctx)
	if err != nil {
		return none, fmt.Errorf("getting the subject token: %w", err)
	}
	if subject = trim(subject); subject == "" {
		return none, errors.New("the subject token is empty") // as a file is while it is rewritten
	}
	got, err := s.request(ctx, url.Values{
		"grant_type":         {"urn:ietf:params:oauth:grant-type:token-exchange"},
		"subject_token":      {subject},
		"subject_token_type": {s.subjectType},
	})
	// Issuers say the same of an expired subject as of a malformed request.
	var denial *replyError
	if errors.As(err, &denial) && denial.saidNo() && !denial.blamesConfig() {
		if exp, _ := lifetime.JWT(subject); !exp.IsZero() && exp.Before(time.Now()) {
			return none, &tokensource.ExpiredTokenError{
				Err:  fmt.Errorf("the subject token expired at %s: %w", exp.UTC().Format("2006-01-02 15:04 UTC"), denial),
				Hint: s.config.Hint,
			}
		}
	}
	return got.access.token(s.config.Hint), err
}

// trim removes what an editor or a shell puts around a token.
func trim(token string) string { return strings.TrimSpace(strings.TrimPrefix(token, "\ufeff")) }
