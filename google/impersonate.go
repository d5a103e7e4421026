package google

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/credfresh/credfresh/internal/date"
	"github.com/credfresh/credfresh/internal/issuer"
	"github.com/credfresh/credfresh/tokensource"
)

// The methods of the IAM Credentials API, as they end a URL.
const (
	accessMethod = ":generateAccessToken"
	idMethod     = ":generateIdToken"
)

type impersonationRequest struct {
	Delegates    []string `json:"delegates,omitempty"`
	Lifetime     string   `json:"lifetime,omitempty"`
	Scopes       []string `json:"scope,omitempty"`
	Audience     string   `json:"audience,omitempty"`
	IncludeEmail bool     `json:"includeEmail,omitempty"` // IAP needs it
}

// A delegation is a request to act as a service account.
type delegation struct {
	url       string // of the account's accessMethod
	delegates []string
	lifetime  int // in seconds; by default an hour
}

// impersonate trades the token caller for one of a service account.
func (f *fetch) impersonate(ctx context.Context, caller string, d delegation, want tokenKind) (tokensource.Token[string], error) {
	request, field := impersonationRequest{Delegates: d.delegates, Lifetime: fmt.Sprint(cmp.Or(d.lifetime, 3600), "s"), Scopes: want.scopes}, "accessToken"
	if want.audience != "" {
		request, field = impersonationRequest{Delegates: d.delegates, Audience: want.audience, IncludeEmail: true}, "token"
		d.url = strings.TrimSuffix(d.url, accessMethod) + idMethod
	}
	body, _ := json.Marshal(request) // it cannot fail
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, d.url, bytes.NewReader(body))
	if err != nil {
		return tokensource.Token[string]{}, tokensource.Permanent(err)
	}
	req.Header = http.Header{"Authorization": {"Bearer " + caller}, "Content-Type": {"application/json"}}
	reply, err := f.send(req)
	if err != nil {
		return tokensource.Token[string]{}, err
	}
	return tokenIn(reply, reply.Field(field), expiryIn(reply))
}

// expiryIn returns the expiry that the IAM Credentials API states, if it does.
func expiryIn(reply *issuer.Reply) time.Time {
	stated, err := date.Parse(reply.Field("expireTime"))
	if err != nil {
		return time.Time{}
	}
	// That is by Google's clock, and so is the Date, which is rounded down.
	expiry := date.Next(stated.In(time.UTC), time.Now())
	if sent, err := http.ParseTime(reply.Header.Get("Date")); err == nil {
		return time.Now().Add(expiry.Sub(sent) - time.Second)
	}
	return expiry
}
