package issuer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/credfresh/credfresh/internal/input"
)

// A Reply is an issuer's whole answer. It may hold a token, so it must not be quoted.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte // as UTF-8, with no space around it

	name    string
	cause   func(*Error) error
	fields  map[string]string
	secrets []string // that the issuer could echo
}

// Read reads and closes the body of resp, which answers req. It is for a request
// that an SDK has sent. Its errors are as those of [Client.Do].
func (c Client) Read(req *http.Request, resp *http.Response) (*Reply, error) {
	defer resp.Body.Close()
	body, err := io.ReadAll(limitBody(resp.Body, cmp.Or(c.Limit, DefaultLimit)))
	var oversized oversizedError
	switch {
	case errors.As(err, &oversized):
		return nil, c.Parse(req, resp.StatusCode, resp.Header, nil).Unusable(oversized.Error())
	case err != nil && !json.Valid(body): // if all of it came, it may hold the only copy of a refresh token
		return nil, noReply(req, err)
	}
	return c.Parse(req, resp.StatusCode, resp.Header, body), nil
}

// Parse makes a Reply of what an SDK has kept of one. req and header may be nil.
// secrets are any that req does not show.
func (c Client) Parse(req *http.Request, status int, header http.Header, body []byte, secrets ...string) *Reply {
	body = bytes.TrimSpace([]byte(input.Text(body)))
	r := &Reply{Status: status, Header: header, Body: body, name: cmp.Or(c.Name, "the issuer"), cause: c.Cause, fields: parseFields(body)}
	r.secrets = append(secretsIn(req), secrets...)
	for _, name := range secretFields {
		r.secrets = append(r.secrets, r.fields[name])
	}
	return r
}

// OK reports whether the status is a success.
func (r *Reply) OK() bool { return r.Status/100 == 2 }

// Field returns a string or a number from the JSON object or the form in the
// body, or "". Names match in any case.
func (r *Reply) Field(name string) string { return r.fields[strings.ToLower(name)] }

// parseFields gives the Content-Type no say, since issuers mislabel both JSON and forms.
func parseFields(body []byte) map[string]string {
	if bytes.HasPrefix(body, []byte("{")) {
		return scalarsIn(body)
	}
	fields := map[string]string{}
	// A page with a link in it would parse as a form too.
	if form, err := url.ParseQuery(string(body)); err == nil && !bytes.ContainsAny(body, "<>\" \n") {
		for name := range form {
			fields[strings.ToLower(name)] = form.Get(name)
		}
	}
	return fields
}

func scalarsIn(object json.RawMessage) map[string]string {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(object, &members) // anything else has no fields
	fields := map[string]string{}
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
	return fields
}
