package google

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/credfresh/credfresh/internal/adc"
	"github.com/credfresh/credfresh/internal/jwt"
	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/tokensource"
)

// An identity is who a token acts as. A field is empty if it is unknown.
type identity struct {
	kind    string // a type of file; any service account is an adc.Key
	name    string // an email address, or a federation's audience
	subject string // a user's ID, which outlasts a change of address
}

func identityOf(file *adc.File) identity {
	switch {
	case file == nil:
		return identity{kind: "metadata"}
	case file.Type == adc.Key:
		return identity{kind: adc.Key, name: file.ClientEmail}
	case file.Type == adc.User:
		return identity{kind: adc.User, name: file.Account()}
	case impersonates(file):
		account, _, _ := strings.Cut(path.Base(file.ImpersonationURL), ":")
		return identity{kind: adc.Key, name: account}
	default:
		return identity{kind: file.Type, name: file.Audience}
	}
}

// withUser adds what the issuer said of a user.
func (id identity) withUser(user jwt.Claims) identity {
	if id.kind != adc.User && id.kind != adc.WorkforceUser {
		return id
	}
	return identity{id.kind, user.Email, user.Subject}.filledFrom(id)
}

// filledFrom fills the unknown fields of id from known.
func (id identity) filledFrom(known identity) identity {
	return identity{id.kind, cmp.Or(id.name, known.name), cmp.Or(id.subject, known.subject)}
}

// checkSame returns an error if next, which came from file, is known not to be id.
func (id identity) checkSame(next identity, file *adc.File) error {
	differ := func(a, b string) bool { return a != "" && b != "" && !strings.EqualFold(a, b) }
	other := differ(id.name, next.name)
	if id.subject != "" && next.subject != "" {
		other = id.subject != next.subject
	}
	if file == nil || !other && !differ(id.kind, next.kind) {
		return nil
	}
	return tokensource.Permanent(fmt.Errorf("%s is for %s and not %s", file.Name, next, id))
}

func (id identity) String() string {
	if id.kind == adc.WorkforceUser {
		id.name = cmp.Or(id.subject, id.name) // its audience is the whole pool's
	}
	return redact.FirstLine(cmp.Or(id.name, strings.TrimSpace(id.kind+" "+id.subject)), maxQuote)
}

// workforceUser asks whose token is, which came from a workforce user's file.
func (f *fetch) workforceUser(ctx context.Context, file *adc.File, token string) (string, error) {
	form := url.Values{"token": {token}, "token_type_hint": {"urn:ietf:params:oauth:token-type:access_token"}}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, file.TokenInfoURL, strings.NewReader(form.Encode()))
	if err != nil {
		return "", tokensource.Permanent(errors.New(`its "token_info_url" is not a URL`))
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	req.SetBasicAuth(file.ClientID, file.ClientSecret)
	reply, err := f.send(req)
	if err != nil {
		return "", err
	}
	if user := reply.Field("username"); reply.OK() && user != "" {
		return user, nil
	}
	return "", reply.Unusable("no username")
}
