package oauth_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
)

// A reply is what an issuer sends. In a grant, ACCESS and REFRESH stand for the tokens.
type reply struct {
	status            int
	contentType, body string
}

const (
	jsonType = "application/json"
	formType = "application/x-www-form-urlencoded"
	pageType = "text/html"
)

var statuses = []int{200, 400, 401, 403, 404, 408, 429, 500, 502, 503}

// errorBodies are sent with each of the statuses.
var errorBodies = []reply{
	{0, jsonType, `{"error":"invalid_client"}`},
	{0, jsonType, `{"error":"invalid_request","error_description":"client_id is missing"}`},
	{0, jsonType, `{"error":"invalid_grant"}`},
	{0, jsonType, `{"error":"invalid_token"}`},
	{0, jsonType, `{"error":"unauthorized"}`},
	{0, jsonType, `{"error":"temporarily_unavailable"}`},
	{0, jsonType, `{"status":400,"message":"missing client id"}`},
	{0, jsonType, `{"error":{"code":401,"message":"No."}}`},
	{0, jsonType, `{"errors":[{"errorType":"invalid_client"}],"success":false}`},
	{0, formType, `error=incorrect_client_credentials`},
	{0, "text/plain", "Bad credentials"},
	{0, pageType, "<html><body>Not now</body></html>"},
	{0, "", ""},
}

var grants = []reply{
	{200, jsonType, `{"access_token":"ACCESS","refresh_token":"REFRESH","token_type":"Bearer","expires_in":3600}`},
	{200, jsonType, `{"access_token":"ACCESS","refresh_token":"REFRESH","token_type":"bearer","expires_in":"3600","scope":"a b"}`},
	{201, jsonType + "; charset=utf-8", `{"access_token":"ACCESS","refresh_token":"REFRESH"}`},
	{200, jsonType, `{"Access_Token":"ACCESS","Refresh_Token":"REFRESH","Expires_In":3600}`},
	{200, pageType, `{"access_token":"ACCESS","refresh_token":"REFRESH","token_type":"JWT","expires_in":null}`},
	{200, jsonType, `{"access_token":"ACCESS","refresh_token":"REFRESH","expires_in":99999999999}`},
	{200, formType, `access_token=ACCESS&refresh_token=REFRESH&expires_in=3600`},
	{200, "text/plain", `access_token=ACCESS&refresh_token=REFRESH&scope=a+b`},
}

// A dialect is where an issuer looks for the client.
type dialect string

const (
	header    dialect = "header"
	rawHeader dialect = "unescaped header"
	form      dialect = "form"
	either    dialect = "header or form"
)

// An issuer plays one scenario in memory. It rotates refresh tokens.
type issuer struct {
	scenario
	requests, rotations int
}

func (i *issuer) RoundTrip(req *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	answer := i.answer(req)
	w.Header().Set("Content-Type", answer.contentType)
	w.Header().Set("Location", "https://issuer.invalid/moved")
	w.WriteHeader(answer.status)
	_, _ = io.WriteString(w, answer.body)
	return w.Result(), nil
}

func (i *issuer) answer(req *http.Request) reply {
	_ = req.ParseForm()
	switch i.requests++; {
	case i.requests <= i.faults && req.URL.Path != "/moved":
		return i.fault
	case !i.knowsClient(req):
		return i.wrongStyle
	case i.refresh && req.PostForm.Get("refresh_token") != fmt.Sprint("refresh", i.rotations):
		return reply{400, jsonType, `{"error":"invalid_grant"}`}
	case i.refresh && req.PostForm.Has("scope"):
		return reply{400, jsonType, `{"error":"invalid_request","error_description":"scope is not supported"}`}
	}
	i.rotations++

	// The access token tells what was asked for, so that equal tokens mean equal requests.
	req.PostForm.Del("client_id")
	req.PostForm.Del("client_secret")
	granted := cmp.Or(i.grant, grants[0])
	granted.body = strings.NewReplacer("ACCESS", fmt.Sprintf("%x", req.PostForm.Encode()), "REFRESH", fmt.Sprint("refresh", i.rotations)).Replace(granted.body)
	return granted
}

func (i *issuer) knowsClient(req *http.Request) bool {
	id, secret, basic := req.BasicAuth()
	switch {
	case i.dialect == form, i.dialect == either && !basic:
		id, secret = req.PostForm.Get("client_id"), req.PostForm.Get("client_secret")
	case i.dialect != rawHeader:
		id, _ = url.QueryUnescape(id)
		secret, _ = url.QueryUnescape(secret)
	}
	return id == clientID && secret == i.secret
}
