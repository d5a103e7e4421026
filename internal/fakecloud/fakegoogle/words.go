package fakegoogle

import (
	"io"
	"net/http"
	"strings"
)

// A Reply is a canned answer. It is labelled as JSON or HTML if it looks so.
type Reply struct {
	Status int
	Body   string
	Header http.Header
}

// Google's words, as its users have quoted them in public. None was recorded
// by us against Google itself.
var (
	// LoginEnded is what gcloud prints for a revoked or lapsed refresh token.
	LoginEnded = Reply{Status: 400, Body: `{"error":"invalid_grant","error_description":"Token has been expired or revoked."}`}

	// Reauthenticate is from anthropics/blobfile#2, and its subtype from
	// google-auth-library-python's reauth.py.
	Reauthenticate = Reply{Status: 400, Body: `{"error":"invalid_grant","error_description":"reauth related error (invalid_rapt)","error_subtype":"invalid_rapt"}`}

	// BadSignature is from googleapis/google-cloud-python#10004.
	BadSignature = Reply{Status: 400, Body: `{"error":"invalid_grant","error_description":"Invalid JWT Signature."}`}

	// noScope answers a key that asks for neither scopes nor an audience.
	noScope = Reply{Status: 400, Body: `{"error":"invalid_scope","error_description":"Invalid OAuth scope or ID token audience provided."}`}

	// StaleAssertion is the Security Token Service's, as gcloud prints it.
	StaleAssertion = Reply{Status: 400, Body: `{"error":"invalid_grant","error_description":"ID Token issued at 1713260741 is stale to sign-in."}`}

	// MayNotImpersonate is from google-github-actions/auth#340.
	MayNotImpersonate = Reply{Status: 403, Body: `{"error":{"code":403,"message":"Permission 'iam.serviceAccounts.getAccessToken' denied on resource (or it may not exist).","status":"PERMISSION_DENIED",` +
		`"details":[{"@type":"type.googleapis.com/google.rpc.ErrorInfo","reason":"IAM_PERMISSION_DENIED","domain":"iam.googleapis.com"}]}}`}

	// tokenExpired is as Cloud KMS and Text-to-Speech answer.
	tokenExpired = Reply{Status: 401, Body: `{"error":{"code":401,"message":"` + Unauthenticated + `","status":"UNAUTHENTICATED",` +
		`"details":[{"@type":"type.googleapis.com/google.rpc.ErrorInfo","reason":"ACCESS_TOKEN_EXPIRED","domain":"googleapis.com"}]}}`}

	// tokenInvalid has no reason, as in hashicorp/terraform-provider-google#8521.
	tokenInvalid = Reply{Status: 401, Body: `{"error":{"code":401,"message":"` + Unauthenticated + `","status":"UNAUTHENTICATED"}}`}
)

// Unauthenticated is an API's message for a token that it does not accept.
const Unauthenticated = "Request had invalid authentication credentials. Expected OAuth 2 access token, login cookie or other valid " +
	"authentication credential. See https://developers.google.com/identity/sign-in/web/devconsole-project."

func (r Reply) write(w http.ResponseWriter) {
	switch {
	case strings.HasPrefix(r.Body, "{"):
		w.Header().Set("Content-Type", "application/json; charset=utf-8")
	case strings.HasPrefix(r.Body, "<"):
		w.Header().Set("Content-Type", "text/html; charset=UTF-8")
	}
	for name, values := range r.Header {
		w.Header()[name] = values
	}
	w.WriteHeader(r.Status)
	_, _ = io.WriteString(w, r.Body) // the client may have gone
}
