package fakecloud

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

type tokenResponse struct {
	TokenType    string `json:"token_type"`
	AccessToken  string `json:"access_token"`
	ExpiresIn    int    `json:"expires_in"`
	RefreshIn    int    `json:"refresh_in,omitempty"`
	RefreshToken string `json:"refresh_token,omitempty"`
	IDToken      string `json:"id_token,omitempty"`
	ClientInfo   string `json:"client_info,omitempty"`
}

func (i *Issuer) serveToken(w http.ResponseWriter, req *http.Request) {
	if err := req.ParseForm(); err != nil {
		badRequest("invalid_request", 9002313, "Invalid request. Request is malformed or invalid.").write(w)
		return
	}
	i.mu.Lock()
	latency := i.latency
	i.mu.Unlock()
	select {
	case <-time.After(latency):
	case <-req.Context().Done():
		return
	}

	response, failure := i.exchange(req)
	if failure != nil {
		failure.write(w)
		return
	}
	writeJSON(w, http.StatusOK, response)
}

// exchange decides on a token request and records it.
func (i *Issuer) exchange(req *http.Request) (tokenResponse, *Failure) {
	i.mu.Lock()
	defer i.mu.Unlock()

	form := req.PostForm
	grant, failure := i.authenticate(form)
	record := TokenRequest{
		Time: time.Now(), Host: req.Host, Tenant: req.PathValue("tenant"), ClientID: form.Get("client_id"), Grant: grant,
		Scope: cmp.Or(withoutOpenID(form.Get("scope")), form.Get("resource")), Claims: form.Get("claims"), Status: http.StatusOK,
	}
	switch {
	case record.Time.Before(i.outageEnd):
		failure = unavailable
	case i.failure != nil:
		failure = i.failure
	case failure == nil && i.loginEnded:
		failure = endings[grant]
	}
	if failure != nil {
		record.Status = failure.Status
	}
	i.requests = append(i.requests, record)
	if failure != nil {
		return tokenResponse{}, failure
	}
	return i.respond(record, origin(req)+"/"+record.Tenant), nil
}

// respond issues what a granted request earns. The caller holds i.mu.
func (i *Issuer) respond(granted TokenRequest, authority string) tokenResponse {
	tenant := granted.Tenant
	if slices.Contains([]string{"adfs", "common", "organizations"}, tenant) {
		tenant = TenantID
	}
	response := tokenResponse{
		TokenType:   "Bearer",
		AccessToken: i.mint(tenant, granted.ClientID, granted.Scope),
		ExpiresIn:   seconds(i.lifetime),
		RefreshIn:   seconds(i.refreshIn),
	}
	if !granted.Grant.isUser() {
		return response
	}
	response.RefreshToken = rand.Text()
	i.refreshTokens[response.RefreshToken] = true
	response.IDToken = sign(jwt.MapClaims{
		"iss": authority, "aud": granted.ClientID, "sub": ObjectID, "oid": ObjectID, "tid": tenant,
		"upn": Username, "preferred_username": Username,
		"iat": granted.Time.Unix(), "exp": granted.Time.Add(time.Hour).Unix(),
	})
	if granted.Tenant != "adfs" {
		response.ClientInfo = base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"uid":%q,"utid":%q}`, ObjectID, tenant))
	}
	return response
}

func withoutOpenID(scope string) string {
	return strings.Join(slices.DeleteFunc(strings.Fields(scope), func(s string) bool {
		return s == "openid" || s == "profile" || s == "offline_access"
	}), " ")
}
