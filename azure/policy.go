package azure

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"github.com/credfresh/credfresh/internal/peek"
	"github.com/credfresh/credfresh/tokensource"
)

// Policy returns a policy for the PerRetryPolicies of any client that uses c.
// It replaces a token that was refused and replays the request, as
// [tokensource.Call.Report] describes.
//
// A claims challenge, and the word of Resource Manager, Graph, Key Vault,
// Storage, Cosmos DB or Log Analytics that the token has expired, are
// [tokensource.Refused]: if the replay fails too, the call ends in a
// [*tokensource.ExpiredTokenError]. Any other 401, and a 403 that may be about
// the token, are [tokensource.MaybeRefused]: the response then comes back whole.
// So does the refusal of a body that cannot be rewound.
//
// A client's own cache still holds a token that was replaced, so the policy
// puts the current one in each request. It knows the last 16 tokens of each
// Renewer, and leaves alone a request with none of them, such as Key Vault's
// first.
func (c *Credential) Policy() policy.Policy { return replayPolicy{c} }

type replayPolicy struct{ *Credential } // embedded, so that it prints as one

func (c replayPolicy) Do(req *policy.Request) (*http.Response, error) {
	ctx, header := req.Raw().Context(), req.Raw().Header
	scheme, value := authorization(header)
	ours := c.issued.find(value)
	if ours == nil {
		return req.Next()
	}
	call, err := c.group.Renewer(ours.key).Begin(ctx)
	if err != nil {
		return nil, err
	}
	sent, others := ours.value, c.auxiliaryTokens(header)
	for refused := false; ; refused = true {
		if token := call.Token().Value; token != sent {
			sent = token
			header.Set("Authorization", scheme+token)
		}
		if others != nil {
			if err := updateAuxiliary(ctx, header, others, refused); err != nil {
				return nil, err
			}
		}
		resp, err := req.Next()
		if err != nil {
			return nil, err
		}
		if resp.StatusCode != http.StatusUnauthorized && resp.StatusCode != http.StatusForbidden {
			_, _ = call.Report(ctx, nil) // a success has no other outcome
			return resp, nil
		}
		again, err := c.reportRefusal(ctx, &call, ours.key, resp)
		if err != nil {
			runtime.Drain(resp)
			return nil, err
		}
		if !again || !rewind(req) {
			return resp, nil
		}
		runtime.Drain(resp)
	}
}

// reportRefusal tells call what a 401 or 403 says about its token. With neither
// a replay nor an error, resp stands.
func (c *Credential) reportRefusal(ctx context.Context, call *tokensource.Call[string], key tokenKey, resp *http.Response) (again bool, err error) {
	refusal := errChallenged
	if claims := claimsIn(resp); claims != "" && !gotNoToken(resp) {
		defer c.challenges.add(key, claims)()
	} else if refusal = Refusal(resp); refusal == nil {
		return false, nil // which is no proof that the token works
	}
	peek.Buffer(resp) // the replacement may need its connection
	again, err = call.Report(ctx, refusal)
	if errors.Is(err, errUnexplained) && !tokensource.IsFatal(err) && ctx.Err() == nil {
		return false, nil
	}
	return again, err
}

// authorization splits the header into a token and what comes before it.
func authorization(header http.Header) (scheme, token string) {
	if values := header["Authorization"]; len(values) == 1 {
		for _, scheme := range [...]string{"Bearer ", "type=aad&ver=1.0&sig=", "type%3Daad%26ver%3D1.0%26sig%3D"} { // Cosmos DB takes the last two
			if token, ok := strings.CutPrefix(values[0], scheme); ok {
				return scheme, token
			}
		}
	}
	return "", ""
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
