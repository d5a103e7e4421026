package google

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"time"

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

// impersonate trades the token caller for one of the service account at url.
func (f *fetch) impersonate(ctx context.Context, caller, url string, delegates []string, want purpose) (tokensource.Token[string], error) {
	request := impersonationRequest{Delegates: delegates, Lifetime: "3600s", Scopes: want.scopes}
	if want.audience != "" {
		request = impersonationRequest{Delegates: delegates, Audience: want.audience, IncludeEmail: true}
		url = strings.TrimSuffix(url, accessMethod) + idMethod
	}
	body, _ := json.Marshal(request) // it cannot fail
	r := &recorder{ctx: ctx, base: f.config.transport()}
	header := http.Header{"Authorization": {"Bearer " + caller}, "Content-Type": {"application/json"}}
	if err := r.send(http.MethodPost, url, header, bytes.NewReader(body)); err != nil {
		return tokensource.Token[string]{}, err
	}
	if want.audience != "" {
		return r.token(r.reply.IAMIDToken, time.Time{})
	}
	return r.token(r.reply.IAMAccessToken, time.Time{})
}
