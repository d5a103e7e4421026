package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/credfresh/credfresh/internal/jwt"
	"github.com/credfresh/credfresh/internal/pattern"
	"github.com/credfresh/credfresh/tokensource"
)

// cacheFloor is the least life that az and gcloud leave in a token they print.
const cacheFloor = 5 * time.Minute

// A replyError says what a command printed in place of a token, without
// quoting any of it.
type replyError string

func (e replyError) Error() string { return string(e) }

const (
	errNothing      replyError = "printed nothing"
	errProse        replyError = "printed text that is not a token"
	errShortWord    replyError = "printed a short word or number, which is not a token; if it is one, print it as the access_token of a JSON object"
	errPlaceholder  replyError = "printed a placeholder, which is not a token"
	errSecureString replyError = "printed a PowerShell SecureString, which is not a token; pass it through ConvertFrom-SecureString -AsPlainText"
	errComplaint    replyError = "printed an error message, a web page or a key, which is not a token"
	errBrokenJSON   replyError = "printed broken JSON"
	errErrorObject  replyError = "printed an error object"
	errNoToken      replyError = "printed JSON with no access_token, accessToken, token, credential.access_token or status.token"
	errBadToken     replyError = "printed a token that holds spaces, control characters or non-ASCII text"
	errSeveral      replyError = "printed more than one token"
	errCertificate  replyError = "printed a client certificate, which is not a bearer token"
)

// A reply is a token and what the tool said about whose it is.
type reply struct {
	token tokensource.Token[string]
	document
}

// A document has the fields of every known format. Names match in any case.
type document struct {
	OAuthToken text `json:"access_token"`
	AzToken    text `json:"accessToken"`
	Token      text // azd and Azure PowerShell
	Error      json.RawMessage
	expiryFields

	Tenant, Subscription text // az

	Credential struct { // gcloud
		AccessToken text   `json:"access_token"`
		TokenExpiry scalar `json:"token_expiry"`
	}
	Configuration struct { // gcloud
		Name       text `json:"active_configuration"`
		Properties struct {
			Core struct{ Account text }
			Auth struct {
				Impersonate text `json:"impersonate_service_account"`
			}
		}
	}

	Status struct { // Kubernetes
		Token, ClientCertificateData text
		ExpirationTimestamp          scalar
	}
}

// text is a JSON string. Any other value reads as empty, since another format
// may use the same name for something else.
type text string

func (t *text) UnmarshalJSON(value []byte) error {
	_ = json.Unmarshal(value, (*string)(t))
	return nil
}

func (d document) value() string {
	return strings.TrimSpace(string(cmp.Or(d.OAuthToken, d.AzToken, d.Credential.AccessToken, d.Status.Token, d.Token)))
}

func (d document) isError() bool {
	switch string(d.Error) {
	case "", "null", "false", `""`, "0", "{}", "[]":
		return false
	}
	return true
}

// plainCode matches a few words such as invalid_client, which cannot be a secret.
var plainCode = pattern.Lazy(`^"((?:[A-Z]?[a-z]{2,15}[_.-]?){1,6})"$`)

// errorCode returns the code in d's error, ready to follow errErrorObject, if it has one.
func (d document) errorCode() replyError {
	var nested struct{ Code json.RawMessage }
	_ = json.Unmarshal(d.Error, &nested) // most are strings
	if code := plainCode().FindStringSubmatch(cmp.Or(string(nested.Code), string(d.Error))); code != nil {
		return replyError(" (" + code[1] + ")")
	}
	return ""
}

// readReply finds the one token in a command's output. Its errors are all of
// type replyError.
func readReply(out output) (reply, error) {
	r, err := findReply(out)
	if secureString().MatchString(r.token.Value) || err != nil && secureString().MatchString(out.stdout) {
		return reply{}, errSecureString
	}
	return r, err
}

// secureString is how PowerShell prints a token that it hides, as text and as JSON.
var secureString = pattern.Lazy(`System\.Security\.SecureString|"Token"\s*:\s*\{\s*"Length"`)

func findReply(out output) (reply, error) {
	objects, prose, err := splitObjects(out.stdout)
	if err != nil {
		return reply{}, err
	}
	if len(objects) == 0 {
		value, err := bareToken(prose)
		return reply{token: tokensource.Token[string]{Value: value}}, err
	}
	doc, err := findDocument(objects)
	if errors.Is(err, errNoToken) && !tokenField().MatchString(out.stdout) {
		// The JSON may be a log line beside a bare token.
		if value, err := bareToken(prose); err == nil {
			return reply{token: tokensource.Token[string]{Value: value}}, nil
		}
	}
	if err != nil {
		return reply{}, err
	}

	token := tokensource.Token[string]{Value: doc.value()}
	if strings.ContainsFunc(token.Value, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return reply{}, errBadToken
	}
	claims := jwt.Read(token.Value)
	exp, iat := claims.Expiry, claims.IssuedAt
	if token.Expiry, err = doc.expiry(out, exp, iat); err != nil {
		return reply{}, err
	}
	if token.Expiry.IsZero() && exp.IsZero() && doc.AzToken+doc.Credential.AccessToken != "" {
		token.Expiry, token.ExpiryAssumed = out.started.Add(cacheFloor), true
	}
	return reply{token, doc}, nil
}

var (
	// objectStart is how a JSON object begins and a {placeholder} does not.
	objectStart = pattern.Lazy(`\{\s*(?:["}]|$)`)

	// tokenField shows that an object is a reply and not a log line.
	tokenField = pattern.Lazy(`(?i)token"\s*:`)
)

// splitObjects returns the outermost JSON objects in stdout, and the rest of
// it with "{}" in place of each.
func splitObjects(stdout string) (objects []json.RawMessage, prose string, err error) {
	var between []string
	for at := objectStart().FindStringIndex(stdout); at != nil; at = objectStart().FindStringIndex(stdout) {
		var object json.RawMessage
		if json.NewDecoder(strings.NewReader(stdout[at[0]:])).Decode(&object) != nil {
			return nil, "", errBrokenJSON
		}
		objects, between = append(objects, object), append(between, stdout[:at[0]])
		stdout = stdout[at[0]+len(object):]
	}
	return objects, strings.Join(append(between, stdout), "{}"), nil
}

// findDocument returns the one of objects that holds a token.
func findDocument(objects []json.RawMessage) (document, error) {
	var found document
	problem := errNoToken
	for _, object := range objects {
		var doc document
		_ = json.Unmarshal(object, &doc) // a field of another type is skipped, and the rest are read
		switch {
		case doc.isError():
			problem = errErrorObject + doc.errorCode()
		case doc.value() == "" && doc.Status.ClientCertificateData != "":
			problem = errCertificate
		case doc.value() == "":
		case found.value() != "" && found.value() != doc.value():
			return document{}, errSeveral
		default:
			found = doc
		}
	}
	if found.value() == "" {
		return document{}, problem
	}
	return found, nil
}
