package oauth

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/credfresh/credfresh/internal/date"
	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/tokensource"
)

// A verdict is what an error code means.
type verdict int

const (
	passing   verdict = iota // try again; any code not listed
	ended                    // a person must log in again
	mistaken                 // the configuration is wrong
	badClient                // so is it here, perhaps only in where the secret went
)

var verdicts = map[string]verdict{
	"invalid_grant":         ended,
	"consent_required":      ended, // these three are OpenID Connect's
	"interaction_required":  ended,
	"login_required":        ended,
	"bad_refresh_token":     ended, // GitHub
	"invalid_refresh_token": ended, // Slack

	"access_denied":          mistaken,
	"invalid_resource":       mistaken, // Microsoft Entra
	"invalid_scope":          mistaken,
	"invalid_target":         mistaken,
	"unsupported_grant_type": mistaken,

	"incorrect_client_credentials": badClient, // GitHub
	"invalid_client":               badClient,
	"invalid_request":              badClient,
	"unauthorized_client":          badClient,
}

// maxQuote is how many bytes of each of an issuer's texts an error repeats.
const maxQuote = 300

// A refusal is a reply that brought no token. It keeps nothing of the body
// but the error's code and description, masked and cut short.
type refusal struct {
	status      int
	code        string
	description string
	pause       time.Duration // from Retry-After
}

func newRefusal(resp *http.Response, fields map[string]string, secrets []string) *refusal {
	secrets = append(slices.Clip(secrets), fields["access_token"], fields["refresh_token"], fields["id_token"])
	r := &refusal{status: resp.StatusCode, code: redact.FirstLine(fields["error"], maxQuote, secrets...), pause: retryAfter(resp.Header)}
	if r.code != "" {
		r.description = redact.FirstLine(fields["error_description"], maxQuote, secrets...)
	}
	return r
}

// because says what was wrong with a reply that names no error itself.
func (r *refusal) because(description string) *refusal {
	r.description = description
	return r
}

func (r *refusal) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("the issuer answered %d %s", r.status, http.StatusText(r.status)))
	switch {
	case r.code != "" && r.description != "":
		return fmt.Sprintf("%s: %s (%s)", text, r.code, r.description)
	case r.code != "":
		return text + ": " + r.code
	case r.status/100 == 3:
		return text + ", and a token request follows no redirect"
	default:
		return text + " with " + cmp.Or(r.description, "neither a token nor an OAuth error")
	}
}

// As serves code that was written for x/oauth2's error.
func (r *refusal) As(target any) bool {
	retrieve, ok := target.(**oauth2.RetrieveError)
	if ok {
		*retrieve = &oauth2.RetrieveError{ErrorCode: r.code, ErrorDescription: r.description, Response: &http.Response{
			StatusCode: r.status,
			Status:     fmt.Sprintf("%d %s", r.status, http.StatusText(r.status)),
			Header:     http.Header{},
			Body:       http.NoBody,
		}}
	}
	return ok
}

// verdict takes the code at its word, unless the server is struggling.
func (r *refusal) verdict() verdict {
	if r.status >= http.StatusInternalServerError || r.status == http.StatusTooManyRequests || r.status == http.StatusRequestTimeout {
		return passing
	}
	return verdicts[strings.ToLower(r.code)]
}

// classify marks err with its meaning for a Renewer.
func classify(err error, hint string) error {
	var r *refusal
	if !errors.As(err, &r) {
		return err
	}
	switch r.verdict() {
	case ended:
		return &tokensource.ExpiredTokenError{Err: r, Hint: hint}
	case mistaken, badClient:
		return tokensource.Permanent(r)
	default:
		return tokensource.RetryAfter(r, r.pause)
	}
}

// refusesClient reports whether err may come of where the secret was sent.
func refusesClient(err error) bool {
	var r *refusal
	return errors.As(err, &r) && (r.verdict() == badClient || r.status == http.StatusUnauthorized && r.verdict() != ended)
}

// retryAfter returns the pause that header asks for. A date is measured from
// the server's own clock where it shows one.
func retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	until, err := http.ParseTime(value)
	if err != nil {
		pause, _ := date.Lifetime(value, time.Now()) // zero if unreadable
		return pause
	}
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return max(until.Sub(now), 0)
}
