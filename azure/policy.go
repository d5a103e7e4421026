package azure

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"github.com/credfresh/credfresh/tokensource"
)

// Policy returns a policy for the PerRetryPolicies of any client that uses c.
//
// When Resource Manager, Graph, Key Vault, Storage or Log Analytics refuses a
// token as expired or asks for further claims, the policy replaces the token
// and replays the request once. If that fails, the call ends in a
// [*tokensource.ExpiredTokenError]. Any other response comes back whole, as Key
// Vault's first challenge must, and a request that carries no token of c's is
// left alone.
func (c *Credential) Policy() policy.Policy { return policyFunc(c.replay) }

type policyFunc func(*policy.Request) (*http.Response, error)

func (f policyFunc) Do(req *policy.Request) (*http.Response, error) { return f(req) }

// These end a Renewer's Do with a response that stands as the answer, and
// keep it from counting as proof that the token works.
var (
	errStands   = errors.New("the response stands")
	errDoubtful = errors.New("the response may be about an expired token")
)

func (c *Credential) replay(req *policy.Request) (*http.Response, error) {
	x := exchange{req: req}
	if values := req.Raw().Header["Authorization"]; len(values) == 1 {
		x.token, _ = strings.CutPrefix(values[0], "Bearer ")
	}
	s := c.slots.owner(x.token)
	if s == nil {
		return req.Next()
	}
	x.source, x.others = s.source, c.auxiliaryTokens(req.Raw().Header)
	defer x.dropClaims()

	ctx := req.Raw().Context()
	err := s.renewer.Do(ctx, x.send)
	if err == nil {
		return x.resp, nil
	}
	if errors.Is(err, errDoubtful) && x.sends == 1 {
		next, failure := s.renewer.Replace(ctx, tokensource.Token[string]{Value: x.token})
		if failure == nil && next.Value != x.token {
			err = x.send(ctx, next)
		}
	}
	if err == nil || errors.Is(err, errStands) || errors.Is(err, errDoubtful) {
		return x.resp, nil
	}
	runtime.Drain(x.resp)
	return nil, err
}

// An exchange is one request on its way through the policy.
type exchange struct {
	source   *source
	others   []auxiliaryToken
	req      *policy.Request
	token    string // the one in req's header
	sends    int
	resp     *http.Response // the latest
	withdraw func()         // set while it waits for a token with the claims of resp
}

// send sends the request with token and says what the response amounts to.
func (x *exchange) send(ctx context.Context, token tokensource.Token[string]) (err error) {
	if x.sends++; x.sends > 1 {
		x.dropClaims()
		if !rewind(x.req) {
			return errStands
		}
		runtime.Drain(x.resp)
	}
	// The client never saw a refusal that was replayed, so its cache may offer
	// a dead token for a long time yet.
	if token.Value != x.token {
		x.token = token.Value
		x.req.Raw().Header.Set("Authorization", "Bearer "+token.Value)
	}
	if err := updateAuxiliary(ctx, x.req.Raw().Header, x.others, x.sends > 1); err != nil {
		return err
	}
	if x.resp, err = x.req.Next(); err != nil {
		return err
	}
	if err = verdict(x.resp); errors.Is(err, errChallenged) {
		x.withdraw = x.source.demand(claimsIn(x.resp))
	}
	return err
}

func (x *exchange) dropClaims() {
	if x.withdraw != nil {
		x.withdraw()
		x.withdraw = nil
	}
}

// rewind readies req's body to be sent again, and reports whether it could.
func rewind(req *policy.Request) bool {
	raw := req.Raw()
	body := raw.Body
	if req.Body() == nil {
		return body == nil || body == http.NoBody
	}
	// RewindBody drops the wrapper with which the retry policy keeps the
	// transport from closing a body that a later try may need.
	err := req.RewindBody()
	raw.Body = body
	return err == nil
}
