package vault

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/credfresh/credfresh/tokensource"
)

type loginSource struct {
	credential *Credential
	method     api.AuthMethod
	latest     atomic.Pointer[lease[string]]
}

func (s *loginSource) Token(ctx context.Context) (tokensource.Token[string], error) {
	before := s.latest.Load()
	current, presumedDead, err := s.extend(ctx, before)
	if err == nil && (current == nil || current.nearItsEnd()) {
		successor, loginErr := s.logIn(ctx)
		current, err = current.successorOrSelf(ctx, before, successor, loginErr)
	}
	if err != nil {
		return tokensource.Token[string]{}, err
	}
	if presumedDead { // if a new token fails the same test, then it is the policy
		_, lookup := lookUp(ctx, s.credential.own(current.Value))
		s.credential.lookupForbidden.Store(statusOf(lookup) == http.StatusForbidden)
	}
	s.latest.Store(current)
	return current.Token, nil
}

// extend returns l as it stands afterwards, or nil if it is of no more use. A
// token that works is kept, since each login makes every [Secret] create a user.
func (s *loginSource) extend(ctx context.Context, l *lease[string]) (_ *lease[string], presumedDead bool, _ error) {
	if l == nil {
		return nil, false, nil
	}
	renewal := request{action: "extending the token", method: http.MethodPut, path: "auth/token/renew-self", body: map[string]any{}}
	r, err := renewal.send(ctx, s.credential.own(l.Value))
	switch status := statusOf(err); {
	case err == nil && r.Auth != nil:
		return l.extended(r, r.Auth.LeaseDuration), false, nil
	case status == http.StatusInternalServerError && l.nearItsEnd():
		return l, false, nil // Vault answers so for good once the user's policies have changed
	case err != nil && !tokensource.IsFatal(err):
		return nil, false, err
	case saysInvalidToken(err):
		return nil, false, nil
	case s.credential.seemsDead(ctx, l.Value, err):
		return nil, true, nil
	}
	return l, false, nil // it cannot be extended, and works until it expires
}

func (s *loginSource) logIn(ctx context.Context) (*lease[string], error) {
	if s.method == nil {
		return nil, tokensource.Permanent(errors.New("the auth method is nil"))
	}
	client := s.credential.own("")
	if address, err := url.Parse(client.Address()); err == nil && isInsecure(address) && !s.credential.AllowHTTP {
		return nil, tokensource.Permanent(fmt.Errorf("will not log in to %s by plain HTTP; use https or set Credential.AllowHTTP", address.Host))
	}
	attempt, asked := loginAttempt{ctx: ctx}, time.Now()
	defer attempt.reportPassword(errNoAnswer) // in case the method panics
	client = client.WithRequestCallbacks(attempt.beforeRequest).WithResponseCallbacks(attempt.afterResponse)
	secret, err := s.method.Login(ctx, client)
	if attempt.withheld != nil {
		return nil, attempt.withheld
	}
	err = attempt.outcome(secret, err)
	attempt.reportPassword(err)
	if err != nil {
		return nil, err
	}
	var header http.Header
	if attempt.resp != nil {
		header = attempt.resp.Header
	}
	return newLease(secret.Auth.ClientToken, newReply(secret, header, asked), secret.Auth.LeaseDuration), nil
}

// A loginAttempt watches the requests of an auth method, which tells us neither
// what it sends nor the headers of the reply.
type loginAttempt struct {
	ctx context.Context

	secrets  []string    // for masking
	report   func(error) // set while a password awaits its answer
	withheld error       // why the password was not sent
	resp     *http.Response
}

// passwords is the process's, since all Credentials of one account spend its tries.
var passwords tokensource.PasswordGuard

var errNoAnswer = errors.New("the login had no answer")

func (a *loginAttempt) reportPassword(result error) {
	if a.report != nil {
		a.report(result)
		a.report = nil
	}
}

func (a *loginAttempt) beforeRequest(req *api.Request) {
	var body struct {
		Password, JWT string
		RoleID        string `json:"role_id"`
		SecretID      string `json:"secret_id"`
	}
	_ = json.Unmarshal(req.BodyBytes, &body) // any other body has none of them
	previous := a.resp
	a.resp, a.secrets = nil, append(a.secrets, body.Password, body.SecretID, body.JWT)
	if body.Password+body.SecretID == "" {
		return
	}
	a.reportPassword(tokensource.IssuerError(previous, errors.New("an earlier login failed"))) // for a method that tries again itself
	account := strings.Join([]string{req.URL.String(), req.Headers.Get(api.NamespaceHeaderName), body.RoleID}, "\n")
	if a.report, a.withheld = passwords.Begin(a.ctx, account+"\n"+body.Password+body.SecretID); a.withheld != nil {
		req.Method = "not to be sent" // a callback cannot fail, but net/http refuses to make this request
	}
}

func (a *loginAttempt) afterResponse(resp *api.Response) { a.resp = resp.Response }

// outcome returns the marked error of a login, or nil if it brought a token.
func (a *loginAttempt) outcome(secret *api.Secret, err error) error {
	var marked *oneLineError
	switch {
	case errors.As(err, &marked), tokensource.IsFatal(err):
		return err
	case err != nil:
	case secret != nil && secret.Auth != nil && secret.Auth.MFARequirement != nil && secret.Auth.ClientToken == "":
		return tokensource.Permanent(errors.New("the login needs a second factor; use an auth method that needs no person"))
	case secret == nil || secret.Auth == nil || secret.Auth.ClientToken == "":
		err = errors.New("the reply has no token")
	default:
		return nil
	}
	return issuerError("logging in", a.resp, err, a.secrets...)
}
