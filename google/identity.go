package google

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"path"
	"strings"

	"github.com/credfresh/credfresh/internal/adc"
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
func (id identity) withUser(user claims) identity {
	if id.kind != adc.User {
		return id
	}
	return identity{id.kind, user.Email, user.Subject}.or(id)
}

// or fills the unknown fields of id from known.
func (id identity) or(known identity) identity {
	return identity{id.kind, cmp.Or(id.name, known.name), cmp.Or(id.subject, known.subject)}
}

// admit returns an error if next, which came from file, is known not to be id.
func (id identity) admit(next identity, file *adc.File) error {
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
	return redact.FirstLine(cmp.Or(id.name, strings.TrimSpace(id.kind+" "+id.subject)), maxQuote)
}

// claims are those that we read from a JWT.
type claims struct {
	Subject string  `json:"sub"`
	Email   string  `json:"email"`
	Expiry  float64 `json:"exp"`
}

// claimsOf checks no signature, and returns no claims for what is not a JWT.
func claimsOf(token string) (c claims) {
	if parts := strings.SplitN(token, ".", 3); len(parts) == 3 {
		payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
		_ = json.Unmarshal(payload, &c)
	}
	return c
}
