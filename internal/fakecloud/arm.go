package fakecloud

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// ARM is a Resource Manager that accepts only its [Issuer]'s live tokens.
//
// It lists one subscription and keeps whatever is PUT below it. A resource
// group is ready at once. A provider's resource, such as [ResourceID], takes
// [Options.OperationTime] and is followed through Azure-AsyncOperation.
type ARM struct {
	issuer                      *Issuer
	operationTime, pollInterval time.Duration
	requests, refusals          atomic.Int64

	mu         sync.Mutex          // covers the rest
	resources  map[string]resource // by lower-case ID
	operations []time.Time         // when each ends
}

func newARM(issuer *Issuer, operationTime, pollInterval time.Duration) *ARM {
	return &ARM{issuer: issuer, operationTime: operationTime, pollInterval: pollInterval, resources: map[string]resource{}}
}

// Requests returns how many requests have come, refused ones included.
func (a *ARM) Requests() int { return int(a.requests.Load()) }

// Refusals returns how many requests were answered with a 401.
func (a *ARM) Refusals() int { return int(a.refusals.Load()) }

// Protect counts requests and passes those with a live token on to next.
func (a *ARM) Protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		a.requests.Add(1)
		refusal := a.check(req)
		if refusal == nil {
			next.ServeHTTP(w, req)
			return
		}
		a.refusals.Add(1)
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer authorization_uri="%s/%s", %s`, origin(req), TenantID, refusal.challenge))
		writeError(w, http.StatusUnauthorized, refusal.code, refusal.message)
	})
}

type refusal struct{ code, message, challenge string }

func (a *ARM) check(req *http.Request) *refusal {
	const layout = "1/2/2006 3:04:05 PM"
	bearer, isBearer := strings.CutPrefix(req.Header.Get("Authorization"), "Bearer ")
	token, known := a.issuer.lookUp(bearer)
	switch now := time.Now(); {
	case !isBearer:
		return &refusal{
			"AuthenticationFailed", "Authentication failed. The 'Authorization' header is missing.",
			`error="invalid_token", error_description="The authentication failed because of missing 'Authorization' header."`,
		}
	case !known:
		return &refusal{
			"InvalidAuthenticationToken", "The access token is invalid.",
			`error="invalid_token", error_description="The access token is invalid."`,
		}
	case !now.Before(token.expiry):
		return &refusal{
			"ExpiredAuthenticationToken",
			fmt.Sprintf("The access token expiry UTC time '%s' is earlier than current UTC time '%s'.",
				token.expiry.UTC().Format(layout), now.UTC().Format(layout)),
			`error="invalid_token", error_description="The access token has expired."`,
		}
	case token.challenge != "":
		return &refusal{
			"AuthenticationFailed", "Authentication failed.",
			fmt.Sprintf(`error="insufficient_claims", claims=%q`, base64.StdEncoding.EncodeToString([]byte(token.challenge))),
		}
	}
	return nil
}

func writeError(w http.ResponseWriter, status int, code, message string) {
	writeJSON(w, status, map[string]map[string]string{"error": {"code": code, "message": message}})
}
