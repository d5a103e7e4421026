package oauth

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/credfresh/credfresh/internal/date"
	"github.com/credfresh/credfresh/tokensource"
)

// maxReply is the size limit of a token reply.
const maxReply = 128 << 10

// A reply is what an issuer granted.
type reply struct {
	access       access
	refreshToken string // empty if none came
}

// parseReply reads the answer to a request that was sent at the time asked.
// Whatever else is wrong with it, a refresh token in it is returned, since the
// issuer has given up the old one.
func parseReply(resp *http.Response, body []byte, asked time.Time, secrets []string) (reply, error) {
	if len(body) > maxReply {
		return reply{}, newReplyError(resp, nil, nil, nil).because(fmt.Sprintf("a reply above the limit of %d KiB", maxReply>>10))
	}
	fields := parseFields(body)
	if resp.StatusCode/100 != 2 {
		return reply{}, newReplyError(resp, body, fields, secrets)
	}
	var got reply
	if wellFormed(fields["refresh_token"]) {
		got.refreshToken = fields["refresh_token"]
	}
	lifetime, unreadable := date.Lifetime(fields["expires_in"], asked)
	switch {
	case fields["access_token"] == "":
		return got, newReplyError(resp, body, fields, secrets)
	case !wellFormed(fields["access_token"]):
		return got, newReplyError(resp, nil, nil, nil).because("an access token that cannot go in a header")
	case errors.Is(unreadable, date.ErrNegative): // any other is an unknown lifetime
		return got, newReplyError(resp, nil, nil, nil).because("a negative expires_in")
	}
	if err := checkType(fields["token_type"]); err != nil {
		return got, err
	}
	got.access = access{Token: fields["access_token"], FetchedAt: asked}
	if lifetime > 0 {
		got.access.Expiry = asked.Add(lifetime)
	}
	if hint, _ := date.Lifetime(fields["refresh_in"], asked); hint > 0 {
		got.access.RenewAt = asked.Add(hint)
	}
	return got, nil
}

// parseFields returns the strings and numbers in a JSON object or a form, with
// their names in lower case. Issuers mislabel both, so the Content-Type has no say.
func parseFields(body []byte) map[string]string {
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff")))
	fields := map[string]string{}
	if bytes.HasPrefix(body, []byte("{")) {
		addScalars(fields, body)
		return fields
	}
	// A page with a link in it would parse as a form too.
	if form, err := url.ParseQuery(string(body)); err == nil && !bytes.ContainsAny(body, "<>\" \n") {
		for name := range form {
			fields[strings.ToLower(name)] = form.Get(name)
		}
	}
	return fields
}

// nestedError returns the object that some issuers give as their error, or the
// first in their list of errors. It is nil if there is none.
func nestedError(body []byte) json.RawMessage {
	var outer struct {
		Error  json.RawMessage
		Errors []json.RawMessage
	}
	_ = json.Unmarshal(body, &outer) // a field of another type is skipped
	if len(outer.Errors) > 0 && !bytes.HasPrefix(outer.Error, []byte("{")) {
		return outer.Errors[0]
	}
	return outer.Error
}

func addScalars(fields map[string]string, object json.RawMessage) {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(object, &members) // anything else has no fields
	for name, raw := range members {
		var text string
		var number json.Number
		if json.Unmarshal(raw, &text) != nil && json.Unmarshal(raw, &number) == nil {
			text = number.String()
		}
		if lower := strings.ToLower(name); text != "" && (lower == name || members[lower] == nil) {
			fields[lower] = text
		}
	}
}

// wellFormed reports whether token survives a header and a JSON file unchanged.
func wellFormed(token string) bool {
	return token != "" && utf8.ValidString(token) && !strings.ContainsFunc(token, unicode.IsControl)
}

// checkType refuses the types of token that are known not to work as bearer
// tokens. Issuers have many other names for those that do.
func checkType(tokenType string) error {
	switch name := strings.ToLower(tokenType); name {
	case "basic", "dpop", "mac", "pop":
		return tokensource.Permanent(errors.New("the issuer gave a " + name + " token, and only bearer tokens are supported"))
	}
	return nil
}
