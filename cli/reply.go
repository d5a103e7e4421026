package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/credfresh/credfresh/internal/lifetime"
	"github.com/credfresh/credfresh/tokensource"
)

// cacheFloor is the least life that az and gcloud leave in a token they print.
const cacheFloor = 5 * time.Minute

// A replyError says what a command printed in place of a token, without
// quoting any of it.
type replyError string

func (e replyError) Error() string { return string(e) }

const (
	errNothing     replyError = "printed nothing"
	errProse       replyError = "printed text that is not a token"
	errComplaint   replyError = "printed an error message, a web page or a key, which is not a token"
	errBrokenJSON  replyError = "printed broken JSON"
	errErrorObject replyError = "printed an error object"
	errNoToken     replyError = "printed JSON with no access_token, accessToken, token, credential.access_token or status.token"
	errBadToken    replyError = "printed a token that holds spaces, control characters or non-ASCII text"
	errSeveral     replyError = "printed more than one token"
	errCertificate replyError = "printed a client certificate, which is not a bearer token"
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
	case "", "null", "false", `""`, "0":
		return false
	}
	return true
}

// readReply finds the one token in a command's output. Its errors are all of
// type replyError.
func readReply(out output) (reply, error) {
	doc, err := findDocument(out.stdout)
	switch {
	case errors.Is(err, errProse):
		value, err := bareToken(out.stdout)
		return reply{token: tokensource.Token[string]{Value: value}}, err
	case errors.Is(err, errNoToken) && !strings.Contains(strings.ToLower(out.stdout), `token"`):
		// The JSON may be a log line beside a bare token.
		if value, err := bareToken(out.stdout); err == nil {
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
	exp, _ := lifetime.JWT(token.Value)
	if token.Expiry, err = doc.expiry(out, exp); err != nil {
		return reply{}, err
	}
	if token.Expiry.IsZero() && exp.IsZero() && doc.AzToken+doc.Credential.AccessToken != "" {
		token.Expiry, token.ExpiryAssumed = out.started.Add(cacheFloor), true
	}
	return reply{token, doc}, nil
}

// objectStart is how a JSON object begins and a {placeholder} does not.
var objectStart = regexp.MustCompile(`\{\s*(?:["}]|$)`)

// findDocument returns the JSON object in stdout that holds a token. It never
// looks inside another object, whole or broken.
func findDocument(stdout string) (document, error) {
	var found document
	problem := errProse
	for {
		at := objectStart.FindStringIndex(stdout)
		if at == nil {
			break
		}
		decoder := json.NewDecoder(strings.NewReader(stdout[at[0]:]))
		var object json.RawMessage
		if decoder.Decode(&object) != nil {
			return document{}, errBrokenJSON
		}
		stdout = stdout[at[0]+len(object):]

		var doc document
		_ = json.Unmarshal(object, &doc) // a field of another type is skipped, and the rest are read
		switch {
		case doc.isError():
			problem = errErrorObject
		case doc.value() == "" && doc.Status.ClientCertificateData != "":
			problem = errCertificate
		case doc.value() == "":
			if problem == errProse {
				problem = errNoToken
			}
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
