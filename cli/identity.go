package cli

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"unicode"

	"github.com/credfresh/credfresh/internal/jwt"
	"github.com/credfresh/credfresh/tokensource"
)

// An identity is whose a token is. Any field may be unknown.
type identity struct {
	tenant, subscription string // Azure
	configuration        string // gcloud
	principal            string // Entra's object ID, or gcloud's account
	impersonated         string // gcloud
}

// A pin keeps a tool on the identity of the first token that it gave.
type pin struct {
	mu    sync.Mutex
	first *identity // nil before the first token
}

func (p *pin) get() *identity {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.first
}

// hold pins who, if nobody is pinned yet, and returns whoever is.
func (p *pin) hold(who identity) identity {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.first == nil {
		p.first = &who
	}
	return *p.first
}

// fetch runs program and returns its token, if that is the pinned identity's.
// An identity that whose refuses is not pinned.
func (p *pin) fetch(ctx context.Context, program Program, whose func(reply) (identity, error)) (tokensource.Token[string], error) {
	out, err := program.run(ctx, p.get() != nil)
	if err != nil {
		return tokensource.Token[string]{}, err
	}
	r, err := readReply(out)
	if err != nil {
		return tokensource.Token[string]{}, program.unreadable(err, out, p.get() != nil)
	}
	who, err := whose(r)
	if err != nil {
		return tokensource.Token[string]{}, err
	}
	if what := p.hold(who).difference(who); what != "" {
		return tokensource.Token[string]{}, &tokensource.ExpiredTokenError{
			Err:  fmt.Errorf("%s is now logged in with another %s than at first", program.base(), what),
			Hint: program.hint() + " with the account that the job began with",
		}
	}
	r.token.Hint = program.hint()
	return r.token, nil
}

// difference names what has changed between two identities, if anything has.
func (a identity) difference(b identity) string {
	differ := func(x, y string) bool { return x != "" && y != "" && !strings.EqualFold(x, y) }
	switch {
	case differ(a.tenant, b.tenant):
		return "tenant"
	case differ(a.principal, b.principal):
		return "account"
	case a.impersonated != b.impersonated:
		return "impersonated service account"
	}
	return ""
}

// entraIdentity reads the claims of a token from Microsoft Entra. Not all of
// them are JWTs, and the identity of the others is unknown.
func entraIdentity(token string) identity {
	claims := jwt.Read(token)
	return identity{tenant: claims.Tenant, principal: claims.ObjectID}
}

// checkValues refuses what a tool would take for more than a value: a flag or,
// for az, the name of a file to read.
func checkValues(values ...string) error {
	for _, value := range values {
		if strings.HasPrefix(value, "-") || strings.HasPrefix(value, "@") || strings.Contains(value, "=@") ||
			strings.ContainsFunc(value, unicode.IsControl) {
			return tokensource.Permanent(fmt.Errorf(`the option %q begins with "-" or "@", or holds "=@" or a control character`, value))
		}
	}
	return nil
}
